/**
 * Summaries of groups of records, for `Stream.aggregate`, windows and collections.
 *
 * A result depends only on which records are in the group, never on their order, their batches or the number of
 * workers. As in SQL, absent values are skipped, and an aggregate of no values is `null`. The absent values are `null`,
 * `undefined` and `Option.none`, and `Option.some(x)` counts as `x`. An aggregate that chooses among values gives them as
 * they are, in their `Option`s.
 *
 * Each takes a field's name or a function of the record. One that names fields can be a constant of its own, for any
 * records that have them. An invertible one can take a record out again, which makes it cheaper in a collection.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream } from "effect-dataflow"
 *
 * const sales = Stream.fromIterable([{ cents: 5 }, { cents: 7 }, { cents: null }])
 * const summary = Stream.aggregate(sales, {
 *   aggregate: { sales: Aggregate.count, mean: Aggregate.mean("cents"), most: Aggregate.max("cents") }
 * })
 * console.log(await Effect.runPromise(Stream.runCollect(summary))) // => [ { sales: 3, mean: 6, most: 7 } ]
 * ```
 *
 * @module
 */
import type { BigDecimal } from "effect/BigDecimal"
import type { Duration } from "effect/Duration"
import type { None, Option, Some } from "effect/Option"
import { hasProperty } from "effect/Predicate"
import * as Schema from "effect/Schema"
import type { Contravariant, Covariant } from "effect/Types"
import { all as allPlans } from "./internal/operators/aggregate/all.ts"
import { approxDistinct as approxDistinctPlan } from "./internal/operators/aggregate/approxDistinct.ts"
import {
  type AnyKey,
  columnOf,
  describeKey,
  type IsOmitted,
  rankOf,
  wholeRecord
} from "./internal/operators/aggregate/column.ts"
import { type Measure, measureOf } from "./internal/operators/aggregate/measure.ts"
import { type Operand, operandOf } from "./internal/operators/aggregate/operand.ts"
import * as plans from "./internal/operators/aggregate/plans.ts"
import { quantile as quantilePlan } from "./internal/operators/aggregate/quantile.ts"
import type { Plan, Records } from "./internal/operators/aggregate/types.ts"
import { variance as variancePlan } from "./internal/operators/aggregate/variance.ts"
import { describeValue, type Mutable, refuse, within } from "./internal/value/index.ts"
import type * as Key from "./Key.ts"

export type { Batch, Column, Plan, Records, Table } from "./internal/operators/aggregate/types.ts"

const TypeId = "~effect-dataflow/Aggregate"

/** Summarises records `A` as a `B`. */
export interface Aggregate<in A, out B> {
  readonly [TypeId]: { readonly _A: Contravariant<A>; readonly _B: Covariant<B> }
}

/** Aggregates by the names of their results. */
export type Fields<A> = Readonly<Record<string, Aggregate<A, unknown> & { readonly "~reads"?: keyof A }>>

/**
 * An aggregate of a field that was named where the type of records was not known, as in a constant of its own. It suits
 * any records that have the field, and its result gets its type where it is used.
 */
export interface Unbound<in A, out Kind extends keyof Outcomes, out Name, out By = never>
  extends Aggregate<A, unknown>
{
  readonly "~unbound": readonly [Kind, Name, By]
}

/** The results of unbound aggregates, for records `A`. */
interface Outcomes<A = unknown, Name = never, By = never> {
  readonly total: Total<Key.Of<A, Name>>
  readonly mean: Mean<Key.Of<A, Name>>
  readonly deviation: Deviation<Key.Of<A, Name>>
  readonly extreme: OneOf<Key.Of<A, Name>>
  readonly end: OrNull<Rank<A, By>, OneOf<Key.Of<A, Name>>>
  readonly ranked: [Name] extends [never] ? ReadonlyArray<A> : Ranked<A, Name>
}

/** Any name while nothing is known of the records `A`, and none once something is. */
type AnyName<A> = 0 extends 1 & A ? never : unknown extends A ? string : never

type AnyNames<A> = AnyName<A> | (AnyName<A> extends never ? never : ReadonlyArray<string>)

/** Records in which these fields, or these lists of fields, have values `V`. */
type Having<Names, V = unknown> = { readonly [Name in NameIn<Names>]?: V }

type NameIn<Names> = (Names extends ReadonlyArray<infer Name> ? Name : Names) & string

/** A field may be optional, so `Having` cannot insist on it. `Fields` checks by this that the records declare it. */
type Reads<Names> = { readonly "~reads"?: NameIn<Names> }

/** The results of named aggregates. Those that are `Unbound` need the records `A`. */
export type Results<G, A = unknown> = {
  readonly [Name in keyof G]: G[Name] extends Together<infer Inner> ? Results<Inner, A>
    : G[Name] extends Unbound<never, infer Kind, infer Of, infer By> ?
      unknown extends A ? unknown : Outcomes<A, Of, By>[Kind]
    : G[Name] extends Aggregate<never, infer B> ? B
    : never
}

/** Marks the result of `all` with its parts, which may be `Unbound`. */
export interface Together<G> {
  readonly "~parts": G
}

/** Marks an aggregate whose result for no records is a `B`. That of any other may be `null`. */
export interface WhenEmpty<B> {
  readonly "~whenEmpty"?: B
}

/** The results of named aggregates, for a group that may have no records. */
export type ResultsOrEmpty<G, A = unknown> = {
  readonly [Name in keyof G]: G[Name] extends Together<infer Inner> ? ResultsOrEmpty<Inner, A>
    : G[Name] extends Unbound<never, "ranked", unknown> ? Results<G, A>[Name]
    : "~whenEmpty" extends keyof G[Name] ? Required<G[Name]>["~whenEmpty"]
    : Results<G, A>[Name] | null
}

/** The names of the fields whose values are `V` or absent. */
export type FieldOf<A, V> = {
  [Name in keyof A & string]: A[Name] extends OrAbsent<V> ? Name : never
}[keyof A & string]

type OrAbsent<V> = V | null | undefined | Option<V | null | undefined>

/** The values `V` that are there, outside any `Option`. */
type Present<V> = V extends Some<infer Inner> ? Present<Inner> : V extends None<unknown> ? never : NonNullable<V>

/** `B`, or `null` as well if values `V` may be absent. */
export type OrNull<V, B> = [Extract<V, null | undefined | None<unknown>>] extends [never] ? B : B | null

/** One of the values `V`. An `Option` stays one, and is `none` if no value is there. */
export type OneOf<V> = [Extract<V, null | undefined>] extends [never] ? NonNullable<V> : NonNullable<V> | null

type Planner = (records: Records<unknown>) => plans.AnyPlan

/** The signatures below give it its type. */
const define = (planner: Planner): never => ({ [TypeId]: planner }) as never

/** A plan, with the words by which a checkpoint knows what it computes. */
const meaning = (words: string, plan: plans.AnyPlan): plans.AnyPlan => ({ ...plan, aggregates: { "": words } })

const reading =
  (name: string, planner: (value: Operand, records: Records<unknown>) => plans.AnyPlan) => (value: AnyKey): never =>
    define((records) => {
      const operand = operandOf(columnOf(value, records))
      return meaning(`${name}(${describeKey(value)})`, planner(operand, records))
    })

type Parts<A> = Readonly<Record<string, Aggregate<A, unknown>>>

type All<A, G> = Aggregate<A, Results<G>> & WhenEmpty<ResultsOrEmpty<G>> & Together<G>

/** The records that suit every one of the aggregates `G`. */
type Suiting<G> = G[keyof G] extends Aggregate<infer A, unknown> ? A : never

/** The fields that the aggregates `G` name. */
type NamesIn<G> = {
  [Name in keyof G]: "~reads" extends keyof G[Name] ? G[Name]["~reads"] : never
}[keyof G]

// The hidden overloads are for inference alone. One takes a name where the records' type is not known. No call matches the
// one that returns a function: it makes TypeScript put the call off until it has that type, as it must in
// `Stream.aggregate(Stream.map(…), { aggregate: { … } })`.

/** Several aggregates as one, whose result has a field for each. */
export const all: {
  /** @hidden */
  <A, G extends Parts<A>>(fields: G & Parts<NoInfer<A>>): All<A, G>
  /** @hidden */
  <A, G extends Readonly<Record<string, { readonly [TypeId]: unknown }>>>(
    fields: G & ([AnyName<NoInfer<A>>] extends [never] ? never : unknown)
  ): All<A & Suiting<G>, G> & Reads<NamesIn<G>>
  /** @hidden */
  <A>(unmatched: never, also: never, too: never): () => A
  <A, G extends Parts<A>>(fields: G & Parts<A>): All<A, G>
} = (fields: Parts<unknown>): never =>
  define((records) =>
    allPlans(
      Object.entries(fields).map(([name, aggregate]) => {
        try {
          return [name, plan(aggregate, records)]
        } catch (error) {
          throw within(error, name)
        }
      })
    )
  )

/** How many records there are. Invertible. */
export const count: Aggregate<unknown, number> & WhenEmpty<number> = define(() => meaning("count", plans.count()))

/** How many records have a value. Invertible. */
export const countOf: {
  /** @hidden */
  <A, const Name extends AnyName<A>>(field: Name): Aggregate<A & Having<Name>, number> & WhenEmpty<number> & Reads<Name>
  /** @hidden */
  <A>(unmatched: never, also: never, too: never): () => A
  <A>(value: NoInfer<keyof A & string> | ((record: A) => unknown)): Aggregate<A, number> & WhenEmpty<number>
} = reading("countOf", plans.count)

/**
 * How many different values there are, exactly. Invertible.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream } from "effect-dataflow"
 *
 * const hits = Stream.fromIterable([{ user: "ada" }, { user: "bo" }, { user: "ada" }])
 * const users = Stream.aggregate(hits, { aggregate: { users: Aggregate.countDistinct("user") } })
 * console.log(await Effect.runPromise(Stream.runCollect(users))) // => [ { users: 2 } ]
 * ```
 */
export const countDistinct: {
  /** @hidden */
  <A, const Names extends AnyNames<A>>(
    fields: Names
  ): Aggregate<A & Having<Names>, number> & WhenEmpty<number> & Reads<Names>
  /** @hidden */
  <A>(unmatched: never, also: never, too: never): () => A
  <A>(
    value: NoInfer<(keyof A & string) | ReadonlyArray<keyof A & string>> | ((record: A) => unknown)
  ): Aggregate<A, number> & WhenEmpty<number>
} = reading("countDistinct", plans.countDistinct)

/**
 * About how many different values there are, with a standard error of 1.2%, in at most 8 KiB for each group. Up to 512
 * values, it is exact unless two of their 32-bit hashes collide.
 */
export const approxDistinct: typeof countDistinct = reading("approxDistinct", approxDistinctPlan)

type Addable = number | bigint | BigDecimal | Duration

type Quantity<V, Else> = [V] extends [never] ? Else
  : [V] extends [BigDecimal] ? BigDecimal
  : [V] extends [Duration] ? Duration
  : Else

/** The sum of values `V`. */
export type Total<V> = OrNull<
  V,
  0 extends 1 & V ? bigint | number : Quantity<Present<V>, Present<V> extends bigint ? bigint : number>
>

/** The mean of values `V`. */
export type Mean<V> = OrNull<V, 0 extends 1 & V ? number : Quantity<Present<V>, number>>

/**
 * The exact sum of bigints, of `BigDecimal`s or of `Duration`s, or the number nearest to the exact sum of numbers. A sum of
 * `Int`s past 53 bits is an error. Invertible.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream } from "effect-dataflow"
 *
 * const total = Aggregate.sum("price")
 * const sales = Stream.fromIterable([{ price: 0.1 }, { price: 0.2 }, { price: 0.3 }])
 * console.log(await Effect.runPromise(Stream.runCollect(Stream.aggregate(sales, { aggregate: { total } }))))
 * // => [ { total: 0.6 } ]
 * ```
 */
export const sum: {
  <A, V extends OrAbsent<Addable>>(value: (record: A) => V): Aggregate<A, Total<V>>
  /** @hidden */
  <A, const Name extends AnyName<A>>(
    field: Name
  ): Unbound<A & Having<Name, OrAbsent<Addable>>, "total", Name> & Reads<Name>
  /** @hidden */
  <A>(unmatched: never, also: never, too: never): () => A
  <A, const Name extends FieldOf<A, Addable>>(field: Name): Aggregate<A, Total<A[Name]>>
} = reading("sum", (value, records) => plans.total(value, records, false))

/** `sum` divided by `countOf`: to 100 digits for `BigDecimal`s, and to the nanosecond for `Duration`s. Invertible. */
export const mean: {
  <A, V extends OrAbsent<Addable>>(value: (record: A) => V): Aggregate<A, Mean<V>>
  /** @hidden */
  <A, const Name extends AnyName<A>>(
    field: Name
  ): Unbound<A & Having<Name, OrAbsent<Addable>>, "mean", Name> & Reads<Name>
  /** @hidden */
  <A>(unmatched: never, also: never, too: never): () => A
  <A, const Name extends FieldOf<A, Addable>>(field: Name): Aggregate<A, Mean<A[Name]>>
} = reading("mean", (value, records) => plans.total(value, records, true))

/** `detail` is whatever else decides the result. A state of durations means something else than one of numbers. */
const measuring = (
  name: string,
  value: AnyKey,
  detail: string,
  planner: (measure: Measure, records: Records<unknown>) => plans.AnyPlan
): never =>
  define((records) => {
    const measure = measureOf(operandOf(columnOf(value, records)), name)
    const unit = measure.kind === "duration" ? " as a duration" : ""
    return meaning(`${name}(${describeKey(value)}${unit}${detail})`, planner(measure, records))
  })

/**
 * Within 1% of the least value that a share `q` of the values is not above: 0.5 is the median, and 0.99 the 99th
 * percentile. Integers up to 128 are exact. A group keeps at most 64 counts for each doubling that its values span.
 * Invertible.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream } from "effect-dataflow"
 *
 * const calls = Stream.fromIterable([{ millis: 3 }, { millis: 5 }, { millis: 90 }])
 * const latency = Stream.aggregate(calls, { aggregate: { median: Aggregate.quantile("millis", 0.5) } })
 * console.log(await Effect.runPromise(Stream.runCollect(latency))) // => [ { median: 5 } ]
 * ```
 */
export const quantile: {
  <A, V extends OrAbsent<Addable>>(value: (record: A) => V, q: number): Aggregate<A, Mean<V>>
  /** @hidden */
  <A, const Name extends AnyName<A>>(
    field: Name,
    q: number
  ): Unbound<A & Having<Name, OrAbsent<Addable>>, "mean", Name> & Reads<Name>
  /** @hidden */
  <A>(unmatched: never, also: never, too: never): () => A
  <A, const Name extends FieldOf<A, Addable>>(field: Name, q: number): Aggregate<A, Mean<A[Name]>>
} = (value: AnyKey, q: number) =>
  measuring("quantile", value, `, ${q}`, (measure, records) => quantilePlan(measure, q, records))

/** What `variance` and `stddev` take their values for. */
export interface SpreadOptions {
  /** The whole population, so that `n` divides. By default they are a sample, as in SQL: `n - 1` does, and one is `null`. */
  readonly population?: boolean | undefined
}

const spread = (name: string, root: boolean) => (value: AnyKey, options?: SpreadOptions): never => {
  const population = options?.population === true
  const detail = population ? ", of a population" : ""
  return measuring(name, value, detail, (measure) => variancePlan(measure, { root, population }))
}

/** The number nearest to the exact variance of numbers, bigints or `BigDecimal`s. Invertible. */
export const variance: {
  <A>(value: (record: A) => OrAbsent<Exclude<Addable, Duration>>, options?: SpreadOptions): Aggregate<A, number | null>
  /** @hidden */
  <A, const Name extends AnyName<A>>(
    field: Name,
    options?: SpreadOptions
  ): Aggregate<A & Having<Name, OrAbsent<Exclude<Addable, Duration>>>, number | null> & Reads<Name>
  /** @hidden */
  <A>(unmatched: never, also: never, too: never): () => A
  <A, const Name extends FieldOf<A, Exclude<Addable, Duration>>>(
    field: Name,
    options?: SpreadOptions
  ): Aggregate<A, number | null>
} = spread("variance", false)

/** The standard deviation of values `V`. */
export type Deviation<V> = (0 extends 1 & V ? number : Quantity<Exclude<Present<V>, BigDecimal>, number>) | null

/** The square root of `variance`, or for `Duration`s a `Duration`, to the nanosecond. Invertible. */
export const stddev: {
  <A, V extends OrAbsent<Addable>>(value: (record: A) => V, options?: SpreadOptions): Aggregate<A, Deviation<V>>
  /** @hidden */
  <A, const Name extends AnyName<A>>(
    field: Name,
    options?: SpreadOptions
  ): Unbound<A & Having<Name, OrAbsent<Addable>>, "deviation", Name> & Reads<Name>
  /** @hidden */
  <A>(unmatched: never, also: never, too: never): () => A
  <A, const Name extends FieldOf<A, Addable>>(field: Name, options?: SpreadOptions): Aggregate<A, Deviation<A[Name]>>
} = spread("stddev", true)

/** The least value by `Value.order`. A type that has no known order is a `GraphError`. */
export const min: {
  <A, V>(value: (record: A) => V): Aggregate<A, OneOf<V>>
  /** @hidden */
  <A, const Name extends AnyName<A>>(field: Name): Unbound<A & Having<Name>, "extreme", Name> & Reads<Name>
  /** @hidden */
  <A>(unmatched: never, also: never, too: never): () => A
  <A, const Name extends keyof A & string>(field: Name): Aggregate<A, OneOf<A[Name]>>
} = reading("min", (value, records) => plans.extreme(value, records, false))

/** The greatest value by `Value.order`, in which `NaN` is above every number. */
export const max: typeof min = reading("max", (value, records) => plans.extreme(value, records, true))

const end = (last: boolean) => (value: AnyKey, options?: { readonly by?: AnyKey }): never =>
  define((records) => {
    const by = options?.by ?? records.eventTime
    if (by === undefined) throw refuse("the records have no event time, so first and last need the option `by`")
    const plan = plans.end(operandOf(rankOf(by, records)), operandOf(columnOf(value, records)), records, last)
    return meaning(`${last ? "last" : "first"}(${describeKey(value)}, by ${describeKey(by)})`, plan)
  })

/** The ranks that `By` gives records `A`. `Option.none` does not leave its record out. */
type Rank<A, By> = Exclude<Key.Of<A, By>, None<unknown>>

/**
 * The value of the record that is earliest by `by`, or else by event time. Of several, the least. A record whose `by` is
 * `Option.none` counts only if no other record has a value there.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream } from "effect-dataflow"
 *
 * const ticks = Stream.fromIterable([{ at: 2, price: 11 }, { at: 1, price: 10 }])
 * const opening = Stream.aggregate(ticks, { aggregate: { open: Aggregate.first("price", { by: "at" }) } })
 * console.log(await Effect.runPromise(Stream.runCollect(opening))) // => [ { open: 10 } ]
 * ```
 */
export const first: {
  /** @hidden */
  <A, const Name extends AnyName<A>, const By extends AnyNames<A> = never>(
    field: Name,
    options?: { readonly by?: By }
  ): Unbound<A & Having<Name | By>, "end", Name, By> & Reads<Name | By>
  /** @hidden */
  <A>(unmatched: never, also: never, too: never): () => A
  <A, const S extends Key.Key<A>, const By extends Key.Key<A>>(
    value: S,
    options?: { readonly by?: By }
  ): Aggregate<A, OrNull<Rank<A, By>, OneOf<Key.Of<A, S>>>>
} = end(false)

/** The value of the record that is latest by `by`, or else by event time. Of several, the greatest. */
export const last: typeof first = end(true)

/** How `top` and `bottom` rank records, and what they keep of each. */
export interface RankOptions<A, S> {
  /** Of several fields, the first matters most. Ties go to the lesser value. */
  readonly by: Key.Key<A>
  /** By default the whole record. */
  readonly value?: S
}

/** What `top` and `bottom` give. */
export type Ranked<A, S> = ReadonlyArray<NonNullable<IsOmitted<S> extends true ? A : Key.Of<A, S>>>

const ranked = (top: boolean) => (limit: number, { by, value }: { by: AnyKey; value?: AnyKey }): never =>
  define((records) => {
    const kept = value === undefined ? wholeRecord(records) : columnOf(value, records)
    const plan = plans.top(limit, operandOf(rankOf(by, records)), operandOf(kept), top)
    const of = value === undefined ? "" : `, of ${describeKey(value)}`
    return meaning(`${top ? "top" : "bottom"}(${limit}, by ${describeKey(by)}${of})`, plan)
  })

/**
 * Up to `limit` records that rank highest, the highest first.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream } from "effect-dataflow"
 *
 * const scores = Stream.fromIterable([{ name: "ada", score: 7 }, { name: "bo", score: 9 }, { name: "cy", score: 1 }])
 * const podium = Stream.aggregate(scores, { aggregate: { best: Aggregate.top(2, { by: "score", value: "name" }) } })
 * console.log(await Effect.runPromise(Stream.runCollect(podium))) // => [ { best: [ 'bo', 'ada' ] } ]
 * ```
 */
export const top: {
  /** @hidden */
  <A, const By extends AnyNames<A>, const Name extends AnyNames<A> = never>(
    limit: number,
    options: { readonly by: By; readonly value?: Name }
  ): Unbound<A & Having<By | Name>, "ranked", Name> & Reads<By | Name>
  /** @hidden */
  <A>(unmatched: never, also: never, too: never): () => A
  <A, const S extends Key.Key<A>>(
    limit: number,
    options: RankOptions<NoInfer<A>, S>
  ): Aggregate<A, Ranked<A, S>> & WhenEmpty<Ranked<A, S>>
} = ranked(true)

/** Up to `limit` records that rank lowest, the lowest first. */
export const bottom: typeof top = ranked(false)

/**
 * An aggregate of one's own. `add`, `remove` and `merge` may change their first argument and return it. The order in
 * which records and states are combined must not matter.
 */
export interface Definition<A, S, B, Given = S> {
  /** The Schema of states, which cross threads and go into checkpoints. */
  readonly state: Schema.Schema<S>
  /** The Schema of results. */
  readonly schema: Schema.Schema<B>
  /** A new state, of no records. */
  readonly initial: () => NoInfer<S>
  readonly add: (state: NoInfer<Given>, record: A) => NoInfer<S>
  /** Undoes `add`, which makes the aggregate invertible. */
  readonly remove?: (state: NoInfer<Given>, record: A) => NoInfer<S>
  /** `other` stays in use, so neither change it nor share a part of it that will change. */
  readonly merge: (state: NoInfer<Given>, other: NoInfer<S>) => NoInfer<S>
  readonly result: (state: NoInfer<S>) => NoInfer<B>
}

/**
 * Makes an aggregate of one's own.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Aggregate, Stream } from "effect-dataflow"
 *
 * const flags = Aggregate.make({
 *   state: Schema.Int,
 *   schema: Schema.Int,
 *   initial: () => 0,
 *   add: (bits, record: number) => bits | record,
 *   merge: (bits, other) => bits | other,
 *   result: (bits) => bits
 * })
 * const seen = Stream.aggregate(Stream.fromIterable([1, 4, 1]), { aggregate: { flags } })
 * console.log(await Effect.runPromise(Stream.runCollect(seen))) // => [ { flags: 5 } ]
 * ```
 */
export const make = <A, S, B>(options: Definition<A, S, B, Mutable<S>>): Aggregate<A, B> & WhenEmpty<B> => {
  const definition = options as Definition<A, S, B>
  const { add, initial, remove, result, schema, state } = definition
  const isState = Schema.is(state)
  const forgotten = (step: string): Error =>
    new Error(`an aggregate's \`${step}\` returned nothing; it must return the state`)
  const merge = (state: S, other: S): S => {
    const merged = definition.merge(state, other)
    if (merged === undefined && !isState(undefined)) throw forgotten("merge")
    return merged
  }
  const copy = (state: S): S => merge(initial(), state)
  return define((records) =>
    meaning(
      "a custom aggregate",
      plans.folding<S, B, S>(
        [wholeRecord(records)],
        { schema, partial: state },
        {
          initial,
          add: (state, batch, i, weight) => {
            const step = weight > 0 ? add : remove!
            let next = state
            for (let left = Math.abs(weight); left > 0; left--) {
              next = step(next, batch[0][i] as A)
              if (next === undefined && !isState(undefined)) throw forgotten(weight > 0 ? "add" : "remove")
            }
            return next
          },
          invertible: remove !== undefined,
          partial: copy,
          merge,
          // The result may be the state itself, which goes on changing.
          result: (state) => result(copy(state))
        }
      )
    )
  )
}

/** Makes an aggregate ready to run, for an operator's use. Throws `ValueError` if it does not suit the records. */
export const plan = <A, B>(aggregate: Aggregate<A, B>, records: Records<A>): Plan<A, B> => {
  if (!hasProperty(aggregate, TypeId)) throw refuse(`expected an aggregate, got ${describeValue(aggregate)}`)
  return (aggregate[TypeId] as unknown as Planner)(records) as Plan<A, B>
}
