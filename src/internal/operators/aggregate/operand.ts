/** A column as a built-in aggregate sees it: values that are there or absent, whether or not they come in `Option`s. */
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import {
  type Comparer,
  isNullish,
  membersOf,
  presenceOf,
  type Rebuild,
  refuse,
  type Shape,
  shapeOf,
  tidyOf,
  unchanged,
  whyUnordered
} from "../../value/index.ts"
import { version1Of } from "../../value/version1/index.ts"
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
  /** A value as a state holds it when it is only compared. Without a Schema for it, an `Option` could not be stored. */
  readonly held: Rebuild
  /** Copies a value for a result. */
  readonly copy: Rebuild
  /** The result that is one of its values, if none is there. */
  readonly none: unknown
}

const isNullOrUndefined = (value: unknown): boolean => value === null || value === undefined

export const operandOf = (column: Column<unknown>): Operand => {
  const shape = shapeOf(column.schema)
  const { nullable, present, wrapped } = presenceOf(shape)
  const isData = present.some(({ _tag }) => _tag === "Data")
  return {
    column,
    name: column.field === undefined ? "the value" : `the field "${column.field}"`,
    kinds: present,
    wrapped,
    mayBeAbsent: nullable || wrapped,
    isAbsent: wrapped || isData ? isAbsent : isNullOrUndefined,
    held: isData && !wrapped ? unwrap : unchanged,
    copy: tidyOf(shape),
    none: shape._tag === "Option" ? Option.none() : null
  }
}

/**
 * Whether a result that is one of its values has `null` in its Schema. That is so for every type that version 1 of the
 * stored formats could not see into, since the Schemas of results are part of stored states.
 */
export const isNullable = ({ column, mayBeAbsent }: Operand): boolean =>
  mayBeAbsent
  || membersOf(version1Of(shapeOf(column.schema))).some((member) => member._tag === "Opaque" || isNullish(member))

/** Takes a function's values out of their `Option`s, which a collection could not store without a Schema. */
export const withoutOptions = (column: Column<unknown>): Column<unknown> =>
  column.field === undefined && shapeOf(column.schema)._tag === "Data"
    ? { ...column, get: (record) => unwrap(column.get(record)) }
    : column

/** An order of its values, from a fold such as `orderOf`. */
export const orderBy = ({ column }: Operand, fold: (shape: Shape) => Comparer, descending: boolean): Comparer => {
  const order = fold(shapeOf(column.schema))
  return descending ? (a, b) => order(b, a) : order
}

/** Throws `ValueError` unless values of this Schema have an order that means something to a user. */
export const assertOrdered = (schema: Schema.Top, name: string): void => {
  const reason = whyUnordered(shapeOf(schema))
  if (reason !== undefined) throw refuse(`cannot order by ${name}: ${reason}`)
}

/** What to do about values that came without their Schema, which is most often lost in a `map`. */
export const schemaAdvice = (type: string): string =>
  `name a field that has one (after a map, give the map a \`schema\`), or use Key.make(f, Schema.${type})`
