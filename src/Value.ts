/**
 * The equality, order and hash that keys and sorted results use.
 *
 * All three depend on the value alone. A Schema makes them faster, and extends them from plain data to classes and
 * other declared types. `0` equals `-0`, `NaN` equals `NaN`, and the order of fields, map entries and set members
 * does not matter. Decimals, durations, times and options compare as Effect's own `Order` and `Equivalence` do.
 *
 * @example
 * ```ts
 * import { Value } from "effect-dataflow"
 *
 * console.log(Value.equivalence()({ a: 1, b: NaN }, { b: NaN, a: 1 })) // => true
 * console.log([[2], [1, 9]].sort(Value.order())) // => [ [ 1, 9 ], [ 2 ] ]
 * ```
 *
 * @module
 */
import type * as Equivalence from "effect/Equivalence"
import { dual } from "effect/Function"
import type * as Order from "effect/Order"
import * as Schema from "effect/Schema"
import { ValueError } from "./DataflowError.ts"
import { hashData } from "./internal/value/hash.ts"
import { hasherOf } from "./internal/value/hasher.ts"
import { hashAnnotation, orderAnnotation } from "./internal/value/opaque.ts"
import { equalsOf, orderOf } from "./internal/value/order.ts"
import { shapeOf } from "./internal/value/shape.ts"

/**
 * Any plain data: primitives other than symbols, `Date`, `Uint8Array`, and arrays, plain objects, maps and sets of
 * these, nested up to 256 levels.
 */
export const Data: Schema.Codec<unknown> = Schema.Unknown.check(Schema.makeFilter((value) => {
  try {
    hashData(value)
    return true
  } catch (error) {
    if (error instanceof ValueError) return error.message
    throw error
  }
}, { expected: "plain data" }))

/**
 * A signed 32-bit hash that is the same in every thread, process and version. It throws `ValueError` for a value that
 * does not fit the Schema or, without one, is not plain data.
 */
export const hash = <A = unknown>(schema?: Schema.Schema<A>): (value: A) => number => hasherOf(shapeOf(schema))

/** Whether two values are the same key. */
export const equivalence = <A = unknown>(schema?: Schema.Schema<A>): Equivalence.Equivalence<A> =>
  equalsOf(shapeOf(schema))

/**
 * A total order that agrees with `equivalence`. `NaN` follows other numbers, strings compare by code unit, arrays item
 * by item, and structs field by field in the order of the fields' names. A declared type without `withOrder` sorts by
 * what its codec gives, which need not mean anything.
 */
export const order = <A = unknown>(schema?: Schema.Schema<A>): Order.Order<A> => orderOf(shapeOf(schema))

/**
 * Gives the Schema of a declared type an order, without which `min`, `max` and sorting by it are a `GraphError`. Values
 * that are equal must tie in it. Schemas that have an order of their own, such as structs and classes, keep theirs.
 */
export const withOrder: {
  <S extends Schema.Top>(order: Order.Order<S["Type"]>): (self: S) => S["Rebuild"]
  <S extends Schema.Top>(self: S, order: Order.Order<S["Type"]>): S["Rebuild"]
} = dual(2, (self: Schema.Top, order: unknown) => self.annotate({ [orderAnnotation]: order }))

/**
 * Gives the Schema of a declared type a 32-bit hash, which must be the same for equal values in every process. A type
 * with a `toEquivalence` annotation needs one to be a fast key: without it, all of its values hash alike.
 */
export const withHash: {
  <S extends Schema.Top>(hash: (value: S["Type"]) => number): (self: S) => S["Rebuild"]
  <S extends Schema.Top>(self: S, hash: (value: S["Type"]) => number): S["Rebuild"]
} = dual(2, (self: Schema.Top, hash: unknown) => self.annotate({ [hashAnnotation]: hash }))
