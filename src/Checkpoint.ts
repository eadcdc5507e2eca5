/**
 * Runs that survive a crash. Under `layer`, a dataflow resumes where the last attempt got to.
 *
 * @module
 */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Scope from "effect/Scope"
import { CheckpointError } from "./DataflowError.ts"
import { CurrentCheckpointing } from "./internal/driver/checkpointing.ts"
import { inspectContents, type Inspection } from "./internal/driver/inspection.ts"
import { messageOf } from "./internal/driver/journal.ts"
import type { Store } from "./internal/state/index.ts"

export type {
  InspectedCheckpoint,
  InspectedPosition,
  InspectedState,
  Inspection
} from "./internal/driver/inspection.ts"
export { type Contents, type Lease, type Log, memoryStore, type Store } from "./internal/state/index.ts"

/** How often checkpoints are taken, how many are kept, and how the program has changed since the last. */
export interface Options {
  /** The time from the end of one checkpoint to the start of the next. 10 seconds by default. */
  readonly every?: Duration.Input | undefined
  /** How long sources may be held for one checkpoint before it is skipped with a warning. 30 seconds by default. */
  readonly timeout?: Duration.Input | undefined
  /** How long an interrupted run, or one whose scope closes, may take over a last checkpoint. 5 seconds by default. 0 takes none. */
  readonly stopTimeout?: Duration.Input | undefined
  /**
   * What a run does when its sources have sent all there is. `"finish"`, the default, closes its windows and completes its
   * output. `"suspend"` takes a checkpoint and returns, and the next run goes on with whatever has come since.
   */
  readonly atEnd?: "finish" | "suspend" | undefined
  /** A checkpoint is also taken when the log of the inputs has grown by so much, which bounds a restart. 1 MiB by default. */
  readonly logBytes?: number | undefined
  /** How many to keep, for falling back on. 3 by default. */
  readonly keep?: number | undefined
  /** State is stored in pieces of about this size, or of one entry if that is larger. 1 MiB by default. */
  readonly segmentBytes?: number | undefined
  /**
   * Stateful operators and aggregates that are new since the checkpoint, and may start without their past. One that the
   * checkpoint has is restored all the same. `"name#2"` is the second operator of that name.
   */
  readonly startEmpty?: ReadonlyArray<string> | undefined
  /**
   * Stateful operators and aggregates that the checkpoint has and the program no longer does. An operator that is under
   * `startEmpty` too starts afresh if its meaning has changed.
   */
  readonly dropped?: ReadonlyArray<string> | undefined
}

const positive = (name: string, input: Duration.Input): Duration.Duration => {
  const duration = Duration.fromInputUnsafe(input)
  if (Duration.toMillis(duration) > 0) return duration
  throw new RangeError(`\`${name}\` must be longer than zero, not ${Duration.format(duration)}`)
}

/**
 * Checkpoints one dataflow to a store. Each run holds the store's location while it lasts. Ways of running that hand a
 * stream's records to the program, such as `Stream.runCollect`, are refused.
 *
 * @example
 * ```ts
 * import { Effect, Logger, Schema } from "effect"
 * import { Checkpoint, Source, Stream } from "effect-dataflow"
 *
 * const checkpoints = Checkpoint.layer(Checkpoint.memoryStore(), { atEnd: "suspend" })
 * const read = (log: Array<string>) =>
 *   Stream.fromSource(Source.fromIterable(log, { schema: Schema.String })).pipe(
 *     Stream.inspect((line) => console.log(line)),
 *     Stream.runDrain,
 *     Effect.provide([checkpoints, Logger.layer([])]),
 *     Effect.runPromise
 *   )
 * await read(["a"]) // => a
 * await read(["a", "b"]) // => b
 * ```
 */
export const layer = <R = never>(
  store: Store<R>,
  {
    atEnd = "finish",
    dropped = [],
    every = "10 seconds",
    keep = 3,
    logBytes = 2 ** 20,
    segmentBytes = 2 ** 20,
    startEmpty = [],
    stopTimeout = "5 seconds",
    timeout = "30 seconds"
  }: Options = {}
): Layer.Layer<never, never, Exclude<R, Scope.Scope>> =>
  Layer.effect(
    CurrentCheckpointing,
    Effect.map(Effect.context<Exclude<R, Scope.Scope>>(), (services) => {
      if (!(Number.isInteger(keep) && keep >= 1)) throw new RangeError(`\`keep\` must be at least 1, not ${keep}`)
      if (!(segmentBytes >= 1 && segmentBytes <= 2 ** 28)) {
        throw new RangeError(`\`segmentBytes\` must be from 1 to 2^28, not ${segmentBytes}`)
      }
      if (!(logBytes >= 1)) throw new RangeError(`\`logBytes\` must be at least 1, not ${logBytes}`)
      if (!["finish", "suspend"].includes(atEnd)) {
        throw new RangeError(`\`atEnd\` must be "finish" or "suspend", not ${JSON.stringify(atEnd)}`)
      }
      const acquire = Effect.flatMap(
        Effect.scope,
        (scope) => store.acquire.pipe(Scope.provide(scope), Effect.provideContext(services))
      )
      return {
        store: { location: store.location, acquire: acquire as Store["acquire"] },
        every: positive("every", every),
        timeout: positive("timeout", timeout),
        stopTimeout: Duration.max(Duration.fromInputUnsafe(stopTimeout), Duration.zero),
        suspendsAtEnd: atEnd === "suspend",
        logBytes,
        running: new Set(),
        keep,
        segmentBytes,
        upgrade: { dropped, startEmpty }
      }
    })
  )

/**
 * Takes a checkpoint of the dataflow that is running under this Layer, and waits until its sinks have committed. It fails
 * as `Unsupported` if there is no such run, or if that does not come to rest.
 */
export const take: Effect.Effect<void, CheckpointError> = CurrentCheckpointing.use((checkpointing) => {
  const location = checkpointing?.store.location ?? "no store"
  const refuse = (reason: string, cause?: unknown): Effect.Effect<never, CheckpointError> =>
    Effect.fail(new CheckpointError({ location, kind: "Unsupported", reason: `none was taken, as ${reason}`, cause }))
  if (checkpointing === undefined) return refuse("no checkpoint Layer is provided here")
  const [first] = checkpointing.running
  if (first === undefined) return refuse("no dataflow is running under this Layer")
  return Effect.catch(
    first.checkpoint,
    (error) =>
      error instanceof CheckpointError ? Effect.fail(error) : refuse(`the run failed: ${messageOf(error)}`, error)
  )
})

/**
 * What a store holds, without the program that wrote it: each checkpoint's states with their Schemas and sizes, its
 * positions, and whether it is whole. It reads every byte and writes none, so it is safe beside a run that is going.
 * Damage is part of the result. It fails if the store cannot be reached, and as `Unsupported` if that has no `peek`.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Checkpoint, Source, Stream } from "effect-dataflow"
 *
 * const store = Checkpoint.memoryStore()
 * const numbers = Stream.fromSource(Source.fromIterable([1, 2, 3], { schema: Schema.Int }))
 * await Effect.runPromise(Effect.provide(Stream.runDrain(numbers), Checkpoint.layer(store)))
 *
 * const { checkpoints: [newest], whole } = await Effect.runPromise(Checkpoint.inspect(store))
 * console.log(whole, newest.positions[0].records) // => true 3
 * ```
 */
export const inspect = <R = never>(
  { location, peek }: Store<R>
): Effect.Effect<Inspection, CheckpointError, Exclude<R, Scope.Scope>> => {
  if (peek !== undefined) return Effect.scoped(Effect.flatMap(peek, (contents) => inspectContents(contents, location)))
  const reason = "this store has no `peek`, and taking its lease would disturb a run"
  return Effect.fail(new CheckpointError({ location, kind: "Unsupported", reason }))
}
