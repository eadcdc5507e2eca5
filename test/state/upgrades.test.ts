import { Effect, Schema } from "effect"
import { Aggregate, Collection, Exchange, Operator, Stream, Window } from "effect-dataflow"
import { describe, expect, it } from "vitest"
import { contents, type Disk, makeDisk } from "../driver/support.ts"
import { attempt, type Event, inRounds, type Setting } from "./runs.ts"

/** In round r, the keys "x" and "y" each get a = r + 1 and b = 10 (r + 1). */
const events = inRounds(4, (at) => ["x", "y"].map((key) => ({ at, key, a: at + 1, b: 10 * (at + 1) })))
type Events = Stream.Stream<Event, unknown>

const windowOf = (aggregate: Aggregate.Fields<Event>, key: "key" | "a" = "key", name = "totals") =>
  Window.tumbling(events, 100, { name, key, aggregate })
const [sumOfA, sumOfB] = [Aggregate.sum<Event, "a">("a"), Aggregate.sum<Event, "b">("b")]

const halfway = async (stream: Stream.Stream<unknown, unknown>, setting?: Setting) => {
  const disk = makeDisk<unknown>()
  expect((await attempt(disk, stream, { ...setting, rounds: 2 })).error).toBeUndefined()
  return disk
}

const resumed = async (disk: Disk<unknown>, stream: Stream.Stream<unknown, unknown>, setting?: Setting) => {
  expect((await attempt(disk, stream, setting)).error).toBeUndefined()
  return disk.published.toSorted((a, b) => JSON.stringify(a).localeCompare(JSON.stringify(b)))
}

const refused = async (disk: Disk<unknown>, stream: Stream.Stream<unknown, unknown>, setting?: Setting) => {
  const before = await Effect.runPromise(contents(disk.memory))
  const { error } = await attempt(disk, stream, setting)
  expect(error).toMatchObject({ _tag: "CheckpointError", kind: "Mismatch" })
  expect(await Effect.runPromise(contents(disk.memory))).toEqual(before)
  expect(disk.opened).toHaveLength(1)
  return (error as { reason: string }).reason
}

const both = (fields: object) => ["x", "y"].map((key) => expect.objectContaining({ key, ...fields }))

describe.each([["array", 1], ["array", 3], ["columnar", 1], ["columnar", 3]] as const)(
  "in %s on %i",
  (container, workers) => {
    const setting = { container, workers }

    it("refuses another aggregate, field or key, and then still resumes as it was", async () => {
      const disk = await halfway(windowOf({ n: sumOfA }), setting)
      expect(await refused(disk, windowOf({ n: sumOfB }), setting)).toMatch(
        /"n" .* was sum\("a"\), and is now sum\("b"\); change/
      )
      expect(await refused(disk, windowOf({ n: sumOfA }, "a"), setting)).toMatch(/key .* was "key", and is now "a"/)
      expect(await resumed(disk, windowOf({ n: sumOfA }), setting)).toEqual(both({ n: 10 }))
    })

    it("takes a new or a removed aggregate only by name", async () => {
      const disk = await halfway(windowOf({ a: sumOfA, old: Aggregate.count }), setting)
      const next = windowOf({ b: sumOfB, a: sumOfA })
      expect(await refused(disk, next, setting)).toMatch(/`dropped: \["old"\]`.*`startEmpty: \["b"\]`/)
      expect(await refused(disk, next, { ...setting, dropped: ["old"] })).not.toContain("old")
      expect(await resumed(disk, next, { ...setting, dropped: ["old"], startEmpty: ["b"] })).toEqual(
        both({ a: 10, b: 70 })
      )
    })
  }
)

it("takes a new or a removed operator only by name, and keeps its state from then on", async () => {
  const [first, second] = [windowOf({ n: sumOfA }), windowOf({ n: sumOfB }, "key", "others")]
  const disk = await halfway(first)
  expect(await refused(disk, second)).toMatch(/`dropped: \["totals"\]`.*`startEmpty: \["others"\]`/)
  const named = { dropped: ["totals"], startEmpty: ["others"] }
  const { logs } = await attempt(disk, second, { ...named, rounds: 1 })
  expect(logs.join()).toMatch(/Warn: .*"others" is new, and starts empty/)
  expect(await resumed(disk, second, named)).toEqual(both({ n: 70 }))
})

it("starts a changed operator afresh if it is named as both", async () => {
  const disk = await halfway(windowOf({ n: sumOfA }))
  await refused(disk, windowOf({ n: sumOfB }), { startEmpty: ["totals"] })
  expect(await resumed(disk, windowOf({ n: sumOfB }), { startEmpty: ["totals"], dropped: ["totals"] })).toEqual(
    both({ n: 70 })
  )
})

it("does not guess which of two operators of one name is new", async () => {
  const tagged = (tag: string) =>
    Stream.map(windowOf({ n: sumOfA }), (row) => `${tag} ${String(row.key)} ${String(row.n)}`)
  const disk = await halfway(tagged("old"))
  const next = Stream.concat(tagged("new"), tagged("old"))
  expect(await refused(disk, next, { startEmpty: ["totals"] })).toContain(`"totals#2"`)
  expect(await resumed(disk, next, { startEmpty: ["totals#1"] })).toEqual([
    "new x 7",
    "new y 7",
    "old x 10",
    "old y 10"
  ])
})

it("refuses new input after it has finished, though the source takes time to show it", async () => {
  const over = (rounds: number) =>
    Window.tumbling(inRounds(rounds, (at) => [{ at, key: "x", a: 1, b: 1 }]), 100, { aggregate: { n: sumOfA } })
  const disk = makeDisk<unknown>()
  await resumed(disk, over(1))
  expect((await attempt(disk, over(2), { workers: 3 })).error).toMatchObject({
    kind: "Mismatch",
    reason: expect.stringContaining("cannot read on")
  })
})

describe("an operator of several stages", () => {
  const rows = Collection.fromStream(Stream.delay(events, ({ at }) => at))
  const afresh = { dropped: ["it"], startEmpty: ["it"] }
  const semi = (on: "key" | "a") => Collection.semiJoin(rows, rows, { name: "it", on })

  it("is refused with another kind of join", async () => {
    const anti = Collection.antiJoin(rows, rows, { name: "it", on: "key" })
    expect(await refused(await halfway(semi("key")), anti)).toMatch(/kind .* was semi, and is now anti/)
    const join = (kind: "inner" | "left") => Collection.join(rows, rows, { name: "it", on: "key", kind })
    const disk = await halfway(join("inner"))
    expect(await refused(disk, join("left"), { startEmpty: ["it"] })).toMatch(/kind .* was inner, and is now left/)
    await resumed(disk, join("left"), afresh)
  })

  it("starts afresh in all of them", async () => {
    const Row = Schema.Struct({ at: Schema.Int, p: Schema.Int, q: Schema.Int })
    const same = Collection.map(rows, ({ at }) => ({ at, p: 0, q: 0 }), { schema: Row })
    const reduce = (key: "p" | "q") =>
      Collection.reduce(same, { name: "it", key, reduce: (_, group) => [[group.length, 1]], schema: Schema.Int })
    const join = (on: "p" | "q") => Collection.semiJoin(same, same, { name: "it", on })
    const sinceChange = async (make: (key: "p" | "q") => Stream.Stream<unknown, unknown>) => {
      const disk = await halfway(make("p"))
      const before = disk.published.length
      await resumed(disk, make("q"), afresh)
      return disk.published.slice(before)
    }
    expect(await sinceChange(reduce)).toEqual(expect.arrayContaining([[1, 1], [1, -1], [2, 1]]))
    expect(await sinceChange(join)).toContainEqual([{ at: 3, p: 0, q: 0 }, expect.any(Number)])
  })
})

/** Sends each key's value at the end. */
const keeping = <V>(
  stream: Events,
  declare: (context: Operator.Context) => Operator.Table<string, V>,
  step: (value: V, event: Event) => V
) =>
  Operator.unary(
    stream,
    { name: "keeping", contract: Exchange.byKey("key"), output: Operator.records<unknown>() },
    ({ context, input, output }) => {
      const [table, capability] = [declare(context), output.initial()]
      return () => {
        input.forEach(({ records }) => {
          for (const event of records) {
            const id = table.add(event.key)
            table.set(id, step(table.get(id), event))
          }
        })
        if (input.frontier.elements.length > 0) return
        for (const id of table.ids()) {
          output.session(capability).give({ key: table.keyAt(id), value: table.get(id) })
          table.remove(id)
        }
        capability.drop()
      }
    }
  )

const tableOf =
  <V>(value: Schema.Schema<V>, initial: V, more: Partial<Operator.TableOptions<string, V>> = {}) =>
  (context: Operator.Context) =>
    context.table({ name: "kept", key: Schema.String, value, initial: () => initial, ...more })

describe("a state of one's own", () => {
  const Old = Schema.Struct({ sum: Schema.Int, kind: Schema.Literal("a"), gone: Schema.String })
  const old = keeping(events, tableOf(Old, { sum: 0, kind: "a", gone: "g" }), (v, { a }) => ({ ...v, sum: v.sum + a }))

  it("resumes by itself after safe changes", async () => {
    const New = Schema.Struct({
      note: Schema.optionalKey(Schema.String),
      kind: Schema.Literals(["b", "a"]),
      sum: Schema.Number,
      level: Schema.Int.pipe(Schema.withDecodingDefault(Effect.succeed(7)))
    })
    const next = keeping(events, tableOf(New, { sum: 0, kind: "b", level: 0 }), (v, { a }) => ({
      ...v,
      sum: v.sum + a / 2
    }))
    const disk = await halfway(old, { segmentBytes: 16 })
    await attempt(disk, next, { rounds: 1, workers: 3, segmentBytes: 16 })
    expect(await resumed(disk, next)).toEqual(both({ value: { sum: 6.5, kind: "a", level: 7 } }))
  })

  it("needs a migration for any other, which wins over a safe change that would lose a field", async () => {
    const add = (text: string, { a }: Event) => `${text}+${a}`
    const disk = await halfway(old)
    expect(await refused(disk, keeping(events, tableOf(Schema.String, ""), add))).toContain("`migrate`")
    const failing = { from: Old, to: () => JSON.parse("{") }
    expect(await refused(disk, keeping(events, tableOf(Schema.String, "", { migrate: failing }), add))).toContain(
      "JSON"
    )
    const Renamed = Schema.Struct({ total: Schema.optionalKey(Schema.Int) })
    const migrate = [
      { from: Schema.Boolean, to: () => ({}) },
      { from: Old, to: ({ sum }: typeof Old.Type) => ({ total: sum }) }
    ]
    const next = keeping(events, tableOf<typeof Renamed.Type>(Renamed, {}, { migrate }), ({ total = 0 }, { a }) => ({
      total: total + a
    }))
    expect(await resumed(disk, next)).toEqual(both({ value: { total: 10 } }))
  })

  it("is refused when its meaning differs", async () => {
    const inUnit = (unit: string) => keeping(events, tableOf(Schema.Int, 0, { meaning: { unit } }), (n, { a }) => n + a)
    expect(await refused(await halfway(inUnit("cents")), inUnit("euros"))).toMatch(
      /unit .* was cents, and is now euros/
    )
  })

  it("is refused when its operator finds fault with it", async () => {
    const checking = keeping(events, (context) => {
      context.onRestored(() => expect.unreachable("these are not mine"))
      return tableOf(Schema.Int, 0)(context)
    }, (n, { a }) => n + a)
    expect(await refused(await halfway(checking), checking)).toMatch(/"keeping" cannot be restored: .*not mine/)
  })

  it("moves from a whole state into a table", async () => {
    const whole = {
      name: "sums",
      schema: Schema.Tuple([Schema.String, Schema.Int]),
      placement: { key: ([key]: readonly [string, number]) => key }
    }
    const before = Operator.unary(
      events,
      { name: "keeping", output: Operator.records<unknown>() },
      ({ context, input }) => {
        context.state({
          ...whole,
          save: () => context.worker === 0 ? [["x", 100], ["y", 100]] as const : [],
          restore: () => {}
        })
        return () => input.forEach(() => {})
      }
    )
    const next = keeping(events, (context) => {
      const table = tableOf(Schema.Int, 0)(context)
      context.formerState({
        ...whole,
        restore: (entries) => entries.forEach(([key, sum]) => table.set(table.add(key), sum))
      })
      return table
    }, (n, { a }) => n + a)
    const disk = await halfway(before)
    await attempt(disk, next, { rounds: 1, workers: 3 })
    expect(await resumed(disk, next)).toEqual(both({ value: 107 }))
  })
})
