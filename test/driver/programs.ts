/** Dataflows that keep each kind of state, each with its meaning as a function on a plain list. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Loop, Source, Stream } from "effect-dataflow"
import type { Random } from "../support/random.ts"

export const Event = Schema.Struct({ at: Schema.Int, key: Schema.String, value: Schema.Int })
export type Event = typeof Event.Type
type Events = Stream.Stream<Event, unknown>

export const events = (random: Random, most: number, least = 0): Array<Event> => {
  let at = 0
  return Array.from({ length: least + random.below(most - least + 1) }, () => ({
    at: at += random.pick([0, 0, 0, 1, 3]),
    key: random.pick(["a", "b", "c", "d", "", "é\ud800"]),
    value: random.below(12)
  }))
}

/** Three partitions, read two records at a time. */
export const partitioned = (input: ReadonlyArray<Event>) =>
  Source.make({
    name: "events",
    schema: Event,
    position: Schema.Int,
    partitions: Effect.succeed(["0", "1", "2"]),
    read: (partition, { from = 0 }: { readonly from: number | undefined }) => {
      const own = input.filter((_, i) => i % 3 === Number(partition))
      const starts = Array.from({ length: Math.ceil((own.length - from) / 2) }, (_, i) => from + 2 * i)
      return EffectStream.fromIterable(starts, { chunkSize: 1 }).pipe(
        EffectStream.tap(() => Effect.yieldNow),
        EffectStream.map((start) => ({
          records: own.slice(start, start + 2),
          position: Math.min(start + 2, own.length)
        }))
      )
    }
  })

/** Each gives every event its own `at` as its time. */
export const sources: Record<string, (input: ReadonlyArray<Event>) => Events> = {
  array: (input) => Stream.fromIterable(input, { schema: Event, time: ({ at }) => at }),
  iterable: (input) =>
    Stream.fromIterable({ [Symbol.iterator]: () => input.values() }, { schema: Event, time: ({ at }) => at }),
  partitions: (input) => Stream.delay(Stream.fromSource(partitioned(input), { eventTime: "at" }), ({ at }) => at)
}

const groups = <A>(items: ReadonlyArray<A>, key: (item: A) => unknown): Array<Array<A>> =>
  [...new Set(items.map(key))].map((own) => items.filter((item) => key(item) === own))
const total = (items: ReadonlyArray<Event>) => items.reduce((sum, { value }) => sum + value, 0)
const halve = (event: Event): Event => ({ ...event, value: event.value >> 1 })
const typed = { schema: Event }
const sums = <T>(stream: Stream.Stream<Event, unknown, never, T>) =>
  Stream.aggregate(stream, { key: ["at", "key"], aggregate: { value: Aggregate.sum("value") } })
const sumsOf = (input: ReadonlyArray<Event>) =>
  groups(input, ({ at, key }) => `${at} ${key}`).map((group) => ({ ...group[0], value: total(group) }))

export interface Program {
  build(events: Events): Stream.Stream<unknown, unknown>
  model(input: ReadonlyArray<Event>): ReadonlyArray<unknown>
}

export const programs: Record<string, Program> = {
  exchange: { build: (events) => Stream.exchange(events, "key"), model: (input) => input },
  aggregate: { build: sums, model: sumsOf },
  count: { build: Stream.count, model: (input) => groups(input, ({ at }) => at).map((group) => group.length) },
  accumulate: {
    build: (events) =>
      Stream.accumulate(events, { schema: Schema.Int, initial: () => 0, add: (sum, { value }) => sum + value }),
    model: (input) => groups(input, ({ at }) => at).map(total)
  },
  "distinct, twice": {
    build: (events) => Stream.distinct(Stream.map(Stream.distinct(events), halve, typed)),
    model: (input) => groups(input.map(halve), (event) => JSON.stringify(event)).map(([first]) => first)
  },
  "running totals": {
    build: (events) =>
      Stream.stateMachine(events, {
        key: "key",
        by: "value",
        state: Schema.Int,
        initial: () => 0,
        step: (sum, event) => [sum + event.value, [{ ...event, value: sum + event.value }]]
      }),
    model: (input) =>
      groups(input.toSorted((a, b) => a.at - b.at || a.value - b.value), ({ key }) => key).flatMap((group) =>
        group.map((event, i) => ({ ...event, value: total(group.slice(0, i + 1)) }))
      )
  },
  effects: {
    build: (events) =>
      sums(Stream.mapEffect(events, (event) => Effect.as(Effect.yieldNow, halve(event)), { concurrency: 2, ...typed })),
    model: (input) => sumsOf(input.map(halve))
  },
  "a loop around an aggregate": {
    build: (events) =>
      Loop.iterate(events, (current) => {
        const result = sums(current)
        return { result, next: Stream.filter(Stream.map(result, halve, typed), ({ value }) => value > 0) }
      }),
    model: (input) => {
      const results: Array<Event> = []
      for (let now = sumsOf(input); now.length > 0; now = now.map(halve).filter(({ value }) => value > 0)) {
        results.push(...now)
      }
      return results
    }
  },
  reclock: {
    build: (events) => Stream.withTime(Stream.reclock(events, Stream.filter(events, ({ value }) => value < 2))),
    model: (input) =>
      input.map((record) => ({
        time: (input.find(({ at, value }) => value < 2 && at >= record.at) ?? record).at,
        record
      }))
  }
}

/** A multiset in a form that compares and prints well. */
export const multiset = (items: ReadonlyArray<unknown>): Array<string> =>
  items.map((item) =>
    JSON.stringify(
      item,
      (_, value) =>
        value?.constructor === Object
          ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a < b ? -1 : 1))
          : value
    )
  ).sort()
