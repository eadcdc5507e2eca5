/** One request for a consumer's next messages. The official client bounds one by count or by bytes, and we need both. */
import { createInbox, millis, type Msg, nanos, type NatsConnection } from "@nats-io/transport-node"
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Stream from "effect/Stream"
import { reasonOf } from "../../../internal/io/formats/index.ts"

export interface Delivery {
  readonly data: Uint8Array
  readonly subject: string
  /** Its number in the stream, and among the consumer's deliveries. */
  readonly seq: number
  readonly delivery: number
  readonly time: number
  /** How many more the consumer has. */
  readonly pending: number
}

export interface Pull {
  readonly stream: string
  readonly consumer: string
  readonly batch: number
  /** Whether to wait a moment for messages that are not there yet. */
  readonly waits: boolean
}

const EXPIRES_MILLIS = 1_000
const PAUSE_MILLIS = 100

/** A server drops a connection that has 64 MiB waiting for it. A request has room for any one message, and this much. */
const SPARE_BYTES = 1 << 20

/** The subject for acknowledging a message describes it. Newer servers put a domain and an account first. */
const deliveryOf = ({ data, reply, subject }: Msg): Delivery => {
  const tokens = reply!.split(".")
  const [seq, delivery, time, pending] = tokens.slice(tokens.length === 9 ? 5 : 7).map(Number)
  return { data, subject, seq, delivery, time: millis(time), pending }
}

/** No messages, the time is up, or the request is full. */
const isOrdinary = (code: number | undefined, description: string): boolean =>
  code === 404 || code === 408 || /size exceeds|batch completed/i.test(description)

/** The messages of one request, as they come. However it ends, the reader finds out what is left by asking. */
export const pull = (
  connection: NatsConnection,
  { batch, consumer, stream, waits }: Pull,
  onFailure: (reason: string) => void
): Stream.Stream<Delivery> =>
  Stream.callback((queue) =>
    Effect.gen(function*() {
      const reply = createInbox()
      const subscription = yield* Effect.acquireRelease(
        Effect.try({ try: () => connection.subscribe(reply), catch: reasonOf }),
        (subscription) => Effect.sync(() => subscription.unsubscribe())
      )
      const receive = async (): Promise<void> => {
        const max_bytes = (connection.info?.max_payload ?? SPARE_BYTES) + SPARE_BYTES
        const request = { batch, max_bytes, ...waits ? { expires: nanos(EXPIRES_MILLIS) } : { no_wait: true } }
        connection.publish(`$JS.API.CONSUMER.MSG.NEXT.${stream}.${consumer}`, JSON.stringify(request), { reply })
        let left = batch
        for await (const message of subscription) {
          if (!message.reply) {
            const { code, description = "" } = message.headers ?? {}
            if (isOrdinary(code, description)) return
            throw new Error(`${code} ${description}`)
          }
          Queue.offerUnsafe(queue, deliveryOf(message))
          if (--left === 0) return
        }
      }
      yield* Effect.tryPromise({ try: receive, catch: reasonOf }).pipe(
        Effect.timeoutOrElse({ duration: 3 * EXPIRES_MILLIS, orElse: () => Effect.fail("no answer") })
      )
    }).pipe(
      Effect.catch((reason) => Effect.delay(Effect.sync(() => onFailure(reason)), PAUSE_MILLIS)),
      Effect.andThen(Queue.end(queue))
    )
  )
