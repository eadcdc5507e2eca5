import { BigDecimal, DateTime, Duration, Effect, Option, Schema, Stream as EffectStream } from "effect"
import {
  Aggregate,
  Allocation,
  Checkpoint,
  Columnar,
  Container,
  Join,
  Operator,
  Source,
  Stream,
  Window
} from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, it } from "vitest"
import { silently } from "../../driver/support.ts"
import { multiset } from "../../simulation/scenario.ts"
import { listSink } from "../../state/stored.ts"
import { deployment, everywhere } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import { stopping } from "../keyed/stored.ts"
import { atRest, timed } from "./support.ts"

const Row = Schema.Struct({ at: Schema.Number, id: Schema.Int, name: Schema.String })
type Row = typeof Row.Type

const row = (at: number, id = 0): Row => ({ at, id, name: `n${id}` })
const rows = (records: ReadonlyArray<Row>, disorder = 0) =>
  Stream.fromSource(Source.fromIterable(records, { schema: Row }), { eventTime: "at", disorder })

const refusal = async (stream: Stream.Stream<unknown, unknown>) =>
  String(await Effect.runPromise(Effect.flip(Stream.runDrain(stream))))

const joins: Record<
  string,
  <E>(left: Stream.Stream<Row, E>, right: Stream.Stream<Row, E>) => Stream.Stream<unknown, E>
> = {
  window: (left, right) => Join.window(left, right, { on: "id", size: 10, kind: "full" }),
  interval: (left, right) => Join.interval(left, right, { on: "id", before: 5, after: 5, kind: "full" }),
  asOf: (left, right) => Join.asOf(left, right, { on: "id", within: 5 }),
  during: (left, right) =>
    Join.during(left, right, { on: "id", until: ({ at }) => at + 5, aggregate: { n: Aggregate.count } })
}

describe.each(Object.keys(joins))("%s", (name) => {
  it("gives results, and frees its state, while the inputs go on", async () => {
    const input = timed(Row, Array.from({ length: 300 }, (_, at) => row(at, at >> 1)), { ends: false })
    const { held, results } = await atRest(joins[name](input, input))
    expect(results).toBeGreaterThan(280)
    expect(held).toBeGreaterThan(0)
    expect(held).toBeLessThan(30)
  })

  it("gives the same from long columns as from single records", async () => {
    const rng = random(1)
    const many = (length: number) =>
      rows(
        Array.from(
          { length },
          (_, i) => row(Math.floor(30 * i / length) + rng.below(4), rng.below(900) * (i % 3 === 0 ? -1024 : 1))
        ),
        4
      )
    const stream = joins[name](many(150), many(2500))
    const [long, single] = await Promise.all(
      [deployment("columnar", 1), deployment("array", 1, 7)].map((layer) =>
        Effect.runPromise(Effect.provide(Stream.runCollect(stream), layer))
      )
    )
    expect(long.length).toBeGreaterThan(20)
    expect(multiset(long)).toEqual(multiset(single))
  })
})

it.each(["inner", "left", "right"] as const)(
  "finds a few keys among long columns in a %s window join",
  async (kind) => {
    const Priced = Schema.Struct({ at: Schema.Number, price: Schema.Number })
    const odd = [NaN, Infinity, -Infinity, -0, 0.5]
    for (let seed = 0; seed < 12; seed++) {
      const rng = random(seed)
      const price = () => rng.below(100) === 0 ? rng.pick(odd) : rng.below(500)
      const many = Array.from({ length: 1500 + seed }, (_, i) => ({ at: i / 100, price: price() }))
      const few = [1, 2, 11].map((at) => ({ at, price: seed % 2 === 0 ? rng.pick(odd) : rng.pick(many).price }))
      few.push({ ...many[many.length - 1] })
      const [left, right] = [many, few].map((records) =>
        Stream.fromSource(Source.fromIterable(records, { schema: Priced }), { eventTime: "at" })
      )
      const found = await Join.window(left, right, { on: "price", size: 10, kind }).pipe(
        Stream.map(({ left, right }) => `${left?.at} ${right?.at}`),
        Stream.runCollect,
        Effect.provide(deployment("columnar", 1)),
        Effect.runPromise
      )
      const match = (a: typeof Priced.Type, b: typeof a) => a.at < 10 === b.at < 10 && [a.price].includes(b.price)
      expect(found.sort(), `seed ${seed}`).toEqual([
        ...many.flatMap((a) => few.filter((b) => match(a, b)).map((b) => `${a.at} ${b.at}`)),
        ...many.filter((a) => kind === "left" && !few.some((b) => match(a, b))).map((a) => `${a.at} undefined`),
        ...few.filter((b) => kind === "right" && !many.some((a) => match(a, b))).map((b) => `undefined ${b.at}`)
      ].sort())
    }
  }
)

const far = 1e6
const all = { n: Aggregate.count }
const holders: typeof joins = {
  interval: (left, right) => Join.interval(left, right, { on: "id", before: far, after: far }),
  during: (left, right) => Join.during(left, right, { on: "id", until: ({ at }) => at + far, aggregate: all })
}

describe.each(["interval", "during"])("%s, given records one at a time,", (name) => {
  it("does not keep a batch for each", async () => {
    const left = timed(Row, Array.from({ length: 2000 }, (_, at) => row(at, at)))
    const right = timed(
      Row,
      Array.from({ length: 2000 }, (_, at) => row(at + 1, at === 1500 ? 7 : at === 1999 ? at : -1))
    )
    const layers = [deployment("columnar", 1), Allocation.layer({ budget: 100_000, checking: true })] as const
    const results = await Effect.runPromise(Effect.provide(Stream.runCollect(holders[name](left, right)), [...layers]))
    expect(results).toMatchObject([{ left: row(7, 7) }, { left: row(1999, 1999) }])
  })
})

it("chains with a window, which counts the orders that were not paid", () =>
  everywhere(() =>
    rows([row(1, 1), row(2, 2), row(9, 3), row(12, 4)]).pipe(
      Join.interval(Stream.filter(rows([row(4, 1), row(30, 3)]), ({ id }) => id > 0), {
        on: "id",
        before: 0,
        after: 15,
        kind: "left"
      }),
      Stream.filter(({ right }) => right === null),
      Window.tumbling(10, { aggregate: { unpaid: Aggregate.count } }),
      Stream.runCollect,
      Effect.map((windows) =>
        expect(windows.map(({ start, unpaid }) => [start, unpaid]).sort(([a], [b]) => a - b)).toEqual([[0, 2], [10, 1]])
      )
    )
  ))

it("leaves records on their worker to meet the results of a window with no key", async () => {
  const many = rows(Array.from({ length: 60 }, (_, at) => row(at, at)))
  const most = Stream.filter(Window.tumbling(many, 10, { aggregate: { id: Aggregate.max("id") } }), () => true)
  const workersOf = (broadcast?: "none") =>
    Operator.unary(
      Join.window(many, most, { on: "id", size: 10, broadcast }),
      { name: "worker", output: Operator.records<number>() },
      ({ context, input, output }) => () =>
        input.forEach((message) => output.session(message).giveAll(message.records.map(() => context.worker)))
    ).pipe(Stream.runCollect, Effect.provide(deployment("columnar", 3)), Effect.runPromise)
  expect(await workersOf()).toEqual([0, 0, 0, 0, 0, 0])
  expect(new Set(await workersOf("none")).size).toBeGreaterThan(1)
})

it("lets go of long batches in order of time in an outer interval join", async () => {
  const Maybe = Schema.Struct({ at: Schema.Number, id: Schema.NullOr(Schema.Int) })
  const { below } = random(3)
  const [lefts, rights] = [0, 1].map(() =>
    Array.from({ length: 400 }, (_, i) => ({ at: (i >> 1) + below(20), id: below(5) === 0 ? null : below(6) }))
  )
  const [left, right] = [lefts, rights].map((records) => {
    const chunks = [0, 100, 200, 300].map((at) => Columnar.fromRecords(Maybe, records.slice(at, at + 100)))
    return Stream.fromSource(Source.fromColumns(chunks, { schema: Maybe }), { eventTime: "at", disorder: 20 })
  })
  const pairs = Join.interval(left, right, { on: "id", before: 1, after: 2, kind: "left" })
  const found = await Effect.runPromise(Effect.provide(Stream.runCollect(pairs), deployment("columnar", 1, 50)))
  const expected = lefts.flatMap<unknown>((left) => {
    const near = rights.filter(({ at, id }) => id !== null && id === left.id && at >= left.at - 1 && at <= left.at + 2)
    return near.length === 0
      ? [{ time: left.at, left, right: null }]
      : near.map((right) => ({ time: Math.max(left.at, right.at), left, right }))
  })
  expect(multiset(found)).toEqual(multiset(expected))
})

it("gives the same from a key with many spans as nested loops do", async () => {
  for (let seed = 0; seed < 6; seed++) {
    const { below, pick } = random(seed)
    const [lefts, rights] = [300, 600].map((length) =>
      Array.from({ length }, (_, i) => row(Math.floor(300 * i / length) + below(60), below(8) === 0 ? below(40) : 0))
    )
    const until = ({ at, id }: Row) => at + (at * 7919 + id) % 90
    const aggregate = { n: Aggregate.count, sum: Aggregate.sum<Row, "at">("at") }
    // A left frontier that moves in small steps falls among the times of one right batch again and again.
    const left = seed % 2 === 0 ? rows(lefts, 60) : timed(Row, lefts.toSorted((a, b) => a.at - b.at))
    const found = await Join.during(left, rows(rights, 60), { on: "id", until, aggregate }).pipe(
      Stream.runCollect,
      Effect.provide(deployment(pick(["array", "columnar"]), pick([1, 3]), pick([40, 2048]))),
      Effect.runPromise
    )
    const expected = lefts.flatMap((left) => {
      const inside = rights.filter(({ at, id }) => id === left.id && at >= left.at && at < until(left))
      const sum = inside.reduce((sum, { at }) => sum + at, 0)
      return inside.length === 0 ? [] : [{ start: left.at, end: until(left), left, n: inside.length, sum }]
    })
    expect(multiset(found), `seed ${seed}`).toEqual(multiset(expected))
  }
})

it.each(["window", "interval"])("%s builds no record from columns for readers that take none", async (name) => {
  let built = 0
  class Counted extends Schema.Class<Counted>("Counted")(Row.fields) {
    readonly serial = built++
  }
  const columns = Columnar.fromRecords(Counted, Array.from({ length: 500 }, (_, at) => new Counted(row(at, at))))
  const records = Stream.fromSource(Source.fromColumns([columns], { schema: Counted }), { eventTime: "at" })
  built = 0
  const totals = await Stream.runCollect(Window.all(joins[name](records, records), { aggregate: all })).pipe(
    Effect.provide(deployment("columnar", 1)),
    Effect.runPromise
  )
  expect(totals).toEqual([{ n: 500 }])
  // The size of a batch is estimated from one record.
  expect(built).toBeLessThan(50)
})

it("reads fields of any kind from among others for a span", () => {
  class Wide extends Schema.Class<Wide>("Wide")({
    note: Schema.optionalKey(Schema.String),
    wait: Schema.Option(Schema.Duration),
    tags: Schema.Array(Schema.String),
    extra: Schema.optionalKey(Schema.Int),
    ...Row.fields
  }) {}
  const records = Array.from(
    { length: 50 },
    (_, at) =>
      new Wide({ ...row(at), tags: ["a"], wait: Option.some(Duration.millis(at)), ...at % 2 === 0 && { extra: at } })
  )
  const wide = Stream.fromSource(Source.fromIterable(records, { schema: Wide }), { eventTime: "at" })
  const spans = Join.during(rows([row(0)]), wide, {
    on: "id",
    until: () => 40,
    aggregate: { extra: Aggregate.sum("extra"), wait: Aggregate.max("wait") }
  })
  return everywhere(() =>
    Effect.map(
      Stream.runCollect(spans),
      (found) => expect(found).toMatchObject([{ extra: 380, wait: Option.some(Duration.millis(39)) }])
    )
  )
})

it("sums decimals in spans, from long columns and through a checkpoint", async () => {
  const Paid = Schema.Struct({ at: Schema.Number, id: Schema.Int, amount: Schema.BigDecimal })
  const paid = Array.from({ length: 600 }, (_, at) => ({ at, id: 0, amount: BigDecimal.make(BigInt(at), 2) }))
  const aggregate = {
    sum: Aggregate.sum<typeof Paid.Type, "amount">("amount"),
    most: Aggregate.max<typeof Paid.Type, "amount">("amount")
  }
  const [store, lines] = [Checkpoint.memoryStore(), [] as Array<string>]
  for (const stop of [500, Infinity]) {
    const spans = Join.during(stopping(Row, [row(0), row(100, 1)], stop), stopping(Paid, paid, stop), {
      on: "id",
      until: () => 1000,
      aggregate
    })
    const text = Stream.map(spans, ({ most, sum }) => `${BigDecimal.format(sum)} ${BigDecimal.format(most)}`)
    await Stream.runInto(text, listSink((all) => lines.push(...all))).pipe(
      Effect.provide([Checkpoint.layer(store, { stopTimeout: 0, every: 10 }), Container.layerColumnar, silently]),
      Effect.timeoutOption(15),
      Testing.simulate({ seed: 1, workers: 1, batchSize: 2048 }),
      Effect.runPromise
    )
  }
  expect(lines).toEqual([`"1797 5.99"`])
})

it("takes times from Dates, and from timestamps", () => {
  const Dated = Schema.Struct({ id: Schema.Int, on: Schema.Date })
  const dated = Stream.fromSource(Source.fromIterable([{ id: 0, on: new Date(7) }], { schema: Dated }), {
    eventTime: "on"
  })
  const table = Stream.fromIterable([row(99)], { schema: Row })
  return everywhere(() =>
    Effect.map(
      Stream.runCollect(Join.asOf(dated, table, { on: "id", time: { right: Window.timestamp } })),
      (pairs) => expect(pairs).toEqual([{ time: 7, left: { id: 0, on: new Date(7) }, right: row(99) }])
    )
  )
})

it("takes times from Effect's DateTime, as windows do", () => {
  const Stamped = Schema.Struct({ id: Schema.Int, at: Schema.DateTimeUtc })
  const records = [3, 14, 12].map((at) => ({ id: 0, at: DateTime.makeUnsafe(at) }))
  const stamped = Stream.fromSource(Source.fromIterable(records, { schema: Stamped }), { eventTime: "at", disorder: 5 })
  const pairs = Stream.map(
    Join.interval(stamped, rows([row(13)]), { on: "id", before: 1, after: 1 }),
    ({ time }) => time
  )
  const windows = Stream.map(Window.tumbling(stamped, 10, { aggregate: { n: Aggregate.count } }), ({ n }) => n)
  return everywhere(() =>
    Effect.map(
      Stream.runCollect(Stream.concat(pairs, windows)),
      (all) => expect(all.sort((a, b) => a - b)).toEqual([1, 2, 13, 14])
    )
  )
})

it.each(["window", "interval"])("%s sends a huge product only as fast as it is taken", async (name) => {
  const same = rows(Array.from({ length: 2000 }, () => row(1)))
  let made = 0
  const counted = Stream.inspect(joins[name](same, same), () => made++)
  const taken = EffectStream.runCollect(EffectStream.take(Stream.toEffectStream(counted), 10))
  expect(await Effect.runPromise(Effect.provide(taken, Container.layerColumnar))).toHaveLength(10)
  expect(made).toBeLessThan(400_000)
})

it("refuses what could only be a mistake", async () => {
  const [a, b] = [rows([row(1)]), rows([row(1)])]
  const near = { before: 1, after: 1 }
  const broken = Operator.checked<typeof b>("earlier", b, () => {
    throw new Error("the cause")
  })
  const refused: Array<[Stream.Stream<unknown, unknown>, RegExp]> = [
    [Join.interval(a, b, { on: { left: "id", right: "name" }, ...near }), /number on the left, string on the right/],
    [Join.interval(a, b, { on: { left: ["id", "at"], right: "id" }, ...near }), /2 parts/],
    [Join.interval(a, b, { on: { left: "id", right: "nope" as "id" }, ...near }), /on the right, .*no field "nope"/],
    [Join.interval(a, b, { on: "id", before: -3, after: 2 }), /is empty/],
    [
      Join.interval(a, Stream.map(b, (r) => r, { schema: Row }), { on: "id", ...near }),
      /on the right, .*no event time/
    ],
    [Join.interval(a, broken, { on: "id", ...near }), /the cause/],
    [Join.asOf(a, b, { on: "id", kind: "full" as "left" }), /kind must be one of inner, left/],
    [Join.window(a, b, { on: "id", size: 1, kind: "left", broadcast: "left" }), /one of right, none, not left, whose/],
    [Join.asOf(a, b, { on: "id", broadcast: "left" }), /broadcast must be one of right, none/],
    [Join.window(a, b, { on: "id", size: 0 }), /size must be/],
    [Join.window(a, b, { on: "id", size: "1 hour", slide: 1 }), /more than 1000 windows/],
    [Join.asOf(a, b, { on: "id", time: { left: ({ at }) => at - 5 } }), /before the record's timestamp/],
    [Join.asOf(a, b, { on: "id", time: { left: () => NaN } }), /an event time/],
    [Join.during(a, b, { on: "id", until: () => NaN, aggregate: {} }), /`until` to give an event time/],
    [Join.asOf(a, b, { on: "id", time: { left: Window.timestamp } }), /on the left, .*only lower bounds/]
  ]
  for (const [stream, message] of refused) expect(await refusal(stream)).toMatch(message)
})
