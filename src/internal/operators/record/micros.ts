/**
 * Times that count microseconds. Event time is milliseconds throughout, so these are divided as they are read. Until the
 * year 2248, different microseconds stay different numbers.
 */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import { isNullish, membersOf, type Shape, shapeOf } from "../../value/index.ts"
import { millisOf } from "./millis.ts"

const MICROS = "effect-dataflow/EpochMicros"

export const EpochMicros: Schema.Number = Schema.Number.annotate({ [MICROS]: true })

/** Whether a shape is that of `EpochMicros`. */
export const isMicros = (shape: Shape): boolean => shape._tag === "Number" && shape.node.annotations?.[MICROS] === true

/** What a value that is there may be. */
export const contentsOf = (shape: Shape): ReadonlyArray<Shape> =>
  membersOf(shape).flatMap((one) => one._tag === "Option" ? contentsOf(one.value) : isNullish(one) ? [] : [one])

/** What a time counts. Only a field can be microseconds: what a function gives is milliseconds. */
export const unitOf = (schema: Schema.Top | undefined, time: unknown): "millis" | "micros" | "mixed" => {
  if (typeof time !== "string" || schema === undefined) return "millis"
  const contents = contentsOf(shapeOf(Key.resolve(time, schema as Schema.Schema<Record<string, unknown>>).schema))
  return !contents.some(isMicros) ? "millis" : contents.every(isMicros) ? "micros" : "mixed"
}

export const inMicros = (schema: Schema.Top | undefined, time: unknown): boolean => {
  const unit = unitOf(schema, time)
  if (unit === "mixed") throw new Error(`the time "${String(time)}" is EpochMicros in some records and not in others`)
  return unit === "micros"
}

/** A new array, unless one is given. */
export const microsToMillis = (
  micros: Float64Array,
  length: number = micros.length,
  millis: Float64Array = new Float64Array(length)
): Float64Array => {
  for (let i = 0; i < length; i++) millis[i] = micros[i] / 1000
  return millis
}

/** Reads a time's milliseconds. A value that is no number is left for the caller to judge. */
export const millisGetter = (
  schema: Schema.Top | undefined,
  time: unknown,
  get: (record: unknown) => unknown
): (record: unknown) => unknown => {
  if (!inMicros(schema, time)) return get
  return (record) => {
    const value = get(record)
    const micros = millisOf(value)
    return Number.isNaN(micros) ? value : micros / 1000
  }
}
