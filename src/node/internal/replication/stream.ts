/** The conversation while a slot is read: the server's changes and keepalives, and the reports that answer them. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { DecodeError } from "../../../DataflowError.ts"
import { type ConnectorError, fail } from "../../../internal/io/connector/index.ts"
import { quote } from "../../../internal/io/sql/index.ts"
import type { Walsender } from "./client.ts"
import type { Feed } from "./feed.ts"
import { type Decoder, positionAt } from "./pgoutput.ts"
import { printPosition } from "./slot.ts"

const [DATA, KEEPALIVE, REPORT] = Array.from("wkr", (letter) => letter.charCodeAt(0))
/** A data message has its kind, two positions and the server's clock before that of `pgoutput`. */
const HEADER_BYTES = 25
const KEEPALIVE_BYTES = 18
const REPORT_MILLIS = 500
const POSTGRES_EPOCH = Date.UTC(2000, 0, 1)

export class ChangeStream {
  /** The end of the log that the server has read, as it last said. */
  private heard: number = 0
  /** How many reports have gone out since anything came. */
  private silence: number = 0
  private readonly walsender: Walsender
  private readonly decoder: Decoder

  constructor(walsender: Walsender, decoder: Decoder) {
    this.walsender = walsender
    this.decoder = decoder
  }

  /**
   * Lets the server forget the log before `acknowledged`. Zero acknowledges nothing, and routine reports say that: a
   * server that is shutting down would otherwise wait for a checkpoint that it may have to store itself.
   */
  report(acknowledged: number, wantsAnswer: boolean = false): void {
    const message = Buffer.alloc(34)
    message[0] = REPORT
    message.writeBigUInt64BE(BigInt(this.heard), 1)
    message.writeBigUInt64BE(BigInt(acknowledged), 9)
    message.writeBigUInt64BE(BigInt(acknowledged), 17)
    message.writeBigInt64BE(BigInt(Date.now() - POSTGRES_EPOCH) * 1000n, 25)
    message[33] = Number(wantsAnswer)
    this.walsender.send(message)
  }

  /** Reads the transactions that commit from `position` on. Reports count from `onStart` on. */
  read(
    target: string,
    slot: string,
    publication: string,
    position: number,
    onStart: () => void
  ): Effect.Effect<never, ConnectorError> {
    const options = `proto_version '1', publication_names '${quote(publication)}'`
    const start = `START_REPLICATION SLOT ${quote(slot)} LOGICAL ${printPosition(position)} (${options})`
    return Effect.andThen(
      this.walsender.copy(start, this.receive, onStart),
      fail(target, "Unreachable", "PostgreSQL cannot be reached: the server is shutting down")
    )
  }

  /** Reports regularly, even while the feed is full, and fails if the server has stopped answering. */
  keepAlive(target: string, feed: Feed, timeout: Duration.Duration): Effect.Effect<never, ConnectorError> {
    const beat = Effect.suspend(() => {
      this.silence = feed.isPaused ? 0 : this.silence + 1
      this.report(0, this.silence > 0)
      return (this.silence - 1) * REPORT_MILLIS < Duration.toMillis(timeout)
        ? Effect.void
        : fail(target, "Unreachable", `the server did not answer within ${Duration.format(timeout)}`)
    })
    return Effect.forever(Effect.delay(beat, REPORT_MILLIS))
  }

  private readonly receive = (message: Buffer): void => {
    this.silence = 0
    if (message[0] === DATA) return this.decoder.decode(message, HEADER_BYTES)
    if (message[0] !== KEEPALIVE) return
    if (message.length < KEEPALIVE_BYTES) {
      throw new DecodeError({ reason: "a keepalive is cut short", offset: message.length })
    }
    this.decoder.reach(this.heard = positionAt(message, 1))
    if (message[17] === 1) this.report(0)
  }
}
