/**
 * Publishes a batch so that each message is stored once and in order, however many processes try, at whatever times.
 *
 * A message's header names its batch and its index, so the subject itself says how far a batch has got. A window of
 * messages is then sent as a chain: the server stores the first only if the subject is still as it was seen, and each
 * other only directly after the one before. A broken chain stores a prefix. Message ids are new in every window, so
 * the server's duplicate window plays no part.
 */
import { JetStreamApiCodes, type StoredMsg } from "@nats-io/jetstream"
import { headers } from "@nats-io/transport-node"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type ConnectorError, fail, uniqueId } from "../../../internal/io/connector/index.ts"
import { type Client, codeOf, errorOf } from "./client.ts"

export interface Destination {
  readonly client: Client
  readonly stream: string
  readonly subject: string
}

export const Batch = Schema.Struct({
  id: Schema.String,
  /** None of the messages is in the stream at or before this sequence number. */
  after: Schema.Int,
  messages: Schema.Array(Schema.String)
})
export type Batch = typeof Batch.Type

/** How far a batch had got when the subject's last message was `tail`. */
export interface Progress {
  readonly published: number
  readonly tail: number
}

const HEADER = "Dataflow-Message"
const WRONG_LAST_MESSAGE_ID = 10070
/** Room for the headers, besides the stream's name. */
export const HEADER_BYTES = 320
const WINDOW = 256
/** All of a window's requests must be answered within the time for one. */
const WINDOW_CHARACTERS = 1 << 22
const MAX_FRUITLESS = 100

/** The messages that are sent together. */
export const windowAt = (messages: ReadonlyArray<string>, from: number, most: number = WINDOW): Array<string> => {
  let room = WINDOW_CHARACTERS
  return messages.slice(from, from + most).filter((text, i) => (room -= text.length) >= 0 || i === 0)
}

const countIn = ({ id }: Batch, message: StoredMsg): number => {
  const [batch, index] = (message.header?.get(HEADER) ?? "").split(" ")
  return batch === id ? Number(index) + 1 : 0
}

/** Looks at what has come to the subject since it was `known`. */
export const progressOf = Effect.fnUntraced(function*(
  { client, stream, subject }: Destination,
  batch: Batch,
  known: Progress = { published: 0, tail: batch.after }
): Effect.fn.Return<Progress, ConnectorError> {
  const last = yield* client.last(stream, subject)
  if (last === null) return { published: known.published, tail: 0 }
  let published = Math.max(known.published, countIn(batch, last))
  // Where another publisher came last, ours are further back.
  for (let at = Math.max(known.tail, batch.after); countIn(batch, last) === 0 && at < last.seq;) {
    const message = yield* client.after(stream, subject, at)
    if (message === null || message.seq >= last.seq) break
    published = Math.max(published, countIn(batch, message))
    at = message.seq
  }
  return { published, tail: last.seq }
})

/** Sends one chain, and says how far it is known to have got. */
const sendWindow = async (
  { client, stream, subject }: Destination,
  { id, messages }: Batch,
  { published, tail }: Progress,
  size: number
): Promise<Progress & { readonly failure?: unknown }> => {
  const window = uniqueId()
  const results = await Promise.allSettled(
    windowAt(messages, published, size).map((text, i) => {
      const marks = headers()
      marks.set(HEADER, `${id} ${published + i}`)
      const link = i === 0 ? { lastSubjectSequence: tail } : { lastMsgID: `${window} ${i - 1}` }
      const expect = { streamName: stream, ...link }
      return client.jetstream.publish(subject, text, { headers: marks, msgID: `${window} ${i}`, expect })
    })
  )
  let progress = { published, tail }
  for (const result of results) {
    if (result.status === "rejected") return { ...progress, failure: result.reason }
    progress = { published: progress.published + 1, tail: result.value.seq }
  }
  return progress
}

const isConflict = (failure: unknown): boolean =>
  codeOf(failure) === JetStreamApiCodes.StreamWrongLastSequence || codeOf(failure) === WRONG_LAST_MESSAGE_ID ||
  codeOf(failure) === JetStreamApiCodes.StreamWrongLastSequenceUnknown

/**
 * `checkFence` must have passed since `from` was seen, and runs after each later look: the stream may have dropped what
 * a successor has published, but whatever one publishes after the check breaks the chain.
 */
export const publish = Effect.fnUntraced(function*(
  destination: Destination,
  batch: Batch,
  from: Progress,
  checkFence: Effect.Effect<unknown, ConnectorError>
): Effect.fn.Return<void, ConnectorError> {
  const { target } = destination.client
  let [progress, size, fruitless] = [from, WINDOW, 0]
  while (progress.published < batch.messages.length) {
    const before = progress
    const sent = yield* Effect.promise(() => sendWindow(destination, batch, before, size))
    // Any other message in the stream breaks a chain, so in a busy one they are kept short.
    size = Math.min(WINDOW, 2 * Math.max(1, sent.published - before.published))
    const error = "failure" in sent && !isConflict(sent.failure) ? errorOf(target)(sent.failure) : undefined
    if (error !== undefined && error.kind !== "Unreachable") return yield* error
    progress = "failure" in sent ? yield* Effect.tap(progressOf(destination, batch, sent), checkFence) : sent
    fruitless = progress.published > before.published ? 0 : fruitless + 1
    if (error !== undefined && fruitless > 2) return yield* error
    if (fruitless > MAX_FRUITLESS) {
      return yield* fail(
        target,
        "Refused",
        "other publishers keep getting there first, or the server maps the subject to another"
      )
    }
  }
})
