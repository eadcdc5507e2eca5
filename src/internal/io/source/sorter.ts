/**
 * Sorts records into those on time, late, ahead and rejected, and holds the capabilities that they are sent with.
 *
 * Its operator's inputs do not reach its outputs, so these are all that holds time back. Every record that it sends on
 * time has an event time at or after them: one that has not is late, whatever its partition's watermark says.
 */
import * as Formatter from "effect/Formatter"
import * as Schema from "effect/Schema"
import * as Columnar from "../../../Columnar.ts"
import * as Container from "../../../Container.ts"
import type { Capability, Context, Output } from "../../../Operator.ts"
import { type Gap, RowError } from "../../../Source.ts"
import { admitted, layoutOfSchema, open, takesBothForms, Unchecked } from "../../container/index.ts"
import { slotOf } from "../../engine/runtime/index.ts"
import { expectedTime, recycleMillis } from "../../operators/record/index.ts"
import { describeValue } from "../../value/index.ts"
import { meaningOf, type Portion, sizeOf, type Timing } from "./delivery.ts"
import { fieldsReadBy } from "./fieldsRead.ts"
import { type Link, linkOf } from "./link.ts"
import type { Reports } from "./reports.ts"
import { placeOf, type Status } from "./status.ts"
import { judge, Verdict } from "./times.ts"

export interface SortedOutputs<A> {
  readonly records: Output<A, number, unknown>
  readonly late: Output<A, number, unknown>
  readonly ahead: Output<A, number, unknown>
  readonly rejected: Output<RowError, number, unknown>
  readonly missed: Output<Gap, number, unknown>
}

type Send = (batch: unknown, capability: Capability<number>) => void

/** Sends batches of one type whole if the output takes that type, and otherwise through a compiled conversion. */
const sender = <A>(
  schema: Schema.Schema<A>,
  from: Container.Container<A, unknown>,
  output: Output<A, number, unknown>
): Send => {
  const to = output.containerType as Container.Container<A, unknown>
  if (takesBothForms(to)) {
    const layout = layoutOfSchema(schema)
    return (batch, capability) =>
      output.session(capability).giveContainer(Array.isArray(batch) ? new Unchecked(layout, batch) : batch)
  }
  if (to.name === from.name) {
    return (batch, capability) => output.session(capability).giveContainer(admitted(from, batch))
  }
  const convert = Container.convert(from, to)
  return (batch, capability) => {
    // Columns check their own records, and a builder of the user's may not.
    for (const converted of convert(to.view === undefined ? admitted(from, batch) : batch)) {
      output.session(capability).giveContainer(converted)
      to.release(converted)
    }
  }
}

/** One of the two forms that chunks come in. */
interface Form<A> {
  readonly type: Container.Container<A, unknown>
  readonly records: Send
  readonly late: Send
  readonly ahead: Send
}

export class Sorter<A> {
  /** A bad row is about to fail the run. Time stays where it is, and nothing more is sent. */
  hasFailed: boolean = false
  private readonly outputs: SortedOutputs<A>
  private readonly timing: Timing
  private readonly reports: Reports
  private readonly link: Link
  private readonly status: Status
  private readonly rows: Form<A>
  private readonly columns: Form<A>
  /** Of the outputs that are read. */
  private readonly held: Record<keyof SortedOutputs<A>, Capability<number>>
  private readonly capabilities: ReadonlyArray<Capability<number>>
  private readonly fieldsRead: ReadonlySet<string> | undefined
  private time: number
  /** The checkpoint has the source as ended on every worker, so its windows have closed. */
  private hadEnded: boolean = false

  constructor(
    schema: Schema.Schema<A>,
    timing: Timing,
    context: Context<number>,
    outputs: SortedOutputs<A>,
    reports: Reports
  ) {
    const options = Container.makeOptions({ batchSize: context.batchSize })
    const formOf = (type: Container.Container<A, unknown>): Form<A> => {
      const records = sender(schema, type, outputs.records)
      const aside = (output: Output<A, number, unknown>): Send =>
        output.hasReaders ? sender(schema, type, output) : () => {}
      return { type, records, late: aside(outputs.late), ahead: aside(outputs.ahead) }
    }
    const start = this.time = timing._tag === "None" ? context.timestamp.initial : context.timestamp.minimum
    this.outputs = outputs
    this.timing = timing
    this.reports = reports
    const link = this.link = linkOf(context, timing)
    const slot = slotOf(context)
    const status = this.status = link.status
    slot.source = {
      statistics: () => status.statistics(slot.index, timing._tag === "None" ? undefined : this.time),
      details: () => status.details()
    }
    this.fieldsRead = link.fieldsRead = fieldsReadBy(schema, timing, outputs)
    this.rows = formOf(Container.array(schema, options))
    this.columns = formOf(Container.columnar(schema, options))
    const read = (Object.entries(outputs) as Array<[string, Output<unknown, number, unknown>]>)
      .filter(([name, { hasReaders }]) => name === "records" || hasReaders)
    this.held = Object.fromEntries(read.map(([name, output]) => [name, output.initial(start)])) as Sorter<A>["held"]
    this.capabilities = Object.values(this.held)
    // Windows up to the least of these have closed, whichever partitions a worker has after a restore.
    context.state({
      name: "watermark",
      meaning: meaningOf(timing),
      schema: Schema.Number,
      placement: "everywhere",
      save: () => [this.time],
      restore: (times) => {
        this.advanceTo(times.length === 0 ? start : Math.min(...times))
        this.hadEnded = this.time === Number.MAX_SAFE_INTEGER
      }
    })
  }

  advanceTo(time: number): void {
    if (time <= this.time || this.hasFailed) return
    this.time = Math.min(time, Number.MAX_SAFE_INTEGER)
    for (const capability of this.capabilities) capability.downgrade(this.time)
  }

  close(): void {
    if (this.hasFailed) return
    this.time = Infinity
    for (const capability of this.capabilities) capability.drop()
  }

  admit(portion: Portion<A>): void {
    const { chunk } = portion
    if (!this.hasFailed) this.sort(portion)
    if ("columns" in chunk && open(chunk.columns).lease?.allocator === this.link.allocator) {
      this.columns.type.release(chunk.columns)
    }
  }

  private sort(portion: Portion<A>): void {
    const { held, timing } = this
    const { chunk, partition, times } = portion
    const [form, batch] = "records" in chunk ? [this.rows, chunk.records] : [this.columns, chunk.columns]
    this.status.records += sizeOf(chunk)
    chunk.missed?.forEach((gap) => this.miss(gap))
    chunk.rejected?.forEach((error) => this.reject(partition, error))
    if (timing._tag !== "Event") return form.records(batch, held.records)
    if (this.hadEnded && portion.offset > 0 && sizeOf(chunk) > 0) throw grownTooLate(partition)
    const verdicts = judge(times!, Math.max(portion.watermark, this.time), timing.disorder)
    if (form === this.rows) recycleMillis(times!.values)
    if (verdicts === undefined) return form.records(batch, held.records)
    const parts = form.type.partition(batch, verdicts, 4)
    const [onTime, late, invalid, ahead] = parts
    if (onTime !== undefined) form.records(onTime, held.records)
    const locate = (row: number) => chunk.locate?.(row) ?? { source: partition, line: portion.offset + row + 1 }
    for (const [kind, part] of [["late", late], ["ahead", ahead]] as const) {
      if (part === undefined) continue
      this.status.example(() => {
        const [record] = this.recordsOf(form, part) as ReadonlyArray<Record<string, unknown>>
        return {
          kind,
          partition,
          place: placeOf(partition, locate(verdicts.indexOf(Verdict[kind]))),
          reason: `its event time, ${describeValue(record[timing.field])}, is ${faults[kind]}`,
          row: Formatter.format(record)
        }
      })
      this.setAside(kind, partition, form, part)
    }
    let row = -1
    for (const record of invalid === undefined ? [] : this.recordsOf(form, invalid)) {
      row = verdicts.indexOf(Verdict.invalid, row + 1)
      this.reject(partition, timeless(record, timing.field, locate(row)))
    }
    for (const part of parts) if (part !== undefined) form.type.release(part)
  }

  private setAside(kind: "late" | "ahead", partition: string, form: Form<A>, batch: unknown): void {
    const count = form.type.count(batch)
    this.status.count(kind, partition, count)
    this.reports[kind](count)
    form[kind](batch, this.held[kind])
  }

  /** Columns that nothing reads may be blank, and no record can be built from those. */
  private recordsOf(form: Form<A>, batch: unknown): ReadonlyArray<unknown> {
    if (form === this.rows || this.fieldsRead === undefined) return form.type.read(batch)
    const columns = batch as Columnar.Columns<Record<string, unknown>>
    const fields = Array.from(this.fieldsRead, (name) => [name, Columnar.values(columns, name)] as const)
    return Array.from(
      { length: columns.length },
      (_, row) => Object.fromEntries(fields.map(([name, values]) => [name, values[row]]))
    )
  }

  private miss(gap: Gap): void {
    const { missed } = this.outputs
    if (missed.hasReaders) missed.session(this.held.missed).give({ source: gap.source, reason: gap.reason })
    this.status.gaps++
    this.reports.missed(gap)
  }

  private reject(partition: string, error: RowError): void {
    const { rejected } = this.outputs
    this.status.reject(partition, error)
    if (rejected.hasReaders) return rejected.session(this.held.rejected).give(error)
    if (!this.hasFailed) this.reports.fail(error)
    this.hasFailed = true
  }
}

const faults = { late: "behind the watermark", ahead: "too far ahead of the clock" }

const grownTooLate = (partition: string): Error =>
  new Error(
    `"${partition}" has grown since the source ended, and its windows have closed; `
      + "delete the checkpoints to run it all again, or give the new input a run of its own"
  )

const timeless = (record: unknown, field: string, place: Pick<RowError, "source" | "line">): RowError =>
  new RowError({
    ...place,
    field,
    reason: `an event time must be ${expectedTime}, not ${describeValue((record as Record<string, unknown>)[field])}`,
    text: JSON.stringify(record, (_, value: unknown) => typeof value === "bigint" ? String(value) : value)
  })
