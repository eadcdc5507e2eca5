/** What carries bytes between workers that do not share a heap. Threads, sockets and the simulator implement it. */
import type * as Effect from "effect/Effect"
import { isTagged } from "effect/Predicate"
import type { PeerError } from "../../../DataflowError.ts"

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

/** By its tag, since a link and the worker that uses it may be from two copies of this library. */
export const isPeerError = (error: unknown): error is PeerError => isTagged(error, "PeerError") && "reason" in error
