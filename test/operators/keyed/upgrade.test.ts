/** What checkpoints of keyed operators and joins write, and how a changed program resumes from them. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Checkpoint, Join, Keyed, Source, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { describe, expect, expectTypeOf, it } from "vitest"
import { silently } from "../../driver/support.ts"
import { listSink } from "../../state/stored.ts"
import { containers } from "../../support/deployments.ts"
import { counter, Event, type Events, events, middle, programs, stopping } from "./stored.ts"

type Program = (events: Events) => Stream.Stream<unknown, unknown>

/** A store with the checkpoint of a program that has come to rest in the middle of its events. */
const stored = async (program: Program) => {
  const store = Checkpoint.memoryStore()
  await Stream.runInto(program(stopping(Event, events, middle)), listSink(() => {})).pipe(
    Effect.provide([Checkpoint.layer(store, { stopTimeout: 0, every: 10 }), silently]),
    Effect.timeoutOption(15),
    Testing.simulate({ seed: 1, workers: 2 }),
    Effect.runPromise
  )
  return store
}

const released = async (name: string) => {
  const [store, bytes] = [
    Checkpoint.memoryStore(),
    readFileSync(join(import.meta.dirname, "../../fixtures/keyed-v1", `${name}.bin`))
  ]
  await Effect.runPromise(Effect.scoped(Effect.flatMap(store.acquire, (lease) => lease.write(1, bytes))))
  return store
}

/** The lines of output, or the error. */
const resume = (
  store: Checkpoint.Store,
  program: Program,
  { container = containers.array, workers = 3, ...options }: Checkpoint.Options & {
    workers?: number
    container?: typeof containers.array
  } = {}
) => {
  let lines: ReadonlyArray<unknown> = []
  return Stream.runInto(
    program(stopping(Event, events)),
    listSink((all) => lines = all.map((line) => JSON.parse(line)))
  ).pipe(
    Effect.provide([Checkpoint.layer(store, options), container, silently]),
    Effect.match({ onSuccess: () => lines, onFailure: (error) => error }),
    Testing.simulate({ seed: 2, workers }),
    Effect.runPromise
  )
}

const mismatch = (message: RegExp) => ({ kind: "Mismatch", message: expect.stringMatching(message) })

const Count = Schema.Struct({ count: Schema.Int })
const sum = (a: number, b: number) => a + b

/** Each counts the events in a state, and gives the state at the last one. */
const counting = {
  process:
    <S extends { count: number }, Old = never>(options: Keyed.StateOptions<S, Old>, zero: S): Program => (events) =>
      Keyed.process(events, {
        ...options,
        key: "span",
        initial: () => zero,
        onRecord: (cell, { at }) => {
          cell.state = { ...cell.state, count: cell.state.count + 1 }
          if (at === 19) cell.emit(cell.state)
        },
        onTimer: () => {}
      }),
  "state-machine":
    <S extends { count: number }, Old = never>(options: Keyed.StateOptions<S, Old>, zero: S): Program => (events) =>
      Stream.stateMachine(events, {
        ...options,
        key: "span",
        initial: () => zero,
        step: (state, { at }) => {
          const next = { ...state, count: state.count + 1 }
          return [next, at === 19 ? [next] : []]
        }
      })
}

describe.each(["process", "state-machine"] as const)("%s", (name) => {
  const count = counting[name]
  const before = count({ state: Count }, { count: 0 })

  it("resumes when its state gains an optional field", async () => {
    const state = Schema.Struct({ ...Count.fields, note: Schema.optionalKey(Schema.String) })
    for (const container of Object.values(containers)) {
      for (const workers of [1, 3]) {
        const after = count({ state }, { count: -99 })
        expect(await resume(await stored(before), after, { container, workers })).toEqual([{ count: 20 }])
      }
    }
  })

  it("needs `migrate` for a field that is required", async () => {
    const [store, state] = [await stored(before), Schema.Struct({ ...Count.fields, note: Schema.String })]
    const zero = { count: 0, note: "new" }
    expect(await resume(store, count({ state }, zero))).toMatchObject(mismatch(/note.*migrate/s))
    const migrated = count({ state, migrate: { from: Count, to: (old) => ({ ...old, note: "old" }) } }, zero)
    expect(await resume(store, migrated)).toEqual([{ count: 20, note: "old" }])
  })

  it("migrates and merges the states of version 1", async () => {
    const [store, migrate] = [await released(name), { from: Schema.Int, to: (count: number) => ({ count }) }]
    expect(await resume(store, count({ state: Count, migrate }, { count: 0 }))).toMatchObject(mismatch(/`merge`/))
    const merged = count({ state: Count, migrate, merge: (a, b) => ({ count: a.count + b.count }) }, { count: 0 })
    expect(await resume(store, merged)).toEqual([{ count: 20 }])
  })
})

it("keeps the timers of both keys that it merges", async () => {
  const merged: Program = (events) =>
    Keyed.process(events, { ...counter, merge: sum, onRecord: () => {}, onTimer: (cell) => cell.emit(cell.time) })
  expect(await resume(await released("process"), merged)).toEqual([100, 101])
})

it("infers the older state from its Schema", () => {
  Keyed.process(stopping(Event, []), {
    ...counter,
    migrate: { from: Count, to: (old) => (expectTypeOf(old).toEqualTypeOf<{ readonly count: number }>(), old.count) },
    onRecord: () => {}
  })
  // @ts-expect-error It must give the present state.
  Keyed.process(stopping(Event, []), { ...counter, migrate: { from: Count, to: (old) => old }, onRecord: () => {} })
})

it.each([1, 3])("resumes joins on Options from version 1, on %i workers", async (workers) => {
  const whole = await resume(Checkpoint.memoryStore(), programs.joins)
  expect(whole).toContain("undefined 0")
  expect(await resume(await released("joins"), programs.joins, { workers })).toEqual(whole)
})

const near = { on: "slot", before: 2, after: 2 } as const
const spans = {
  on: "slot",
  until: ({ at }: Event) => at + 9,
  aggregate: { most: Aggregate.max<Event, "at">("at") }
} as const

it.each<readonly [RegExp, Program, Program]>([
  [/kind/, (e) => Join.interval(e, e, near), (e) => Join.interval(e, e, { ...near, kind: "left" })],
  [/after/, (e) => Join.interval(e, e, near), (e) => Join.interval(e, e, { ...near, after: 3 })],
  [/key/, (e) => Join.asOf(e, e, { on: "slot" }), (e) => Join.asOf(e, e, { on: "at" })],
  [/windows/, (e) => Join.window(e, e, { on: "at", size: 5 }), (e) => Join.window(e, e, { on: "at", size: 6 })],
  [
    /most/,
    (e) => Join.during(e, e, spans),
    (e) => Join.during(e, e, { ...spans, aggregate: { most: Aggregate.min("at") } })
  ],
  [/within/, (e) => Keyed.deduplicate(e, { within: 5 }), (e) => Keyed.deduplicate(e, { within: 6 })]
])("refuses another meaning: %s", async (option, before, after) => {
  const quiet = (program: Program): Program => (events) => Stream.drain(program(events))
  expect(await resume(await stored(quiet(before)), quiet(after))).toMatchObject(mismatch(option))
})

it("refuses to resume if `until` no longer gives the spans that were stored", async () => {
  const store = await stored((e) => Stream.drain(Join.during(e, e, spans)))
  const error = await resume(store, (e) => Stream.drain(Join.during(e, e, { ...spans, until: ({ at }) => at + 8 })))
  expect(error).toMatchObject(mismatch(/`until` now gives other ends/))
})

it.each([["none", "right"], ["right", "none"]] as const)("resumes with broadcast %s as %s", async (before, after) => {
  const joins = (broadcast: "right" | "none"): Program => (e) =>
    Stream.concatAll([
      Stream.map(
        Join.window(e, e, { on: "slot", size: 8, slide: 3, broadcast }),
        ({ left, right }) => [left.at, right.at]
      ),
      Stream.map(Join.interval(e, e, { ...near, broadcast }), ({ left, right }) => [left.at, right.at]),
      Stream.map(Join.asOf(e, e, { on: "slot", broadcast }), ({ left, right }) => [left.at, right.at])
    ])
  expect(await resume(await stored(joins(before)), joins(after))).toEqual(
    await resume(Checkpoint.memoryStore(), joins(before))
  )
})

it("starts a new aggregate of a during join empty", async () => {
  const store = await stored((e) => Stream.drain(Join.during(e, e, spans)))
  const after: Program = (e) =>
    Join.during(e, e, { ...spans, aggregate: { ...spans.aggregate, n: Aggregate.count } }).pipe(
      Stream.filter(({ start }) => start === 3),
      Stream.map(({ most, n }) => [most, n])
    )
  // Of the records at 3, 6 and 9, the frontier had passed the first two.
  expect(await resume(store, after, { startEmpty: ["n"] })).toEqual([[9, 1]])
})

const Row = Schema.Struct({ at: Schema.Int, id: Schema.Int })
type Rows = Stream.Stream<typeof Row.Type, unknown>
const far = 1e6

it.each<readonly [string, (rows: Rows) => Stream.Stream<unknown, unknown>]>([
  [
    "process",
    (rows) => Keyed.process(rows, { ...counter, key: "id", expireAfter: far, onRecord: (cell) => cell.state += 1 })
  ],
  ["stateMachine", (rows) => Stream.stateMachine(rows, { ...counter, key: "id", step: (n) => [n + 1, []] })],
  ["deduplicate", (rows) => Keyed.deduplicate(rows, { within: far })],
  ["window", (rows) => Join.window(rows, rows, { on: "id", size: far, slide: far / 4 })],
  ["interval", (rows) => Join.interval(rows, rows, { on: "id", before: far, after: far })],
  ["asOf", (rows) => Join.asOf(rows, rows, { on: "id" })],
  ["during", (rows) => Join.during(rows, rows, { on: "id", until: () => far, aggregate: { n: Aggregate.count } })]
])("%s writes only what has changed", async (_, operator) => {
  const [memory, written] = [Checkpoint.memoryStore(), [0]]
  const acquire = Effect.map(memory.acquire, (lease): Checkpoint.Lease => ({
    ...lease,
    write: (id, bytes) => Effect.andThen(Effect.sync(() => written[0] += bytes.length), lease.write(id, bytes))
  }))
  const chunk = (at: number, length: number) => ({
    records: Array.from(
      { length: length + 1 },
      (_, id) => id < length ? { at, id: 97 * id % 10_000 } : { at: at + 1, id: -1 }
    ),
    position: at
  })
  // The second chunk comes between the first two checkpoints.
  const second = Effect.delay(Effect.sync(() => (written.unshift(0), chunk(10, 100))), 15)
  const source = Source.make({
    name: "rows",
    schema: Row,
    position: Schema.Int,
    partitions: Effect.succeed(["only"]),
    read: () =>
      EffectStream.concat(
        EffectStream.make(chunk(0, 10_000)),
        EffectStream.concat(EffectStream.fromEffect(second), EffectStream.never)
      )
  })
  await Stream.runDrain(operator(Stream.fromSource(source, { eventTime: "at" }))).pipe(
    Effect.provide([Checkpoint.layer({ ...memory, acquire }, { stopTimeout: 0, every: 10 }), containers.columnar]),
    Effect.timeoutOption(25),
    Testing.simulate({ seed: 1, workers: 1, batchSize: 2048 }),
    Effect.runPromise
  )
  expect(written[0]).toBeGreaterThan(0)
  expect(written[0]).toBeLessThan(written[1] / 5)
})
