/** What an operator's logic works with. The runtime implements these, and `Operator` exports them. */
import type * as Duration from "effect/Duration"
import type * as Effect from "effect/Effect"
import type { Frontier } from "../../../Frontier.ts"
import type { Timestamp } from "../../../Timestamp.ts"
import type { Minimal } from "../../container/index.ts"

/** The right to send on one output at a time or later. While it is held, no frontier downstream passes that time. */
export interface Capability<T = number> {
  readonly time: T
  /** Another capability, for this time or a later one. */
  delayed(time: T): Capability<T>
  /** Moves this capability to a later time. */
  downgrade(time: T): void
  /** Gives it up. Dropping it again does nothing. */
  drop(): void
}

/** A batch from an input. It, and the right to send at its time, last until the next is read or the logic returns. */
export interface Message<A, T = number, C = unknown> {
  readonly time: T
  /** The worker that sent it. */
  readonly sender: number
  /** How many messages that worker had sent to this one on this edge before it. */
  readonly sequence: number
  readonly count: number
  /** Borrowed: see `keep`. */
  readonly container: C
  /** The container read as records. Each is safe to keep; the array is borrowed. */
  readonly records: ReadonlyArray<A>
  /** Retains the container until the function that this returns is called. */
  keep(): () => void
}

/** What gives the right to send: a capability, or the message being read. */
export type Permit<T> = Capability<T> | Message<unknown, T, unknown>

/** An operator's input on one worker. */
export interface Input<A, T = number, C = unknown> {
  /** What may still arrive, unread messages included. Once this has been read, its changes activate the operator. */
  readonly frontier: Frontier<T>
  readonly containerType: Minimal<A, C>
  /** The next message. Gives `undefined` early if the operator should yield, and activates it again later. */
  next(): Message<A, T, C> | undefined
  /** Calls `f` for as long as `next` gives messages. */
  forEach(f: (message: Message<A, T, C>) => void): void
  /**
   * Stops messages, which slows their senders, until `resume`. Pause only for something outside the dataflow: to wait
   * for another input, just leave messages unread, which holds nobody up.
   */
  pause(): void
  resume(): void
}

/** Sends at one time. Records are batched, and go when a batch fills or the logic returns. */
export interface Session<A, C = unknown> {
  give(record: A): void
  giveAll(records: Iterable<A>): void
  /** Sends a whole container as it is, so its records must be as their Schema describes. It is borrowed for the call. */
  giveContainer(container: C): void
}

/** An operator's output on one worker. */
export interface Output<A, T = number, C = unknown> {
  readonly containerType: Minimal<A, C>
  /** Whether anything in this dataflow reads it. */
  readonly hasReaders: boolean
  /**
   * The only fields that its readers take from a batch of columns, where that is known.
   * @internal
   */
  readonly fieldsRead?: ReadonlySet<string> | undefined
  /** A session at the permit's time, or at a later one. */
  session(permit: Permit<T>, time?: T): Session<A, C>
  /** A capability for the permit's time, or for a later one. */
  retain(permit: Permit<T>, time?: T): Capability<T>
  /** A capability for any time, by default the initial one. Only while the operator is being built or restored. */
  initial(time?: T): Capability<T>
}

/** An operator's surroundings on one worker, apart from its state. */
export interface Context<T = number> {
  readonly name: string
  /** This worker's index, from 0. */
  readonly worker: number
  /** How many workers there are. */
  readonly peers: number
  readonly batchSize: number
  /**
   * The most records that a source should send before it next asks `shouldYield`. It changes as the dataflow runs, and
   * is less than a batch only under checkpoints, when a whole one would take too long to drain.
   */
  readonly allowance: number
  readonly timestamp: Timestamp<T>
  /**
   * Whether the run is under `atEnd: "suspend"`, which is known from the first activation. A source that may have more
   * next time then keeps its capabilities at its end, and calls `reachedEnd`.
   */
  readonly suspendsAtEnd: boolean
  /** Says that this source has sent all there is for now, on this worker. */
  reachedEnd(): void
  /** Asks for the logic to run. Safe to call from anywhere on this thread. */
  activate(): void
  /** Sets the operator's one timer, on the Clock, in place of any that was set before. */
  activateAfter(delay: Duration.Input): void
  /** The Clock's time in milliseconds. */
  now(): number
  /** Whether a reader is full or the turn is over. Long work should then `activate` and return. */
  shouldYield(): boolean
  /** Runs `f` once the scheduler's turn is over, which is the place to wake a fiber that the operator does not own. */
  later(f: () => void): void
  /** Runs an effect until the dataflow ends. If it fails, so does the run. It holds nothing back but its capabilities. */
  fork<E, R>(effect: Effect.Effect<unknown, E, R>): Effect.Effect<void, E, R>
  /** One value for each key, shared by the operators of this dataflow on this worker. */
  local<V>(key: object, make: () => V): V
  /** One value for each key, shared by all the dataflows on this worker. */
  shared<V>(key: object, make: () => V): V
  /** Says how many entries the operator holds, for the metric `dataflow_state_size`, in place of those of its tables. */
  reportSize(size: () => number): void
}

/** Runs each time that the operator is activated: at the start, by a message, a frontier, its timer or `activate`. */
export type Logic = () => void
