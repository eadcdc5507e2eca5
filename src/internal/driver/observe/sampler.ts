/**
 * The latest that worker 0 knows of one run's condition. Metrics, snapshots and `explain` all read it. It is the only
 * part of them that every run has, and it asks the workers nothing until one of those wants news.
 */
import * as Cause from "effect/Cause"
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import { type Details, details, type Statistics, statistics } from "../../engine/runtime/index.ts"
import type { Checkpointing } from "../checkpointing.ts"
import type { Prepared } from "../dataflow.ts"
import { sinkNodesBehind } from "../ends.ts"
import type { Execution } from "../execution.ts"
import { messageOf } from "./errors.ts"
import { type Condition, Publisher, Publishes } from "./metrics.ts"
import type { Snapshot } from "./snapshot.ts"
import { StoreRequests } from "./store.ts"

/** The workers that are stuck may be the ones asked. */
const answerMillis = 1000
const mostCheckpoints = 20

export type Standing = Pick<Snapshot, "name" | "status" | "health">

export interface Monitoring {
  /** The jobs in which this process takes part, and which another leads. It has no run of those. */
  following: number
  /** It is told of each run as it begins, and gives the function that is called at its end. */
  add(sampler: Sampler, patienceMillis: number | undefined): () => void
  /** The runs that are going, and the ended ones that no other has taken the place of. It asks no worker anything. */
  standings(): ReadonlyArray<Standing>
}

export const CurrentMonitor: Context.Reference<Monitoring | undefined> = Context.Reference<Monitoring | undefined>(
  "effect-dataflow/CurrentMonitor",
  { defaultValue: () => undefined }
)

/** Until the scope closes, this process follows one job more, or one fewer. */
export const following = (change: 1 | -1): Effect.Effect<void, never, Scope.Scope> =>
  CurrentMonitor.use((monitor) => {
    if (monitor === undefined) return Effect.void
    const add = (amount: number): Effect.Effect<void> => Effect.sync(() => void (monitor.following += amount))
    return Effect.acquireRelease(add(change), () => add(-change))
  })

export interface Watchdog {
  readonly afterMillis: number
  watch(sampler: Sampler): Effect.Effect<void>
}

export const CurrentWatchdog: Context.Reference<Watchdog | undefined> = Context.Reference<Watchdog | undefined>(
  "effect-dataflow/CurrentWatchdog",
  { defaultValue: () => undefined }
)

type Checkpoints = NonNullable<Snapshot["checkpoints"]>

export class Sampler implements Condition {
  readonly prepared: Prepared
  readonly startedAt: number
  readonly checkpoints: { -readonly [K in Exclude<keyof Checkpoints, "ageMillis">]: Checkpoints[K] } | undefined
  status: Snapshot["status"] = "starting"
  hasEnded: boolean = false
  cause: Cause.Cause<unknown> | undefined = undefined
  /** Once its operators are built. */
  execution: Execution | undefined = undefined
  /** By worker. One that has not answered yet has none. */
  readonly statistics: Array<Statistics | undefined> = []
  readonly details: Array<Details | undefined> = []
  /** The workers that have let their latest question go unanswered, and since when they have. */
  readonly silent: Map<number, number> = new Map()
  readonly publisher: Publisher | undefined
  /** Only under a monitor or a watchdog. */
  readonly requests: StoreRequests | undefined
  private readonly clock: Clock.Clock
  private readonly onEnd: (() => void) | undefined
  /** A worker that is stuck is not asked the same again. */
  private readonly unanswered: Map<string, Fiber.Fiber<void>> = new Map()
  private checkpointBegan: number = 0
  /** The operators on this thread have been released, or have failed. */
  private isFinal: boolean = false

  constructor(prepared: Prepared, checkpointing: Checkpointing | undefined, services: Context.Context<never>) {
    this.prepared = prepared
    this.clock = Context.get(services, Clock.Clock)
    this.startedAt = this.now()
    this.checkpoints = checkpointing && {
      location: checkpointing.store.location,
      everyMillis: Math.min(Duration.toMillis(checkpointing.every), Number.MAX_SAFE_INTEGER),
      resumedFrom: null,
      count: 0,
      failures: 0,
      lastFailure: null,
      recent: []
    }
    this.publisher = Context.get(services, Publishes) ? new Publisher(prepared.name, this, services) : undefined
    const [monitor, watchdog] = [Context.get(services, CurrentMonitor), Context.get(services, CurrentWatchdog)]
    this.requests = (monitor ?? watchdog) && new StoreRequests(this.clock)
    this.onEnd = monitor?.add(this, watchdog?.afterMillis)
    this.publisher?.publish()
  }

  now(): number {
    return this.clock.currentTimeMillisUnsafe()
  }

  follow(execution: Execution): Effect.Effect<unknown, never, Scope.Scope> {
    this.execution = execution
    execution.onEnded = (worker, { details, statistics }) => {
      this.statistics[worker] = statistics ?? this.statistics[worker]
      this.details[worker] = details ?? this.details[worker]
    }
    const finalizer = Effect.addFinalizer(() => Effect.sync(() => this.finalize()))
    if (this.publisher === undefined) return finalizer
    const publishing = this.publisher.follow(execution.instances[0], this.sample(false))
    return Effect.andThen(finalizer, Effect.forkScoped(publishing, { startImmediately: true }))
  }

  /** The workers on this thread are read last, so that what they say agrees with worker 0's tracker when this returns. */
  sample(inDetail: boolean): Effect.Effect<void> {
    return Effect.suspend(() => {
      const remotes = this.isFinal ? [] : this.execution?.group.remotes ?? []
      const asked = Effect.forEach(remotes, (worker) => this.ask(worker, inDetail), { concurrency: "unbounded" })
      return Effect.map(asked, () => this.readLocals(inDetail))
    })
  }

  beginCheckpoint(): void {
    this.checkpointBegan = this.now()
  }

  checkpointed(stored: Omit<Checkpoints["recent"][number], "durationMillis">): void {
    const checkpoints = this.checkpoints!
    const latest = { ...stored, durationMillis: this.now() - this.checkpointBegan }
    checkpoints.recent = [latest, ...checkpoints.recent.slice(0, mostCheckpoints - 1)]
    checkpoints.count++
    this.publisher?.publish()
  }

  /** A checkpoint was tried in vain. */
  missed(error: unknown): void {
    if (this.checkpoints === undefined) return
    this.checkpoints.failures++
    this.checkpoints.lastFailure = { at: this.now(), reason: messageOf(error) }
    this.publisher?.publish()
  }

  /** An interruption is left for `close` to judge. */
  fail(cause: Cause.Cause<unknown>): void {
    if (this.hasEnded || Cause.hasInterruptsOnly(cause)) return
    this.cause = cause
    this.end("failed")
  }

  end(status: "finished" | "stopped" | "failed"): void {
    if (this.hasEnded) return
    this.finalize()
    this.status = status
    this.hasEnded = true
    this.silent.clear()
    this.publisher?.end(status === "failed")
    this.onEnd?.()
  }

  /** Whoever reads a lone stream hears of its end before the driver does, and closes its scope with their own exit. */
  close(cause: Cause.Cause<unknown> | undefined): void {
    if (this.hasEnded) return
    const { live, roots, sinks } = this.prepared
    const result = this.execution?.result
    if (result?._tag === "Failure") this.fail(result.cause)
    if (cause !== undefined && !live) this.fail(cause)
    const isDone = result?._tag === "Success" && sinks.size === 0 && sinkNodesBehind(roots).length === 0
    this.end(isDone ? "finished" : "stopped")
  }

  private ask(worker: number, inDetail: boolean): Effect.Effect<void> {
    const execution = this.execution!
    const [key, askedAt] = [`${worker} ${inDetail}`, this.now()]
    const asking = Effect.all([
      execution.inquire(worker, { _tag: "Statistics" }),
      inDetail ? execution.inquire(worker, { _tag: "Details" }) : Effect.undefined
    ], { concurrency: 2 }).pipe(Effect.map(([statistics, details]) => {
      this.unanswered.delete(key)
      this.silent.delete(worker)
      // The last words of a worker may have come between the two answers.
      if (!((this.statistics[worker]?.elapsedMillis ?? -1) < (statistics?.elapsedMillis ?? -1))) return
      this.statistics[worker] = statistics
      this.details[worker] = details ?? this.details[worker]
    }))
    return Effect.gen({ self: this }, function*() {
      const fiber = this.unanswered.get(key) ?? (yield* Effect.forkDetach(asking))
      if (fiber.pollUnsafe() === undefined) this.unanswered.set(key, fiber)
      yield* Effect.timeoutOrElse(Fiber.join(fiber), {
        duration: answerMillis,
        orElse: () => Effect.sync(() => void this.silent.set(worker, this.silent.get(worker) ?? askedAt))
      })
    })
  }

  /** A sink goes on writing after the operators have been released, but their state has gone by then. */
  private readLocals(inDetail: boolean): void {
    if (this.hasEnded) return
    for (const instance of this.execution?.instances ?? []) {
      const [now, last] = [statistics(instance), this.isFinal ? this.statistics[instance.worker] : undefined]
      this.statistics[instance.worker] = last === undefined ? now : {
        ...now,
        operators: last.operators.map(({ stateBytes, stateSize }, at) => ({
          ...now.operators[at],
          stateBytes,
          stateSize
        }))
      }
      if (inDetail && !this.isFinal) this.details[instance.worker] = details(instance)
    }
    this.publisher?.publish()
  }

  private finalize(): void {
    this.readLocals(this.onEnd !== undefined)
    this.isFinal = true
  }
}

/** Starts a run under a sampler, which lasts until the scope closes. */
export const observe = <A>(
  prepared: Prepared,
  checkpointing: Checkpointing | undefined,
  start: (sampler: Sampler) => Effect.Effect<A, unknown, Scope.Scope>
): Effect.Effect<A, unknown, Scope.Scope> =>
  Effect.acquireRelease(
    Effect.map(Effect.context(), (services) => new Sampler(prepared, checkpointing, services)),
    (sampler, exit) => Effect.sync(() => sampler.close(exit._tag === "Failure" ? exit.cause : undefined))
  ).pipe(Effect.flatMap((sampler) =>
    Effect.onExit(start(sampler), (exit) =>
      Effect.sync(() => {
        if (exit._tag === "Failure") sampler.fail(exit.cause)
        else if (!sampler.hasEnded) sampler.status = "running"
      }))
  ))
