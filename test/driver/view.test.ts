import { BigDecimal, Effect, Fiber, Latch, Option, Schema, Stream as EffectStream } from "effect"
import { Checkpoint, Collection, Dataflow, Source, Stream, View } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, it } from "vitest"
import { containers } from "../support/deployments.ts"
import { type Random, random } from "../support/random.ts"
import { silently } from "./support.ts"

const seeds = Array.from({ length: Number(process.env.VIEW_SEEDS ?? 2) }, (_, seed) => seed)

const Row = Schema.Struct({ k: Schema.Int, v: Schema.Int })
type Row = typeof Row.Type
type Updates = ReadonlyArray<Collection.Update<Row>>

const rows = Collection.input({ schema: Row })
const flow = Dataflow.make({ inputs: { rows }, outputs: { rows: Collection.consolidate(rows) } })

const byValue = (a: Row, b: Row) => a.k - b.k || a.v - b.v
const byV = (a: Row, b: Row) => Math.sign(b.v - a.v) as -1 | 0 | 1
const ranked = (a: Row, b: Row) => byV(a, b) || byValue(a, b)

/** The oracle: every update so far, summed afresh. */
const summed = (updates: Updates, order = byValue): Updates => {
  const counts = new Map<string, number>()
  for (const [{ k, v }, diff] of updates) counts.set(`${k} ${v}`, (counts.get(`${k} ${v}`) ?? 0) + diff)
  return [...counts].filter(([, count]) => count !== 0).map(([text, count]) => {
    const [k, v] = text.split(" ").map(Number)
    return [{ k, v }, count] as const
  }).sort((a, b) => order(a[0], b[0]))
}
const copies = (entries: Updates) => entries.flatMap(([row, count]) => Array<Row>(Math.max(0, count)).fill(row))
const someUpdates = (rng: Random, most: number, values = 4): Updates =>
  rng.list(most, () => [{ k: rng.below(6), v: rng.below(values) }, rng.pick([1, 1, 2, -1, -1])] as const)

const simulated = (rng: Random) => <A, E>(effect: Effect.Effect<A, E, import("effect").Scope.Scope>) =>
  Effect.scoped(effect).pipe(
    Effect.provide([rng.pick(Object.values(containers)), silently]),
    Testing.simulate({ seed: rng.below(1e6), workers: 1 + rng.below(3), batchSize: rng.pick([2, 64]) }),
    Effect.runPromise
  )
const subscribed = <A, E>(changes: EffectStream.Stream<A, E>) =>
  Effect.forkScoped(EffectStream.runCollect(changes), { startImmediately: true })
const first = <A, E>(changes: EffectStream.Stream<A, E>, count = 1) =>
  EffectStream.runCollect(EffectStream.take(changes, count))

describe("lookups", () => {
  it.each(seeds)("agree with sorting and filtering everything, with seed %i", (seed) => {
    const rng = random(seed)
    return simulated(rng)(Effect.gen(function*() {
      const app = yield* Dataflow.start(flow)
      // A handle of the program's own is read through its interface.
      const { awaitPast, frontier, schema, takeEpochs } = app.outputs.rows
      const output = seed % 2 > 0 ? app.outputs.rows : { awaitPast, frontier, schema, takeEpochs } as never
      const all: Array<Collection.Update<Row>> = []
      const write = (updates: Updates) => Effect.map(app.write({ rows: updates }), () => all.push(...updates))
      yield* write(someUpdates(rng, 300, 60))
      const plain = yield* View.make<Row, number, unknown>(output)
      yield* write(someUpdates(rng, 5))
      const view = yield* View.make<Row, number, unknown, "k">(output, { key: "k", order: byV })
      for (let round = 0; round < 12; round++) {
        yield* write(round === 6 ? summed(all).map(([row, count]) => [row, -count]) : someUpdates(rng, 8))
        expect(yield* plain.entries).toEqual(summed(all))
        expect(yield* view.size).toBe(summed(all).length)
        const present = summed(all, ranked).filter(([, count]) => count > 0)
        for (let k = 0; k < 7; k++) {
          const own = copies(present.filter(([row]) => row.k === k))
          expect([yield* view.get(k), yield* view.getAll(k)]).toEqual([Option.fromUndefinedOr(own[0]), own])
        }
        const maybe = <A>(value: A) => rng.below(3) > 0 ? value : undefined
        const [from, to, limit, offset] = [rng.below(4), rng.below(7), rng.below(90), rng.below(3)].map(maybe)
        const [after, descending] = [maybe({ k: rng.below(6), v: rng.below(4) }), rng.below(2) === 0]
        const paged = (entries: Updates, order: typeof ranked) => {
          const directed = (a: Row, b: Row) => descending ? order(b, a) : order(a, b)
          return copies(
            entries.toSorted((a, b) => directed(a[0], b[0]))
              .filter(([row]) => after === undefined || directed(row, after) > 0).slice(offset).slice(0, limit)
          )
        }
        expect(yield* view.page({ after, descending, limit, offset })).toEqual(paged(present, ranked))
        const within = present.filter(([{ k }]) => k >= (from ?? 0) && k < (to ?? 9))
        expect(yield* view.range({ after, descending, from, limit, offset, to }))
          .toEqual(paged(within, (a, b) => a.k - b.k || ranked(a, b)))
      }
    }))
  })

  it("read no more of the view than they give", () =>
    simulated(random(0))(Effect.gen(function*() {
      const app = yield* Dataflow.start(flow)
      let calls = 0
      const key = (row: Row) => (calls++, row.k)
      const view = yield* View.make(app.outputs.rows, { key, order: (a, b) => (calls++, byV(a, b)) })
      yield* app.write({ rows: Array.from({ length: 500 }, (_, k) => [{ k, v: k % 97 }, 1] as const) })
      const read = Effect.all([view.get(7), view.page({ limit: 2 }), view.range({ from: 200, to: 202 })])
      yield* read
      calls = 0
      yield* app.write({ rows: [[{ k: 7, v: 7 }, -1], [{ k: 7, v: 99 }, 1]] })
      expect(yield* read).toEqual([
        Option.some({ k: 7, v: 99 }),
        [{ k: 7, v: 99 }, { k: 96, v: 96 }],
        [{ k: 200, v: 6 }, { k: 201, v: 7 }]
      ])
      expect(calls).toBeLessThan(120)
    })))

  it("can wait for all that the view's own inputs have completed, and for no other", () =>
    simulated(random(1))(Effect.gen(function*() {
      const [idle, slow] = [Collection.input({ schema: Row }), Stream.tap(rows, () => Effect.sleep(100))]
      const app = yield* Dataflow.start(Dataflow.make({ inputs: { rows, idle }, outputs: { slow, idle } }))
      const view = yield* View.make(app.outputs.slow)
      yield* Effect.andThen(Collection.insert(app.inputs.rows, [{ k: 1, v: 1 }]), Collection.commit(app.inputs.rows))
      expect(yield* view.records).toEqual([])
      expect(yield* Effect.andThen(view.caughtUp, view.records)).toEqual([{ k: 1, v: 1 }])
    })))

  it("name what is wrong with their options, and a closure that throws fails its own view alone", () =>
    simulated(random(0))(Effect.gen(function*() {
      const app = yield* Dataflow.start(flow)
      const failure = (effect: Effect.Effect<unknown, unknown, import("effect").Scope.Scope>) =>
        Effect.map(Effect.exit(effect), String)
      const plain = yield* View.make(app.outputs.rows)
      expect(yield* failure(plain.get(1 as never))).toMatch(/this view has no key/)
      expect(yield* failure(plain.page({ limit: -1 }))).toMatch(/limit must be a whole number/)
      expect(yield* failure(View.make(app.outputs.rows, { key: "x" as never }))).toMatch(/x/)
      expect(yield* failure(View.make(app.outputs.rows, { history: 0.5 }))).toMatch(/history must be/)
      const broken = yield* View.make(app.outputs.rows, { key: ({ k }) => BigInt(k / 2) })
      const subscriber = yield* subscribed(broken.subscribe())
      yield* app.write({ rows: [[{ k: 1, v: 1 }, 1]] })
      expect(yield* failure(broken.get(0n))).toMatch(/BigInt/)
      expect(yield* failure(Fiber.join(subscriber))).toMatch(/BigInt/)
      expect(yield* plain.records).toEqual([{ k: 1, v: 1 }])
    })))
})

describe("subscribers", () => {
  it.each(seeds)("get each time's changes, of all keys or of one, or a snapshot if stalled, with seed %i", (seed) => {
    const rng = random(seed)
    return simulated(rng)(Effect.gen(function*() {
      const app = yield* Dataflow.start(flow)
      const view = yield* View.make(app.outputs.rows, { key: "k", history: 12 })
      const gate = yield* Latch.make()
      const [prompt, keyed] = [yield* subscribed(view.subscribe()), yield* subscribed(view.subscribe({ key: 2 }))]
      const stalled = yield* subscribed(EffectStream.tap(view.subscribe(), () => gate.await))
      const written: Array<{ snapshot: boolean; time: number; records: Updates }> = []
      for (let round = 0; round < 20; round++) {
        // One time is larger than the whole history.
        const updates = someUpdates(rng, round === 9 ? 200 : 5)
        written.push({ snapshot: false, time: (yield* app.write({ rows: updates })).time, records: summed(updates) })
        yield* Effect.sleep(1)
      }
      yield* Effect.andThen(app.inputs.rows.close, gate.open)
      const news = (keep: (row: Row) => boolean) =>
        written.map((change) => ({ ...change, records: change.records.filter(([row]) => keep(row)) }))
          .filter(({ records }) => records.length > 0)
      const empty = { snapshot: true, time: undefined, records: [] }
      expect(yield* Fiber.join(prompt)).toEqual([empty, ...news(() => true)])
      expect(yield* Fiber.join(keyed)).toEqual([empty, ...news(({ k }) => k === 2)])
      const last = news(() => true).at(-1)!.time
      const snapshot = { snapshot: true, time: last, records: summed(written.flatMap(({ records }) => records)) }
      expect(yield* Fiber.join(stalled)).toEqual([empty, snapshot])

      for (const after of [-1, ...written.map(({ time }) => time), NaN]) {
        const later = news(() => true).filter(({ time }) => time > after)
        const resumes = later.flatMap(({ records }) => records).length <= 12 && after >= 0
        expect(yield* EffectStream.runCollect(view.subscribe({ after }))).toEqual(resumes ? later : [snapshot])
        expect(yield* EffectStream.runCollect(view.subscribe({ after, key: 2 }))).toEqual(
          resumes
            ? news(({ k }) => k === 2).filter(({ time }) => time > after)
            : [{ ...snapshot, records: snapshot.records.filter(([{ k }]) => k === 2) }]
        )
      }
    }))
  })

  it("are sent events whose ids resume, in which a record's text stays text", () =>
    simulated(random(0))(Effect.gen(function*() {
      const notes = Collection.input({ schema: Schema.Struct({ text: Schema.String, price: Schema.BigDecimal }) })
      const app = yield* Dataflow.start(Dataflow.make({ inputs: { notes }, outputs: { notes } }))
      const view = yield* View.make(app.outputs.notes, { history: 10 })
      const price = BigDecimal.fromStringUnsafe("1.5")
      for (const text of ["a", "\n\nid: 9"]) yield* app.write({ notes: [[{ text, price }, 1]] })
      const event = (lastEventId?: string) =>
        first(EffectStream.decodeText(View.serverSentEvents(view, { lastEventId })), 2)
          .pipe(Effect.map((texts) => texts.toSorted().join("")))
      const [a, b] = [`[{"text":"a","price":"1.5"},1]`, `[{"text":"\\n\\nid: 9","price":"1.5"},1]`]
      const [run] = /@\w+/.exec(yield* event())!
      expect(yield* event(`0${run}`)).toBe(`:\n\nid: 1${run}\ndata: {"time":1,"snapshot":false,"records":[${b}]}\n\n`)
      for (const id of [undefined, "", "0", "0@other", `2${run}`, `0x0${run}`, run, "soon"]) {
        expect(yield* event(id)).toBe(`:\n\nid: 1${run}\ndata: {"time":1,"snapshot":true,"records":[${b},${a}]}\n\n`)
      }
    })))
})

describe("under checkpoints", () => {
  it.each(seeds)("a view and its history come back on any number of workers, with seed %i", async (seed) => {
    const rng = random(seed)
    const store = Checkpoint.memoryStore()
    const written: Array<{ time: number; records: Updates }> = []
    for (let life = 0; life < 4; life++) {
      const options = { stopTimeout: rng.pick([0, 5000]), segmentBytes: rng.pick([64, undefined]) }
      await simulated(rng)(
        Effect.gen(function*() {
          const app = yield* Dataflow.start(flow)
          // The contents are kept even by a run that makes no view.
          if (life !== 1) {
            const view = yield* View.make(app.outputs.rows, { key: "k" })
            const all = summed(written.flatMap(({ records }) => records))
            expect(yield* view.entries).toEqual(all)
            expect(yield* view.getAll(1)).toEqual(copies(all.filter(([{ k }]) => k === 1)))
            const seen = rng.below(written.length)
            const missed = written.slice(seen + 1).map((change) => ({ ...change, snapshot: false }))
            if (missed.length > 0) {
              expect(yield* first(view.subscribe({ after: written[seen].time }), missed.length)).toEqual(missed)
            }
          }
          for (let round = 0; round < 4; round++) {
            const records = summed([...someUpdates(rng, 6), [{ k: 9, v: written.length }, 1]])
            written.push({ time: (yield* app.write({ rows: records })).time, records })
            if (rng.below(3) === 0) yield* app.checkpoint
          }
        }).pipe(Effect.scoped, Effect.provide(Checkpoint.layer(store, options)))
      )
    }
  })

  it("a view keeps the records of incomplete times, and is whole after its run has finished", async () => {
    const store = Checkpoint.memoryStore()
    const items = [1, 2, 3, 4].map((v) => ({ k: v >> 1, v }))
    const counted = (available: number) => {
      const source = Source.make({
        name: "items",
        schema: Row,
        position: Schema.Int,
        partitions: Effect.succeed(["only"]),
        read: (_, { from = 0 }) =>
          EffectStream.concat(
            EffectStream.fromIterable(
              items.slice(from, available).map((item, at) => ({ records: [item], position: from + at + 1 }))
            ),
            available < items.length ? EffectStream.never : EffectStream.empty
          )
      })
      const all = Collection.fromStream(Stream.fromSource(source, { eventTime: "k" }))
      return Dataflow.make({ outputs: { all } })
    }
    const life = (seed: number, available: number) =>
      simulated(random(seed))(
        Effect.gen(function*() {
          const app = yield* Dataflow.start(counted(available))
          const view = yield* View.make(app.outputs.all)
          if (available < items.length) yield* Effect.andThen(Effect.sleep(5000), app.checkpoint)
          else yield* Effect.andThen(app.await, view.awaitPast(9))
          return yield* view.records
        }).pipe(Effect.scoped, Effect.provide(Checkpoint.layer(store, { stopTimeout: 0 })))
      )
    expect(await life(1, 2)).toEqual(items.slice(0, 1))
    expect(await life(2, 4)).toEqual(items)
    expect(await life(3, 4)).toEqual(items)
  })

  it("a view of a stream that is not known to be a collection is refused", () =>
    simulated(random(0))(
      Effect.gen(function*() {
        const pairs = Dataflow.input({ schema: Schema.Tuple([Schema.String, Schema.Int]) })
        const app = yield* Dataflow.start(Dataflow.make({ inputs: { pairs }, outputs: { pairs } }))
        expect(String(yield* Effect.exit(View.make(app.outputs.pairs)))).toMatch(/"pairs" is not known to be a coll/)
      }).pipe(Effect.scoped, Effect.provide(Checkpoint.layer(Checkpoint.memoryStore())))
    ))
})
