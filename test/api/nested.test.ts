/** Calls whose options are checked before, or far from, the type of their records. test/docs compiles this file. */
import { Duration, Effect, Option, Schema } from "effect"
import { Aggregate, Arrangement, Collection, Join, Keyed, Sink, Stream, Window } from "effect-dataflow"
import { expect, expectTypeOf, it } from "vitest"

const Sale = Schema.Struct({
  at: Schema.Int,
  shop: Schema.String,
  cents: Schema.BigInt,
  wait: Schema.Duration,
  tip: Schema.optionalKey(Schema.Int),
  paid: Schema.Option(Schema.Int)
})
type Sale = typeof Sale.Type
const sale: Sale = { at: 1, shop: "a", cents: 5n, wait: Duration.seconds(1), paid: Option.none() }
const sales = Stream.fromIterable([sale], { schema: Sale })
const table = Collection.fromStream(sales)
const yes = (sale: Sale) => sale.at > 0

const recordsOf = <S extends Stream.Any>(_stream: S) => expectTypeOf<Stream.Success<S>>()

const cents = Aggregate.sum("cents")
type Cents = { readonly shop: string; readonly cents: bigint }

it("types an aggregate that is a constant of its own where it is used", async () => {
  const aggregate = {
    cents,
    tips: Aggregate.sum("tip"),
    mean: Aggregate.mean("wait"),
    median: Aggregate.quantile("at", 0.5),
    variance: Aggregate.variance("at"),
    stddev: Aggregate.stddev("wait"),
    max: Aggregate.max("shop"),
    tipped: Aggregate.countOf("tip"),
    pairs: Aggregate.countDistinct(["shop", "at"]),
    last: Aggregate.last("shop", { by: "at" }),
    shops: Aggregate.top(2, { by: "cents", value: "shop" }),
    cheapest: Aggregate.bottom(1, { by: ["cents", "at"] })
  }
  const rows = sales.pipe(Stream.aggregate({ aggregate }))
  recordsOf(rows).toEqualTypeOf<{
    readonly cents: bigint
    readonly tips: number | null
    readonly mean: Duration.Duration
    readonly median: number
    readonly variance: number | null
    readonly stddev: Duration.Duration | null
    readonly max: string
    readonly tipped: number
    readonly pairs: number
    readonly last: string
    readonly shops: ReadonlyArray<string>
    readonly cheapest: ReadonlyArray<Sale>
  }>()
  expect(await Effect.runPromise(Stream.runCollect(rows))).toMatchObject([{ cents: 5n, tips: null, shops: ["a"] }])

  recordsOf(Window.all(sales, { key: "shop", aggregate: { cents } })).toEqualTypeOf<Cents>()
  recordsOf(sales.pipe(Window.tumbling(1, { time: "at", aggregate: { cents } }))).toExtend<{ cents: bigint }>()
  recordsOf(table.pipe(Collection.aggregate({ key: "shop", aggregate: { cents } })))
    .toEqualTypeOf<Collection.Update<Cents>>()
  recordsOf(Collection.aggregate(table, { keepEmpty: true, aggregate: { cents, shops: aggregate.shops } }))
    .toEqualTypeOf<Collection.Update<{ readonly cents: bigint | null; readonly shops: ReadonlyArray<string> }>>()
  recordsOf(Join.during(sales, sales, { on: "shop", until: "at", aggregate: { cents } })).toExtend<{ cents: bigint }>()
  recordsOf(Stream.aggregate(sales, { aggregate: { both: Aggregate.all({ cents, max: aggregate.max }) } }))
    .toEqualTypeOf<{ readonly both: { readonly cents: bigint; readonly max: string } }>()
  expectTypeOf(Aggregate.sum<Sale, "cents">("cents")).toEqualTypeOf<Aggregate.Aggregate<Sale, bigint>>()

  const text = Aggregate.sum("shop")
  const misspelt = Aggregate.max("cent")
  // @ts-expect-error: there is no such field.
  sales.pipe(Stream.aggregate({ aggregate: { misspelt } }))
  // @ts-expect-error: text has no sum.
  sales.pipe(Stream.aggregate({ aggregate: { text } }))
  // @ts-expect-error: there is no such field.
  Stream.aggregate(sales, { aggregate: { misspelt } })
})

it("types a constant of several aggregates that read different fields", async () => {
  const inner = Aggregate.all({ shop: Aggregate.max("shop"), at: Aggregate.min("at") })
  const summary = Aggregate.all({ sales: Aggregate.count, cents, inner })
  const rows = Stream.aggregate(sales, { aggregate: { summary } })
  recordsOf(rows).toEqualTypeOf<{
    readonly summary: {
      readonly sales: number
      readonly cents: bigint
      readonly inner: { readonly shop: string; readonly at: number }
    }
  }>()
  expect(await Effect.runPromise(Stream.runCollect(rows)))
    .toEqual([{ summary: { sales: 1, cents: 5n, inner: { shop: "a", at: 1 } } }])

  // @ts-expect-error: there is no `at`.
  Window.all(Stream.fromIterable([{ cents: 1, shop: "a" }]), { aggregate: { summary } })
  // @ts-expect-error: text has no sum.
  Window.all(Stream.fromIterable([{ cents: "1", shop: "a", at: 1 }]), { aggregate: { summary } })
  // @ts-expect-error: there is no such field.
  Window.all(sales, { aggregate: { both: Aggregate.all({ cents, misspelt: Aggregate.sum("cent") }) } })
})

it("infers a sink's state and errors once its records are annotated", () => {
  const sink = Sink.make({
    name: "numbered",
    state: Schema.Int,
    open: ({ from }) =>
      Effect.gen(function*() {
        if (from === 0) yield* Effect.fail("empty" as const)
        return {
          write: (records: ReadonlyArray<Sale>) => Effect.log(records),
          prepare: Effect.succeed(1),
          commit: (state) => Effect.log(state.toFixed()),
          finish: Effect.void
        }
      })
  })
  expectTypeOf(sink).toEqualTypeOf<Sink.Sink<Sale, "empty", never, number>>()
})

it("says how to give a sum the Schema that a map has lost, and names no time before the first", async () => {
  const waits = Join.all(sales, sales, { on: "shop" }).pipe(
    Stream.map(({ left, right }) => ({ at: left.at, wait: right.wait })),
    Window.tumbling(10, { time: "at", aggregate: { wait: Aggregate.sum("wait") } })
  )
  const { message } = await Effect.runPromise(Effect.flip(Stream.runDrain(waits)))
  expect(message).toMatch(/failed on worker 0: a Duration .* give the map a `schema`/)
})

it("types the options of a call whose stream is described in the same call", () => {
  recordsOf(Stream.aggregate(Stream.filter(sales, yes), { key: "shop", aggregate: { cents } })).toEqualTypeOf<Cents>()
  recordsOf(Stream.aggregate(Stream.filter(sales, yes), { key: "shop", aggregate: { cents: Aggregate.sum("cents") } }))
    .toEqualTypeOf<Cents>()
  recordsOf(Stream.aggregate(Stream.map(sales, ({ at }) => ({ at })), {
    key: ({ at }) => at > 0,
    aggregate: { twice: Aggregate.sum(({ at }) => 2 * at) }
  })).toEqualTypeOf<{ readonly key: boolean; readonly twice: number }>()
  const aggregate = { cents }
  recordsOf(Window.all(Stream.filter(sales, yes), { key: ["shop"], aggregate })).toEqualTypeOf<Cents>()
  recordsOf(Window.tumbling(Stream.filter(sales, yes), 1, { key: "shop", time: "at", aggregate })).toExtend<Cents>()
  recordsOf(Window.count(Stream.filter(sales, yes), 1, { key: "shop", time: "at", aggregate })).toExtend<Cents>()
  recordsOf(Join.during(Stream.filter(sales, yes), Stream.filter(sales, yes), { on: "shop", until: "at", aggregate }))
    .toExtend<{ cents: bigint }>()
  recordsOf(Stream.exchange(Stream.filter(sales, yes), "shop")).toEqualTypeOf<Sale>()
  recordsOf(Keyed.deduplicate(Stream.filter(sales, yes), { key: "shop", time: "at", within: 1 })).toEqualTypeOf<Sale>()
  const counting = { state: Schema.Int, schema: Schema.Int, initial: () => 0 }
  Stream.stateMachine(Stream.filter(sales, yes), { ...counting, key: "shop", by: "at", step: (n, { at }) => [n, [at]] })
  Keyed.process(Stream.filter(sales, yes), { ...counting, key: "shop", time: "at", onRecord: () => {} })
  recordsOf(Collection.aggregate(Collection.filter(table, yes), { key: "shop", aggregate }))
    .toEqualTypeOf<Collection.Update<Cents>>()
  Collection.aggregate(Collection.filter(table, yes), { keepEmpty: true, aggregate })
  Collection.topK(Collection.filter(table, yes), { key: "shop", by: "at", limit: 1 })
  Collection.reduce(Collection.filter(table, yes), { key: "shop", reduce: (shop) => [[shop.length, 1]] })
  Arrangement.make(Collection.filter(table, yes), "shop")

  // @ts-expect-error: there is no such field.
  Stream.aggregate(Stream.filter(sales, yes), { key: "store", aggregate })
  // @ts-expect-error: text has no sum.
  Window.all(Stream.filter(sales, yes), { aggregate: { text: Aggregate.sum("shop") } })
})

it("gives first and last no null for a `by` field that is an Option", async () => {
  const ends = (records: ReadonlyArray<Sale>, schema?: typeof Sale) => {
    const rows = Stream.aggregate(Stream.fromIterable(records, { schema }), {
      aggregate: { first: Aggregate.first("shop", { by: "paid" }), last: Aggregate.last("shop", { by: "paid" }) }
    })
    recordsOf(rows).toEqualTypeOf<{ readonly first: string; readonly last: string }>()
    return Effect.runPromise(Stream.runCollect(rows))
  }
  const unpaid = [sale, { ...sale, shop: "z" }]
  const paid = [{ ...sale, shop: "m", paid: Option.some(2) }, { ...sale, shop: "n", paid: Option.some(1) }]
  for (const schema of [Sale, undefined]) {
    expect(await ends(unpaid, schema)).toEqual([{ first: "a", last: "z" }])
    expect(await ends([...unpaid, ...paid], schema)).toEqual([{ first: "n", last: "m" }])
    expect(await ends([...paid, ...unpaid], schema)).toEqual([{ first: "n", last: "m" }])
  }
  const byTip = Stream.aggregate(sales, { aggregate: { first: Aggregate.first("shop", { by: "tip" }) } })
  recordsOf(byTip).toEqualTypeOf<{ readonly first: string | null }>()
  expect(await Effect.runPromise(Stream.runCollect(byTip))).toEqual([{ first: null }])
})
