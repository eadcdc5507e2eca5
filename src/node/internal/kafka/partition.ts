/** Reads one partition. The position is ours alone: there is no consumer group, and nothing is committed to the brokers. */
import { listOffsetsV5 } from "@platformatic/kafka"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { ConnectorError, fail } from "../../../internal/io/connector/index.ts"
import { reasonOf } from "../../../internal/io/formats/index.ts"
import type { Chunk } from "../../../Source.ts"
import { batchesOf, endOf, messagesOf } from "./batches.ts"
import { type Client, Leader, objectionOf } from "./client.ts"
import type { Decoder } from "./parts.ts"
import { fetch, type Fetched, READ_COMMITTED } from "./requests.ts"

export const Position = Schema.Struct({
  version: Schema.Literal(1),
  /** The next to read. */
  offset: Schema.Int,
  /** The offset to stop before, if any. */
  end: Schema.NullOr(Schema.Int),
  /** By which to know the topic again. */
  topicId: Schema.NullOr(Schema.String)
})
export type Position = typeof Position.Type

export interface Reading<A> {
  readonly client: Client
  readonly topic: string
  readonly partition: number
  readonly follow: boolean
  /** Though it follows, this run is to end with what is there. */
  readonly suspendsAtEnd: boolean
  readonly decode: Decoder<A>
  readonly backlog: (offsets: number) => void
}

const [LATEST, EARLIEST] = [-1, -2] as const
const READ_UNCOMMITTED = 0

/** So many fetches in a row that give nothing, though there are messages, would go on for ever. */
const MAX_BARREN = 60

class Reader<A> {
  private readonly reading: Reading<A>
  private readonly leader: Leader
  private position: Position = { version: 1, offset: 0, end: null, topicId: null }
  /** The offset that this run stops before, if any. */
  private end: number | null = null
  private barren: number = 0

  constructor(reading: Reading<A>) {
    this.reading = reading
    this.leader = new Leader(reading.client, reading.topic, reading.partition)
  }

  /** Its chunk fixes the start and the end. */
  start(from: Position | undefined): Effect.Effect<Chunk<A, Position>, ConnectorError> {
    const { leader, reading: { backlog, follow, suspendsAtEnd } } = this
    leader.topicId = from?.topicId ?? null
    return Effect.gen({ self: this }, function*() {
      const offset = from?.offset ?? (yield* this.offsetAt(EARLIEST))
      const latest = yield* this.offsetAt(LATEST)
      this.position = { version: 1, offset, end: follow ? null : from?.end ?? latest, topicId: leader.topicId }
      this.end = this.position.end ?? (suspendsAtEnd ? latest : null)
      if (offset > latest) yield* this.checkEnd()
      backlog(Math.max(0, (this.end ?? latest) - offset))
      return { records: [], position: this.position }
    })
  }

  /** One fetch's worth, if it gets anywhere. */
  next(): Effect.Effect<Chunk<A, Position> | undefined, ConnectorError | Cause.Done> {
    const { end, position: { offset }, reading: { partition, topic } } = this
    if (end !== null && offset >= end) return Cause.done()
    return this.leader.ask((connection) => fetch(connection, topic, partition, offset)).pipe(
      Effect.flatMap((fetched) => this.take(fetched)),
      Effect.catchIf(({ cause }) => objectionOf(cause) === "OFFSET_OUT_OF_RANGE", () => this.catchUp())
    )
  }

  private take({ aborted, bytes, stable }: Fetched): Effect.Effect<Chunk<A, Position> | undefined, ConnectorError> {
    const { end, position: { offset }, reading: { backlog, client: { target }, decode } } = this
    const unreadable = (cause: unknown): ConnectorError =>
      new ConnectorError({
        target,
        kind: "Invalid",
        reason: `the messages from offset ${offset} cannot be read: ${reasonOf(cause)}`,
        cause
      })
    return Effect.flatMap(Effect.try({ try: () => batchesOf(bytes), catch: unreadable }), (batches) => {
      const next = Math.min(end ?? Infinity, Math.max(offset, batches.length === 0 ? 0 : endOf(batches.at(-1)!)))
      if (stable >= 0) backlog(Math.max(0, (end ?? stable) - next))
      if (next === offset) return stable >= 0 && (end ?? stable) > offset ? this.stalled() : Effect.undefined
      this.barren = 0
      this.position = { ...this.position, offset: next }
      return Effect.succeed({ ...decode(messagesOf(batches, aborted, offset, next)), position: this.position })
    })
  }

  /** The offset is not in the log: retention has passed it, or the log is shorter than it was. */
  private catchUp(): Effect.Effect<Chunk<A, Position> | undefined, ConnectorError> {
    const { end, position: { offset }, reading: { partition, topic } } = this
    return Effect.gen({ self: this }, function*() {
      const next = Math.min(end ?? Infinity, yield* this.offsetAt(EARLIEST))
      if (next > offset) {
        this.position = { ...this.position, offset: next }
        const reason = `offsets ${offset} to ${next - 1} were removed before they were read`
        return { records: [], missed: [{ source: `${topic}/${partition}`, reason }], position: this.position }
      }
      yield* this.checkEnd()
      return yield* this.stalled()
    })
  }

  /** Fails if the log is shorter than the position. */
  checkEnd(): Effect.Effect<void, ConnectorError> {
    const { position: { offset }, reading: { client: { target } } } = this
    return Effect.flatMap(this.offsetAt(LATEST, READ_UNCOMMITTED), (latest) =>
      latest >= offset
        ? Effect.void
        : fail(target, "Changed", `it had been read up to offset ${offset}, and now ends at ${latest}`))
  }

  private stalled(): Effect.Effect<undefined, ConnectorError> {
    return ++this.barren > MAX_BARREN
      ? fail(this.reading.client.target, "Refused", `its leader gives nothing for offset ${this.position.offset}`)
      : Effect.undefined
  }

  private offsetAt(
    where: typeof LATEST | typeof EARLIEST,
    isolation: number = READ_COMMITTED
  ): Effect.Effect<number, ConnectorError> {
    const { partition: partitionIndex, topic: name } = this.reading
    const topics = [{ name, partitions: [{ partitionIndex, currentLeaderEpoch: -1, timestamp: BigInt(where) }] }]
    return Effect.map(
      this.leader.ask((connection) => listOffsetsV5.api.async(connection, -1, isolation, topics)),
      (answer) => Number(answer.topics[0].partitions[0].offset)
    )
  }
}

export const read = <A>(
  reading: Reading<A>,
  from: Position | undefined
): Stream.Stream<Chunk<A, Position>, ConnectorError> => {
  const reader = new Reader(reading)
  const chunks = Stream.fromEffectRepeat(Effect.suspend(() => reader.next()))
  return Stream.concat(Stream.fromEffect(reader.start(from)), Stream.filter(chunks, (chunk) => chunk !== undefined))
}
