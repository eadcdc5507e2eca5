/**
 * Reads the messages of a stream that match one filter. The position is ours alone: consumers are short-lived, take no
 * acknowledgements, and are replaced from the position whenever one misbehaves or a delivery goes missing.
 */
import { AckPolicy, type Consumer, DeliverPolicy, type JsMsg } from "@nats-io/jetstream"
import { nanos } from "@nats-io/transport-node"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Schema from "effect/Schema"
import * as Stream from "effect/Stream"
import { type ConnectorError, fail, type Parser } from "../../../internal/io/connector/index.ts"
import { Problem } from "../../../internal/io/formats/index.ts"
import type { Chunk, RowError } from "../../../Source.ts"
import type { Client } from "./client.ts"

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
  readonly parse: Parser<A>
}

const PULL = { max_messages: 1024, expires: 1_000 }
const PAUSE_MILLIS = 100
const ABANDONED_MILLIS = 60_000
/** So many consumers in a row that deliver nothing, though there are messages, are a fault of the server's setup. */
const MAX_BARREN = 5

/** Whether some subject matches both. */
export const overlap = (a: string, b: string): boolean => {
  const [left, right] = [a.split("."), b.split(".")]
  for (let i = 0; i < Math.min(left.length, right.length); i++) {
    if (left[i] === ">" || right[i] === ">") return true
    if (left[i] !== right[i] && left[i] !== "*" && right[i] !== "*") return false
  }
  return left.length === right.length
}

const startOf = Effect.fnUntraced(function*(
  { client, filter, follow, stream }: Reading<unknown>,
  from: Position | undefined
): Effect.fn.Return<Position, ConnectorError> {
  const { config, state } = yield* client.info(stream)
  if (config.retention !== "limits") {
    return yield* fail(client.target, "Invalid", `its retention is "${config.retention}", so it cannot be read again`)
  }
  const end = follow ? null : from?.end ?? (yield* client.last(stream, filter))?.seq ?? 0
  if (from === undefined) return { version: 1, sequence: Math.max(0, state.first_seq - 1), witness: null, end }
  return { ...from, end }
})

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

/** The messages of one request, as they come. However it ends, the reader finds out what is left by asking. */
const pull = (consumer: Consumer, onFailure: () => void): Stream.Stream<JsMsg> =>
  Stream.callback((queue) =>
    Effect.gen(function*() {
      const messages = yield* Effect.acquireRelease(
        Effect.tryPromise(() => consumer.fetch(PULL)),
        (messages) => Effect.sync(() => messages.stop())
      )
      yield* Effect.tryPromise(async () => {
        for await (const message of messages) Queue.offerUnsafe(queue, message)
      }).pipe(Effect.timeout(3 * PULL.expires))
    }).pipe(Effect.catch(() => Effect.delay(Effect.sync(onFailure), PAUSE_MILLIS)), Effect.andThen(Queue.end(queue)))
  )

interface Subscription {
  readonly name: string
  readonly handle: Consumer
  delivered: number
}

class Reader<A> {
  private readonly reading: Reading<A>
  private position: Position
  private consumer: Subscription | undefined = undefined
  private barren: number = 0

  constructor(reading: Reading<A>, position: Position) {
    this.reading = reading
    this.position = position
  }

  get isDone(): boolean {
    return this.position.end !== null && this.position.sequence >= this.position.end
  }

  /** One request's worth. */
  round(): Stream.Stream<Chunk<A, Position>, ConnectorError> {
    return Stream.unwrap(Effect.map(this.connect(), (consumer) => {
      const before = consumer.delivered
      const inOrder = (message: JsMsg): boolean => {
        const isNext = message.info.deliverySequence === consumer.delivered + 1
        if (isNext) consumer.delivered++
        else this.discard()
        return isNext
      }
      return pull(consumer.handle, () => this.discard()).pipe(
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
        inactive_threshold: nanos(ABANDONED_MILLIS),
        mem_storage: true,
        num_replicas: 1,
        ...filter !== ">" && { filter_subject: filter }
      })
    )
    return Effect.map(
      Effect.andThen(checkSame(this.reading, this.position), added),
      (info) =>
        this.consumer = { name: info.name, handle: client.jetstream.consumers.getConsumerFromInfo(info), delivered: 0 }
    )
  }

  private take(delivered: ReadonlyArray<JsMsg>): Effect.Effect<Chunk<A, Position>, ConnectorError> {
    const { end, sequence } = this.position
    const messages = delivered.filter(({ seq }) => seq > sequence && seq <= (end ?? Infinity))
    const { rejected, ...content } = this.reading.parse(messages)
    const last = messages.at(-1)
    if (last !== undefined) this.position = { ...this.position, witness: [last.seq, last.time.getTime()] }
    return Effect.map(
      this.advance(delivered[delivered.length - 1].seq, messages.length),
      (lost) => ({ ...content, rejected: [...lost, ...rejected], position: this.position })
    )
  }

  /** After a request that was not filled: there is nothing more for now, or the consumer is not working. */
  private settle(delivered: number): Effect.Effect<Array<Chunk<A, Position>>, ConnectorError> {
    const { client, filter, stream } = this.reading
    if (delivered > 0) this.barren = 0
    if (delivered === PULL.max_messages || this.isDone) return Effect.succeed([])
    return Effect.flatMap(
      // In this order: whatever the first answer counts, the second finds if it matches.
      Effect.all([client.info(stream), client.after(stream, filter, this.position.sequence)]),
      ([{ state }, next]) => {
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
    return Effect.map(this.advance(sequence, 0), (rejected) => [{ records: [], rejected, position: this.position }])
  }

  /** Replaces a consumer that had messages to deliver and delivered none. */
  private judge(isBarren: boolean): Effect.Effect<void, ConnectorError> {
    this.barren = isBarren ? this.barren + 1 : 0
    if (isBarren) this.discard()
    return this.barren > MAX_BARREN
      ? fail(this.reading.client.target, "Refused", "its consumers deliver nothing")
      : Effect.void
  }

  /** Moves on, having read `count` messages. Those passed over may have been removed by the stream's limits. */
  private advance(to: number, count: number): Effect.Effect<Array<RowError>, ConnectorError> {
    const { client, stream } = this.reading
    const { end, sequence: from } = this.position
    const sequence = Math.max(from, Math.min(to, end ?? Infinity))
    this.position = { ...this.position, sequence }
    if (sequence - from === count) return Effect.succeed([])
    return Effect.map(client.info(stream), ({ state }) => {
      if (state.first_seq <= from + 1) return []
      const reason = `messages up to ${Math.min(state.first_seq - 1, sequence)} were removed before they were all read`
      return [new Problem(reason).at(stream, from + 1, "")]
    })
  }
}

export const read = <A>(
  reading: Reading<A>,
  from: Position | undefined
): Stream.Stream<Chunk<A, Position>, ConnectorError> =>
  Stream.unwrap(Effect.gen(function*() {
    const position = yield* startOf(reading, from)
    const reader = new Reader(reading, position)
    yield* Effect.addFinalizer(() => Effect.sync(() => reader.discard()))
    const rounds = Stream.fromEffectRepeat(Effect.sync(() => reader.isDone)).pipe(
      Stream.takeWhile((done) => !done),
      Stream.flatMap(() => reader.round())
    )
    // The first chunk is there to fix the end.
    return Stream.concat(Stream.succeed<Chunk<A, Position>>({ records: [], position }), rounds)
  }))
