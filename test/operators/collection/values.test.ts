import { BigDecimal, DateTime, Duration, Effect, Option, Schema } from "effect"
import { Aggregate, Arrangement, Collection, Container, Dataflow, Stream, View, Worker } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, expectTypeOf, it } from "vitest"
import { containers } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import { exactly, generateSchema } from "../../support/schemas.ts"
import { changes, failure, history } from "./support.ts"

const layers = [...Object.values(containers), Arrow.layer]

const onAll = async (check: Effect.Effect<unknown, unknown>) => {
  for (const container of layers) {
    for (const workers of [1, 3]) {
      await Effect.runPromise(Effect.provide(check, [container, Worker.layerFibers(workers)]))
    }
  }
}

/** What a collection holds in the end. */
const contents = <A, E>(rows: Collection.Collection<A, E>) =>
  Effect.scoped(Effect.gen(function*() {
    const running = yield* Dataflow.start(Dataflow.make({ outputs: { rows } }))
    const view = yield* View.make(running.outputs.rows)
    yield* running.await
    return yield* view.entries
  }))

const field = <A>(schema: Schema.Schema<A>) => Schema.Struct({ v: schema }) as Schema.Schema<{ readonly v: A }>
const of = <A>(schema: Schema.Schema<A>, values: Array<NoInfer<A>>) =>
  Collection.fromIterable(values.map((v) => ({ v })), { schema: field(schema) })

const decimal = BigDecimal.fromStringUnsafe
const zoned = (millis: number, timeZone: string) => DateTime.makeZonedUnsafe(millis, { timeZone })

describe("an aggregate, of a stream and of a collection", () => {
  const both = <A, B>(schema: Schema.Schema<A>, values: Array<A>, result: Aggregate.Aggregate<{ v: A }, B>) => {
    const stream = Stream.fromIterable(values.map((v) => ({ v })), { schema: field(schema) })
    return [
      Stream.aggregate(stream, { aggregate: { result } }),
      Collection.insertions(Collection.aggregate(Collection.fromStream(stream), { aggregate: { result } }))
    ]
  }
  const gives = <A, B>(
    schema: Schema.Schema<A>,
    values: Array<A>,
    aggregate: Aggregate.Aggregate<{ v: A }, B>,
    result: B
  ) =>
    onAll(
      Effect.forEach(
        both(schema, values, aggregate),
        (rows) => Effect.map(Stream.runCollect(rows), (rows) => expect(exactly(rows)).toBe(exactly([{ result }])))
      )
    )

  it("orders decimals, durations and zoned times by value", async () => {
    const [nine, most] = [decimal("9"), decimal("100.50")]
    const ends = Aggregate.all({
      min: Aggregate.min<{ v: unknown }, "v">("v"),
      max: Aggregate.max<{ v: unknown }, "v">("v")
    })
    await gives(Schema.BigDecimal, [decimal("10"), nine, most], ends, { min: nine, max: most })
    const [long, short] = [Duration.seconds(100), Duration.nanos(5n)]
    await gives(Schema.Duration, [long, short], ends, { min: short, max: long })
    const [tokyo, lima] = [zoned(0, "Asia/Tokyo"), zoned(3_600_000, "America/Lima")]
    await gives(Schema.DateTimeZoned, [lima, tokyo], ends, { min: tokyo, max: lima })
  })

  it("sums decimals and options, in batches large enough to come packed", async () => {
    await gives(Schema.BigDecimal, [decimal("0.10"), decimal("0.2")], Aggregate.sum("v"), decimal("0.3"))
    const many = Array.from({ length: 900 }, (_, i) => i % 3 === 0 ? Option.none() : Option.some(decimal("-0.015")))
    await gives(Schema.Option(Schema.BigDecimal), many, Aggregate.sum("v"), decimal("-9"))
    const integers = many.map(Option.as(2))
    await gives(Schema.Option(Schema.Int), integers, Aggregate.mean("v"), 2)
  })

  it("ranks a function's Option.none last for first and last, and leaves out its null", async () => {
    const paid = ({ v }: { v: number }) => v % 2 === 0 ? Option.some(-v) : Option.none()
    const ends = Aggregate.all({
      first: Aggregate.first<{ v: number }, "v", typeof paid>("v", { by: paid }),
      last: Aggregate.last<{ v: number }, "v", typeof paid>("v", { by: paid })
    })
    expectTypeOf(ends).toExtend<Aggregate.Aggregate<{ v: number }, { first: number; last: number }>>()
    await gives(Schema.Int, [3, 1, 5], ends, { first: 1, last: 5 })
    await gives(Schema.Int, [3, 2, 1, 4, 5], ends, { first: 4, last: 2 })
    await gives(Schema.Int, [3, 1], Aggregate.first("v", { by: ({ v }) => v > 5 ? v : null }), null)
  })

  it("refuses to round a sum of integers", () =>
    onAll(
      Effect.forEach(
        both(Schema.Int, [2 ** 53 - 1, 2], Aggregate.sum("v")),
        (rows) =>
          Effect.map(
            Effect.flip(Stream.runDrain(rows)),
            ({ message }) => expect(message).toMatch(/sum of the field "v"/)
          )
      )
    ))

  it("refuses to order what has no order", async () => {
    const urls = [new URL("http://a.test/")]
    const refused = [
      ...both(Schema.URL, urls, Aggregate.max("v")),
      ...both(Schema.URL, urls, Aggregate.top(1, { by: ["v"] })),
      ...both(Schema.URL, urls, Aggregate.first("v", { by: "v" })),
      Collection.topK(of(Schema.URL, urls), { by: "v", limit: 1 })
    ]
    for (const rows of refused) {
      const error = await Effect.runPromise(Effect.flip(Stream.runDrain(rows as Stream.Stream<unknown>)))
      expect([error._tag, error.message]).toEqual(["GraphError", expect.stringMatching(/URL has no known order/)])
    }
  })
})

it("counts equal durations as one group, and retracts a decimal by an equal one", () =>
  onAll(Effect.gen(function*() {
    const spans = of(Schema.Duration, [Duration.seconds(1), Duration.nanos(1_000_000_000n)])
    expect(yield* contents(Collection.aggregate(spans, { key: "v", aggregate: { n: Aggregate.count } })))
      .toEqual([[{ v: Duration.seconds(1), n: 2 }, 1]])
    const prices = history(
      field(Schema.BigDecimal),
      [[{ v: decimal("0.125") }, 1], [{ v: decimal("2.50") }, 1]],
      [[{ v: decimal("0.12500") }, -1]]
    )
    const [sum, least] = [
      Aggregate.sum<{ v: BigDecimal.BigDecimal }, "v">("v"),
      Aggregate.min<{ v: unknown }, "v">("v")
    ]
    expect(exactly(yield* contents(Collection.aggregate(prices, { aggregate: { sum } }))))
      .toBe(exactly([[{ sum: decimal("2.5") }, 1]]))
    expect(exactly(yield* contents(Collection.aggregate(prices, { aggregate: { sum, least } }))))
      .toBe(exactly([[{ sum: decimal("2.5"), least: decimal("2.50") }, 1]]))
    expect(exactly(yield* contents(Collection.distinct(prices)))).toBe(exactly([[{ v: decimal("2.50") }, 1]]))
  })))

describe("keys of two types", () => {
  const counts = <A, B>(
    left: Collection.Collection<{ readonly v: A }>,
    right: Collection.Collection<{ readonly v: B }>
  ) => {
    const on = { left: "v", right: "v" } as const
    const joins: Array<Collection.Collection<unknown>> = [
      Collection.join(left, right, { on }),
      Collection.join(Arrangement.make(left, "v"), Arrangement.make(right, ["v"]), {}),
      Collection.join(left, right, { on: { left: ["v", "v"], right: ["v", "v"] }, kind: "full" }),
      Collection.semiJoin(left, right, { on }),
      Collection.antiJoin(left, right, { on })
    ]
    return Effect.forEach(
      joins,
      (rows) => Effect.map(contents(rows), (entries) => entries.map(([, count]) => count).join(""))
    )
  }
  const options = of(Schema.Option(Schema.Int), [Option.some(1), Option.none(), Option.some(2)])
  // One record of three on the left matches one of two on the right.
  const meet = (found: Effect.Effect<Array<string>, unknown>) =>
    onAll(Effect.map(found, (found) => expect(found).toEqual(["1", "1", "1111", "1", "11"])))

  it("meet by value", async () => {
    await meet(counts(options, of(Schema.Int, [1, 3])))
    const dates = of(Schema.Date, [1, 2, 3].map((millis) => new Date(millis)))
    await meet(counts(dates, of(Schema.DateTimeUtc, [DateTime.makeUnsafe(1), DateTime.makeUnsafe(4)])))
  })

  it("match nothing where they are none", () =>
    meet(counts(options, of(Schema.Option(Schema.Int), [Option.some(1), Option.none()]))))

  it("differ by a field that only one has", () => {
    const wide = Schema.Struct({ a: Schema.Int, b: Schema.optionalKey(Schema.Int) })
    return meet(
      counts(
        of(wide, [{ a: 1 }, { a: 1, b: 1 }, { a: 2, b: 1 }]),
        of(Schema.Struct({ a: Schema.Int }), [{ a: 1 }, { a: 2 }])
      )
    )
  })

  it("are refused if they can never be equal", async () =>
    expect(await failure(Collection.antiJoin(options, of(Schema.Duration, []), { on: { left: "v", right: "v" } })))
      .toMatch(/^antiJoin: the keys can never be equal/))
})

const present = (value: unknown): unknown => Option.isOption(value) ? present(Option.getOrNull(value)) : value ?? null

it("takes every kind of value as a record, a key, a join key and a sort key", async () => {
  for (let seed = 0; seed < 40; seed++) {
    const rng = random(seed)
    const { order, schema, value } = generateSchema(rng, { depth: 1, without: ["Float"] })
    const equals = Schema.toEquivalence(schema)
    const [kept, gone] = [rng.list(8, value), rng.list(4, value)]
    const updates = (values: Array<unknown>, diff: number) => values.map((v) => [{ v }, diff] as const)
    const rows = history(field(schema), updates([...gone, ...kept], 1), updates(gone, -1))
    const copies = (v: unknown) => kept.filter((other) => equals(v, other)).length
    const there = kept.filter((v) => present(v) !== null)
    const distinct = (values: Array<unknown>) => values.filter((v, at) => values.findIndex((w) => equals(v, w)) === at)
    await Effect.gen(function*() {
      const counted = yield* contents(Collection.aggregate(rows, { key: "v", aggregate: { n: Aggregate.count } }))
      expect(counted.map(([{ n }]) => n).sort((a, b) => a - b)).toEqual(
        distinct(kept).map(copies).sort((a, b) => a - b)
      )
      expect(counted.map(([{ v }]) => copies(v))).toEqual(counted.map(([{ n }]) => n))
      const pairs = yield* contents(Collection.join(rows, rows, { on: { left: "v", right: "v" }, select: () => 0 }))
      expect(pairs[0]?.[1] ?? 0).toBe(there.reduce((sum: number, v) => sum + copies(v), 0))
      if (order === undefined) return
      const [first] = yield* contents(Collection.topK(rows, { by: "v", descending: true, limit: 1 }))
      expect(kept.length === 0 ? first === undefined : kept.every((v) => order(v, first[0].v) <= 0)).toBe(true)
      const aggregate = {
        least: Aggregate.min<{ v: unknown }, "v">("v"),
        kinds: Aggregate.countDistinct<{ v: unknown }>("v")
      }
      const [[{ kinds, least }]] = yield* contents(Collection.aggregate(rows, { aggregate, keepEmpty: true }))
      const lowest = there.filter((v) => there.every((w) => order(v, w) <= 0)).map((v) =>
        exactly(present(v), { forms: false })
      )
      expect(kinds).toBe(distinct(there).length)
      if (there.length === 0) expect(present(least)).toBeNull()
      else {
        expect([...lowest, ...gone.map((v) => exactly(present(v), { forms: false }))]).toContain(
          exactly(present(least), { forms: false })
        )
      }
    }).pipe(
      Effect.provide([rng.pick(layers), Worker.layerFibers(rng.pick([1, 3]))]),
      Effect.runPromise
    ).catch((cause) => {
      throw new Error(`seed ${seed}: ${exactly(kept)}`, { cause })
    })
  }
})

describe("keepEmpty", () => {
  const Row = field(Schema.Int)
  const totals = <T>(rows: Collection.Collection<{ readonly v: number }, never, never, T>) =>
    rows.pipe(Collection.aggregate({
      aggregate: { n: Aggregate.count, sum: Aggregate.sum("v"), top: Aggregate.top(1, { by: "v", value: "v" }) },
      keepEmpty: true
    }))
  const [nothing, five] = [`{"n":0,"sum":null,"top":[]}`, `{"n":1,"sum":5,"top":[5]}`]

  it("has one row before, between and without records", () =>
    onAll(Effect.gen(function*() {
      const none = totals(history(Row))
      expectTypeOf(none).toEqualTypeOf<
        Collection.Collection<{ readonly n: number; readonly sum: number | null; readonly top: ReadonlyArray<number> }>
      >()
      expect(yield* changes(none)).toEqual([`0 +1 ${nothing}`])
      expect(yield* changes(totals(history(Row, [], [[{ v: 5 }, 1]], [[{ v: 5 }, -1]])))).toEqual([
        `0 +1 ${nothing}`,
        `1 +1 ${five}`,
        `1 -1 ${nothing}`,
        `2 +1 ${nothing}`,
        `2 -1 ${five}`
      ])
      const early = Testing.fromTimedInput([{ time: -3, records: [{ v: 5 }] }], { schema: Row })
      expect(yield* changes(totals(Collection.fromStream(early)))).toEqual([`-3 +1 ${five}`])
    })))

  it("works in a loop, and is refused with a key", async () => {
    const counting = Collection.iterate(
      history(Row),
      (rows) => Collection.map(totals(rows), ({ sum }) => ({ v: Math.min(3, (sum ?? 0) + 1) }), { schema: Row })
    )
    expect(await Effect.runPromise(changes(counting))).toEqual([`0 +1 {"v":3}`])
    expect(await failure(Collection.aggregate(history(Row), { key: "v", aggregate: {}, keepEmpty: true as never })))
      .toMatch(/^aggregate: `keepEmpty` is for an aggregate without a key/)
  })
})

it("inserts the records of a stream at their event times", async () => {
  const events = Testing.fromTimedInput([{ time: 0, records: [{ v: 2 }, { v: 1 }] }], {
    schema: field(Schema.Int),
    eventTime: "v"
  })
  expect(await Effect.runPromise(changes(Collection.fromStream(events)))).toEqual([`1 +1 {"v":1}`, `2 +1 {"v":2}`])
})

it("keeps a pinned container wherever the records stay the same", () =>
  onAll(Effect.gen(function*() {
    const own: Container.Kind<Collection.Update<number>, ReadonlyArray<Collection.Update<number>>> = Container.array
    const numbers = Collection.fromIterable([3, 1, 3, 2], { schema: Schema.Int, container: own })
    const result = numbers.pipe(
      Collection.concat(Collection.negate(Collection.filter(numbers, (n) => n === 1))),
      Collection.consolidate(),
      Collection.distinct(),
      Collection.topK({ by: (n) => n, limit: 1 })
    )
    const seen: Array<unknown> = []
    yield* Stream.runDrain(Stream.inspectBatch(result, ({ container }) => seen.push(...container)))
    expect(seen).toEqual([[2, 1]])
  })))
