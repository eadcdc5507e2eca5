/** The kinds of join. All but the inner one are sums of inner joins. */
import { dual } from "effect/Function"
import * as Schema from "effect/Schema"
import type { Simplify } from "effect/Types"
import type * as Join from "../../../Join.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Stream from "../../../Stream.ts"
import * as Value from "../../../Value.ts"
import type { CommonFields, Known } from "../../value/commonFields.ts"
import { typesOf } from "../aggregate/column.ts"
import { arrange, type Arranged, type Arrangement, isArranged } from "./arrange.ts"
import { joinArranged, type Select } from "./join.ts"
import { concat, map, negate } from "./linear.ts"
import { distinct } from "./reductions.ts"
import { flatten } from "./scan.ts"
import {
  type AnyCollection,
  type AnyKey,
  type AnySchema,
  byRecord,
  type Collection,
  type Grouping,
  groupingOf,
  itself
} from "./update.ts"

/** What a join reads: a collection, which it arranges for itself, or an arrangement. */
export type Joinable<A, E, R, T> = Collection<A, E, R, T> | Arrangement<A, unknown, E, R, T>

/** Which records match. */
export interface JoinKeys<A, B> extends Stream.Named {
  /** Fields that both sides have, or a key for each side that is not an arrangement. Lists match by position. */
  readonly on?:
    | CommonFields<A, B>
    | { readonly left?: Key.Key<Known<A>> | undefined; readonly right?: Key.Key<Known<B>> | undefined }
    | undefined
}

/** Which records a join keeps, and what it makes of each match. */
export interface JoinOptions<A, B, K extends Join.Kind, C> extends JoinKeys<A, B> {
  /** Which sides' records are results, with `null`, when they have no match. By default neither's. */
  readonly kind?: K | undefined
  /** By default the result is `{ left, right }`. */
  readonly select?: ((left: Join.Pair<A, B, K>["left"], right: Join.Pair<A, B, K>["right"]) => C) | undefined
  /** The Schema of what `select` gives. Without one, that must be plain data. */
  readonly schema?: Schema.Schema<C> | undefined
}

/** A join that only chooses among its left records. */
export interface FilteringJoin {
  <A, B, E2, R2, T>(
    that: Joinable<B, E2, R2, T>,
    options: JoinKeys<NoInfer<A>, NoInfer<B>>
  ): <E, R>(self: Joinable<A, E, R, T>) => Collection<A, E | E2, R | R2, T>
  <A, E, R, T, B, E2, R2>(
    self: Joinable<A, E, R, T>,
    that: Joinable<B, E2, R2, NoInfer<T>>,
    options: JoinKeys<NoInfer<A>, NoInfer<B>>
  ): Collection<A, E | E2, R | R2, T>
}

interface AnyOptions extends Stream.MapOptions<unknown> {
  readonly on?: string | ReadonlyArray<string> | AnyKeys
  readonly kind?: Join.Kind
  readonly select?: Select
}

interface AnyKeys {
  readonly left?: AnyKey
  readonly right?: AnyKey
}

const keysOf = ({ on = {} }: AnyOptions): AnyKeys =>
  typeof on === "string" || Array.isArray(on) ? { left: on as AnyKey, right: on as AnyKey } : on as AnyKeys

/** One side in both forms. Whichever is not read is not run. */
interface Side {
  readonly arranged: Arranged
  readonly collection: AnyCollection
}

const sideOf = (
  source: AnyCollection | Arranged,
  name: string,
  which: "left" | "right",
  key: AnyKey | undefined
): Side => {
  if (isArranged(source)) {
    if (key !== undefined) {
      throw new Error(`its ${which} side is an arrangement, which has a key already; leave that side out of \`on\``)
    }
    return { arranged: source, collection: flatten(source) }
  }
  if (key === undefined) throw new Error(`its ${which} side needs a key: give the option \`on.${which}\``)
  return { arranged: arrange(source, `${name} (${which})`, (record) => groupingOf(key, record)), collection: source }
}

/** Keys of different types would match nothing, silently. */
const checkComparable = (left: Grouping, right: Grouping): void => {
  const [a, b] = [left.fields?.length, right.fields?.length]
  if (a !== undefined && b !== undefined && a !== b) {
    throw new Error(`its left key has ${a} fields, but its right key has ${b}`)
  }
  const byParts = a === b && a !== undefined && a > 1
  const [lefts, rights] = [left, right].map(({ fields, schema }) =>
    (byParts ? fields!.map((_, at) => Key.resolve(String(at) as never, schema).schema) : [schema]).map((part) =>
      [...typesOf(part)].map((type) => type === "tuple" ? "list" : type)
    )
  )
  lefts.forEach((own, at) => {
    const other = rights[at]
    if ([...own, ...other].includes("opaque") || own.some((type) => other.includes(type))) return
    throw new Error(`the keys can never be equal: ${own.join(" or ")} on the left, ${other.join(" or ")} on the right`)
  })
}

const define = <F>(
  defaultName: string,
  describe: (left: Side, right: Side, name: string, options: AnyOptions) => AnyCollection
): F =>
  dual(3, (self: AnyCollection | Arranged, that: AnyCollection | Arranged, options: AnyOptions): AnyCollection => {
    const name = options.name ?? defaultName
    return Operator.checked(name, isArranged(self) ? self.stream : self, () => {
      const keys = keysOf(options)
      const [left, right] = [sideOf(self, name, "left", keys.left), sideOf(that, name, "right", keys.right)]
      checkComparable(left.arranged.origin.grouping, right.arranged.origin.grouping)
      return describe(left, right, name, options)
    })
  }) as F

const matched = (side: Side, other: Side, name: string): AnyCollection => {
  const { fields, get, schema } = other.arranged.origin.grouping
  const keys = distinct(map(other.collection, get, { name: `${name} (key)`, schema }), {
    name: `${name} (distinct keys)`
  })
  const present = arrange(keys, `${name} (keys)`, (key) => ({ ...byRecord(key), fields }))
  return joinArranged(side.arranged, present, { name, schema: side.arranged.origin.record, select: itself })
}

const unmatched = (side: Side, other: Side, name: string): AnyCollection =>
  concat(side.collection, negate(matched(side, other, name)))

const pair: Select = (left, right) => ({ left, right })

const orNull = (schema: AnySchema, nullable: boolean): AnySchema =>
  nullable && schema !== Value.Data ? Schema.NullOr(schema) : schema

const kinds: ReadonlyArray<Join.Kind> = ["inner", "left", "right", "full"]

/**
 * Each pair of records with equal keys, with the product of their counts. As in SQL, a key that is `null` or
 * `undefined` matches nothing, and nor does a list of fields of which one is.
 */
export const join: {
  <A, B, E2, R2, T, K extends Join.Kind = "inner", C = Simplify<Join.Pair<A, B, K>>>(
    that: Joinable<B, E2, R2, T>,
    options: JoinOptions<NoInfer<A>, NoInfer<B>, K, C>
  ): <E, R>(self: Joinable<A, E, R, T>) => Collection<C, E | E2, R | R2, T>
  <A, E, R, T, B, E2, R2, K extends Join.Kind = "inner", C = Simplify<Join.Pair<A, B, K>>>(
    self: Joinable<A, E, R, T>,
    that: Joinable<B, E2, R2, NoInfer<T>>,
    options: JoinOptions<NoInfer<A>, NoInfer<B>, K, C>
  ): Collection<C, E | E2, R | R2, T>
} = define("join", (left, right, name, options) => {
  const { kind = "inner", select = pair } = options
  if (!kinds.includes(kind)) throw new Error(`kind must be one of ${kinds.join(", ")}, not ${kind}`)
  const keeps = { left: kind === "left" || kind === "full", right: kind === "right" || kind === "full" }
  const schema = options.schema ?? (select !== pair ? Value.Data : Schema.Struct({
    left: orNull(left.arranged.origin.record, keeps.right),
    right: orNull(right.arranged.origin.record, keeps.left)
  }))
  let result = joinArranged(left.arranged, right.arranged, { name, schema, select })
  if (keeps.left) {
    const alone = unmatched(left, right, `${name} (left alone)`)
    result = concat(result, map(alone, (record) => select(record, null), { name, schema }))
  }
  if (keeps.right) {
    const alone = unmatched(right, left, `${name} (right alone)`)
    result = concat(result, map(alone, (record) => select(null, record), { name, schema }))
  }
  return result
})

/** The left records that have a match, however many. */
export const semiJoin: FilteringJoin = define("semiJoin", matched)

/** The left records that have no match. */
export const antiJoin: FilteringJoin = define("antiJoin", unmatched)
