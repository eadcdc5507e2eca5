/**
 * 2M keys, of which 1% change between checkpoints. A job loads them, is stopped and restored, and then stays running. In
 * each run it takes 30 such checkpoints, and then changes as fast as it can, to another 1% of the keys in each second.
 */
import { Console, Effect, Exit, Fiber, Layer, Logger, Scope } from "effect"
import { Checkpoint, Stream } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import { mkdtempSync, rmSync, writeFileSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { monitorEventLoopDelay } from "node:perf_hooks"
import { Changes, makeFeed, rounds } from "./checkpoint/feed.ts"
import { jobs, states } from "./checkpoint/jobs.ts"
import { type Benchmark, type Contender, scale } from "./harness.ts"

type Name = keyof typeof jobs
type Figures = Effect.Effect<Record<string, number>, unknown>

const names = Object.keys(jobs) as Array<Name>
const keys = Math.round(2_000_000 * scale)
const steadySeconds = 2

/** A directory that counts what is written to it. */
const metered = (directory: string) => {
  const [store, meter] = [CheckpointDirectory.store(directory), { bytes: 0 }]
  const acquire = Effect.map(store.acquire, (lease): Checkpoint.Lease => ({
    ...lease,
    write: (id, bytes) => Effect.map(lease.write(id, bytes), () => void (meter.bytes += bytes.length))
  }))
  return { store: { ...store, acquire }, meter }
}

const prepared = (name: Name) => {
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
  // A chunk is taken only once the one before it has been, so this waits until the job has all that it was given.
  const settle = Effect.replicateEffect(give([]), 2)
  const check = Effect.suspend(() =>
    sent === input.count ? Effect.void : Effect.die(`${name} counted ${sent} of ${input.count} changes`)
  )
  return {
    // Nothing waits for it until its input is through, so a failure must show at once.
    start: Stream.runDrain(stream).pipe(Effect.tapError(Console.error), Effect.forkScoped),
    load: Effect.andThen(Effect.forEach(input.everyKey(), give, { discard: true }), settle),
    round: Effect.andThen(Effect.suspend(() => (input.rotate(), give(input.round()))), settle),
    settle,
    steady,
    /** A window gives its totals only at the end, so the result is checked then, before any figure is shown. */
    checkAtEnd: (fiber: Fiber.Fiber<void, unknown>) =>
      Effect.addFinalizer(() => Effect.orDie(Effect.all([give(undefined), Fiber.join(fiber), check])))
  }
}

const checkpointed = Effect.fnUntraced(function*(name: Name, directory: string) {
  const { checkAtEnd, load, round, settle, start, steady } = prepared(name)
  const { meter, store } = metered(directory)
  const checkpointing = Effect.provide(yield* Layer.build(Checkpoint.layer(store, { every: "1 second" })))
  const now = checkpointing(Checkpoint.take)
  const first = yield* checkpointing(start)
  yield* Effect.all([load, now, Fiber.interrupt(first)])

  const restoring = performance.now()
  yield* checkAtEnd(yield* checkpointing(start))
  yield* settle
  const restore = performance.now() - restoring
  return Effect.gen(function*() {
    yield* now
    const [delay, before] = [monitorEventLoopDelay({ resolution: 1 }), meter.bytes]
    delay.enable()
    yield* Effect.replicateEffect(Effect.andThen(round, now), rounds)
    delay.disable()
    const [bytes, stall] = [(meter.bytes - before) / rounds / 1e6, delay.max / 1e6]
    return { time: yield* steady, bytes, stall, restore }
  })
})

const unchecked = Effect.fnUntraced(function*(name: Name) {
  const { checkAtEnd, load, start, steady } = prepared(name)
  yield* checkAtEnd(yield* start)
  yield* load
  return Effect.map(steady, (time) => ({ time }))
})

const inDirectory = (prepare: (directory: string) => Effect.Effect<Figures, unknown, Scope.Scope>): Contender => ({
  async prepare() {
    const [directory, scope] = [mkdtempSync(join(tmpdir(), "checkpoint-")), Scope.makeUnsafe()]
    const figures = await Effect.runPromise(Effect.provide(Scope.provide(prepare(directory), scope), Logger.layer([])))
    return {
      run: async () => ({ result: null, figures: await Effect.runPromise(figures) }),
      close: () =>
        Effect.runPromise(Scope.close(scope, Exit.void)).finally(() => rmSync(directory, { recursive: true }))
    }
  }
})

/** Only `JSON.stringify` counts as the stall, since the file could be written in the background. */
const dumps = (directory: string): Figures => {
  const [input, totals, times] = [new Changes(keys), new Int32Array(keys), new Float64Array(keys)]
  const changed = Array.from({ length: rounds }, () => () => (input.rotate(), input.round()))
  for (const records of [...input.everyKey(), ...changed.map((round) => round())]) {
    for (const { at, key } of records) [totals[key], times[key]] = [totals[key] + 1, times[key] + at]
  }
  const held = names.map((name) => [name, states[name](totals, times)] as const)
  return Effect.sync(() =>
    Object.fromEntries(held.flatMap(([name, state]) => {
      const start = performance.now()
      const text = JSON.stringify(state)
      const stall = performance.now() - start
      writeFileSync(join(directory, name), text)
      return [[`${name} bytes`, text.length / 1e6], [`${name} stall`, stall]]
    }))
  )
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
    "json-dump": inDirectory((directory) => Effect.sync(() => dumps(directory))),
    ...Object.fromEntries(names.flatMap((name) => [
      [name, inDirectory((directory) => checkpointed(name, directory))],
      [`${name}-unchecked`, inDirectory(() => unchecked(name))]
    ]))
  },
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
