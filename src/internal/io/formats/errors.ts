/** What can be wrong with a file as a whole, and with one value in it. */
import * as Schema from "effect/Schema"
import { RowError } from "../../../Source.ts"

/** A file cannot be read or written at all. One bad row is a `RowError` instead. */
export class FileError extends Schema.TaggedError<FileError>()("FileError", {
  path: Schema.String,
  kind: Schema.Literals(["NotFound", "MissingColumn", "Malformed", "TooLarge", "Changed", "Invalid", "System"]),
  reason: Schema.String,
  /** In a text file, from 1. */
  line: Schema.optional(Schema.Int),
  cause: Schema.optional(Schema.Defect())
}) {
  override get message(): string {
    return `${this.path}${this.line === undefined ? "" : `:${this.line}`}: ${this.reason}`
  }
}

/** Its place is in the file. The stack would say nothing, and costs three times as much as the rest. */
export const rowError = (fields: ConstructorParameters<typeof RowError>[0]): RowError => {
  const { stackTraceLimit } = Error
  Reflect.set(Error, "stackTraceLimit", 0)
  try {
    return new RowError(fields)
  } finally {
    Reflect.set(Error, "stackTraceLimit", stackTraceLimit)
  }
}

/** Why a value cannot be read. It is returned in the value's place, since a file may hold millions of them. */
export class Problem {
  readonly reason: string
  /** Such as `user.tags[2]`; empty for the value itself. */
  readonly path: string

  constructor(reason: string, path: string = "") {
    this.reason = reason
    this.path = path
  }

  /** The same problem, seen from the struct or array that holds the value. */
  within(key: PropertyKey): Problem {
    const step = typeof key === "number" ? `[${key}]` : String(key)
    return new Problem(
      this.reason,
      this.path === "" || this.path[0] === "[" ? step + this.path : `${step}.${this.path}`
    )
  }

  /** The error for the row that has this problem. */
  at(source: string, line: number, text: string): RowError {
    return rowError({ source, line, field: this.path === "" ? undefined : this.path, reason: this.reason, text })
  }
}

const printable = (_: string, value: unknown): unknown =>
  typeof value === "bigint" ? String(value) : value instanceof Problem ? null : value

/** A value as JSON text, whatever it holds. */
export const print = (value: unknown): string =>
  typeof value === "number" || typeof value === "bigint" ? String(value) : JSON.stringify(value, printable) ?? "nothing"

/** A value in a message: on one line, and short. */
export const show = (value: unknown): string => {
  const text = print(value)
  return text.length > 60 ? `${text.slice(0, 57)}...` : text
}

/** The problem of finding `value` where `what` should be. */
export const expected = (what: string, value: unknown): Problem => new Problem(`expected ${what}, found ${show(value)}`)

/** What was thrown, on one line. */
export const reasonOf = (thrown: unknown): string =>
  (thrown instanceof Error ? thrown.message : String(thrown)).replace(/\s*[\r\n]\s*/g, " ")

/** Refuses an option that is given, and is none of its choices. */
export const checkChoice = (option: string, given: unknown, choices: ReadonlyArray<string>, path: string): void => {
  if (given === undefined || choices.includes(given as string)) return
  const reason = `the ${option} option must be ${choices.map(show).join(" or ")}, not ${show(given)}`
  throw new FileError({ path, kind: "Invalid", reason })
}
