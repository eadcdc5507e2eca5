/** A run may fail with any value at all, and describing it must not throw, as that would keep the run from ending. */
import * as Cause from "effect/Cause"
import * as Formatter from "effect/Formatter"
import { shortened } from "../../io/source/index.ts"

const textOr = (fallback: string, most: number, read: () => unknown): string => {
  try {
    const text = read()
    return typeof text === "string" ? shortened(text, most) : fallback
  } catch {
    return fallback
  }
}

/** Not its `name`, which may be a field with a row's text in it. */
export const nameOf = (error: unknown): string =>
  textOr("Error", 200, () => Object(error)._tag ?? (error instanceof Error && error.constructor.name))

export const messageOf = (error: unknown): string =>
  textOr("", 2000, () => {
    const message = error instanceof Error ? error.message ?? "" : error
    return typeof message === "string" ? message : Formatter.format(message)
  })

export const traceOf = (cause: Cause.Cause<unknown>): string => textOr("", 10_000, () => Cause.pretty(cause))
