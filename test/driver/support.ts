import { Clock, Duration, Effect, Layer, Logger, Schema } from "effect"
import { Checkpoint, Sink, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { containers } from "../support/deployments.ts"
import type { Random } from "../support/random.ts"

/** Stands for a kill: nothing that the run does afterwards reaches the store or the sink. */
export const crash = { _tag: "Crash" } as const

/** What outlives a crash: a store, and a sink that publishes what it has staged when it is told to commit. */
export const makeDisk = <A>() => {
  const memory = Checkpoint.memoryStore()
  const staged: Array<A> = []
  let fuse = Infinity
  const hazard = Effect.suspend(() => --fuse < 0 ? Effect.fail(crash) : Effect.void)
  const risky = <B, E>(step: Effect.Effect<B, E>) => Effect.andThen(hazard, Effect.tap(step, hazard))

  const disk = {
    published: [] as Array<A>,
    finished: false,
    /** The numbers of the checkpoints that were written, and the state that each attempt opened the sink with. */
    written: [] as Array<number>,
    opened: [] as Array<number | undefined>,
    /** The next attempt crashes just before or after a call to the store or the sink, once so many have gone well. */
    crashAfter: (hazards: number) => void (fuse = hazards),
    memory,
    store: {
      location: memory.location,
      acquire: Effect.map(memory.acquire, (lease): Checkpoint.Lease => ({
        ...lease,
        write: (id, bytes) => risky(Effect.map(lease.write(id, bytes), () => void disk.written.push(id))) as never,
        remove: (id) => risky(lease.remove(id)) as never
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
  const layer = Logger.layer([
    Logger.make(({ logLevel, message }) => void lines.push(`${logLevel}: ${String(message)}`))
  ])
  return { lines, layer }
}

export const silently = Logger.layer([])

/** Runs an attempt that may crash, and says whether it ended well. */
export const survives = <E, R>(attempt: Effect.Effect<unknown, E, R>) =>
  Effect.catch(Effect.as(attempt, true), (error) => error === crash ? Effect.succeed(false) : Effect.fail(error))

/** Crashes a stream up to five times and then lets it finish, each time on other simulated workers and containers. */
export const throughCrashes = async <A, T>(stream: Stream.Stream<A, unknown, never, T>, random: Random) => {
  const disk = makeDisk<A>()
  for (let done = false, attempt = 0; !done; attempt++) {
    disk.crashAfter(attempt < 5 ? 4 + random.below(20) : Infinity)
    done = await survives(Stream.runInto(stream, disk.sink)).pipe(
      Effect.provide([everyTurns(disk.store, 1 + random.below(6)), random.pick(Object.values(containers)), silently]),
      Testing.simulate({ seed: random.below(1e6), workers: 1 + random.below(5), batchSize: 1 + random.below(3) }),
      Effect.runPromise
    )
  }
  const { opened, published } = disk
  return { published, resumedMidway: opened.filter((from) => from !== undefined && from < published.length).length }
}
