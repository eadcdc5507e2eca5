import { Cause, Clock, Duration, Effect, Layer, Logger, Schema } from "effect"
import { Checkpoint, DataflowError, Sink, Stream } from "effect-dataflow"
import { decode, type Manifest } from "effect-dataflow/internal/state/manifest"
import { isSegment } from "effect-dataflow/internal/state/numbers"
import * as Testing from "effect-dataflow/Testing"
import { containers } from "../support/deployments.ts"
import type { Random } from "../support/random.ts"

/** Stands for a kill: nothing that the run does afterwards reaches the store or the sink. */
export const crash = { _tag: "Crash" } as const

/** What befalls a write that the attempt does not get past: nothing, half of it is stored, or the store refuses it. */
export const faults = ["crash", "torn", "full"] as const
export type Fault = (typeof faults)[number]

const diskFull = new DataflowError.CheckpointError({ location: "memory", kind: "Storage", reason: "no space is left" })

/** What outlives a crash: a store, and a sink that publishes what it has staged when it is told to commit. */
export const makeDisk = <A>({ crashesInSegments = false } = {}) => {
  const memory = Checkpoint.memoryStore()
  const staged: Array<A> = []
  let fuse = Infinity
  let fault: Fault = "crash"
  const hazard = Effect.suspend(() => --fuse < 0 ? Effect.fail(crash) : Effect.void)
  const risky = <B, E>(step: Effect.Effect<B, E>) => Effect.andThen(hazard, Effect.tap(step, hazard))

  const disk = {
    published: [] as Array<A>,
    finished: false,
    /** The numbers of the checkpoints that were written, and the state that each attempt opened the sink with. */
    written: [] as Array<number>,
    opened: [] as Array<number | undefined>,
    /** The next attempt crashes just before or after a call to the store or the sink, once so many have gone well. */
    crashAfter: (hazards: number, how: Fault = "crash") => {
      fuse = hazards
      fault = how
    },
    memory,
    store: {
      location: memory.location,
      acquire: Effect.map(memory.acquire, (lease): Checkpoint.Lease => ({
        ...lease,
        write: (id, bytes) =>
          isSegment(id) && !crashesInSegments ? lease.write(id, bytes) : Effect.suspend(() => {
            if (fuse === 0 && fault === "full") return Effect.fail(diskFull)
            if (fuse === 0 && fault === "torn") {
              return Effect.andThen(lease.write(id, bytes.subarray(0, id * 7919 % bytes.length)), hazard)
            }
            return risky(Effect.map(lease.write(id, bytes), () => isSegment(id) || disk.written.push(id)))
          }) as never,
        remove: (id) => isSegment(id) && !crashesInSegments ? lease.remove(id) : risky(lease.remove(id)) as never
      }))
    } satisfies Checkpoint.Store,
    sink: Sink.make<A, number, typeof crash>({
      name: "list",
      state: Schema.Int,
      rewinds: true,
      open: ({ from }) =>
        Effect.sync(() => {
          disk.opened.push(from)
          staged.length = from ?? 0
          disk.published.splice(from ?? 0)
          return {
            write: (records) => Effect.andThen(Effect.yieldNow, Effect.sync(() => void staged.push(...records))),
            prepare: risky(Effect.sync(() => staged.length)),
            commit: (length) => risky(Effect.sync(() => void (disk.published = staged.slice(0, length)))),
            finish: risky(Effect.sync(() => void (disk.finished = true)))
          }
        })
    })
  }
  return disk
}

export type Disk<A> = ReturnType<typeof makeDisk<A>>

const marker = Duration.nanos(1n)

/**
 * Checkpoints after so many turns of the scheduler rather than by the clock, so that they fall in the midst of work. The
 * gaps grow, so that a long run takes few.
 */
export const everyTurns = (store: Checkpoint.Store, turns: number, options?: Checkpoint.Options) =>
  Layer.merge(
    Checkpoint.layer(store, { ...options, every: marker }),
    Layer.effect(
      Clock.Clock,
      Effect.map(Clock.Clock, (clock): Clock.Clock => {
        let gap = turns
        const pass = () => Effect.replicateEffect(Effect.yieldNow, Math.floor(gap *= 1.4), { discard: true })
        const sleep = (duration: Duration.Duration) => duration === marker ? pass() : clock.sleep(duration)
        return Object.assign(Object.create(clock), { sleep })
      })
    )
  )

export const captureLogs = () => {
  const lines: Array<string> = []
  const causes: Array<unknown> = []
  const layer = Logger.layer([
    Logger.make(({ cause, logLevel, message }) => {
      lines.push(`${logLevel}: ${String(message)}`)
      if (cause.reasons.length > 0) causes.push(Cause.squash(cause))
    })
  ])
  return { lines, causes, layer }
}

export const silently = Logger.layer([])

/** Runs an attempt that may crash, and says whether it ended well. */
export const survives = <E, R>(attempt: Effect.Effect<unknown, E, R>) =>
  Effect.catch(
    Effect.as(attempt, true),
    (error) => error === crash || error === diskFull ? Effect.succeed(false) : Effect.fail(error)
  )

/** Crashes a stream up to five times and then lets it finish, each time on other simulated workers and containers. */
export const throughCrashes = async <A, T>(stream: Stream.Stream<A, unknown, never, T>, random: Random) => {
  const disk = makeDisk<A>()
  for (let done = false, attempt = 0; !done; attempt++) {
    disk.crashAfter(attempt < 5 ? 4 + random.below(20) : Infinity)
    done = await survives(Stream.runInto(stream, disk.sink)).pipe(
      Effect.provide([
        everyTurns(disk.store, 1 + random.below(6), { segmentBytes: attempt % 2 === 0 ? 256 : undefined }),
        random.pick(Object.values(containers)),
        silently
      ]),
      Testing.simulate({ seed: random.below(1e6), workers: 1 + random.below(5), batchSize: 1 + random.below(3) }),
      Effect.runPromise
    )
  }
  const { opened, published } = disk
  return { published, resumedMidway: opened.filter((from) => from !== undefined && from < published.length).length }
}

/** All that a store holds, by number. */
export const contents = (store: Checkpoint.Store) =>
  Effect.scoped(Effect.gen(function*() {
    const lease = yield* store.acquire
    const ids = (yield* lease.list).toSorted((a, b) => a - b)
    return new Map(yield* Effect.forEach(ids, (id) => Effect.map(lease.read(id), (bytes) => [id, bytes] as const)))
  }))

/** The segments in a store that none of its manifests lists. */
export const unlisted = (store: Checkpoint.Store) =>
  Effect.map(contents(store), (stored) => {
    const manifests = [...stored].filter(([id]) => !isSegment(id)).map(([, bytes]) => decode(bytes) as Manifest)
    const listed = manifests.flatMap(({ states }) => states.flatMap(({ segments }) => segments.flat()))
    return [...stored.keys()].filter((id) => isSegment(id) && !listed.some((segment) => segment.id === id))
  })
