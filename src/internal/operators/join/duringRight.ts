/** The right records of `Join.during`, of which only the key, the time and what the aggregates read are kept. */
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../../Aggregate.ts"
import * as Key from "../../../Key.ts"
import type * as Operator from "../../../Operator.ts"
import type { Fields } from "../../value/index.ts"
import { type Boxing, boxingOf } from "../aggregate/index.ts"
import { batchOfTimed, inPieces, rangeOf, type Selected, type TimedBatch, type TimedInput } from "../record/index.ts"
import type { JoinInput } from "./joining.ts"
import type { RightColumns } from "./spans.ts"

export interface RightBatch extends TimedBatch, RightColumns {}

export class RightRecords {
  /** Describes the narrow records. */
  readonly input: TimedInput
  /** Stored values that functions computed are known only by their position, which these aggregates decide. */
  readonly meaning: Readonly<Record<string, string>>
  private readonly whole: JoinInput
  private readonly columns: ReadonlyArray<Aggregate.Column<unknown>>
  private readonly boxings: ReadonlyArray<Boxing>
  /** By column, its field in a narrow record. */
  private readonly names: ReadonlyArray<string>

  constructor(whole: JoinInput, { aggregates = {}, columns }: Aggregate.Plan<unknown, unknown>) {
    const names = columns.map(({ field }, at) => field === undefined ? `#${at}` : `.${field}`)
    const fields = Object.fromEntries(columns.map(({ schema }, at) => [names[at], schema]))
    const schema = Schema.Struct({ key: whole.keySchema, ...fields })
    this.input = { ...whole, schema, key: "key" as never, keyOf: (record) => (record as Fields).key }
    this.meaning = columns.some(({ field }) => field === undefined)
      ? { values: Object.keys(aggregates).join(", ") }
      : {}
    this.whole = whole
    this.columns = columns
    this.boxings = columns.map(boxingOf)
    this.names = names
  }

  /** The message's vectors are the aggregates' columns and then the key. */
  read(message: Selected, times: Float64Array): RightBatch {
    const { columns } = message.container
    const keys = columns[this.names.length]
    const { greatest, least } = rangeOf(times, message.time)
    const recordAt = (row: number): unknown => this.recordOf(keys[row], columns.map((column) => column[row]))
    return {
      keys,
      times,
      least,
      greatest,
      recordAt,
      resultAt: recordAt,
      numbers: () => undefined,
      release: message.keep(),
      columns: columns.slice(0, this.names.length)
    }
  }

  /** Some rows, as a batch that needs no other. */
  pick(batch: TimedBatch, rows: ReadonlyArray<number>): TimedBatch {
    return batchOfTimed(this.input.keyOf, rows.map((row) => ({ time: batch.times[row], record: batch.recordAt(row) })))
  }

  columnsOf(records: ReadonlyArray<unknown>): Aggregate.Batch {
    return this.names.map((name, at) => records.map((record) => this.boxings[at].unbox((record as Fields)[name])))
  }

  withColumns(batch: TimedBatch): RightBatch {
    return { ...batch, columns: this.columnsOf(Array.from(batch.times, (_, row) => batch.recordAt(row))) }
  }

  /** Version 1 checkpoints have the values in a tuple. */
  declareFormer(context: Operator.Context<number>, restore: (batch: TimedBatch) => void): void {
    const { formerKeySchema, fromFormerKey, keySchema } = this.whole
    const values: Schema.Schema<ReadonlyArray<unknown>> = Schema.Tuple(this.columns.map(({ schema }) => schema))
    context.formerState({
      name: "right",
      schema: Schema.Struct({ key: formerKeySchema, time: Schema.Number, values }),
      placement: { key: Key.make(({ key }: { readonly key: unknown }) => fromFormerKey(key), keySchema) },
      restore: (entries) => {
        const timed = entries.map(({ key, time, values }) => ({
          time,
          record: this.recordOf(fromFormerKey(key), values)
        }))
        for (const piece of inPieces(timed)) restore(batchOfTimed(this.input.keyOf, piece))
      }
    })
  }

  private recordOf(key: unknown, values: ReadonlyArray<unknown>): Fields {
    const record: Record<string, unknown> = { key }
    for (let at = 0; at < this.names.length; at++) record[this.names[at]] = this.boxings[at].box(values[at])
    return record
  }
}
