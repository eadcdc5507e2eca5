/** Failures as plain data, so that the leader can fail with what happened on another thread. */
import * as Cause from "effect/Cause"
import * as Schema from "effect/Schema"
import {
  DecodeError,
  GraphError,
  OperatorError,
  PeerError,
  StateBudgetError,
  ValueError
} from "../../../DataflowError.ts"
import * as Wire from "../../../Wire.ts"
import { BudgetError } from "../../container/index.ts"
import { codecOf, readData, writeData } from "../../value/index.ts"
import type { PackedCause, PackedError } from "./control.ts"

const maxDepth = 8

/** Classes whose instances come back as themselves without a Schema, by tag. Other modules add theirs. */
export const revivable: Map<string, new(fields: never) => Error> = new Map(
  Object.entries({ GraphError, OperatorError, ValueError, DecodeError, PeerError, BudgetError, StateBudgetError })
)

const builtIn: ReadonlyArray<ErrorConstructor> = [TypeError, RangeError, SyntaxError, ReferenceError, URIError]

/** What is not plain data goes as its text. */
const packData = (value: unknown): PackedError => {
  try {
    const writer = new Wire.Writer()
    writeData(writer, value)
    return { _tag: "Data", bytes: writer.written() }
  } catch {
    return packData(String(value))
  }
}

const pack = (value: unknown, depth: number): PackedError => {
  if (!(value instanceof Error) || depth > maxDepth) return packData(value)
  const own = value as unknown as Record<string, unknown>
  const names = new Set([...Object.keys(value), ...["_tag", "cause"].filter((name) => name in value)])
  const fields = [...names].map((name) => [name, pack(own[name], depth + 1)] as const)
  return { _tag: "Error", name: String(value.name), message: String(value.message), stack: value.stack, fields }
}

const unpack = (packed: PackedError, schema: Schema.Top | undefined): unknown => {
  if (packed._tag !== "Error") {
    const reader = new Wire.Reader(packed.bytes)
    return packed._tag === "Data" ? readData(reader) : codecOf(schema).read(reader)
  }
  const fields = Object.fromEntries(packed.fields.map(([name, field]) => [name, unpack(field, undefined)]))
  const Known = revivable.get(packed.name)
  const Plain = builtIn.find(({ name }) => name === packed.name) ?? Error
  const error = Known !== undefined && fields._tag === packed.name
    ? new Known(fields as never)
    : Object.assign(new Plain(packed.message), { name: packed.name }, fields)
  if (packed.stack !== undefined) error.stack = packed.stack
  return error
}

/** An error that fits `schema` keeps its class. Any other keeps its name, message, stack, tag and plain fields. */
export const packCause = (cause: Cause.Cause<unknown>, schema: Schema.Top | undefined): PackedCause => {
  const error = Cause.squash(cause)
  const expected = Cause.hasFails(cause)
  if (schema === undefined || !Schema.is(schema)(error)) return { expected, error: pack(error, 0) }
  const writer = new Wire.Writer()
  codecOf(schema).write(writer, error)
  return { expected, error: { _tag: "Typed", bytes: writer.written() } }
}

export const unpackCause = ({ error, expected }: PackedCause, schema: Schema.Top | undefined): Cause.Cause<unknown> =>
  expected ? Cause.fail(unpack(error, schema)) : Cause.die(unpack(error, schema))
