/** The kinds of join. All but the inner one are sums of inner joins. */
import { dual } from "effect/Function"
import * as Schema from "effect/Schema"
import type { Simplify } from "effect/Types"
import type * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Value from "../../../Value.ts"
import { type CommonFields, identityOf, keysMeet, type Known, type Meeting, shapeOf } from "../../value/index.ts"
import { describeKey } from "../aggregate/index.ts"
import { type Kind, kinds, type MapOptions, type Named, type Pair } from "../record/index.ts"
import { arrange, type Arranged, type Arrangement, isArranged } from "./arrange.ts"
import { joinArranged, type JoinArrangedOptions, type Select } from "./join.ts"
import { concat, map, negate } from "./linear.ts"
import { copies } from "./reductions.ts"
import { flatten } from "./scan.ts"
import {
  type AnyCollection,
  type AnyKey,
  type AnySchema,
  byRecord,
  type Collection,
  type Grouping,
  groupingOf,
  itself,
  unknownGrouping
} from "./update.ts"

/** What a join reads: a collection, which it arranges for itself, or an arrangement. */
export type Joinable<A, E, R, T> = Collection<A, E, R, T> | Arrangement<A, unknown, E, R, T>

/** Which records match. */
export interface JoinKeys<A, B> extends Named {
  /** Fields that both sides have, or a key for each side that is not an arrangement. Lists match by position. */
  readonly on?:
    | CommonFields<A, B>
    | { readonly left?: Key.Key<Known<A>> | undefined; readonly right?: Key.Key<Known<B>> | undefined }
    | undefined
}

/** Which records a join keeps, and what it makes of each match. */
export interface JoinOptions<A, B, K extends Kind, C> extends JoinKeys<A, B> {
  /** Which sides' records are results, with `null`, when they have no match. By default neither's. */
  readonly kind?: K | undefined
  /** By default the result is `{ left, right }`. */
  readonly select?: ((left: Pair<A, B, K>["left"], right: Pair<A, B, K>["right"]) => C) | undefined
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

interface AnyOptions extends MapOptions<unknown> {
  readonly on?: string | ReadonlyArray<string> | AnyKeys
  readonly kind?: Kind
  readonly select?: Select
}

interface AnyKeys {
  readonly left?: AnyKey
  readonly right?: AnyKey
}

const keysOf = ({ on = {} }: AnyOptions): AnyKeys =>
  typeof on === "string" || Array.isArray(on) ? { left: on as AnyKey, right: on as AnyKey } : on as AnyKeys

/** Every stage of a join has the whole join's meaning, as none is of use without the others. */
type Identity = Pick<Operator.Identity, "name" | "meaning">

const keyInWords = (source: AnyCollection | Arranged, key: AnyKey | undefined): string =>
  isArranged(source) ? source.origin.grouping.meaning : describeKey(key)

/** One side in both forms. Whichever is not read is not run. */
interface Side {
  readonly arranged: Arranged
  readonly collection: AnyCollection
}

const sideOf = (
  source: AnyCollection | Arranged,
  { meaning, name }: Identity,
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
  return {
    arranged: arrange(source, `${name} (${which})`, (record) => groupingOf(key, record), meaning),
    collection: source
  }
}

/** Keys of types that cannot meet would match nothing, silently. */
const meetingOf = (left: Grouping, right: Grouping): Meeting => {
  if (left === unknownGrouping || right === unknownGrouping) {
    return { schema: Value.Data, left: undefined, right: undefined }
  }
  const [a, b] = [left.fields?.length, right.fields?.length]
  if (a !== undefined && b !== undefined && a !== b) {
    throw new Error(`its left key has ${a} fields, but its right key has ${b}`)
  }
  const meeting = keysMeet(left.schema, right.schema)
  if ("reason" in meeting) throw new Error(meeting.reason)
  return meeting
}

/** The side with its keys in the form in which they meet. If that is not their own, an arrangement is indexed again. */
const converted = (side: Side, { meaning, name }: Identity, which: "left" | "right", meeting: Meeting): Side => {
  const convert = meeting[which]
  if (convert === undefined) return side
  const { arranged: { origin: { grouping } }, collection } = side
  const { get } = grouping
  const key = { ...grouping, get: (record: unknown) => convert(get(record)), schema: meeting.schema }
  return { collection, arranged: arrange(collection, `${name} (${which})`, () => key, meaning) }
}

/** An index compares keys by its own Schema, which may overlook a field that the other side's key has. */
const confirmation = (left: Side, right: Side, { schema }: Meeting): Matching["sameKey"] => {
  const [a, b] = [left, right].map(({ arranged }) => identityOf(shapeOf(arranged.origin.grouping.schema)))
  return a === b ? undefined : Value.equivalence(schema)
}

/** What the operators of one join share. */
interface Matching extends Identity, Pick<JoinArrangedOptions, "sameKey"> {}

const define = <F>(
  defaultName: string,
  defaultKind: string,
  describe: (left: Side, right: Side, matching: Matching, options: AnyOptions) => AnyCollection
): F =>
  dual(3, (self: AnyCollection | Arranged, that: AnyCollection | Arranged, options: AnyOptions): AnyCollection => {
    const name = options.name ?? defaultName
    return Operator.checked(name, isArranged(self) ? self.stream : self, () => {
      const keys = keysOf(options)
      const meaning = {
        kind: options.kind ?? defaultKind,
        "left key": keyInWords(self, keys.left),
        "right key": keyInWords(that, keys.right)
      }
      const identity = { name, meaning }
      const sides = [sideOf(self, identity, "left", keys.left), sideOf(that, identity, "right", keys.right)]
      const meeting = meetingOf(sides[0].arranged.origin.grouping, sides[1].arranged.origin.grouping)
      const [left, right] = [
        converted(sides[0], identity, "left", meeting),
        converted(sides[1], identity, "right", meeting)
      ]
      return describe(left, right, { ...identity, sameKey: confirmation(left, right, meeting) }, options)
    })
  }) as F

const matched = (side: Side, other: Side, { meaning, name, sameKey }: Matching): AnyCollection => {
  const { fields, get, schema } = other.arranged.origin.grouping
  const all = map(other.collection, get, { name: `${name} (key)`, schema })
  const keys = copies(all, `${name} (distinct keys)`, meaning, (count) => count > 0 ? 1 : 0)
  const present = arrange(keys, `${name} (keys)`, (key) => ({ ...byRecord(key), fields }), meaning)
  return joinArranged(side.arranged, present, { name, sameKey, schema: side.arranged.origin.record, select: itself })
}

const unmatched = (side: Side, other: Side, matching: Matching): AnyCollection =>
  concat(side.collection, negate(matched(side, other, matching)))

const pair: Select = (left, right) => ({ left, right })

const orNull = (schema: AnySchema, nullable: boolean): AnySchema =>
  nullable && schema !== Value.Data ? Schema.NullOr(schema) : schema

/**
 * Each pair of records with equal keys, with the product of their counts. As in SQL, a key that is `null`,
 * `undefined` or `Option.none` matches nothing, and nor does a list of fields of which one is.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Collection, Stream } from "effect-dataflow"
 *
 * const users = Collection.fromIterable([{ id: 1, name: "ada" }])
 * const orders = Collection.fromIterable([{ user: 1, item: "tea" }])
 * const bought = Collection.join(users, orders, {
 *   on: { left: "id", right: "user" },
 *   select: (user, order) => `${user.name}: ${order.item}`
 * })
 * console.log(await Effect.runPromise(Stream.runCollect(bought))) // => [ [ 'ada: tea', 1 ] ]
 * ```
 */
export const join: {
  <A, B, E2, R2, T, K extends Kind = "inner", C = Simplify<Pair<A, B, K>>>(
    that: Joinable<B, E2, R2, T>,
    options: JoinOptions<NoInfer<A>, NoInfer<B>, K, C>
  ): <E, R>(self: Joinable<A, E, R, T>) => Collection<C, E | E2, R | R2, T>
  <A, E, R, T, B, E2, R2, K extends Kind = "inner", C = Simplify<Pair<A, B, K>>>(
    self: Joinable<A, E, R, T>,
    that: Joinable<B, E2, R2, NoInfer<T>>,
    options: JoinOptions<NoInfer<A>, NoInfer<B>, K, C>
  ): Collection<C, E | E2, R | R2, T>
} = define("join", "inner", (left, right, { meaning, name, sameKey }, options) => {
  const { kind = "inner", select = pair } = options
  if (!kinds.includes(kind)) throw new Error(`kind must be one of ${kinds.join(", ")}, not ${kind}`)
  const keeps = { left: kind === "left" || kind === "full", right: kind === "right" || kind === "full" }
  const schema = options.schema ?? (select !== pair ? Value.Data : Schema.Struct({
    left: orNull(left.arranged.origin.record, keeps.right),
    right: orNull(right.arranged.origin.record, keeps.left)
  }))
  let result = joinArranged(left.arranged, right.arranged, { name, sameKey, schema, select })
  if (keeps.left) {
    const alone = unmatched(left, right, { name: `${name} (left alone)`, meaning, sameKey })
    result = concat(result, map(alone, (record) => select(record, null), { name, schema }))
  }
  if (keeps.right) {
    const alone = unmatched(right, left, { name: `${name} (right alone)`, meaning, sameKey })
    result = concat(result, map(alone, (record) => select(null, record), { name, schema }))
  }
  return result
})

/** The left records that have a match, however many. */
export const semiJoin: FilteringJoin = define("semiJoin", "semi", matched)

/** The left records that have no match. */
export const antiJoin: FilteringJoin = define("antiJoin", "anti", unmatched)
