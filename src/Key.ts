/**
 * Keys: how records are grouped and routed, and a table that numbers them.
 *
 * @module
 */
import * as Schema from "effect/Schema"
import { fieldSchema, readerOf } from "./internal/value/field.ts"
import { workerOf } from "./internal/value/hash.ts"
import { KeyIndex } from "./internal/value/keyIndex.ts"
import { describeValue, refuse } from "./internal/value/plain.ts"
import { shapeOf } from "./internal/value/shape.ts"
import * as Value from "./Value.ts"

/** A field's name, several names, or a function of the record that returns plain data. */
export type Key<A> = (keyof A & string) | ReadonlyArray<keyof A & string> | ((record: A) => unknown)

/** The type of key `K` of record `A`: the field's type, a struct of the fields, or what the function returns. */
export type Of<A, K> = K extends (record: never) => infer B ? B
  : K extends ReadonlyArray<infer Name extends keyof A> ? { readonly [P in Name]: A[P] }
  : K extends keyof A ? A[K]
  : never

const schemas = new WeakMap<object, Schema.Top>()

/**
 * A function key with a Schema, which makes it faster and lets it return classes.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Aggregate, Key, Stream } from "effect-dataflow"
 *
 * const domain = Key.make((email: string) => email.split("@")[1], Schema.String)
 * const counts = Stream.fromIterable(["a@example.com", "b@example.com"]).pipe(
 *   Stream.aggregate({ key: domain, aggregate: { n: Aggregate.count } })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(counts))) // => [ { key: 'example.com', n: 2 } ]
 * ```
 */
export const make = <A, K>(get: (record: A) => NoInfer<K>, schema: Schema.Schema<K>): (record: A) => K => {
  const key = get.bind(undefined)
  schemas.set(key, schema)
  return key
}

/** A key, ready for an operator to use. */
export interface Resolved<A, K> {
  readonly get: (record: A) => K
  /** `Value.Data` where nothing better is known. */
  readonly schema: Schema.Schema<K>
}

/** Looks a key up in the records' Schema, if they have one. Throws `ValueError` for a field that they lack. */
export const resolve = <A, const K extends Key<A>>(
  key: K,
  record: Schema.Schema<A> | undefined
): Resolved<A, Of<A, K>> => resolveAny(key, record) as Resolved<A, Of<A, K>>

const resolveAny = (key: unknown, record: Schema.Top | undefined): { get: unknown; schema: Schema.Top } => {
  if (typeof key === "function") return { get: key, schema: schemas.get(key) ?? Value.Data }
  const schemaAt = (name: string): Schema.Top => record === undefined ? Value.Data : fieldSchema(record, name)
  if (typeof key === "string") return { get: readerOf(record, key), schema: schemaAt(key) }
  if (!Array.isArray(key) || !key.every((name) => typeof name === "string")) {
    throw refuse(`a key is a field's name, an array of names or a function, not ${describeValue(key)}`)
  }
  const names = [...new Set(key)]
  return {
    get: readerOf(record, names),
    schema: Schema.Struct(Object.fromEntries(names.map((name) => [name, schemaAt(name)])))
  }
}

/** The worker, of `peers`, to which `Exchange.byKey` sends a key with this `Value.hash`. */
export const owner: (hash: number, peers: number) => number = workerOf

/**
 * Numbers keys from 0, so that what is known about each can live in arrays. It is exact: keys with one id are equal by
 * `Value.equivalence`. Methods that take a key throw `ValueError` if it cannot be hashed.
 */
export interface Index<K> {
  /** How many keys it holds. */
  readonly size: number
  /** Every id is below this. It equals `size` until a key is removed. */
  readonly limit: number
  /** The key's id. A new key gets the id of a removed one, or else the next. */
  intern(key: K): number
  /** Writes the ids of the first `length` keys to `out`. */
  internAll(keys: ArrayLike<K>, length: number, out: Int32Array): void
  /** The key's id, or -1. */
  find(key: K): number
  /** Writes the id of each of the first `length` keys, or -1, to `out`. */
  findAll(keys: ArrayLike<K>, length: number, out: Int32Array): void
  /** The key with this id, in canonical form: `-0` reads as `0`, and a decimal has no trailing zeros. */
  keyAt(id: number): K
  /** Forgets a key, and gives the id that it had, or -1. */
  remove(key: K): number
  /** Visits the keys in order of id. */
  forEach(visit: (key: K, id: number) => void): void
  clear(): void
}

/**
 * An empty index. `hash` replaces `Value.hash`, and must give equal keys the same integer.
 *
 * @example
 * ```ts
 * import { Schema } from "effect"
 * import { Key } from "effect-dataflow"
 *
 * const ids = Key.index(Schema.String)
 * console.log(ids.intern("a"), ids.intern("b"), ids.intern("a"), ids.find("c")) // => 0 1 0 -1
 * ```
 */
export const index = <K = unknown>(
  schema?: Schema.Schema<K>,
  options?: { readonly hash?: (key: K) => number }
): Index<K> => new KeyIndex<K>(shapeOf(schema), options?.hash as ((key: unknown) => number) | undefined)
