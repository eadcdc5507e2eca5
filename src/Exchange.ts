/**
 * Which worker gets each record, and what carries it there. An operator names a contract for each of its inputs, and a
 * `Transport` gives a worker its links to the others.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Exchange, Operator, Stream, Worker } from "effect-dataflow"
 *
 * const owners = Stream.fromIterable(["a", "a", "a"], { schema: Schema.String }).pipe(
 *   Operator.unary(
 *     { name: "owner", contract: Exchange.byKey((word: string) => word), output: { schema: Schema.Int } },
 *     ({ context, input, output }) => () => input.forEach((message) => output.session(message).give(context.worker))
 *   )
 * )
 * const workers = await Stream.runCollect(owners).pipe(Effect.provide(Worker.layerFibers(3)), Effect.runPromise)
 * console.log(new Set(workers).size) // => 1
 * ```
 *
 * @module
 */
import type * as Effect from "effect/Effect"
import type { Contravariant } from "effect/Types"
import type { PeerError } from "./DataflowError.ts"
import { type Distributor, pipeline as pipelineRoute, type Route } from "./internal/engine/graph/index.ts"
import type { Key } from "./Key.ts"

/** How an input's records are routed. Every contract but `pipeline` needs the stream to have a Schema. */
export interface Contract<in A, in C = unknown> {
  readonly _tag: "Pipeline" | "Broadcast" | "ByKey" | "Gather" | "Custom"
  readonly "~accepts"?: Contravariant<readonly [A, C]>
}

const contract = <A, C>(route: Route): Contract<A, C> => route

/** Records stay on the worker that has them. This is the default. */
export const pipeline: Contract<unknown> = contract(pipelineRoute)

/** Every worker gets every record. */
export const broadcast: Contract<unknown> = contract({ _tag: "Broadcast" })

/** Worker 0 gets every record. */
export const gather: Contract<unknown> = contract({ _tag: "Gather", plain: false })

/** Records with equal keys meet on one worker, whichever streams and containers they come in. */
export const byKey = <A>(key: Key<A>): Contract<A> => contract({ _tag: "ByKey", key: key as Key<never> })

export type { Distributor }

/** Part `i` of what the distributor returns goes to worker `i`. A part may be the batch itself, or `undefined`. */
export const custom = <A, C>(distribute: Distributor<A, C>): Contract<A, C> =>
  contract({ _tag: "Custom", distribute: distribute as Distributor<unknown, unknown> })

/** A reliable, ordered, two-way connection to one other worker. Frames arrive whole, whatever their size. */
export interface Link {
  /** Sends a copy of the frame, or queues one. It never waits: credit bounds what the engine hands over. */
  send(frame: Uint8Array): void
  /** Hands over every frame that has arrived, each borrowed for the call. Cheap when there is none. */
  poll(receive: (frame: Uint8Array) => void): void
  /** The sender fiber: writes out what `send` had to queue. */
  readonly sender: Effect.Effect<never, PeerError>
  /**
   * The receiver fiber: calls `wake` when frames wait for `poll`, and fails when the peer is gone, but not before the
   * frames that the peer did send can be polled.
   */
  receiver(wake: () => void): Effect.Effect<never, PeerError>
  /**
   * Present where frames can arrive without the event loop turning, as through shared memory. The worker then polls
   * for a moment before it sleeps, and says here when it starts and stops sleeping: only a sleeper needs `wake`, and
   * it polls once more after `sleeping(true)`.
   */
  sleeping?(asleep: boolean): void
}

/** One worker's place among its peers. Worker 0 leads: it runs the user's program, and starts dataflows on the rest. */
export interface Transport {
  readonly index: number
  /** A link for each worker, with `undefined` at `index`. */
  readonly links: ReadonlyArray<Link | undefined>
}
