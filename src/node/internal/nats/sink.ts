/**
 * Publishes to a subject. JetStream cannot hold a message back, so under checkpoints the messages wait in memory, go into
 * the checkpoint as one batch, and are published by the commit. Every attempt at a batch thus sends the very same ones.
 */
import type { StreamConfig } from "@nats-io/jetstream"
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { type ConnectorError, fail, printer, uniqueId } from "../../../internal/io/connector/index.ts"
import { Problem, toJsonText } from "../../../internal/io/formats/index.ts"
import { encodedShapeOf } from "../../../internal/value/index.ts"
import type { OpenOptions, Writer } from "../../../Sink.ts"
import { type Client, covers } from "./client.ts"
import { ensureLedger, Ledger } from "./ledger.ts"
import { Batch, type Destination, HEADER_BYTES, progressOf, publish, windowAt } from "./publish.ts"

export const State = Schema.Struct({ version: Schema.Literal(1), run: Schema.String, number: Schema.Int, batch: Batch })
export type State = typeof State.Type

type Print = (records: ReadonlyArray<unknown>) => Effect.Effect<Array<string>, ConnectorError>

const MAX_HELD_CHARACTERS = 2 ** 27
const EMPTY: Batch = { id: "", after: 0, messages: [] }

/** A message that the server would refuse is refused here, before a checkpoint can include it. */
const printerFor = (client: Client, config: StreamConfig, schema: Schema.Codec<unknown, unknown>): Print => {
  const limits = [client.connection.info?.max_payload ?? 0, config.max_msg_size].filter((limit) => limit > 0)
  const room = Math.min(...limits) - HEADER_BYTES - Buffer.byteLength(config.name)
  const print = toJsonText(encodedShapeOf(schema.ast))
  return printer(client.target, schema, (value) => {
    const text = print(value)
    if (typeof text !== "string" || 3 * text.length <= room || Buffer.byteLength(text) <= room) return text
    return new Problem(`it has ${Buffer.byteLength(text)} bytes, and a message has room for ${room}`)
  })
}

const directWriter = ({ client, subject }: Destination, print: Print): Writer<unknown, ConnectorError, State> => {
  const send = async (texts: ReadonlyArray<string>): Promise<void> => {
    for (let sent = 0; sent < texts.length;) {
      sent += (await Promise.all(windowAt(texts, sent).map((text) => client.jetstream.publish(subject, text)))).length
    }
  }
  return {
    write: (records) => Effect.flatMap(print(records), (texts) => client.once(() => send(texts))),
    prepare: Effect.succeed({ version: 1, run: "", number: 0, batch: EMPTY }),
    commit: () => Effect.void,
    finish: Effect.void
  }
}

const heldWriter = Effect.fnUntraced(function*(
  destination: Destination,
  print: Print,
  { epoch = 0, from }: OpenOptions<State>
): Effect.fn.Return<Writer<unknown, ConnectorError, State>, ConnectorError> {
  const { client, stream } = destination
  const run = from?.run ?? uniqueId()
  const ledger = new Ledger(client, run, epoch)
  if (from !== undefined && (yield* ledger.read()) === undefined) {
    return yield* fail(client.target, "Changed", "this server has no record of the run that the checkpoint is of")
  }
  let number = Math.max(from?.number ?? 0, yield* ledger.record(0))
  let held: Array<string> = []
  let size = 0

  const write = Effect.fnUntraced(function*(records: ReadonlyArray<unknown>): Effect.fn.Return<void, ConnectorError> {
    for (const text of yield* print(records)) {
      held.push(text)
      size += text.length
    }
    if (size <= MAX_HELD_CHARACTERS) return
    return yield* fail(client.target, "Invalid", "over 128 MiB of messages wait for a checkpoint; take them more often")
  })
  const prepare = Effect.gen(function*() {
    const messages = held
    held = []
    size = 0
    if (messages.length === 0) return State.make({ version: 1, run, number, batch: EMPTY })
    const after = (yield* client.info(stream)).state.last_seq
    return { version: 1, run, number: ++number, batch: { id: uniqueId(), after, messages } } satisfies State
  })
  const commit = Effect.fnUntraced(function*({ batch, number }: State): Effect.fn.Return<void, ConnectorError> {
    const isPublished = Effect.map(ledger.read(), (entry) => (entry?.batches ?? 0) >= number)
    if (batch.messages.length === 0 || (yield* isPublished)) return
    const progress = yield* Effect.tap(progressOf(destination, batch), ledger.read())
    if (batch.id === from?.batch.id && progress.published === 0) {
      const { first_seq, last_seq } = (yield* client.info(stream)).state
      if (first_seq > batch.after + 1 || last_seq < batch.after) {
        return yield* fail(
          client.target,
          "Changed",
          "the stream has lost the messages that say how far the last commit got"
        )
      }
    }
    yield* publish(destination, batch, progress, ledger.read())
    yield* ledger.record(number)
  })
  return { write, prepare, commit, finish: Effect.void }
})

export const openWriter = Effect.fnUntraced(function*(
  client: Client,
  subject: string,
  schema: Schema.Codec<unknown, unknown>,
  options: OpenOptions<State>
): Effect.fn.Return<Writer<unknown, ConnectorError, State>, ConnectorError> {
  const [stream] = yield* client.ask(() => client.manager.streams.names(subject).next())
  if (stream === undefined) return yield* fail(client.target, "NotFound", "no stream takes this subject")
  const { config } = yield* client.info(stream)
  const destination = { client, stream, subject }
  const print = printerFor(client, config, schema)
  if (config.no_ack) {
    return yield* fail(client.target, "Invalid", `${stream} has no_ack set, so it does not say what it has stored`)
  }
  if (!options.checkpointed) return directWriter(destination, print)
  if (config.retention !== "limits") {
    const reason = `the retention of ${stream} is "${config.retention}", so it cannot say what has been published`
    return yield* fail(client.target, "Invalid", reason)
  }
  if (config.subject_transform !== undefined && covers(config.subject_transform.src || ">", subject)) {
    const reason = `${stream} stores it under another subject, so it cannot say what has been published; `
      + "publish to a subject that its subject_transform leaves alone"
    return yield* fail(client.target, "Invalid", reason)
  }
  yield* ensureLedger(client, config.num_replicas)
  return yield* heldWriter(destination, print, options)
})
