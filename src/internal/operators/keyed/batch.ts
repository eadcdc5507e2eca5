/** A message's records with their keys and event times. From columns, records are built only if they are wanted. */
import { chunksOf } from "effect/Array"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Columnar from "../../../Columnar.ts"
import * as Container from "../../../Container.ts"
import * as Key from "../../../Key.ts"
import type { Input, Message, OutputFormat } from "../../../Operator.ts"
import { pin, type Stream } from "../../../Stream.ts"
import * as Value from "../../../Value.ts"
import { misfit } from "../../value/plain.ts"
import { shapeOf } from "../../value/shape.ts"
import type { AnyKey } from "../aggregate/column.ts"
import { type AnyTime, eventTimes, remedy } from "../record/eventTimes.ts"
import { expectedTime, isTime, millisOf } from "../record/millis.ts"
import { survey } from "../record/survey.ts"

export type AnyStream = Stream<unknown, unknown, unknown>

/** Where an input's records have their keys and times. */
export interface Side {
  readonly schema: Schema.Schema<unknown>
  readonly key: AnyKey
  readonly keySchema: Schema.Schema<unknown>
  readonly keyOf: (record: unknown) => unknown
  readonly timeField: string | undefined
  /** `undefined` if a record's time is its timestamp. */
  readonly timeOf: ((record: unknown) => unknown) | undefined
}

export const sideOf = (stream: AnyStream, key: AnyKey, time: AnyTime | undefined): Side => {
  const { field, selectors } = eventTimes(time, stream)
  const { get, schema } = Key.resolve(key as Key.Key<unknown>, stream.schema)
  return {
    schema: stream.schema ?? Value.Data,
    key,
    keySchema: schema,
    keyOf: get,
    timeField: field,
    timeOf: selectors.length === 0 ? undefined : Key.resolve(selectors[0].select as Key.Key<unknown>, stream.schema).get
  }
}

/** For an input whose every record is built anyway. The record operators before it then write no columns. */
export const inRows = (stream: AnyStream): AnyStream => pin(stream, Container.array)

/** Results are built as records, and mostly read as such by a map, so columns in between would be wasted. */
export const asRows = (format: OutputFormat<unknown>): OutputFormat<unknown> => ({
  ...format,
  container: Container.array
})

export interface Batch {
  readonly keys: ArrayLike<unknown>
  /** One for each record. */
  readonly times: Float64Array
  readonly least: number
  readonly greatest: number
  records(): ReadonlyArray<unknown>
  recordAt(row: number): unknown
  /** A field of numbers or dates, if it has a column of its own. */
  numbers(field: unknown): Float64Array | undefined
  /** After this, only records that were already asked for may be used. */
  release(): void
}

/** Throws for what is not an event time. */
export const checkedTime = (value: unknown): number => {
  const time = millisOf(value)
  if (isTime(time)) return time
  throw misfit(`an event time, which is ${expectedTime}`, value)
}

/** The least and greatest of some event times. Throws for one that is invalid, or that the frontier may have passed. */
export const rangeOf = (times: Float64Array, timestamp: number): Pick<Batch, "least" | "greatest"> => {
  const { greatest, least, orderly } = survey(times, Infinity)
  if (!orderly) times.forEach(checkedTime)
  if (least < timestamp) {
    throw new Error(
      `the event time ${least} is before the record's timestamp, ${timestamp}, so time may have passed it; ${remedy}`
    )
  }
  return { least, greatest }
}

export const batchOf = (
  side: Side,
  records: ReadonlyArray<unknown>,
  times: Float64Array,
  timestamp: number
): Batch => ({
  keys: records.map((record) => side.keyOf(record)),
  times,
  ...rangeOf(times, timestamp),
  records: () => records,
  recordAt: (row) => records[row],
  numbers: () => undefined,
  release: () => {}
})

/** Restored entries in pieces, in order of time. */
export const inPieces = <A extends { readonly time: number }>(entries: ReadonlyArray<A>): Array<Array<A>> =>
  entries.length === 0 ? [] : chunksOf(entries.toSorted((a, b) => a.time - b.time), 2048)

/** Restored records as batches, each with the entries that it was made from. */
export const batchesOf = <A extends { readonly time: number; readonly record: unknown }>(
  side: Side,
  entries: ReadonlyArray<A>
): Array<readonly [Batch, ReadonlyArray<A>]> =>
  inPieces(entries).map((piece) => [
    batchOf(side, piece.map(({ record }) => record), Float64Array.from(piece, ({ time }) => time), -Infinity),
    piece
  ])

type Reader = (message: Message<unknown, number, unknown>) => Batch
type Fields = Columnar.Columns<Record<string, number>>

const rowReader = (side: Side): Reader => ({ records, time }) => {
  const times = new Float64Array(records.length).fill(time)
  if (side.timeOf !== undefined) {
    for (let i = 0; i < times.length; i++) {
      times[i] = checkedTime(side.timeOf(records[i]))
    }
  }
  return batchOf(side, records.slice(), times, time)
}

/** The type of a field that has a column of its own. */
const columnType = ({ schema }: Side, name: unknown): string | undefined => {
  const shape = shapeOf(schema)
  return shape._tag === "Struct"
    ? shape.fields.find((field) => field.name === name && !field.optional)?.shape._tag
    : undefined
}

const isNumeric = (type: string | undefined): boolean => type === "Number" || type === "Date"

/** Keeps the containers that batches still read from, and lets go of them when the dataflow ends. */
export class Loans {
  private readonly open: Set<() => void> = new Set()

  static readonly make: Effect.Effect<Loans, never, Scope.Scope> = Effect.acquireRelease(
    Effect.sync(() => new Loans()),
    (loans) => Effect.sync(() => loans.open.forEach((release) => release()))
  )

  /** Calling the result again does nothing. */
  keep(message: Message<unknown, number, unknown>): () => void {
    const giveBack = message.keep()
    const release = (): void => {
      if (this.open.delete(release)) giveBack()
    }
    this.open.add(release)
    return release
  }
}

export const readerOf = (side: Side, { containerType }: Input<unknown, number, unknown>, loans: Loans): Reader => {
  const [keyType, timeType] = [columnType(side, side.key), columnType(side, side.timeField)]
  if (containerType.view === undefined || keyType === undefined || !isNumeric(timeType)) {
    return rowReader(side)
  }
  return (message) => {
    const columns = containerType.view!(message.container) as Fields
    const times = Columnar.numbers(columns, side.timeField!)
    let records: ReadonlyArray<unknown> | undefined
    return {
      keys: keyType === "Number"
        ? Columnar.numbers(columns, side.key as string)
        : Columnar.values(columns, side.key as string),
      times,
      ...rangeOf(times, message.time),
      records: () => records ??= Columnar.toRecords(columns),
      recordAt: (row) => Columnar.recordAt(columns, row),
      numbers: (field) => isNumeric(columnType(side, field)) ? Columnar.numbers(columns, field as string) : undefined,
      release: loans.keep(message)
    }
  }
}
