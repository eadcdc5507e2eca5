/** Every kind of operator between endless sorted sources and a consumer that stalls. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import {
  Aggregate,
  Arrangement,
  Capture,
  Collection,
  Container,
  Join,
  Keyed,
  Loop,
  Source,
  Stream,
  Window
} from "effect-dataflow"

const Event = Schema.Struct({ at: Schema.Int, key: Schema.Int })
type Event = typeof Event.Type
type Events = Stream.Stream<Event, unknown>
type Stage = (left: Events, right: Events) => Stream.Stream<unknown, unknown>

const typed = { schema: Event }
const counted = { key: "key", aggregate: { n: Aggregate.count } } as const
const atOwnTime = (events: Events) => Stream.delay(events, ({ at }) => at)
const collection = (events: Events) => Collection.fromStream(atOwnTime(events))

/** Each gives results for as long as it is given records, so only backpressure can stop its sources. */
export const stages: Record<string, Stage> = {
  "map, filter and flatMap": (events) =>
    events.pipe(Stream.map((event) => event), Stream.filter(() => true), Stream.flatMap((event) => [event, event])),
  exchange: (events) => Stream.exchange(events, "key"),
  broadcast: (events) => Stream.broadcast(events),
  concat: (left, right) => Stream.concat(left, right),
  "two exchanges": (events) => events.pipe(Stream.exchange("at"), Stream.exchange("key")),
  mapEffect: (events) => Stream.mapEffect(events, Effect.succeed, { concurrency: 3 }),
  flatMapEffect: (events) => Stream.flatMapEffect(events, (event) => Effect.succeed([event]), { unordered: true }),
  tap: (events) => Stream.tap(events, () => Effect.yieldNow),
  delay: (events) => Stream.delay(events, ({ at }) => at + 3),
  withTime: (events) => Stream.withTime(events),
  reclock: (left, right) => Stream.reclock(left, right),
  capture: (events) => Capture.capture(events),
  "a join beside its own left side": (left, right) =>
    Stream.concat(Stream.map(left, ({ at }) => at), Stream.drain(Join.asOf(left, right, { on: "key" }))),
  count: (events) => Stream.count(events),
  aggregate: (events) => Stream.aggregate(events, counted),
  accumulate: (events) => Stream.accumulate(events, { schema: Schema.Int, initial: () => 0, add: (n) => n + 1 }),
  distinct: (events) => Stream.distinct(events),
  stateMachine: (events) =>
    Stream.stateMachine(events, { key: "key", state: Schema.Int, initial: () => 0, step: (n) => [n + 1, [n]] }),
  "Loop.iterate": (events) =>
    Loop.iterate(events, (current) => ({ next: Stream.exchange(current, "key"), result: current }), { rounds: 3 }),
  "Loop.iterate, with results only from the last round": (events) =>
    Loop.iterate(events, (current) => ({
      next: Stream.exchange(
        Stream.flatMap(current, ({ at, key }) => key < 100 ? [{ at, key: key + 50 }] : [], typed),
        "key"
      ),
      result: Stream.filter(current, ({ key }) => key >= 100)
    })),
  "Window.tumbling": (events) => Window.tumbling(events, 2, counted),
  "Window.tumbling, with no key": (events) => Window.tumbling(events, 2, { aggregate: counted.aggregate }),
  "Window.sliding": (events) => Window.sliding(events, 6, { ...counted, slide: 2 }),
  "Window.session": (events) => Window.session(events, 1, counted),
  "Window.count": (events) => Window.count(events, 2, counted),
  "Keyed.process": (events) =>
    Keyed.process(events, {
      key: "key",
      state: Schema.Int,
      initial: () => 0,
      onRecord: (cell) => cell.emit(cell.time)
    }),
  "Keyed.process, by timers": (events) =>
    Keyed.process(events, {
      key: "at",
      state: Schema.Int,
      initial: () => 0,
      onRecord: (cell) => cell.setTimer(cell.time + 2),
      onTimer: (cell) => (cell.emit(cell.time), cell.forget())
    }),
  "Keyed.deduplicate": (events) => Keyed.deduplicate(events, { within: 5 }),
  "Join.window": (left, right) => Join.window(left, right, { on: "key", size: 2, kind: "full" }),
  "Join.interval": (left, right) => Join.interval(left, right, { on: "key", before: 1, after: 1, kind: "left" }),
  "Join.asOf": (left, right) => Join.asOf(left, right, { on: "key", within: 5, kind: "left" }),
  "Join.during": (left, right) =>
    Join.during(left, right, { on: "key", until: ({ at }) => at + 9, aggregate: counted.aggregate }),
  "Collection.consolidate": (events) => Collection.consolidate(collection(events)),
  "Collection.distinct": (events) => Collection.distinct(collection(events)),
  "Collection.aggregate": (events) => Collection.aggregate(collection(events), counted),
  "Collection.topK": (events) =>
    Collection.topK(collection(events), { key: "key", by: "at", descending: true, limit: 1 }),
  "Collection.reduce": (events) =>
    Collection.reduce(collection(events), { key: "at", reduce: (_, records) => [[records.length, 1]] }),
  "Collection.join": (left, right) => Collection.join(collection(left), collection(right), { on: ["at", "key"] }),
  "Collection.antiJoin": (left, right) =>
    Collection.antiJoin(collection(left), Collection.filter(collection(right), ({ at }) => at % 2 === 0), { on: "at" }),
  "Collection.fromUpserts": (events) =>
    Collection.fromUpserts(
      Stream.map(atOwnTime(events), ({ at, key }) => [key, at] as const, {
        schema: Collection.upsertSchema(Schema.Int, Schema.Int)
      })
    ),
  "Collection.iterate": (events) => Collection.iterate(collection(events), (current) => Collection.distinct(current)),
  "Arrangement.make": (events) => Arrangement.toCollection(Arrangement.make(collection(events), "key"))
}

/** Far more than credit lets through at these batch sizes. */
const mostRead = 10_000

interface Options {
  readonly name: string
  readonly partitions: number
  readonly keys: number
  /** Each partition has keys of its own, so some workers never send to the one that is held up. */
  readonly ownKeys: boolean
  readonly batchSize: number
}

export const stalledCase = (description: Options) => {
  const { batchSize, keys, name, ownKeys, partitions } = description
  let read = 0
  const endless = () =>
    Stream.fromSource(
      Source.make({
        name: "endless",
        schema: Event,
        position: undefined,
        partitions: Effect.succeed(Array.from({ length: partitions }, (_, index) => String(index))),
        read: (partition) =>
          EffectStream.unfold(0, (at) => {
            if (++read > mostRead) return Effect.die("the sources go on behind a stalled consumer")
            const records = [{ at, key: at % keys + (ownKeys ? keys * Number(partition) : 0) }]
            // The clock keeps the partitions in step while none is held up.
            return Effect.as(
              at % 16 === 0 ? Effect.sleep("1 second") : Effect.void,
              [{ records, position: undefined }, at + 1] as const
            )
          })
      }),
      { eventTime: "at" }
    )
  // The simulator's clock gets this far only once nothing can run.
  const untilStill = Effect.sleep("1 day")
  const actual = Effect.gen(function*() {
    const pull = yield* EffectStream.toPull(Stream.toEffectStream(stages[name](endless(), endless())))
    yield* Effect.andThen(pull, untilStill)
    const stoppedAt = read
    if (stoppedAt > mostRead) return `the sources went on for over ${mostRead} records`
    while (read === stoppedAt) yield* pull
    return "the sources stop, and go on when it does"
  }).pipe(Effect.provide(Container.layerBatchSize(batchSize)), Effect.scoped)
  return { description, actual, expected: "the sources stop, and go on when it does" }
}
