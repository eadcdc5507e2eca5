/** A message's records with their keys and event times. From columns, a record is built only if it is wanted. */
import type * as Schema from "effect/Schema"
import * as Columnar from "../../../Columnar.ts"
import * as Container from "../../../Container.ts"
import * as Key from "../../../Key.ts"
import * as Value from "../../../Value.ts"
import { open, rowReaderOf } from "../../container/index.ts"
import type { Input, Message, Stream } from "../../engine/graph/index.ts"
import { misfit, shapeOf } from "../../value/index.ts"
import type { OutputFormat } from "./builder.ts"
import { type AnyTime, eventTimes, remedy } from "./eventTimes.ts"
import { millisOfField, valuesOfField } from "./fieldLoops.ts"
import { inMicros, microsToMillis, millisGetter } from "./micros.ts"
import { expectedTime, isTime, millisOf } from "./millis.ts"
import { pin } from "./record.ts"
import { survey } from "./survey.ts"

/** A stream whose times are numbers. */
export type TimedStream = Stream<unknown, unknown, unknown>

/** Where an input's records have their keys and times. */
export interface TimedInput {
  readonly schema: Schema.Schema<unknown>
  readonly key: Key.Key<unknown>
  readonly keySchema: Schema.Schema<unknown>
  /** The Schema of keys in version 1 checkpoints, where that is another. */
  readonly formerKeySchema?: Schema.Schema<unknown> | undefined
  readonly keyOf: (record: unknown) => unknown
  readonly timeField: string | undefined
  /** Where the times come from, for a state's `meaning`. */
  readonly timeMeaning: string
  /** `undefined` if a record's time is its timestamp. */
  readonly timeOf: ((record: unknown) => unknown) | undefined
}

export const timedInput = (stream: TimedStream, key: Key.Key<never>, time: AnyTime | undefined): TimedInput => {
  const { field, meaning, selectors } = eventTimes(time, stream)
  const { get, schema } = Key.resolve(key as Key.Key<unknown>, stream.schema)
  return {
    schema: stream.schema ?? Value.Data,
    key: key as Key.Key<unknown>,
    keySchema: schema,
    keyOf: get,
    timeField: field,
    timeMeaning: meaning,
    timeOf: selectors.length === 0
      ? undefined
      : millisGetter(stream.schema, field, Key.resolve(selectors[0].select as Key.Key<unknown>, stream.schema).get)
  }
}

/** For an input whose every record is built anyway. The record operators before it then write no columns. */
export const inRows = (stream: TimedStream): TimedStream => pin(stream, Container.array)

/** Results are built as records, and mostly read as such by a map, so columns in between would be wasted. */
export const asRows = (format: OutputFormat<unknown>): OutputFormat<unknown> => ({
  ...format,
  container: Container.array
})

/** It has at least one row, and its times are valid. */
export interface TimedBatch {
  readonly keys: ArrayLike<unknown>
  readonly times: Float64Array
  readonly least: number
  readonly greatest: number
  recordAt(row: number): unknown
  /** The record as a part of a result. It may be `null` if nothing reads that part. */
  resultAt(row: number): unknown
  /** A field of numbers or instants, if it has a column of its own. */
  numbers(field: string | undefined): Float64Array | undefined
  /** After this, only records that were already asked for may be used. */
  release(): void
}

/** Throws for what is not an event time. */
export const eventTimeOf = (value: unknown): number => {
  const time = millisOf(value)
  if (isTime(time)) return time
  throw misfit(`an event time, which is ${expectedTime}`, value)
}

/** The least and greatest of some event times. Throws for one that is invalid, or that the frontier may have passed. */
export const rangeOf = (times: Float64Array, timestamp: number): Pick<TimedBatch, "least" | "greatest"> => {
  const { greatest, least, orderly } = survey(times, Infinity)
  if (!orderly) times.forEach(eventTimeOf)
  if (least < timestamp) {
    throw new Error(
      `the event time ${least} is before the record's timestamp, ${timestamp}, so time may have passed it; ${remedy}`
    )
  }
  return { least, greatest }
}

const nothing = (): undefined => undefined

const batchOfRecords = (
  records: ReadonlyArray<unknown>,
  keys: ArrayLike<unknown>,
  times: Float64Array,
  timestamp: number = -Infinity
): TimedBatch => {
  const { greatest, least } = rangeOf(times, timestamp)
  const recordAt = (row: number): unknown => records[row]
  return { keys, times, least, greatest, recordAt, resultAt: recordAt, numbers: nothing, release: nothing }
}

/** A record as it is stored. */
export interface TimedRecord {
  readonly time: number
  readonly record: unknown
}

/** There must be at least one. */
export const batchOfTimed = (keyOf: TimedInput["keyOf"], timed: ReadonlyArray<TimedRecord>): TimedBatch =>
  batchOfRecords(
    timed.map(({ record }) => record),
    timed.map(({ record }) => keyOf(record)),
    new Float64Array(timed.map(({ time }) => time))
  )

/** Adding zero turns -0 into 0, which ties with it. */
export const timedAt = (batch: TimedBatch, row: number): TimedRecord => ({
  time: batch.times[row] + 0,
  record: batch.recordAt(row)
})

/** A container of fewer rows costs more to keep than its records do. */
export const fewRows = 32

type Reader = (message: Message<unknown, number, unknown>) => TimedBatch
type Fields = Columnar.Columns<Record<string, number>>

type OfRecords<A> = (records: ReadonlyArray<unknown>) => A

const keysReader = (input: TimedInput): OfRecords<ArrayLike<unknown>> => {
  const { key, keyOf, schema } = input
  if (typeof key !== "string") return (records) => records.map((record) => keyOf(record))
  return (columnKind(input, key) === "Number" ? millisOfField : valuesOfField)(schema, key)
}

const rowReader = (input: TimedInput): Reader => {
  const { schema, timeField, timeOf } = input
  const keysOf = keysReader(input)
  const checked: OfRecords<Float64Array> | undefined = timeOf &&
    ((records) => new Float64Array(records.map((record) => eventTimeOf(timeOf(record)))))
  const read = timeField === undefined ? checked : millisOfField(schema, timeField)
  const timesOf: typeof read = inMicros(schema, timeField) ? (records) => microsToMillis(read!(records)) : read
  return ({ records, time }) => {
    const keys = keysOf(records)
    const times = timesOf?.(records) ?? new Float64Array(records.length).fill(time)
    try {
      return batchOfRecords(records.slice(), keys, times, time)
    } catch (error) {
      // Reading them again one by one gives an error that shows the value.
      checked?.(records)
      throw error
    }
  }
}

/** The kind of a field that has a column of its own. */
const columnKind = ({ schema }: TimedInput, name: unknown): string | undefined => {
  const shape = shapeOf(schema)
  return shape._tag === "Struct" || shape._tag === "Class"
    ? shape.fields.find((field) => field.name === name && !field.optional)?.shape._tag
    : undefined
}

const isNumeric = (kind: string | undefined): boolean =>
  kind === "Number" || kind === "Date" || kind === "DateTimeUtc" || kind === "DateTimeZoned"

const unread = (): null => null

/** `isRead` is false if the records are in results, but nothing reads them there. */
export const readerOf = (
  input: TimedInput,
  { containerType }: Input<unknown, number, unknown>,
  isRead: boolean = true
): Reader => {
  const [keyKind, byRow] = [columnKind(input, input.key), rowReader(input)]
  if (containerType.view === undefined || keyKind === undefined || !isNumeric(columnKind(input, input.timeField))) {
    return byRow
  }
  const [keyField, isMicros] = [String(input.key), inMicros(input.schema, input.timeField)]
  return (message) => {
    if (message.count < fewRows) return byRow(message)
    const columns = containerType.view!(message.container) as Fields
    const counts = Columnar.numbers(columns, input.timeField!)
    const times = isMicros ? microsToMillis(counts) : counts
    const { greatest, least } = rangeOf(times, message.time)
    const table = open(columns)
    const readRow = rowReaderOf(table.layout)
    const recordAt = (row: number): unknown => readRow(table, row)
    return {
      keys: keyKind === "Number" ? Columnar.numbers(columns, keyField) : Columnar.values(columns, keyField),
      times,
      least,
      greatest,
      recordAt,
      resultAt: isRead ? recordAt : unread,
      numbers: (field) => isNumeric(columnKind(input, field)) ? Columnar.numbers(columns, field!) : undefined,
      release: message.keep()
    }
  }
}
