/**
 * 2M keys, of which 1% change between checkpoints. One run loads them, takes 30 such checkpoints, is stopped and restored,
 * and then takes changes as fast as it can, to another 1% of the keys in each second.
 */
import { Console, Effect, Fiber, Latch, Layer, Logger } from "effect"
import { Checkpoint, Stream } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { monitorEventLoopDelay } from "node:perf_hooks"
import { Changes, makeFeed, rounds } from "./checkpoint/feed.ts"
import { jobs, states } from "./checkpoint/jobs.ts"
import { type Benchmark, type Contender, type Sample, scale } from "./harness.ts"

type Name = keyof typeof jobs
const names = Object.keys(jobs) as Array<Name>
const steadySeconds = 3

/** Segments are numbered from here, as docs/checkpoint-format.md says. */
const firstSegment = 1e9

/** A directory that counts what is written to it. */
const metered = (directory: string) => {
  const store = CheckpointDirectory.store(directory)
  const [stored, meter] = [Latch.makeUnsafe(), { bytes: 0 }]
  const acquire = Effect.map(store.acquire, (lease): Checkpoint.Lease => ({
    ...lease,
    write: (id, bytes) =>
      Effect.map(lease.write(id, bytes), () => {
        meter.bytes += bytes.length
        if (id < firstSegment) stored.openUnsafe()
      })
  }))
  return { store: { ...store, acquire }, meter, next: Effect.andThen(stored.close, stored.await) }
}

const prepared = (name: Name, keys: number) => {
  const [input, { changes, give }] = [new Changes(keys), makeFeed()]
  let sent = 0
  const stream = Stream.inspect(jobs[name](changes), (total) => void (sent += total))
  const steady = Effect.gen(function*() {
    const [start, before] = [performance.now(), input.count]
    for (let second = 1; second <= steadySeconds; second++) {
      input.rotate()
      while (performance.now() < start + 1000 * second) yield* give(input.round())
    }
    return (performance.now() - start) * 1e6 / (input.count - before)
  })
  return {
    // Nothing waits for it until its input is through, so a failure must show at once.
    start: (layer: Layer.Layer<never>) =>
      Stream.runDrain(stream).pipe(Effect.provide(layer), Effect.tapError(Console.error), Effect.forkChild),
    load: Effect.forEach(input.everyKey(), give, { discard: true }),
    round: Effect.suspend(() => (input.rotate(), give(input.round()))),
    steady,
    give,
    result: () => ({ missing: input.count - sent })
  }
}

const checkpointed = (name: Name, keys: number, directory: string) =>
  Effect.gen(function*() {
    const { give, load, result, round, start, steady } = prepared(name, keys)
    const { meter, next, store } = metered(directory)
    const first = yield* start(Checkpoint.layer(store, { every: "50 millis", stopTimeout: 0 }))
    yield* load
    yield* Effect.replicateEffect(next, 3)
    const [delay, before] = [monitorEventLoopDelay({ resolution: 1 }), meter.bytes]
    delay.enable()
    yield* Effect.replicateEffect(Effect.andThen(round, next), rounds)
    delay.disable()
    const [bytes, stall] = [(meter.bytes - before) / rounds / 1e6, delay.max / 1e6]
    yield* Effect.replicateEffect(next, 2)
    yield* Fiber.interrupt(first)

    const restoring = performance.now()
    const second = yield* start(Checkpoint.layer(store, { every: "1 second" }))
    yield* give([])
    const restore = performance.now() - restoring
    yield* next
    const time = yield* steady
    yield* Effect.andThen(give(undefined), Fiber.join(second))
    return { result: result(), figures: { time, bytes, stall, restore } }
  })

const unchecked = (name: Name, keys: number) =>
  Effect.gen(function*() {
    const { give, load, result, round, start, steady } = prepared(name, keys)
    const fiber = yield* start(Layer.empty)
    yield* Effect.andThen(load, Effect.replicateEffect(round, rounds))
    const time = yield* steady
    yield* Effect.andThen(give(undefined), Fiber.join(fiber))
    return { result: result(), figures: { time } }
  })

/** The harness's first run is its warm-up, for which a tenth of the keys will do. */
const inDirectory = (run: (keys: number, directory: string) => Effect.Effect<Sample, unknown>): Contender => ({
  mostRuns: 3,
  async prepare() {
    let runs = 0
    return {
      run() {
        const keys = Math.round((runs++ === 0 ? 200_000 : 2_000_000) * scale)
        const directory = mkdtempSync(join(tmpdir(), "checkpoint-"))
        return Effect.runPromise(Effect.provide(run(keys, directory), Logger.layer([])))
          .finally(() => rmSync(directory, { recursive: true }))
      }
    }
  }
})

/** Only `JSON.stringify` counts as the stall, since the file could be written in the background. */
const dumps = (keys: number, directory: string): Sample => {
  const [input, totals, times] = [new Changes(keys), new Int32Array(keys), new Float64Array(keys)]
  const changed = Array.from({ length: rounds }, () => () => (input.rotate(), input.round()))
  for (const records of [...input.everyKey(), ...changed.map((round) => round())]) {
    for (const { at, key } of records) [totals[key], times[key]] = [totals[key] + 1, times[key] + at]
  }
  const figures = names.flatMap((name) => {
    const state = states[name](totals, times)
    const start = performance.now()
    const text = JSON.stringify(state)
    const stall = performance.now() - start
    writeFileSync(join(directory, name), text)
    return [[`${name} bytes`, text.length / 1e6], [`${name} stall`, stall]] as const
  })
  return { result: { missing: input.count - totals.reduce((a, b) => a + b) }, figures: Object.fromEntries(figures) }
}

export default {
  units: {
    ...Object.fromEntries(names.flatMap((name) => [[`${name} bytes`, "MB"], [`${name} stall`, "ms"]])),
    time: "ns/change",
    bytes: "MB",
    stall: "ms",
    restore: "ms"
  },
  contenders: {
    "json-dump": inDirectory((keys, directory) => Effect.sync(() => dumps(keys, directory))),
    ...Object.fromEntries(names.flatMap((name) => [
      [name, inDirectory((keys, directory) => checkpointed(name, keys, directory))],
      [`${name}-unchecked`, inDirectory((keys) => unchecked(name, keys))]
    ]))
  },
  expected: { missing: 0 },
  ratios(of) {
    const worst = (ratio: (name: Name) => number) => Math.min(...names.map(ratio))
    const ofDump = (figure: string) => worst((name) => of("json-dump", `${name} ${figure}`) / of(name, figure))
    return {
      "bytes/json-dump": { value: ofDump("bytes"), atLeast: 20 },
      "stall/json-dump": { value: ofDump("stall"), atLeast: 20 },
      "every-second/unchecked": { value: worst((name) => of(`${name}-unchecked`) / of(name)), atLeast: 0.85 }
    }
  }
} satisfies Benchmark
