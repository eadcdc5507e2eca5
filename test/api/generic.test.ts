/** Generic code that compiles against the release. test/docs compiles this file. */
import type { Schema, Types } from "effect"
import { Aggregate, Collection, Join, type Key, Keyed, Stream, Window } from "effect-dataflow"
import { expectTypeOf, it } from "vitest"

type Sale = { readonly shop: string; readonly cents: number }
type Of<A> = Stream.Stream<A>

export const perShop = <G extends Aggregate.Fields<Sale>>(
  sales: Of<Sale>,
  aggregate: G
): Of<Types.Simplify<{ readonly shop: string } & Aggregate.Results<G>>> =>
  Stream.aggregate(sales, { key: "shop", aggregate })

export const perKey = <A, K extends Key.Key<A>, G extends Aggregate.Fields<A>>(
  self: Of<A>,
  key: K,
  aggregate: G
): Of<Window.Row<A, K, G>> => Window.tumbling(self, 1, { key, aggregate })

export const live = <A, K extends Key.Key<A>, G extends Aggregate.Fields<A>>(
  self: Collection.Collection<A>,
  key: K,
  aggregate: G
): Collection.Collection<Types.Simplify<Stream.KeyFields<A, K> & Aggregate.Results<G>>> =>
  Collection.aggregate(self, { key, aggregate })

export const spans = <B extends Sale, G extends Aggregate.Fields<B>>(
  left: Of<Sale>,
  right: Of<B>,
  options: Join.DuringOptions<Sale, B, G>
): Of<Join.Span<Sale, G>> => Join.during(left, right, options)

export const one = <B>(sales: Of<Sale>, one: Aggregate.Aggregate<Sale, B>): Of<B> =>
  Stream.aggregate(sales, { aggregate: { one } }).pipe(Stream.map((row) => row.one))

export const together = <A, G extends Aggregate.Fields<A>>(fields: G): Aggregate.Aggregate<A, Aggregate.Results<G>> =>
  Aggregate.all<A, G>(fields)

export const latest = <A extends Sale>(self: Of<A>) =>
  Stream.aggregate(self, { key: "shop", aggregate: { most: Aggregate.max("cents"), n: Aggregate.countOf("cents") } })

export const custom = <A, S, B>(definition: Aggregate.Definition<A, S, B>): Aggregate.Aggregate<A, B> =>
  Aggregate.make(definition)

export const fold = <A, S>(self: Of<A>, options: Stream.AccumulateOptions<A, S>): Of<S> =>
  Stream.accumulate(self, options)

export const machine = <A, K extends Key.Key<A>, S, B>(
  self: Of<A>,
  options: Stream.StateMachineOptions<A, K, S, B>
): Of<B> => Stream.stateMachine(self, options)

export const remember = <S>(sales: Of<Sale>, state: Schema.Schema<S>, initial: () => S, next: (state: S) => S): Of<S> =>
  Keyed.process(sales, { key: "shop", state, schema: state, initial, onRecord: (cell) => cell.emit(next(cell.state)) })

it("keeps the type that an annotation gives an aggregate", () => {
  const cents: Aggregate.Aggregate<Sale, number> = Aggregate.sum("cents")
  const fields = { shop: Aggregate.max("shop") } satisfies Aggregate.Fields<Sale>
  expectTypeOf<Aggregate.Results<typeof fields>>().toEqualTypeOf<{ readonly shop: string }>()
  const rows = Stream.aggregate(Stream.empty<Sale>(), { aggregate: { cents } })
  expectTypeOf<Stream.Success<typeof rows>>().toEqualTypeOf<{ readonly cents: number }>()
})
