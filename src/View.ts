/**
 * Live views: the contents of a collection, kept in the program, one complete time after another. Under a checkpoint
 * Layer they come back whole after a restart.
 *
 * @module
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Option from "effect/Option"
import type { Order } from "effect/Order"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import type * as EffectStream from "effect/Stream"
import type { OutputHandle } from "./Dataflow.ts"
import type { DataflowError } from "./DataflowError.ts"
import type { AnyOutput } from "./internal/driver/view/contents.ts"
import * as Events from "./internal/driver/view/events.ts"
import { LiveView } from "./internal/driver/view/live.ts"
import type { Update } from "./internal/operators/collection/index.ts"
import type * as Key from "./Key.ts"
import type { Epoch } from "./Stream.ts"

/**
 * A collection as of the latest complete time. It never shows part of a time. If the run fails, so does all of this.
 * `K` is the type of its key, if it has one. The records that it gives are its own, so do not change them.
 */
export interface View<A, T = number, E = DataflowError, K = never> {
  /** The Schema of the records. */
  readonly schema: Schema.Schema<A>
  /** The records, sorted, each as many times as its count if that is positive. It reads and sorts them all. */
  readonly records: Effect.Effect<Array<A>, E>
  /** Each record once, sorted, with its count. */
  readonly entries: Effect.Effect<Array<Update<A>>, E>
  /** The number of entries. */
  readonly size: Effect.Effect<number, E>
  /** The record with this key, or the first if there are several. */
  get(key: K): Effect.Effect<Option.Option<A>, E>
  /** The records with this key, sorted. */
  getAll(key: K): Effect.Effect<Array<A>, E>
  /** Some of `records`, found by an index. */
  page(options: PageOptions<A>): Effect.Effect<Array<A>, E>
  /** The records whose keys are in a range, in the order of their keys. */
  range(options?: RangeOptions<A, K>): Effect.Effect<Array<A>, E>
  /** The earliest times that the view does not reflect yet. Empty once the collection has ended. */
  readonly frontier: Effect.Effect<ReadonlyArray<T>>
  /** Waits until the view reflects every write at this time or before it. */
  awaitPast(time: T): Effect.Effect<void, E>
  /**
   * Waits until the view reflects every time that its inputs and sources have completed by now. After a restart, that
   * includes every write that was acknowledged.
   */
  readonly caughtUp: Effect.Effect<void, E>
  /**
   * The contents so far, if there are any, and then the sorted and consolidated changes of each time that has some. It
   * ends when the collection does. A slow subscriber slows nothing else: see `Options.backlog`.
   */
  readonly changes: EffectStream.Stream<Epoch<Update<A>, T>, E>
  /**
   * The changes of all records or of one key, from a time on, for a client that may come and go. It starts with a
   * snapshot unless it can resume, and gives another to a subscriber that falls out of `Options.history`. So a slow
   * subscriber costs no time and no memory.
   */
  subscribe(options?: SubscribeOptions<K, T>): EffectStream.Stream<Change<A, T>, E>
}

/** What a subscriber is told. Its records are sorted and consolidated. */
export type Change<A, T = number> =
  /** The changes of one time, to add to what it has. */
  | { readonly snapshot: false; readonly time: T; readonly records: ReadonlyArray<Update<A>> }
  /** The contents, to put in place of what it has. There is no time if the collection has never changed. */
  | { readonly snapshot: true; readonly time: T | undefined; readonly records: ReadonlyArray<Update<A>> }

/** How a view sorts its records, and what it keeps for subscribers. */
export interface Options<A> {
  /** `Value.order` by default, and for ties. */
  readonly order?: Order<A> | undefined
  /**
   * How many unread times a reader of `changes` may have when more complete: 1,024 by default, or `Infinity`. The changes
   * of older ones are summed, and come as those of the last of them.
   */
  readonly backlog?: number | undefined
  /**
   * How many of the latest updates are kept for `subscribe` to resume from: 10,000 by default. The views of an output
   * share the longest history. Without this option or checkpoints, it starts with the first subscriber.
   */
  readonly history?: number | undefined
}

/** Which records make a page. The copies of a record count as one, so that they are always on the same page. */
export interface PageOptions<A> {
  /** The most records to give. All by default. */
  readonly limit?: number | undefined
  /** Starts after this record, such as the last of the page before. It need not be in the view any more. */
  readonly after?: A | undefined
  /** Passes over so many records first, which takes time in proportion. */
  readonly offset?: number | undefined
  /** Reads from the other end. */
  readonly descending?: boolean | undefined
}

/** A range of keys by `Value.order`, and a page of it. */
export interface RangeOptions<A, K> extends PageOptions<A> {
  /** The least key, which is included. */
  readonly from?: K | undefined
  /** The key at which it ends, which is not included. */
  readonly to?: K | undefined
}

/** What to follow, and from when. */
export interface SubscribeOptions<K, T = number> {
  /** Only the records with this key. */
  readonly key?: K | undefined
  /**
   * The last time that the subscriber has seen. It gets a snapshot instead if the history does not reach back to it, if
   * the view has not reached it, or if times are only partially ordered. A time from before a restart is good only under
   * checkpoints, and only if nothing but inputs feed the view.
   */
  readonly after?: T | undefined
}

/** What `serverSentEvents` follows. */
export interface ServerSentEventsOptions<K> {
  /** Only the records with this key. */
  readonly key?: K | undefined
  /** The request's `Last-Event-ID` header, as it came. Any that cannot be resumed from gives a snapshot. */
  readonly lastEventId?: string | undefined
  /** How often a comment is sent, to keep proxies from closing the connection. 15 seconds by default. */
  readonly heartbeat?: Duration.Input | undefined
}

/**
 * Follows a dataflow's output, from its start, until the scope closes. An output can have any number of views, which
 * share one copy of its records. Nothing else may read them.
 *
 * @example
 * ```ts
 * import { Effect, Option, Schema } from "effect"
 * import { Aggregate, Collection, Dataflow, View } from "effect-dataflow"
 *
 * const Score = Schema.Struct({ player: Schema.String, points: Schema.Int })
 * const scores = Collection.input({ schema: Score })
 * const totals = Collection.aggregate(scores, { key: "player", aggregate: { total: Aggregate.sum("points") } })
 *
 * await Effect.gen(function*() {
 *   const { outputs, write } = yield* Dataflow.start(Dataflow.make({ inputs: { scores }, outputs: { totals } }))
 *   const view = yield* View.make(outputs.totals, { key: "player" })
 *   yield* write({ scores: [[{ player: "ada", points: 2 }, 1], [{ player: "ada", points: 3 }, 1]] })
 *   console.log(Option.getOrNull(yield* view.get("ada"))) // => { player: 'ada', total: 5 }
 * }).pipe(Effect.scoped, Effect.runPromise)
 * ```
 */
export const make: {
  <A, T, E, const K extends Key.Key<A>>(
    output: OutputHandle<Update<A>, T, E>,
    options: Options<NoInfer<A>> & {
      /** What `get`, `range` and `subscribe` find records by. It need not be unique. */
      readonly key: K
    }
  ): Effect.Effect<View<A, T, E, Key.Of<A, K>>, never, Scope.Scope>
  <A, T, E>(
    output: OutputHandle<Update<A>, T, E>,
    options?: Options<NoInfer<A>>
  ): Effect.Effect<View<A, T, E>, never, Scope.Scope>
} = (output: AnyOutput, options: Options<unknown> = {}) =>
  Effect.suspend(() => {
    const view = new LiveView(output, options)
    return Effect.as(Effect.forkScoped(view.follow, { startImmediately: true }), view as never)
  })

/**
 * `subscribe` as the body of a `text/event-stream` response. Each event has a `Change` in JSON for its data. Its id is its
 * time, with a mark of this run if a later run could not resume from it.
 */
export const serverSentEvents: <A, E, K>(
  view: View<A, number, E, K>,
  options?: ServerSentEventsOptions<NoInfer<K>>
) => EffectStream.Stream<Uint8Array, E> = Events.serverSentEvents
