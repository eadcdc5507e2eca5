/** Whether a checkpoint's jobs and sinks are this run's. Each function gives the first difference in words, if any. */
import type * as Schema from "effect/Schema"
import * as Wire from "../../Wire.ts"
import type { JobCall } from "../engine/graph/index.ts"
import { equalData, equalsOf, shapeOf, storedReaderOf, storedShapeOf } from "../value/index.ts"
import type { Labelled, Manifest } from "./manifest.ts"

export const labelDifference = (
  noun: string,
  contents: string,
  version: Manifest["version"],
  saved: Labelled | undefined,
  own: { readonly name: string; readonly schema: Schema.Top | undefined } | undefined
): string | undefined => {
  const named = (name: string | undefined): string => name === undefined ? `no ${noun}` : `the ${noun} "${name}"`
  if (saved?.name !== own?.name) return `it was taken with ${named(saved?.name)}, and this run has ${named(own?.name)}`
  if (saved === undefined || own === undefined) return undefined
  const reader = storedReaderOf({ version, shape: saved.shape }, own.schema)
  const difference = "difference" in reader ? reader.difference : reader.drops ? "a field is gone" : undefined
  return difference &&
    `the Schema of the ${contents} of ${named(own.name)} was ${saved.shape}, and is now ${
      storedShapeOf(own.schema)
    } (${difference})`
}

/** Throws unless `labelDifference` found none. */
export const labelledValue = (
  version: Manifest["version"],
  { bytes, shape }: Labelled,
  schema: Schema.Top | undefined
): unknown => {
  const reader = storedReaderOf({ version, shape }, schema)
  if ("difference" in reader) throw new Error(reader.difference)
  return reader.read(new Wire.Reader(bytes))
}

const isStruct = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype

/** Arguments may be secret, so only the names of their fields are given. */
export const argumentsDifference = (
  version: Manifest["version"],
  saved: Labelled,
  job: JobCall
): string | undefined => {
  const [before, now] = [labelledValue(version, saved, job.argsSchema), job.args]
  const shape = shapeOf(job.argsSchema)
  const equals = equalsOf(shape)
  if (equals(before, now)) return undefined
  const differs = (name: string, a: unknown, b: unknown): boolean => {
    const field = shape._tag === "Struct" ? shape.fields.find((field) => field.name === name) : undefined
    if (a === undefined || b === undefined) return a !== b
    return field !== undefined ? !equalsOf(field.shape)(a, b) : job.argsSchema === undefined && !equalData(a, b)
  }
  const names = isStruct(before) && isStruct(now)
    ? Object.keys({ ...before, ...now }).filter((name) => differs(name, before[name], now[name]))
    : []
  return `it was taken with other arguments to the job "${job.name}"${names.length > 0 ? ` (${names.join(", ")})` : ""}`
    + "; pass the same ones, or give this run a location of its own"
}
