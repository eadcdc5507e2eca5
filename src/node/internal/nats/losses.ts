/**
 * Messages that were removed before they were read. A stream keeps nothing of them but a gap in its numbers.
 *
 * Where its limits have overtaken a reader of all of it, that is an error. A gap further in is only reported, since a stream
 * that keeps each subject's latest makes those all the time. So is any gap under a filter, as it may have held no match.
 */
import type { StreamConfig, StreamState } from "@nats-io/jetstream"
import * as Effect from "effect/Effect"
import type { ConnectorError } from "../../../internal/io/connector/index.ts"
import { Problem } from "../../../internal/io/formats/index.ts"
import type { Gap, RowError } from "../../../Source.ts"
import { type Client, covers } from "./client.ts"

export interface Lost {
  readonly rejected: ReadonlyArray<RowError>
  readonly missed: ReadonlyArray<Gap>
}

const nothing: Lost = { rejected: [], missed: [] }

/** A longer list of gaps is not asked for. */
const MOST_LISTED = 100_000

export class Losses {
  private readonly client: Client
  private readonly stream: string
  private readonly filter: string
  private readonly readsAll: boolean
  /** Gaps inside the stream up to here are taken to be from before the source first started. */
  private readonly horizon: number

  constructor(client: Client, config: StreamConfig, filter: string, horizon: number) {
    const { mirror, sources = [], subject_transform, subjects = [] } = config as Partial<StreamConfig>
    const isPlain = mirror === undefined && sources.length === 0 && subject_transform === undefined
    this.client = client
    this.stream = config.name
    this.filter = filter
    this.readsAll = filter === ">" || (isPlain && subjects.every((subject) => covers(filter, subject)))
    this.horizon = horizon
  }

  /** What was lost after one number and up to another, of which those given, in order, were read. */
  between(from: number, to: number, read: ReadonlyArray<number>): Effect.Effect<Lost, ConnectorError> {
    if (to - from === read.length) return Effect.succeed(nothing)
    const { filter, stream } = this
    return Effect.map(this.client.info(stream), ({ state: { first_seq } }) => {
      const skipped = read.findIndex((seq, i) => seq !== from + 1 + i)
      const [first, last] = [from + 1 + (skipped < 0 ? read.length : skipped), Math.min(first_seq - 1, to)]
      if (!this.readsAll) {
        const reason = `messages ${first} to ${last} were removed unread, and some may have matched ${filter}`
        return first > last ? nothing : { rejected: [], missed: [{ source: stream, reason }] }
      }
      const overtaken = new Problem(`messages up to ${last} were removed before they were all read`)
      const after = Math.max(first - 1, last, this.horizon)
      const count = to - after - read.filter((seq) => seq > after).length
      const reason = `${count} of messages ${after + 1} to ${to} were removed before they were read`
      return {
        rejected: first > last ? [] : [overtaken.at(stream, first, "")],
        missed: count > 0 ? [{ source: stream, reason }] : []
      }
    })
  }

  /** Under a filter, gaps inside the stream look like other subjects' messages. So a reader that resumes asks for them. */
  whileAway(sequence: number, state: StreamState): Effect.Effect<Array<Gap>, ConnectorError> {
    const { client, filter, stream } = this
    // The server leaves out what is zero.
    const { last_seq = 0, num_deleted = 0 } = state as Partial<StreamState>
    if (this.readsAll || num_deleted === 0 || last_seq <= sequence) return Effect.succeed([])
    const gap = (count: string): Gap => ({
      source: stream,
      reason: `${count} of the messages after ${sequence} were removed unread, and some may have matched ${filter}`
    })
    if (num_deleted > MOST_LISTED) return Effect.succeed([gap(`up to ${num_deleted}`)])
    return Effect.map(client.ask(() => client.manager.streams.info(stream, { deleted_details: true })), ({ state }) => {
      const count = (state.deleted ?? []).filter((seq) => seq > sequence).length
      return count === 0 ? [] : [gap(String(count))]
    })
  }
}
