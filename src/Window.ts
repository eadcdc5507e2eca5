/**
 * Aggregates over stretches of event time, or runs of records. A window gives one row for each key that it has records
 * of, once the frontier reaches its end, and no row depends on the order in which records arrived.
 *
 * @module
 */
import type * as DateTime from "effect/DateTime"
import type * as Duration from "effect/Duration"
import { dual } from "effect/Function"
import * as Schema from "effect/Schema"
import type { Simplify } from "effect/Types"
import type * as Aggregate from "./Aggregate.ts"
import type { Stream } from "./internal/engine/graph/index.ts"
import { type AggregateOptions, type AnyKey, grouping, type KeyFields } from "./internal/operators/aggregate/index.ts"
import {
  type AnyTime,
  durationOf,
  eventTimes,
  Grid,
  type Instant,
  type OffsetOptions,
  type Time,
  timestamp
} from "./internal/operators/record/index.ts"
import { Calendar, type CalendarUnit } from "./internal/operators/window/calendar.ts"
import { counted } from "./internal/operators/window/counts.ts"
import { Offsets } from "./internal/operators/window/offsets.ts"
import { Panes } from "./internal/operators/window/panes.ts"
import { Sessions } from "./internal/operators/window/sessions.ts"
import { type Described, windowed, type Windowing } from "./internal/operators/window/stages.ts"
import { Whole } from "./internal/operators/window/whole.ts"
import type { Unseen } from "./internal/value/index.ts"
import type * as Key from "./Key.ts"
import * as Operator from "./Operator.ts"

export { type CalendarUnit, type Instant, type OffsetOptions, type Time, timestamp }

/** What every window is told. Without a key, each has one row. */
export interface Options<A, K, G> extends AggregateOptions<A, K, G> {
  /** By default the stream's `eventTime`. */
  readonly time?: Time<A> | undefined
}

/** The option of all but count windows for results before they close. */
export interface EarlyOptions<I> {
  /** Also gives the rows that have changed, at this interval on the Clock. All rows then have the field `final`. */
  readonly early?: I
}

/** Where sliding windows start. */
export interface SlidingOptions extends OffsetOptions {
  /** From the start of one window to the start of the next. */
  readonly slide: Duration.Input
}

/** A window's bounds in milliseconds, the key's fields and the aggregates' results. */
export type Row<A, K, G, I = undefined> = Simplify<
  & { readonly start: number; readonly end: number }
  & ([I] extends [undefined] ? unknown
    : undefined extends I ? { readonly final?: boolean }
    : { readonly final: boolean })
  & KeyFields<A, K>
  & Aggregate.Results<G, A>
>

/** The signature of the windows in time, whose own options are `O` and whose length is a `D`. */
export interface TimeWindow<O, D = Duration.Input> {
  <A, G extends Aggregate.Fields<A>, const K extends Key.Key<A>, I extends Duration.Input | undefined = undefined>(
    duration: D,
    options: Options<NoInfer<A>, K, G> & EarlyOptions<I> & O
  ): <E, R>(self: Stream<A, E, R>) => Stream<Row<A, K, G, I>, E, R>
  <
    A = Unseen,
    E = unknown,
    R = unknown,
    G extends Aggregate.Fields<A> = Aggregate.Fields<A>,
    const K extends Key.Key<A> = Key.Key<A>,
    I extends Duration.Input | undefined = undefined
  >(
    self: Stream<A, E, R>,
    duration: D,
    options: Options<NoInfer<A>, K, G> & EarlyOptions<I> & O
  ): Stream<Row<A, K, G, I>, E, R>
}

type AnyStream = Stream<unknown, unknown, unknown>

interface AnyOptions extends OffsetOptions, EarlyOptions<Duration.Input | undefined> {
  readonly name?: string | undefined
  readonly key?: AnyKey
  readonly aggregate: Aggregate.Fields<unknown>
  readonly time?: AnyTime | undefined
}

/** A record gives a row for every window that it is in, so there is a limit to how many. */
const mostOverlapping = 100_000

const checkOverlap = (size: number, slide: number): void => {
  if (size / slide <= mostOverlapping) return
  throw new Error(`each record would be in more than ${mostOverlapping} windows; give a longer slide`)
}

const rowsOf = (
  records: Aggregate.Records<unknown>,
  options: AnyOptions,
  bounds: Readonly<Record<string, Schema.Top>>
): Pick<Described, "early" | "grouping"> => {
  const early = options.early === undefined ? undefined : durationOf("early", options.early, 1)
  const header = { ...bounds, ...early !== undefined && { final: Schema.Boolean } }
  return { early, grouping: grouping(options.key, options.aggregate, records, header) }
}

const describe = (
  kind: string,
  self: AnyStream,
  options: AnyOptions,
  make: (common: Described) => AnyStream
): AnyStream => {
  const name = options.name ?? kind
  return Operator.checked(name, self, () => {
    const times = eventTimes(options.time, self)
    const records = { schema: self.schema, eventTime: times.field ?? self.eventTime }
    return make({ name, times, ...rowsOf(records, options, { start: Schema.Number, end: Schema.Number }) })
  })
}

const aligned = (
  common: Described,
  size: Duration.Input,
  slide: Duration.Input,
  { offset = 0 }: OffsetOptions
): Windowing => {
  const grid = new Grid(durationOf("the size", size, 1), durationOf("slide", slide, 1), durationOf("offset", offset))
  checkOverlap(grid.size, grid.slide)
  return {
    ...common,
    eventTime: "start",
    extent: `windows of ${grid.size} ms every ${grid.slide} from ${grid.offset}`,
    store: (parts) => new Panes(grid, parts)
  }
}

/**
 * Windows `[start, end)` of one size, end to end. A row's timestamp and event time are its `start`.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream, Window } from "effect-dataflow"
 *
 * const counts = Stream.fromIterable([{ at: 100 }, { at: 900 }, { at: 1500 }]).pipe(
 *   Window.tumbling("1 second", { time: "at", aggregate: { n: Aggregate.count } })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(counts)))
 * // => [ { start: 0, end: 1000, n: 2 }, { start: 1000, end: 2000, n: 1 } ]
 * ```
 */
export const tumbling: TimeWindow<OffsetOptions> = dual(
  3,
  (self: AnyStream, size: Duration.Input, options: AnyOptions): AnyStream =>
    describe("tumbling window", self, options, (common) => windowed(self, aligned(common, size, size, options)))
)

/**
 * Windows `[start, end)` of one size, one starting every `slide`. A row's timestamp and event time are its `start`.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream, Window } from "effect-dataflow"
 *
 * const counts = Stream.fromIterable([{ at: 1500 }]).pipe(
 *   Window.sliding("2 seconds", { slide: "1 second", time: "at", aggregate: { n: Aggregate.count } })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(counts)))
 * // => [ { start: 0, end: 2000, n: 1 }, { start: 1000, end: 3000, n: 1 } ]
 * ```
 */
export const sliding: TimeWindow<SlidingOptions> = dual(
  3,
  (self: AnyStream, size: Duration.Input, options: AnyOptions & SlidingOptions): AnyStream =>
    describe("sliding window", self, options, (common) => windowed(self, aligned(common, size, options.slide, options)))
)

/** Whose calendar it is. */
export interface CalendarOptions {
  /** A name such as `"Europe/Berlin"`, an offset such as `"+05:30"`, or Effect's zone. UTC by default. */
  readonly timeZone?: string | DateTime.TimeZone | undefined
  /** From 0 for Sunday to 6 for Saturday. Monday by default. */
  readonly weekStartsOn?: 0 | 1 | 2 | 3 | 4 | 5 | 6 | undefined
}

/**
 * Windows `[start, end)` for each hour, day, week, month, quarter or year on the clocks of a time zone, so a day may have
 * 23 hours or 25. A row's timestamp and event time are its `start`.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream, Window } from "effect-dataflow"
 *
 * const days = Stream.fromIterable([{ at: new Date("2026-03-29T12:00Z") }]).pipe(
 *   Window.calendar("day", { timeZone: "Europe/Berlin", time: "at", aggregate: { n: Aggregate.count } }),
 *   Stream.map(({ end, start }) => `${(end - start) / 3_600_000} hours`)
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(days))) // => [ '23 hours' ]
 * ```
 */
export const calendar: TimeWindow<CalendarOptions, CalendarUnit> = dual(
  3,
  (self: AnyStream, unit: CalendarUnit, options: AnyOptions & CalendarOptions): AnyStream =>
    describe("calendar window", self, options, (common) => {
      const { timeZone = "UTC", weekStartsOn = 1 } = options
      const grid = new Calendar(unit, new Offsets(timeZone), weekStartsOn)
      return windowed(self, {
        ...common,
        eventTime: "start",
        extent: grid.extent,
        store: (parts) => new Panes(grid, parts)
      })
    })
)

/**
 * Each key's bursts of records less than a gap apart. A row's event time is its `end`, a gap after its last record.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream, Window } from "effect-dataflow"
 *
 * const visits = Stream.fromIterable([{ user: "ada", at: 0 }, { user: "ada", at: 600 }]).pipe(
 *   Window.session("1 second", { key: "user", time: "at", aggregate: { clicks: Aggregate.count } })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(visits)))
 * // => [ { start: 0, end: 1600, user: 'ada', clicks: 2 } ]
 * ```
 */
export const session: TimeWindow<unknown> = dual(
  3,
  (self: AnyStream, duration: Duration.Input, options: AnyOptions): AnyStream =>
    describe("session window", self, options, (common) => {
      const gap = durationOf("the gap", duration, 1)
      return windowed(self, {
        ...common,
        eventTime: "end",
        extent: `sessions with a gap of ${gap} ms`,
        store: (parts) => new Sessions(gap, parts)
      })
    })
)

/** The key's fields and the aggregates' results, over a whole input. */
export type AllRow<A, K, G, I = undefined> = Simplify<
  & ([I] extends [undefined] ? unknown
    : undefined extends I ? { readonly final?: boolean }
    : { readonly final: boolean })
  & KeyFields<A, K>
  & Aggregate.Results<G, A>
>

/**
 * One row for each key when the input ends, whatever the times of its records, which need no event time. Its timestamp is
 * `Number.MAX_SAFE_INTEGER`. With `early`, it gives running totals too.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream, Window } from "effect-dataflow"
 *
 * const totals = Stream.fromIterable([{ day: 1, shop: "a" }, { day: 2, shop: "a" }], { time: ({ day }) => day }).pipe(
 *   Window.all({ key: "shop", aggregate: { sales: Aggregate.count } })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(totals))) // => [ { shop: 'a', sales: 2 } ]
 * ```
 */
export const all: {
  <A, G extends Aggregate.Fields<A>, const K extends Key.Key<A>, I extends Duration.Input | undefined = undefined>(
    options: AggregateOptions<NoInfer<A>, K, G> & EarlyOptions<I>
  ): <E, R>(self: Stream<A, E, R>) => Stream<AllRow<A, K, G, I>, E, R>
  <
    A = Unseen,
    E = unknown,
    R = unknown,
    G extends Aggregate.Fields<A> = Aggregate.Fields<A>,
    const K extends Key.Key<A> = Key.Key<A>,
    I extends Duration.Input | undefined = undefined
  >(
    self: Stream<A, E, R>,
    options: AggregateOptions<NoInfer<A>, K, G> & EarlyOptions<I>
  ): Stream<AllRow<A, K, G, I>, E, R>
} = dual(2, (self: AnyStream, options: AnyOptions): AnyStream => {
  const name = options.name ?? "window of all"
  return Operator.checked(name, self, () =>
    windowed(self, {
      ...rowsOf(self, options, {}),
      name,
      times: eventTimes(timestamp, {}),
      eventTime: undefined,
      extent: "the whole input",
      store: (parts) => new Whole(parts)
    }))
})

/** How count windows overlap, and whether the last may be short. */
export interface CountOptions {
  /** A window closes at every `slide`th record, and holds up to the last `size`. By default `size`. */
  readonly slide?: number | undefined
  /**
   * Whether the window that each key is filling comes out when the input ends, as it does by default. If it cannot,
   * or `slide` is 1, a row's event time is its `end`.
   */
  readonly partial?: boolean | undefined
}

/**
 * Runs of `size` records of each key, in order of event time and then of the values aggregated. `start` and `end` are
 * the times of a window's first and last records.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Aggregate, Stream, Window } from "effect-dataflow"
 *
 * const means = Stream.fromIterable([{ at: 1, value: 2 }, { at: 2, value: 4 }, { at: 3, value: 9 }]).pipe(
 *   Window.count(2, { time: "at", partial: false, aggregate: { mean: Aggregate.mean("value") } })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(means))) // => [ { start: 1, end: 2, mean: 3 } ]
 * ```
 */
export const count: {
  <A, G extends Aggregate.Fields<A>, const K extends Key.Key<A>>(
    size: number,
    options: Options<NoInfer<A>, K, G> & CountOptions
  ): <E, R>(self: Stream<A, E, R>) => Stream<Row<A, K, G>, E, R>
  <
    A = Unseen,
    E = unknown,
    R = unknown,
    G extends Aggregate.Fields<A> = Aggregate.Fields<A>,
    const K extends Key.Key<A> = Key.Key<A>
  >(
    self: Stream<A, E, R>,
    size: number,
    options: Options<NoInfer<A>, K, G> & CountOptions
  ): Stream<Row<A, K, G>, E, R>
} = dual(
  3,
  (self: AnyStream, size: number, options: AnyOptions & CountOptions): AnyStream =>
    describe("count window", self, options, (common) => {
      const { partial = true, slide = size } = options
      if (!Number.isSafeInteger(size) || size < 1) throw new Error(`the size must be a positive integer, not ${size}`)
      if (!Number.isSafeInteger(slide) || slide < 1 || slide > size) {
        throw new Error(`slide must be an integer from 1 to the size, ${size}, not ${slide}`)
      }
      if (common.early !== undefined) throw new Error("it has no early results; give it a slide instead")
      checkOverlap(size, slide)
      return counted(self, { ...common, size, slide, partial })
    })
)
