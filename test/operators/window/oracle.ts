/** Generated sources, and what sources and windows should make of them, worked out one record at a time. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Columnar, Source, type Stream, Window } from "effect-dataflow"
import type { Random } from "../../support/random.ts"

export const Event = Schema.Struct({ at: Schema.Number, user: Schema.String, value: Schema.Int })
export type Event = typeof Event.Type

/** Chunks of each partition. */
export type Partitions = ReadonlyArray<ReadonlyArray<ReadonlyArray<Event>>>

/** Every other chunk is in columns. */
export const sourceOf = (partitions: Partitions, sequential = false) =>
  Source.make<Event, number>({
    name: "events",
    schema: Event,
    position: Schema.Int,
    sequential,
    partitions: Effect.succeed(partitions.map((_, index) => String(index))),
    read: (partition, { from }) =>
      EffectStream.fromIterable(
        partitions[Number(partition)].map((records, index) =>
          index % 2 === 0
            ? { records, position: index + 1 }
            : { columns: Columnar.fromRecords(Event, records), position: index + 1 }
        ).slice(from ?? 0)
      ).pipe(EffectStream.tap(() => Effect.yieldNow))
  })

/** Times drift upwards from before the epoch, in halves, with jumps back and ahead. */
export const generatePartitions = (random: Random, chunks = 5): Partitions =>
  random.list(3, () => {
    let clock = random.below(30) - 20
    return random.list(chunks, () =>
      random.list(6, () => ({
        at: (clock += random.pick([0, 1, 1, 2, 3, 17])) - random.pick([0, 0, 0.5, 1, 4, 9]),
        user: random.pick(["a", "b", "c"]),
        value: random.below(9)
      })))
  })

export const sortOut = (partitions: Partitions, disorder: number) => {
  const judged = partitions.flatMap((chunks) =>
    chunks.flat().map((event, index, all) => ({
      event,
      late: all.slice(0, index).some(({ at }) => at - event.at > disorder)
    }))
  )
  const those = (late: boolean) => judged.filter((one) => one.late === late).map(({ event }) => event)
  return { onTime: those(false), late: those(true) }
}

export type Shape =
  & { readonly keyed: boolean }
  & (
    | { readonly kind: "tumbling"; readonly size: number; readonly offset: number }
    | { readonly kind: "sliding"; readonly size: number; readonly offset: number; readonly slide: number }
    | { readonly kind: "session"; readonly size: number }
    | { readonly kind: "count"; readonly size: number; readonly slide: number; readonly partial: boolean }
  )

export const generateShape = (random: Random): Shape => {
  const kind = random.pick(["tumbling", "sliding", "session", "count"] as const)
  const [keyed, size] = [random.below(4) < 3, 1 + random.below(kind === "count" ? 5 : 12)]
  if (kind === "session") return { kind, keyed, size }
  if (kind === "count") return { kind, keyed, size, slide: size - random.below(size), partial: random.below(3) < 2 }
  const offset = random.pick([0, 3, -1, 25])
  return kind === "tumbling" ? { kind, keyed, size, offset } : { kind, keyed, size, offset, slide: 1 + random.below(9) }
}

const valueOf = (event: Event) => event.value

const aggregate: Aggregate.Fields<Event> = {
  count: Aggregate.count,
  sum: Aggregate.sum<Event, "value">("value"),
  most: Aggregate.max(valueOf),
  distinct: Aggregate.countDistinct<Event>("value"),
  last: Aggregate.last(valueOf)
}

export interface Row {
  readonly start: number
  readonly end: number
  readonly user?: string
  readonly final?: boolean
  readonly [aggregate: string]: unknown
}

/** `instead` replaces options, such as the key and the aggregates. */
export const windowOf = <E>(
  events: Stream.Stream<Event, E>,
  shape: Shape,
  early?: number,
  instead?: object
): Stream.Stream<Row, E> => {
  const options = { ...shape, aggregate, early, key: (shape.keyed ? "user" : undefined) as "user", ...instead }
  if (options.kind === "count") return Window.count(events, shape.size, { ...options, early: undefined } as never)
  if (options.kind === "sliding") return Window.sliding(events, shape.size, options)
  return (options.kind === "session" ? Window.session : Window.tumbling)(events, shape.size, options)
}

type Span<A> = readonly [start: number, end: number, events: ReadonlyArray<A>]

/** The windows of one key's events, which are sorted. */
export const spans = <A extends { readonly at: number }>(events: ReadonlyArray<A>, shape: Shape): Array<Span<A>> => {
  const found: Array<Span<A>> = []
  if (shape.kind === "session") {
    let first = 0
    events.forEach(({ at }, index) => {
      if (index + 1 < events.length && events[index + 1].at - at < shape.size) return
      found.push([events[first].at, at + shape.size, events.slice(first, index + 1)])
      first = index + 1
    })
  } else if (shape.kind === "count") {
    for (let end = shape.slide; end < events.length + (shape.partial ? shape.slide : 1); end += shape.slide) {
      const inside = events.slice(Math.max(0, end - shape.size), end)
      found.push([inside[0].at, inside.at(-1)!.at, inside])
    }
  } else {
    const slide = shape.kind === "sliding" ? shape.slide : shape.size
    for (let start = shape.offset - 80 * slide; start <= events.at(-1)!.at; start += slide) {
      const inside = events.filter(({ at }) => at >= start && at < start + shape.size)
      if (inside.length > 0) found.push([start, start + shape.size, inside])
    }
  }
  return found
}

export const expectedRows = (events: ReadonlyArray<Event>, shape: Shape): Array<Row> =>
  [...new Set(events.map(({ user }) => shape.keyed ? user : undefined))].flatMap((user) => {
    const own = events.filter((event) => user === undefined || event.user === user)
    return spans(own.sort((a, b) => a.at - b.at || a.value - b.value), shape).map(([start, end, inside]) => {
      const values = inside.map(({ value }) => value)
      return {
        start,
        end,
        ...user !== undefined && { user },
        count: values.length,
        sum: values.reduce((a, b) => a + b),
        most: Math.max(...values),
        distinct: new Set(values).size,
        last: values.at(-1)
      }
    })
  })
