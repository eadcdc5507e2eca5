/**
 * Where dataflows run. With no Layer, each run has one worker of its own. Worker 0 runs the program, and tells those on
 * other threads and processes which of their entry module's jobs to run.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream, Worker } from "effect-dataflow"
 *
 * const count = Stream.count(Stream.fromIterable([1, 2, 3], { schema: Schema.Int }))
 * console.log(await Stream.runCollect(count).pipe(Effect.provide(Worker.layerFibers(4)), Effect.runPromise))
 * // => [ 3 ]
 * ```
 *
 * @module
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { hasProperty } from "effect/Predicate"
import type * as Scope from "effect/Scope"
import { PeerError } from "./DataflowError.ts"
import { layerArray, layerColumnar, Provider } from "./internal/container/index.ts"
import { type Dataflow, type Description, type Inputs, prepare } from "./internal/driver/dataflow.ts"
import { follow, type KnownJob } from "./internal/driver/follower.ts"
import { type Assignment, serveThread } from "./internal/driver/thread/serve.ts"
import type { SupervisorPort } from "./internal/driver/thread/subordinate.ts"
import type { ServicesOf } from "./internal/engine/graph/index.ts"
import { CurrentWorkers, fiberWorkers, linkedWorkers, type Transport } from "./internal/engine/runtime/index.ts"
import { StateBudget } from "./internal/state/index.ts"
import type { Job } from "./Job.ts"

/** From 1 to 1,024 workers on this thread, shared by every dataflow that runs under the Layer. */
export const layerFibers = (workers: number): Layer.Layer<never> => Layer.effect(CurrentWorkers, fiberWorkers(workers))

/** One worker, shared by every dataflow that runs under the Layer. */
export const layerSingle: Layer.Layer<never> = layerFibers(1)

/** Worker 0 on this thread, leading the workers that `serve` at the other ends of a transport. */
export const layerTransport = <E, R>(
  transport: Effect.Effect<Transport, E, R>
): Layer.Layer<never, E, Exclude<R, Scope.Scope>> =>
  Layer.effect(CurrentWorkers, Effect.flatMap(transport, linkedWorkers))

/**
 * Fails a run with a `StateBudgetError` once its state is estimated at more than this many bytes on any one thread. It counts
 * tables, ordered indexes and batches, and not `context.state`, which some built-in operators use too.
 */
export const layerStateBudget = (bytes: number): Layer.Layer<never> =>
  Layer.sync(StateBudget, () => {
    if (bytes > 0) return bytes
    throw new RangeError(`a state budget must be more than 0 bytes, not ${bytes}`)
  })

const EntryTypeId = "~effect-dataflow/Entry"

/** What a thread or process can run: the default export of an entry module. */
export interface Entry {
  readonly [EntryTypeId]: typeof serve
  readonly jobs: ReadonlyArray<Job<never, Description>>
  readonly layer: Layer.Layer<never, unknown>
  /** The Layers of the containers that its workers know besides arrays and columns. */
  readonly containers: ReadonlyArray<Layer.Layer<never>>
}

/** What the first module of a thread calls, by this key. */
const onThread = {
  "~effect-dataflow/Entry/thread": (entry: Entry, assignment: Assignment, port: SupervisorPort): void =>
    serveThread((transport) => serveHere(entry, transport), assignment, port)
}

type Needs<D> = D extends Dataflow<Inputs, infer O, infer P, infer S> ? ServicesOf<O[keyof O] | P[keyof P] | S[keyof S]>
  : ServicesOf<D>

/**
 * Lists the jobs that other workers may be asked to run. Make it the default export of the module that `Threads.layer` or
 * `Network.layer` is given as `entry`.
 *
 * The other workers take their container and batch size from worker 0. A container is code, which cannot cross threads, so
 * they are told only its name. They know arrays and columns. If worker 0 may run under any other, such as `Arrow.layer` or
 * one from `Container.layer`, list that Layer in `containers`, or the run fails with a `PeerError`. Listing one does not
 * choose it, and a container that a stream pins need not be listed.
 *
 * @example
 * ```ts
 * // jobs.ts
 * import { Schema } from "effect"
 * import { Job, Stream, Worker } from "effect-dataflow"
 * import * as Arrow from "effect-dataflow/Arrow"
 *
 * export const countWords = Job.make("countWords", {
 *   args: Schema.String,
 *   dataflow: (text) => Stream.count(Stream.fromIterable(text.split(" "), { schema: Schema.String }))
 * })
 *
 * export default Worker.entry({ jobs: [countWords], containers: [Arrow.layer] })
 * ```
 */
export const entry = <const Jobs extends ReadonlyArray<Job<never, Description>>>(
  options:
    & {
      readonly jobs: Jobs
      /** The Layers of any containers besides arrays and columns that worker 0 may choose. */
      readonly containers?: ReadonlyArray<Layer.Layer<never>>
      /** The services that the jobs need, built once on each thread. */
      readonly layer?: Layer.Layer<NoInfer<Needs<ReturnType<Jobs[number]>>>, unknown>
    }
    & NoInfer<[Needs<ReturnType<Jobs[number]>>] extends [never] ? unknown : { readonly layer: unknown }>
): Entry => ({
  ...onThread,
  [EntryTypeId]: serveHere,
  jobs: options.jobs,
  layer: options.layer ?? Layer.empty,
  containers: options.containers ?? []
})

/** Whether a value was made by `entry`. */
export const isEntry = (value: unknown): value is Entry => hasProperty(value, EntryTypeId)

const known = (job: Job<never, Description>): KnownJob => ({
  argsSchema: job.args,
  errorSchema: job.error,
  roots: (args, terminal) => prepare(job(args as never), terminal).roots
})

/** Runs a worker other than 0, until the Layer of worker 0 is released. */
export const serve = (entry: Entry, transport: Transport): Effect.Effect<void, PeerError> =>
  entry[EntryTypeId](entry, transport)

/**
 * An entry is served by the copy of this library that made it, as containers and operators know only their own classes.
 * A thread has a second copy if its entry module is loaded as CommonJS, or finds the library through an alias.
 */
const serveHere: typeof serve = (entry, transport) =>
  Effect.scoped(Effect.gen(function*() {
    const refuse = (reason: string, cause?: unknown): PeerError =>
      new PeerError({ worker: transport.index, reason, cause })
    const jobs = new Map(entry.jobs.map((job) => [job.name, known(job)]))
    if (jobs.size < entry.jobs.length) return yield* refuse("two jobs of its entry module have the same name")
    const services = yield* Effect.mapError(
      Layer.build(entry.layer),
      (error) => refuse(`its Layer failed: ${String(error)}`, error)
    )
    const contexts = yield* Effect.forEach([...entry.containers, layerArray, layerColumnar], Layer.build)
    const providers = [services, ...contexts].map((context) => Context.get(context, Provider))
    yield* Effect.provideContext(follow(transport, { jobs, providers }), services)
  }))
