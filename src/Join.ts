/**
 * Joins of two streams by key, and all but `all` by event time too. No result depends on the order in which records arrived, and a record is
 * kept only while the frontiers allow it a match. As in SQL, a key that is `null`, `undefined` or `Option.none`
 * matches nothing.
 *
 * @module
 */
import type * as Duration from "effect/Duration"
import { dual } from "effect/Function"
import type { Simplify } from "effect/Types"
import type * as Aggregate from "./Aggregate.ts"
import type { Stream } from "./internal/engine/graph/index.ts"
import type { AnyKey } from "./internal/operators/aggregate/index.ts"
import { asOfJoin } from "./internal/operators/join/asOf.ts"
import { duringJoin } from "./internal/operators/join/during.ts"
import { intervalJoin } from "./internal/operators/join/interval.ts"
import { type AnyOptions, describeJoin } from "./internal/operators/join/joining.ts"
import { both } from "./internal/operators/join/sides.ts"
import { wholeJoin } from "./internal/operators/join/whole.ts"
import { windowJoin } from "./internal/operators/join/window.ts"
import {
  durationOf,
  Grid,
  type Instant,
  type Kind,
  kinds,
  type Named,
  type OffsetOptions,
  type Pair,
  reachOf,
  type Time,
  type TimedStream,
  type TimeField,
  timestamp
} from "./internal/operators/record/index.ts"
import type { CommonFields, Known, Unseen } from "./internal/value/index.ts"
import type * as Key from "./Key.ts"

export type { Kind, Pair } from "./internal/operators/record/index.ts"

const symmetric = { kinds, broadcasts: ["right", "left"] } as const

/** What every join is told. */
export interface Options<A, B> extends Named {
  /** Fields that both sides have, or a key for each. Lists of fields are compared by position. */
  readonly on: CommonFields<A, B> | {
    readonly left: Key.Key<Known<A>>
    readonly right: Key.Key<Known<B>>
  }
  /** By default each stream's `eventTime`. */
  readonly time?: {
    readonly left?: Time<Known<A>> | undefined
    readonly right?: Time<Known<B>> | undefined
  } | undefined
}

/** How the records of `all`, `window`, `interval` and `asOf` meet across workers. The results are the same either way. */
export interface BroadcastOptions {
  /**
   * A small side, which then goes to every worker while the other stays where it is. With `"none"` both go by key. By
   * default, a side that is the results of a window with no key. It cannot be an outer side, nor the left of `asOf`.
   */
  readonly broadcast?: "left" | "right" | "none" | undefined
}

/** The signature of `window`, `interval` and `asOf`: their own options `O`, their `Kinds`, and fields `F` beside a pair. */
export interface PairingJoin<O, Kinds extends Kind, F> {
  <A, B, E2, R2, K extends Kinds | "inner" = "inner">(
    right: Stream<B, E2, R2>,
    options: Options<NoInfer<A>, NoInfer<B>> & BroadcastOptions & O & { readonly kind?: K }
  ): <E, R>(left: Stream<A, E, R>) => Stream<Simplify<F & Pair<A, B, K>>, E | E2, R | R2>
  <A, E, R, B, E2, R2, K extends Kinds | "inner" = "inner">(
    left: Stream<A, E, R>,
    right: Stream<B, E2, R2>,
    options: Options<NoInfer<A>, NoInfer<B>> & BroadcastOptions & O & { readonly kind?: K }
  ): Stream<Simplify<F & Pair<A, B, K>>, E | E2, R | R2>
}

/** What `all` is told. */
export interface AllOptions<A, B, K> extends Omit<Options<A, B>, "time">, BroadcastOptions {
  readonly kind?: K
}

/**
 * Pairs all the records of two finite streams that have equal keys, whatever their times, as a join in SQL does. Pairs come
 * once either input has ended, and only that one is held from then on. They have no event time.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Join, Stream } from "effect-dataflow"
 *
 * const users = Stream.fromIterable([{ id: 1 }], { schema: Schema.Struct({ id: Schema.Int }) })
 * const banned = Stream.fromIterable([{ id: 2 }], { schema: Schema.Struct({ id: Schema.Int }) })
 * const pairs = Join.all(users, banned, { on: "id", kind: "left" })
 * console.log(await Effect.runPromise(Stream.runCollect(pairs))) // => [ { left: { id: 1 }, right: null } ]
 * ```
 */
export const all: {
  <A, B, E2, R2, K extends Kind = "inner">(
    right: Stream<B, E2, R2>,
    options: AllOptions<NoInfer<A>, NoInfer<B>, K>
  ): <E, R>(left: Stream<A, E, R>) => Stream<Simplify<Pair<A, B, K>>, E | E2, R | R2>
  <A, E, R, B, E2, R2, K extends Kind = "inner">(
    left: Stream<A, E, R>,
    right: Stream<B, E2, R2>,
    options: AllOptions<NoInfer<A>, NoInfer<B>, K>
  ): Stream<Simplify<Pair<A, B, K>>, E | E2, R | R2>
} = dual(3, (left: TimedStream, right: TimedStream, options: AnyOptions): TimedStream => {
  const streams = { left, right }
  // It reads no times, so any that a side is sure to have will do.
  const time = both((side) => streams[side].eventTime ?? timestamp)
  return describeJoin({ name: "join of all", ...symmetric }, streams, { ...options, time }, wholeJoin)
})

/** The windows of `Window.tumbling`, or with a `slide` those of `Window.sliding`. */
export interface WindowOptions extends OffsetOptions {
  readonly size: Duration.Input
  readonly slide?: Duration.Input | undefined
}

/** A record is noted in every window that it is in, so there is a limit to how many. */
const mostOverlapping = 1000

/**
 * Pairs the records of each window `[start, end)` when it closes. A pair's timestamp and event time are its `start`.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Join, Source, Stream } from "effect-dataflow"
 *
 * const Event = Schema.Struct({ id: Schema.Int, at: Schema.Int })
 * const at = (...times: Array<number>) =>
 *   Stream.fromSource(Source.fromIterable(times.map((at) => ({ id: 1, at })), { schema: Event }), { eventTime: "at" })
 *
 * const pairs = Join.window(at(1), at(7, 12), { on: "id", size: 10 })
 * console.log(await Effect.runPromise(Stream.runCollect(pairs)))
 * // => [ { start: 0, end: 10, left: { id: 1, at: 1 }, right: { id: 1, at: 7 } } ]
 * ```
 */
export const window: PairingJoin<WindowOptions, Kind, { readonly start: number; readonly end: number }> = dual(
  3,
  (left: TimedStream, right: TimedStream, options: AnyOptions & WindowOptions): TimedStream =>
    describeJoin({ name: "window join", ...symmetric }, { left, right }, options, (joining) => {
      const { offset = 0, size, slide = size } = options
      const grid = new Grid(durationOf("size", size, 1), durationOf("slide", slide, 1), durationOf("offset", offset))
      if (grid.size / grid.slide <= mostOverlapping) return windowJoin(joining, grid)
      throw new Error(`each record would be in more than ${mostOverlapping} windows; give a longer slide`)
    })
)

/** How far from a left record a right one may be, both ends included. Either may be negative, or infinite. */
export interface IntervalOptions {
  readonly before: Duration.Input
  readonly after: Duration.Input
}

/**
 * Pairs records that are near in time, as soon as both have come. `time`, the event time, is the later of theirs. A
 * record that matches nothing comes out, at its own time, once the other frontier is out of its reach.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Join, Source, Stream } from "effect-dataflow"
 *
 * const Event = Schema.Struct({ id: Schema.Int, at: Schema.Int })
 * const at = (...times: Array<number>) =>
 *   Stream.fromSource(Source.fromIterable(times.map((at) => ({ id: 1, at })), { schema: Event }), { eventTime: "at" })
 *
 * const pairs = Join.interval(at(8), at(7, 12), { on: "id", before: 0, after: 5 })
 * console.log(await Effect.runPromise(Stream.runCollect(pairs)))
 * // => [ { time: 12, left: { id: 1, at: 8 }, right: { id: 1, at: 12 } } ]
 * ```
 */
export const interval: PairingJoin<IntervalOptions, Kind, { readonly time: number }> = dual(
  3,
  (left: TimedStream, right: TimedStream, options: AnyOptions & IntervalOptions): TimedStream =>
    describeJoin({ name: "interval join", ...symmetric }, { left, right }, options, (joining) => {
      const [before, after] = [reachOf("before", options.before), reachOf("after", options.after)]
      if (before + after >= 0) return intervalJoin(joining, before, after)
      throw new Error(`the interval from ${before} ms before to ${after} ms after is empty`)
    })
)

/** How far back `asOf` looks. */
export interface AsOfOptions {
  /** How much older than the left record the right one may be. Without it, every key's latest is kept for ever. */
  readonly within?: Duration.Input | undefined
}

/**
 * Pairs each left record with the latest right one that is not after it, and of several with the greatest, once both
 * frontiers have passed it. `time`, the event time, is the left record's.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Join, Source, Stream } from "effect-dataflow"
 *
 * const Event = Schema.Struct({ id: Schema.Int, at: Schema.Int })
 * const at = (...times: Array<number>) =>
 *   Stream.fromSource(Source.fromIterable(times.map((at) => ({ id: 1, at })), { schema: Event }), { eventTime: "at" })
 *
 * const pairs = Join.asOf(at(8), at(3, 7, 12), { on: "id" })
 * console.log(await Effect.runPromise(Stream.runCollect(pairs)))
 * // => [ { time: 8, left: { id: 1, at: 8 }, right: { id: 1, at: 7 } } ]
 * ```
 */
export const asOf: PairingJoin<AsOfOptions, "left", { readonly time: number }> = dual(
  3,
  (left: TimedStream, right: TimedStream, options: AnyOptions & AsOfOptions): TimedStream =>
    describeJoin(
      { name: "as-of join", kinds: ["inner", "left"], broadcasts: ["right"] },
      { left, right },
      options,
      (joining) => asOfJoin(joining, reachOf("within", options.within ?? Infinity, 0))
    )
)

/** The span of each left record, and what to aggregate of the right records in it. */
export interface DuringOptions<A, B, G> extends Options<A, B> {
  /** When a left record's span ends. A span that does not end after it starts is empty. */
  readonly until: TimeField<Known<A>> | ((record: A) => Instant)
  readonly aggregate: G & Aggregate.Fields<B>
}

/** A left record, its span in milliseconds, and the aggregates' results. */
export type Span<A, G, B = unknown> = Simplify<
  { readonly start: number; readonly end: number; readonly left: A } & Aggregate.Results<G, B>
>

/**
 * Takes each left record as a window `[start, end)`, from its time until `until`, and aggregates the right records of
 * its key in it. Like any window, it gives no row if it has none. A row's event time is its `end`.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Aggregate, Join, Source, Stream } from "effect-dataflow"
 *
 * const Event = Schema.Struct({ id: Schema.Int, at: Schema.Int })
 * const at = (...times: Array<number>) =>
 *   Stream.fromSource(Source.fromIterable(times.map((at) => ({ id: 1, at })), { schema: Event }), { eventTime: "at" })
 *
 * const aggregate = { n: Aggregate.count }
 * const spans = Join.during(at(5), at(3, 7, 9), { on: "id", until: (left) => left.at + 5, aggregate })
 * console.log(await Effect.runPromise(Stream.runCollect(spans)))
 * // => [ { start: 5, end: 10, left: { id: 1, at: 5 }, n: 2 } ]
 * ```
 */
export const during: {
  <A, B, E2, R2, G extends Aggregate.Fields<B>>(
    right: Stream<B, E2, R2>,
    options: DuringOptions<NoInfer<A>, NoInfer<B>, G>
  ): <E, R>(left: Stream<A, E, R>) => Stream<Span<A, G, B>, E | E2, R | R2>
  <A, E, R, B = Unseen, E2 = unknown, R2 = unknown, G extends Aggregate.Fields<B> = Aggregate.Fields<B>>(
    left: Stream<A, E, R>,
    right: Stream<B, E2, R2>,
    options: DuringOptions<NoInfer<A>, NoInfer<B>, G>
  ): Stream<Span<A, G, B>, E | E2, R | R2>
} = dual(3, (
  left: TimedStream,
  right: TimedStream,
  options: AnyOptions & { readonly until: AnyKey; readonly aggregate: Aggregate.Fields<unknown> }
): TimedStream =>
  describeJoin(
    { name: "during join", kinds: ["inner"], broadcasts: [] },
    { left, right },
    options,
    (joining) => duringJoin(joining, options.until, options.aggregate)
  ))
