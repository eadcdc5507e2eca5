/** What checkpoints cost, counted in bytes and in entries. */
import { Effect, Schema } from "effect"
import { Aggregate, Checkpoint, Collection, Keyed, Operator, Stream, Window } from "effect-dataflow"
import { isSegment } from "effect-dataflow/internal/state/numbers"
import { describe, expect, it } from "vitest"
import { contents, type Disk, makeDisk } from "../driver/support.ts"
import { random } from "../support/random.ts"
import { attempt, type Event, inRounds } from "./runs.ts"

const keys = 3000
const segmentBytes = 8192
const event = (at: number, key: number): Event => ({ at, key: `key ${key}`, a: 1, b: key })

/** Every key, and then some in each round. */
const changing = (rounds: number, perRound: number) =>
  inRounds(rounds, (at) => {
    const { below } = random(at)
    return Array.from({ length: at === 0 ? keys : perRound }, (_, i) => event(at, at === 0 ? i : below(keys)))
  })

type Events = ReturnType<typeof changing>

const programs = {
  window: (events: Events) => Window.tumbling(events, 1e6, { key: "key", aggregate: { n: Aggregate.sum("a") } }),
  process: (events: Events) =>
    Keyed.process(events, {
      key: "key",
      state: Schema.Int,
      initial: () => 0,
      onRecord: (cell) => void (cell.state += 1)
    }),
  join: (events: Events) => {
    const rows = Collection.fromStream(events)
    return Stream.drain(Collection.join(rows, Collection.filter(rows, ({ b }) => b === 0), { on: "key" }))
  }
}

/** The bytes that each checkpoint wrote. */
const metered = () => {
  const disk = makeDisk<unknown>()
  const costs = [0]
  const acquire = Effect.map(disk.store.acquire, (lease): Checkpoint.Lease => ({
    ...lease,
    write(id, bytes) {
      costs[costs.length - 1] += bytes.length
      if (!isSegment(id)) costs.push(0)
      return lease.write(id, bytes)
    }
  }))
  disk.store = { ...disk.store, acquire }
  return { disk, costs }
}

const sum = (numbers: Iterable<number>) => [...numbers].reduce((a, b) => a + b, 0)
const stored = (disk: Disk<unknown>) => Effect.runPromise(contents(disk.memory))

it.each(Object.entries(programs))("writes what has changed in %s", async (_, program) => {
  const { costs, disk } = metered()
  await attempt(disk, program(changing(100, keys / 100)), { rounds: 32, segmentBytes })
  // Records may wait for the frontier, so the first two checkpoints both have all the keys.
  const [whole, later] = [Math.max(costs[0], costs[1]), costs.slice(2, -1)]
  expect(later.length).toBeGreaterThan(25)
  expect(sum(later) / later.length).toBeLessThan(whole / 10)
})

it.each([[1, 1], [1, 3], [3, 2]])(
  "does not write a table again when it moves from %i workers to %i",
  async (from, to) => {
    const { costs, disk } = metered()
    const stream = programs.window(changing(6, 1))
    await attempt(disk, stream, { rounds: 2, segmentBytes, workers: from })
    await attempt(disk, stream, { rounds: 1, segmentBytes, workers: to })
    expect(costs.at(-2)).toBeLessThan(costs[0] / 10)
    await attempt(disk, stream, { segmentBytes })
    expect([disk.published.length, sum((disk.published as Array<{ n: number }>).map(({ n }) => n))]).toEqual([
      keys,
      keys + 5
    ])
  }
)

it.each([3, keys / 10])("keeps the store in proportion to the state, with %i changes each time", async (perRound) => {
  const { costs, disk } = metered()
  await attempt(disk, programs.window(changing(200, perRound)), { rounds: 90, segmentBytes, keep: 1, workers: 1 })
  const all = await stored(disk)
  expect(sum([...all.values()].map(({ length }) => length))).toBeLessThan(2.5 * costs[0])
  expect(all.size).toBeLessThan(3 * costs[0] / segmentBytes + 16)
})

describe("a segment that is", () => {
  const stream = programs.window(changing(5, 100))
  it.each(["torn", "missing"])("%s takes the run back to a checkpoint without it", async (damage) => {
    const disk = makeDisk<unknown>()
    await attempt(disk, stream, { rounds: 3, segmentBytes })
    const [id, bytes] = [...await stored(disk)].at(-1)!
    await Effect.runPromise(
      Effect.scoped(
        Effect.flatMap(
          disk.memory.acquire,
          (lease) => damage === "torn" ? lease.write(id, bytes.subarray(1)) : lease.remove(id)
        )
      )
    )
    const { logs } = await attempt(disk, stream, { segmentBytes })
    expect(logs).toEqual([
      expect.stringMatching(`Checkpoint 3 .* damaged .* segment ${id}`),
      expect.stringContaining("checkpoint 2")
    ])
    expect(sum((disk.published as Array<{ n: number }>).map(({ n }) => n))).toBe(keys + 400)
  })
})

it("holds up an operator that changes its state faster than the store takes it", async () => {
  const disk = makeDisk<unknown>()
  let changed = 0
  const seen: Array<number> = []
  const acquire = Effect.map(disk.store.acquire, (lease): Checkpoint.Lease => ({
    ...lease,
    write: (id, bytes) =>
      Effect.tap(Effect.delay(lease.write(id, bytes), 2000), () => Effect.sync(() => seen.push(changed)))
  }))
  disk.store = { ...disk.store, acquire }
  const everyKey = inRounds(2, (at) => Array.from({ length: keys }, (_, key) => event(at, key)))
  const stream = Operator.unary(Stream.map(everyKey, ({ key }) => ({ key })), {
    name: "counts",
    output: Operator.records()
  }, ({ context, input }) => {
    const table = context.table({ name: "counts", key: Schema.String, value: Schema.Int, initial: () => 0 })
    return () =>
      input.forEach(({ records }) => {
        for (const { key } of records) table.set(table.add(key), changed++)
      })
  })
  expect((await attempt(disk, stream, { workers: 1, segmentBytes: 1024 })).error).toBeUndefined()
  expect(seen[0]).toBeGreaterThan(keys)
  expect(seen[0]).toBeLessThan(1.5 * keys)
  expect(changed).toBe(2 * keys)
})
