/** What a checkpointed sink must remember for longer than its stream may keep messages. */
import { DiscardPolicy, JetStreamApiCodes, type StreamConfig } from "@nats-io/jetstream"
import * as Effect from "effect/Effect"
import { type ConnectorError, fail, fenced } from "../../../internal/io/connector/index.ts"
import { type Client, codeOf } from "./client.ts"

const STREAM = "DATAFLOW_SINKS"
const PREFIX = "_DATAFLOW.sinks"

export interface Entry {
  readonly epoch: number
  /** The number of the last batch that was published whole. */
  readonly batches: number
}

const MAX_BYTES_REQUIRED = 10113
/** Room for some 30,000 runs. The server sets it aside, so it is asked for only where an account demands a limit. */
const MAX_BYTES = 1 << 22

export const ensureLedger = (client: Client, replicas: number): Effect.Effect<unknown, ConnectorError> => {
  const config = { name: STREAM, subjects: [`${PREFIX}.*`], max_msgs_per_subject: 1, num_replicas: replicas }
  const add = (limits: Partial<StreamConfig>): Effect.Effect<unknown, ConnectorError> =>
    client.ask(() => client.manager.streams.add({ ...config, ...limits }))
  return client.info(STREAM).pipe(
    Effect.catchIf(({ kind }) => kind === "NotFound", () => add({})),
    // When it is full it must refuse a new run, and not forget an old one.
    Effect.catchIf(
      ({ cause }) => codeOf(cause) === MAX_BYTES_REQUIRED,
      () => add({ max_bytes: MAX_BYTES, discard: DiscardPolicy.New })
    ),
    Effect.catch(({ kind, reason }) =>
      fail(client.target, kind, `the sink's own stream ${STREAM} cannot be made: ${reason}`)
    )
  )
}

/** One run's entry, which only its latest attempt can change. */
export class Ledger {
  private readonly client: Client
  private readonly subject: string
  private readonly epoch: number

  constructor(client: Client, run: string, epoch: number) {
    this.client = client
    this.subject = `${PREFIX}.${run}`
    this.epoch = epoch
  }

  /** Fails if a later attempt has written it. */
  read(): Effect.Effect<(Entry & { readonly sequence: number }) | undefined, ConnectorError> {
    return Effect.flatMap(this.client.last(STREAM, this.subject), (message) => {
      const entry = message === null ? undefined : { ...message.json<Entry>(), sequence: message.seq }
      return entry !== undefined && entry.epoch > this.epoch ? fenced(this.client.target) : Effect.succeed(entry)
    })
  }

  /** Claims the entry and raises its count to at least `batches`. Gives the count. */
  record(batches: number): Effect.Effect<number, ConnectorError> {
    const { client, epoch, subject } = this
    const swap = Effect.flatMap(this.read(), (known) => {
      const entry: Entry = { epoch, batches: Math.max(batches, known?.batches ?? 0) }
      const expect = { lastSubjectSequence: known?.sequence ?? 0 }
      return Effect.as(
        client.once(() => client.jetstream.publish(subject, JSON.stringify(entry), { expect })),
        entry.batches
      )
    })
    return client.patiently(
      Effect.retry(swap, { while: ({ cause }) => codeOf(cause) === JetStreamApiCodes.StreamWrongLastSequence })
    )
  }
}
