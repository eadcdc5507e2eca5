/**
 * The programs whose version 1 checkpoints are kept in test/fixtures/keyed-v1, taken on two workers when the events had
 * stopped in the middle. Version 1 took a span in milliseconds and the same in nanoseconds for two keys.
 */
import { Duration, Effect, Option, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Join, Keyed, Source, Stream } from "effect-dataflow"

export const Event = Schema.Struct({ at: Schema.Int, span: Schema.Duration, slot: Schema.Option(Schema.Int) })
export type Event = typeof Event.Type
export type Events = Stream.Stream<Event, unknown>

export const events = Array.from({ length: 20 }, (_, at): Event => ({
  at,
  span: at % 2 === 0 ? Duration.seconds(1) : Duration.nanos(1_000_000_000n),
  slot: Option.some(at % 3)
}))

/** One partition that can resume. It never gives the record at `stop`. */
export const stopping = <A extends { readonly at: number }>(
  schema: Schema.Schema<A>,
  records: ReadonlyArray<A>,
  stop: number = Infinity
) =>
  Stream.fromSource(
    Source.make({
      name: "events",
      schema,
      position: Schema.Int,
      partitions: Effect.succeed(["only"]),
      read: (_, { from = 0 }: { readonly from: number | undefined }) => {
        const position = Math.min(stop, records.length)
        const chunk = EffectStream.make({ records: records.slice(from, position), position })
        return stop < Infinity ? EffectStream.concat(chunk, EffectStream.never) : chunk
      }
    }),
    { eventTime: "at" as never, disorder: 2 }
  )

export const middle = 12

export const counter = { key: "span", state: Schema.Int, initial: () => 0 } as const

const on = { on: "slot" } as const
const times = <E>(pairs: Stream.Stream<{ readonly left: Event | null; readonly right: Event | null }, E>) =>
  Stream.map(pairs, ({ left, right }) => `${left?.at} ${right?.at}`)

export const programs: Record<string, (events: Events) => Stream.Stream<unknown, unknown>> = {
  process: (events) =>
    Keyed.process(events, {
      ...counter,
      onRecord: (cell, { at }) => {
        cell.state++
        cell.setTimer(100 + at % 2)
      },
      onTimer: (cell) => cell.emit(`${cell.state} at ${cell.time}`)
    }),
  "state-machine": (events) =>
    Stream.stateMachine(events, { ...counter, step: (n, { at }) => [n + 1, at === 19 ? [`${n + 1}`] : []] }),
  joins: (events) =>
    Stream.concatAll([
      times(Join.window(events, events, { ...on, size: 8, slide: 3 })),
      times(Join.interval(events, events, { ...on, before: -4, after: 6, kind: "full" })),
      times(Join.asOf(events, events, { on: ["slot", "at"] })),
      Stream.map(
        Join.during(events, events, { ...on, until: ({ at }) => at + 7, aggregate: { n: Aggregate.count } }),
        ({ n, start }) => `${n} from ${start}`
      )
    ])
}
