/**
 * Reads the messages of a stream that match one filter. The position is ours alone: consumers are short-lived, take no
 * acknowledgements, and are replaced from the position whenever one misbehaves or a delivery goes missing.
 */
import { AckPolicy, DeliverPolicy, type StreamConfig } from "@nats-io/jetstream"
import { nanos } from "@nats-io/transport-node"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { type ConnectorError, fail, type Parser } from "../../../internal/io/connector/index.ts"
import type { Chunk } from "../../../Source.ts"
import type { Client } from "./client.ts"
import { Losses, type Lost } from "./losses.ts"
import { type Delivery, pull } from "./pull.ts"

export const Position = Schema.Struct({
  version: Schema.Literal(1),
  /** No message up to this one is still to be read. */
  sequence: Schema.Int,
  /** The sequence number and time of the last that was read, by which to know the stream again. */
  witness: Schema.NullOr(Schema.Tuple([Schema.Int, Schema.Number])),
  /** Where to stop, if at all. */
  end: Schema.NullOr(Schema.Int)
})
export type Position = typeof Position.Type

export interface Reading<A> {
  readonly client: Client
  readonly stream: string
  readonly filter: string
  readonly follow: boolean
  /** Though it follows, this run is to end with what is there. */
  readonly suspendsAtEnd: boolean
  readonly parse: Parser<A>
  readonly backlog: (messages: number) => void
}

const BATCH = 1024
const ABANDONED_MILLIS = 60_000
/** So many consumers in a row that deliver nothing, though there are messages, are a fault of the server's setup. */
const MAX_BARREN = 5

/** A stream that was deleted and made again has the same name and the same sequence numbers. */
const checkSame = Effect.fnUntraced(function*(
  { client, stream }: Reading<unknown>,
  { sequence, witness }: Position
): Effect.fn.Return<void, ConnectorError> {
  const { state } = yield* client.info(stream)
  const message = witness && (yield* client.ask(() => client.manager.streams.getMessage(stream, { seq: witness[0] })))
  // The two ways in which the server tells a time are rounded differently.
  if (state.last_seq < sequence || (message && Math.abs(message.time.getTime() - witness[1]) > 1)) {
    return yield* fail(client.target, "Changed", "it has been replaced since it was last read")
  }
})

interface Subscription {
  readonly name: string
  readonly batch: number
  delivered: number
  /** How many more it had, as of the last delivery. */
  pending: number
}

class Reader<A> {
  private readonly reading: Reading<A>
  private readonly losses: Losses
  /** How long a consumer outlives its reader, in nanoseconds. */
  private readonly lifetime: number
  /** Where this run stops. */
  private readonly end: number
  private position: Position
  private consumer: Subscription | undefined = undefined
  private barren: number = 0
  /** Why the last request failed, if it did. */
  private failure: string | undefined = undefined

  constructor(reading: Reading<A>, config: StreamConfig, losses: Losses, position: Position, end: number) {
    this.reading = reading
    this.losses = losses
    this.lifetime = Math.min(nanos(ABANDONED_MILLIS), config.consumer_limits?.inactive_threshold || Infinity)
    this.end = end
    this.position = position
  }

  get isDone(): boolean {
    return this.position.sequence >= this.end
  }

  /** One request's worth. */
  round(): Stream.Stream<Chunk<A, Position>, ConnectorError> {
    return Stream.unwrap(Effect.map(this.connect(), (consumer) => {
      const { client, stream } = this.reading
      const before = consumer.delivered
      const inOrder = ({ delivery, pending }: Delivery): boolean => {
        const isNext = delivery === consumer.delivered + 1
        if (isNext) Object.assign(consumer, { delivered: delivery, pending })
        else this.discard()
        return isNext
      }
      const request = { stream, consumer: consumer.name, batch: consumer.batch, waits: this.end === Infinity }
      const onFailure = (reason: string): void => {
        this.failure = reason
        this.discard()
      }
      this.failure = undefined
      return pull(client.connection, request, onFailure).pipe(
        Stream.takeWhile(inOrder),
        Stream.chunks,
        Stream.mapEffect((messages) => this.take(messages)),
        Stream.takeUntil(() => this.isDone),
        Stream.concat(Stream.fromIterableEffect(Effect.suspend(() => this.settle(consumer.delivered - before))))
      )
    }))
  }

  /** The server drops an abandoned consumer by itself, so nothing waits for this. */
  discard(): void {
    const { client, stream } = this.reading
    if (this.consumer !== undefined) client.manager.consumers.delete(stream, this.consumer.name).catch(() => {})
    this.consumer = undefined
  }

  private connect(): Effect.Effect<Subscription, ConnectorError> {
    const { client, filter, stream } = this.reading
    if (this.consumer !== undefined) return Effect.succeed(this.consumer)
    const added = client.ask(() =>
      client.manager.consumers.add(stream, {
        ack_policy: AckPolicy.None,
        deliver_policy: DeliverPolicy.StartSequence,
        opt_start_seq: this.position.sequence + 1,
        inactive_threshold: this.lifetime,
        mem_storage: true,
        num_replicas: 1,
        ...filter !== ">" && { filter_subject: filter }
      })
    )
    return Effect.map(
      Effect.andThen(checkSame(this.reading, this.position), added),
      ({ config, name }) =>
        this.consumer = { name, batch: Math.min(BATCH, config.max_batch || Infinity), delivered: 0, pending: 0 }
    )
  }

  private take(delivered: ReadonlyArray<Delivery>): Effect.Effect<Chunk<A, Position>, ConnectorError> {
    const messages = delivered.filter(({ seq }) => seq > this.position.sequence && seq <= this.end)
    this.reading.backlog(delivered[delivered.length - 1].pending)
    const { rejected, ...content } = this.reading.parse(messages)
    const last = messages.at(-1)
    if (last !== undefined) this.position = { ...this.position, witness: [last.seq, last.time] }
    return Effect.map(
      this.advance(delivered[delivered.length - 1].seq, messages.map(({ seq }) => seq)),
      (lost) => ({ ...content, ...lost, rejected: [...lost.rejected, ...rejected], position: this.position })
    )
  }

  /** After a request that has left nothing pending: there is nothing more for now, or the consumer is not working. */
  private settle(delivered: number): Effect.Effect<Array<Chunk<A, Position>>, ConnectorError> {
    const { client, filter, stream } = this.reading
    if (delivered > 0) this.barren = 0
    if ((delivered > 0 && (this.consumer?.pending ?? 0) > 0) || this.isDone) return Effect.succeed([])
    return Effect.flatMap(
      // In this order: whatever the first answer counts, the second finds if it matches.
      Effect.all([client.info(stream), client.after(stream, filter, this.position.sequence)]),
      ([{ state }, next]) => {
        if (next === null) this.reading.backlog(0)
        const isSuspect = this.consumer === undefined || state.last_seq < this.position.sequence
        const passed = next === null ? state.last_seq : next.seq - 1
        return Effect.andThen(
          Effect.all([
            isSuspect ? checkSame(this.reading, this.position) : Effect.void,
            this.judge(next !== null && delivered === 0)
          ]),
          () => this.skipTo(passed)
        )
      }
    )
  }

  private skipTo(sequence: number): Effect.Effect<Array<Chunk<A, Position>>, ConnectorError> {
    if (sequence <= this.position.sequence) return Effect.succeed([])
    return Effect.map(this.advance(sequence, []), (lost) => [{ records: [], ...lost, position: this.position }])
  }

  /** Replaces a consumer that had messages to deliver and delivered none. */
  private judge(isBarren: boolean): Effect.Effect<void, ConnectorError> {
    this.barren = isBarren ? this.barren + 1 : 0
    if (isBarren) this.discard()
    return this.barren > MAX_BARREN
      ? fail(
        this.reading.client.target,
        "Refused",
        `its consumers deliver nothing${this.failure ? ` (${this.failure})` : ""}`
      )
      : Effect.void
  }

  /** Moves on, having read the messages of these numbers. */
  private advance(to: number, read: ReadonlyArray<number>): Effect.Effect<Lost, ConnectorError> {
    const from = this.position.sequence
    const sequence = Math.max(from, Math.min(to, this.end))
    this.position = { ...this.position, sequence }
    return this.losses.between(from, sequence, read)
  }
}

export const read = <A>(
  reading: Reading<A>,
  from: Position | undefined
): Stream.Stream<Chunk<A, Position>, ConnectorError> =>
  Stream.unwrap(Effect.gen(function*() {
    const { client, filter, follow, suspendsAtEnd, stream } = reading
    const { config, state } = yield* client.info(stream)
    if (config.retention !== "limits") {
      return yield* fail(client.target, "Invalid", `its retention is "${config.retention}", so it cannot be read again`)
    }
    // The stream's last number, since a server finds no last message where that one has been removed.
    const end = follow ? null : from?.end ?? state.last_seq
    const position: Position = { version: 1, sequence: Math.max(0, state.first_seq - 1), witness: null, ...from, end }
    const losses = new Losses(client, config, filter, from === undefined ? state.last_seq : 0)
    const reader = new Reader(reading, config, losses, position, end ?? (suspendsAtEnd ? state.last_seq : Infinity))
    yield* Effect.addFinalizer(() => Effect.sync(() => reader.discard()))
    if (from !== undefined && follow) yield* checkSame(reading, from)
    const missed = from === undefined || reader.isDone ? [] : yield* losses.whileAway(from.sequence, state)
    const rounds = Stream.fromEffectRepeat(Effect.sync(() => reader.isDone)).pipe(
      Stream.takeWhile((done) => !done),
      Stream.flatMap(() => reader.round())
    )
    // The first chunk is there to fix the end.
    return Stream.concat(Stream.succeed<Chunk<A, Position>>({ records: [], missed, position }), rounds)
  }))
