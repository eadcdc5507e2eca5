/** How an operator learns the event time of each record that it reads through `Stream.select`. */
import * as Key from "../../../Key.ts"
import type { Selector, Vectors } from "../../../Vectors.ts"
import type { Format, Message } from "../../engine/graph/index.ts"
import { getterOf, misfit, shapeOf } from "../../value/index.ts"
import { inMicros, microsToMillis, millisGetter } from "./micros.ts"
import { expectedTime, type Instant, isTime, millisOf, type TimeField } from "./millis.ts"

/** As the option `time`: each record's time is its timestamp, as with processing time or an input's epochs. */
export const timestamp: unique symbol = Symbol.for("effect-dataflow/Window/timestamp")

/** Where a record's event time is. It must not be before the record's timestamp. */
export type Time<A> = TimeField<A> | ((record: A) => Instant) | typeof timestamp

export type AnyTime = string | ((record: never) => unknown) | typeof timestamp

export type Selected = Message<ReadonlyArray<unknown>, number, Vectors>

export interface EventTimes {
  /** The field that holds them, if one does. */
  readonly field: string | undefined
  /** Where they come from, for the `meaning` of a state. */
  readonly meaning: string
  /** To go after all other selectors. */
  readonly selectors: ReadonlyArray<Selector>
  /** Gives a function for one worker, whose result lasts until its next call and may be longer than the batch. */
  reader(): (message: Selected) => Float64Array
}

const reader = (selected: boolean) => (): (message: Selected) => Float64Array => {
  let buffer = new Float64Array(0)
  return ({ container: { columns, length }, time }) => {
    const column = selected ? columns[columns.length - 1] : undefined
    if (column instanceof Float64Array) return column
    if (buffer.length < length) buffer = new Float64Array(length)
    if (column === undefined) return buffer.fill(time, 0, length)
    for (let i = 0; i < length; i++) {
      buffer[i] = millisOf(column[i])
      if (Number.isNaN(buffer[i])) throw misfit(`an event time, which is ${expectedTime}`, column[i])
    }
    return buffer
  }
}

const microsReader = (): (message: Selected) => Float64Array => {
  const read = reader(true)()
  let buffer = new Float64Array(0)
  return (message) => {
    const { length } = message.container
    if (buffer.length < length) buffer = new Float64Array(length)
    return microsToMillis(read(message), length, buffer)
  }
}

/** Throws if neither the option nor the stream says where event time is. */
export const eventTimes = (
  option: AnyTime | undefined,
  records: Pick<Format<unknown>, "schema" | "eventTime">
): EventTimes => {
  const time = option ?? records.eventTime
  if (time === undefined) {
    throw new Error(
      "its records have no event time, which a source's `eventTime` gives and an operator such as a map loses; "
        + "set the option `time` to a field, a function, or Window.timestamp for processing time"
    )
  }
  if (time === timestamp && records.eventTime !== undefined) {
    throw new Error(
      `its records have the event time "${records.eventTime}", of which timestamps are only lower bounds; `
        + "leave out the option `time`"
    )
  }
  if (time === timestamp) return { field: undefined, meaning: "the timestamp", selectors: [], reader: reader(false) }
  const { schema } = Key.resolve(time as (record: unknown) => unknown, records.schema)
  const { _tag } = shapeOf(schema)
  // Where a value may be no time at all, it is taken as it is, so that the error can show it.
  const isInstant = time === records.eventTime || _tag === "Date" || _tag === "DateTimeUtc" || _tag === "DateTimeZoned"
  const isMicros = inMicros(records.schema, time)
  return {
    field: typeof time === "string" ? time : undefined,
    meaning: typeof time === "string" ? JSON.stringify(time) + (isMicros ? " in microseconds" : "") : "a function",
    selectors: [{ select: time, numeric: _tag === "Number" || isInstant, instant: _tag !== "Number" && isInstant }],
    reader: isMicros ? microsReader : reader(true)
  }
}

export const remedy = "read the records through Stream.fromSource with `eventTime`, and keep late ones out of it"

/** The error for an event time that is invalid, or that the frontier may already have passed. */
export const badTime = (time: number, stamp: number): Error =>
  isTime(time)
    ? new Error(
      `the event time ${time} is before the record's timestamp, ${stamp}, so its window may have closed; ${remedy}`
    )
    : misfit(`an event time, which is ${expectedTime}`, time)

/** Throws unless an event time is valid and not before its timestamp. */
export const checkedTime = (time: number, stamp: number): number => {
  if (!(time >= stamp && isTime(time))) throw badTime(time, stamp)
  // Adding zero turns -0 into 0, which ties with it.
  return time + 0
}

/**
 * Gives each record's own time, if the records have an event time. Their timestamps are then only lower bounds, which
 * depend on how they were cut into batches.
 */
export const ownTimeOf = (
  { eventTime, schema }: Pick<Format<unknown>, "schema" | "eventTime">
): ((record: unknown, stamp: unknown) => number) | undefined => {
  if (eventTime === undefined) return undefined
  const get = millisGetter(schema, eventTime, getterOf(eventTime))
  return (record, stamp) => checkedTime(millisOf(get(record)), stamp as number)
}
