/**
 * The capture log, version 2: the magic "EDFC", a `u32` version, and then entries. An entry is a `u32` length, a `u32`
 * checksum of its body, and the body: a kind and its fields.
 *
 * - header: the timestamp's name and a description of the Schema. It comes first.
 * - records: a time, and a batch in the columnar layout.
 * - frontier: a count and that many times. No later entry has a time that it has passed. The empty one ends the log.
 *
 * Version 1 is still read. It differs in its description and in the bytes of times and batches.
 */
import type * as Schema from "effect/Schema"
import { DecodeError } from "../../../DataflowError.ts"
import type { Timestamp } from "../../../Timestamp.ts"
import * as Wire from "../../../Wire.ts"
import type { Encodable } from "../../container/index.ts"
import { checksum, codecOf, storedShapeOf } from "../../value/index.ts"
import { describeVersion1, version1CodecOf } from "../../value/version1/index.ts"

const magic = 0x43464445
const version = 2
const Kind = { header: 0, records: 1, frontier: 2 } as const

const maxEntryBytes: number = 256 * 1024 * 1024

export type Entry =
  | { readonly _tag: "Records"; readonly time: unknown; readonly container: unknown }
  | { readonly _tag: "Frontier"; readonly times: ReadonlyArray<unknown> }

/** What a log holds. */
export interface Contents {
  readonly timestamp: Timestamp<unknown>
  readonly schema: Schema.Schema<unknown>
  readonly batches: Encodable<unknown>
}

export class LogWriter {
  private readonly contents: Contents
  private readonly body: Wire.Writer = new Wire.Writer()

  constructor(contents: Contents) {
    this.contents = contents
  }

  header(): Uint8Array {
    const start = new Wire.Writer()
    start.u32(magic)
    start.u32(version)
    this.body.u8(Kind.header)
    this.body.string(this.contents.timestamp.name)
    this.body.string(storedShapeOf(this.contents.schema))
    start.bytes(this.seal())
    return start.written()
  }

  entry(entry: Entry): Uint8Array {
    const { body, contents: { batches, timestamp } } = this
    const times = codecOf(timestamp.schema)
    if (entry._tag === "Records") {
      body.u8(Kind.records)
      times.write(body, entry.time)
      batches.encode(entry.container, body)
    } else {
      body.u8(Kind.frontier)
      body.u32(entry.times.length)
      for (const time of entry.times) times.write(body, time)
    }
    return this.seal()
  }

  private seal(): Uint8Array {
    const body = this.body.written()
    if (body.length > maxEntryBytes) {
      throw new Error(`a batch of ${body.length} bytes is over the limit of ${maxEntryBytes}`)
    }
    const bytes = new Uint8Array(8 + body.length)
    const view = new DataView(bytes.buffer)
    view.setUint32(0, body.length, true)
    view.setUint32(4, checksum(body), true)
    bytes.set(body, 8)
    this.body.reset()
    return bytes
  }
}

/** Takes a log's bytes in pieces of any size. It holds only what has arrived, whatever a length claims. */
export class LogReader {
  private readonly contents: Contents
  private buffer: Uint8Array = new Uint8Array(0)
  private start: number = 0
  private end: number = 0
  /** Of `start`, in the whole log. */
  private offset: number = 0
  private version: number = version
  private expects: "magic" | "header" | "entry" | "nothing" = "magic"

  constructor(contents: Contents) {
    this.contents = contents
  }

  append(bytes: Uint8Array): void {
    const size = this.end - this.start
    if (this.end + bytes.length > this.buffer.length) {
      const needed = size + bytes.length
      const target = 2 * needed <= this.buffer.length ? this.buffer : new Uint8Array(2 * needed)
      target.set(this.buffer.subarray(this.start, this.end))
      this.buffer = target
      this.start = 0
      this.end = size
    }
    this.buffer.set(bytes, this.end)
    this.end += bytes.length
  }

  /** The next entry, if all of it has arrived. Throws `DecodeError`. */
  next(): Entry | undefined {
    while (this.end > this.start) {
      if (this.expects === "nothing") throw this.error("there are bytes after the end of the capture")
      const reader = new Wire.Reader(this.buffer.subarray(this.start, this.end))
      if (reader.remaining < 8) return undefined
      const [first, second] = [reader.u32(), reader.u32()]
      if (this.expects === "magic") {
        if (first !== magic) throw this.error("this is not a capture")
        if (second !== 1 && second !== version) {
          throw this.error(`this capture has version ${second}, and only 1 and ${version} are known`)
        }
        this.version = second
        this.advance(8, "header")
        continue
      }
      if (first > maxEntryBytes) throw this.error(`an entry of ${first} bytes is over the limit of ${maxEntryBytes}`)
      if (reader.remaining < first) return undefined
      const body = reader.bytes(first)
      if (checksum(body) !== second) throw this.error("an entry is corrupt: its checksum does not match")
      const entry = this.parse(new Wire.Reader(body))
      this.advance(8 + first, entry?._tag === "Frontier" && entry.times.length === 0 ? "nothing" : "entry")
      if (entry !== undefined) return entry
    }
    return undefined
  }

  /** Call when the bytes have ended and `next` has nothing more. */
  finish(): void {
    if (this.expects !== "nothing") throw this.error("the capture is cut short")
  }

  error(reason: string): DecodeError {
    return new DecodeError({ reason, offset: this.offset })
  }

  private parse(body: Wire.Reader): Entry | undefined {
    const { batches, schema, timestamp } = this.contents
    const kind = body.u8()
    if ((kind === Kind.header) !== (this.expects === "header")) throw this.error("the header is out of place")
    const times = (this.version === 1 ? version1CodecOf : codecOf)(timestamp.schema)
    if (kind === Kind.records) return { _tag: "Records", time: times.read(body), container: batches.decode(body) }
    if (kind === Kind.frontier) {
      return { _tag: "Frontier", times: Array.from({ length: body.count(1) }, () => times.read(body)) }
    }
    if (kind !== Kind.header) throw this.error(`there is no kind of entry ${kind}`)
    const held = `${body.string()} times and records ${body.string()}`
    const wanted = `${timestamp.name} times and records ${
      (this.version === 1 ? describeVersion1 : storedShapeOf)(schema)
    }`
    if (held !== wanted) throw this.error(`the capture has ${held}, but is being read with ${wanted}`)
    return undefined
  }

  private advance(bytes: number, expects: LogReader["expects"]): void {
    this.start += bytes
    this.offset += bytes
    this.expects = expects
  }
}
