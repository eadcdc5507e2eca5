/** A column as a built-in aggregate sees it: values that are there or absent, whether or not they come in `Option`s. */
import * as Schema from "effect/Schema"
import { isNullish, membersOf, presenceOf } from "../../value/fit.ts"
import { type Comparer, whyUnordered } from "../../value/order.ts"
import { refuse } from "../../value/plain.ts"
import { type Rebuild, tidyOf } from "../../value/rebuild.ts"
import { schemaOfShape, type Shape, shapeOf } from "../../value/shape.ts"
import { version1Of } from "../../value/version1/shape.ts"
import { isAbsent, unwrap } from "./absence.ts"
import type { Column } from "./types.ts"

export interface Operand {
  readonly column: Column<unknown>
  /** For errors. */
  readonly name: string
  /** What a value that is there may be. */
  readonly kinds: ReadonlyArray<Shape>
  /** Whether its Schema has an `Option` around those. */
  readonly wrapped: boolean
  readonly mayBeAbsent: boolean
  readonly isAbsent: (value: unknown) => boolean
  /** A value as a state holds it, which is by the column's Schema. */
  readonly held: Rebuild
  /** The Schema of values as results give them, outside any `Option`. */
  readonly schema: Schema.Schema<unknown>
  /** From what a state holds to what a result gives. */
  readonly given: Rebuild
}

const unchanged: Rebuild = (value) => value

const isNullOrUndefined = (value: unknown): boolean => value === null || value === undefined

/** With `whole`, values are given as they are, even if they are `Option`s. */
export const operandOf = (column: Column<unknown>, whole: boolean = false): Operand => {
  const { nullable, present, wrapped } = presenceOf(shapeOf(column.schema))
  const isData = present.some(({ _tag }) => _tag === "Data")
  const unwraps = wrapped && !whole
  const schema = !unwraps
    ? column.schema
    : present.length === 1
    ? schemaOfShape(present[0])
    : Schema.Union(present.map(schemaOfShape))
  const tidy = tidyOf(shapeOf(schema))
  return {
    column,
    name: column.field === undefined ? "the value" : `the field "${column.field}"`,
    kinds: present,
    wrapped: unwraps,
    mayBeAbsent: nullable || wrapped,
    isAbsent: wrapped || isData ? isAbsent : isNullOrUndefined,
    held: isData && !wrapped && !whole ? unwrap : unchanged,
    schema,
    given: unwraps ? (value) => tidy(unwrap(value)) : tidy
  }
}

/**
 * Whether a result that is one of its values has `null` in its Schema. That is so for every type that version 1 of the
 * stored formats could not see into, since the Schemas of results are part of stored states.
 */
export const isNullable = ({ column, mayBeAbsent }: Operand): boolean =>
  mayBeAbsent
  || membersOf(version1Of(shapeOf(column.schema))).some((member) => member._tag === "Opaque" || isNullish(member))

/** An order of the values that states hold, from a fold such as `orderOf`. */
export const orderBy = (operand: Operand, fold: (shape: Shape) => Comparer, descending: boolean): Comparer => {
  const inner = fold(shapeOf(operand.schema))
  const order: Comparer = operand.wrapped ? (a, b) => inner(unwrap(a), unwrap(b)) : inner
  return descending ? (a, b) => order(b, a) : order
}

/** Throws `ValueError` unless values of this Schema have an order that means something to a user. */
export const assertOrdered = (schema: Schema.Top, name: string): void => {
  const reason = whyUnordered(shapeOf(schema))
  if (reason !== undefined) throw refuse(`cannot order by ${name}: ${reason}`)
}
