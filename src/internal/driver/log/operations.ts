/** What an entry of the log holds: the calls that the program made on its inputs, in their order. */
import * as Timestamp from "../../../Timestamp.ts"
import * as Wire from "../../../Wire.ts"
import { type Codec, codecOf, isPlain, refuse, shapeOf, storedReaderOf, storedShapeOf } from "../../value/index.ts"
import type { Target } from "../targets.ts"

const Tag = { inputs: 0, write: 1, send: 2, advance: 3 } as const

/** The most that one write may hold, and all the sends that wait for a commit. */
export const mostBytes = 2 ** 26

export const tooLarge = (): Error =>
  refuse(`a commit takes up to ${mostBytes / 2 ** 20} MiB of records under checkpoints; commit more often`)

export interface InputRecords {
  readonly target: Target
  readonly records: ReadonlyArray<unknown>
}

export type Operation =
  | {
    readonly _tag: "Write" | "Send"
    readonly id: string | undefined
    readonly time: unknown
    readonly inputs: Array<InputRecords>
  }
  | { readonly _tag: "Advance"; readonly target: Target; readonly times: ReadonlyArray<unknown> }

/** A class or a declared type may refuse to be made from what was written for it, and no replay could get past that. */
const recordWriterOf = ({ schema }: Target): Codec<unknown>["write"] => {
  const { read, write } = codecOf(schema)
  return isPlain(shapeOf(schema)) ? write : (writer, record) => {
    const start = writer.length
    write(writer, record)
    read(new Wire.Reader(writer.written().subarray(start)))
  }
}

/** Writes the operations of this run's inputs. */
export class Encoder {
  private readonly targets: ReadonlyArray<Target>
  private readonly records: ReadonlyArray<Codec<unknown>["write"]>
  private readonly times: ReadonlyArray<Codec<unknown>>
  private readonly ofTimes: Wire.Writer = new Wire.Writer()
  private scratch: Wire.Writer = new Wire.Writer()

  constructor(targets: ReadonlyArray<Target>) {
    this.targets = targets
    this.records = targets.map(recordWriterOf)
    this.times = targets.map(({ timestamp }) => codecOf(timestamp.schema))
  }

  /** Says what the numbers and the bytes of later operations mean, and where each input is. */
  inputs(writer: Wire.Writer): void {
    writer.u8(Tag.inputs)
    writer.u32(this.targets.length)
    for (const { name, schema, timestamp } of this.targets) {
      for (const text of [name, storedShapeOf(schema), timestamp.name, storedShapeOf(timestamp.schema)]) {
        writer.string(text)
      }
    }
    for (const target of this.targets) this.advance(writer, target, target.inlet.times)
  }

  advance(writer: Wire.Writer, { index }: Target, times: ReadonlyArray<unknown>): void {
    const bytes = this.frontier(index, times)
    writer.u8(Tag.advance)
    writer.u32(index)
    writer.u32(bytes.length)
    writer.bytes(bytes)
  }

  /** Throws if a time does not fit its Schema. The bytes last until the next call. */
  frontier(index: number, times: ReadonlyArray<unknown>): Uint8Array {
    const writer = this.ofTimes
    writer.reset()
    writer.u32(times.length)
    for (const time of times) this.times[index].write(writer, time)
    return writer.written()
  }

  /** Apart from the log, since a record may yet be refused. The bytes last until the next call. */
  send(target: Target, time: unknown, records: Iterable<unknown>): Uint8Array {
    const writer = this.fresh()
    writer.u8(Tag.send)
    writer.u32(target.index)
    this.times[target.index].write(writer, time)
    this.list(writer, target, records)
    return writer.written()
  }

  /** Begins a write, to which `add` adds each input's records. */
  write(id: string | undefined, time: number, inputs: number): Wire.Writer {
    const writer = this.fresh()
    writer.u8(Tag.write)
    writer.string(id ?? "")
    writer.f64(time)
    writer.u32(inputs)
    return writer
  }

  add(writer: Wire.Writer, target: Target, records: Iterable<unknown>): void {
    writer.u32(target.index)
    this.list(writer, target, records)
  }

  /** A flag before each record and not a count, so that an endless iterable meets the limit. */
  private list(writer: Wire.Writer, { index }: Target, records: Iterable<unknown>): void {
    const write = this.records[index]
    for (const record of records) {
      writer.u8(1)
      write(writer, record)
      if (writer.length > mostBytes) throw tooLarge()
    }
    writer.u8(0)
  }

  private fresh(): Wire.Writer {
    if (this.scratch.length > 2 ** 16) this.scratch = new Wire.Writer()
    this.scratch.reset()
    return this.scratch
  }
}

/** An input as the run that wrote the log had it. */
interface Logged {
  readonly target: Target | undefined
  /** The name of its `Timestamp`. */
  readonly order: string
  readonly record: (reader: Wire.Reader) => unknown
  readonly time: (reader: Wire.Reader) => unknown
}

/** A Schema that cannot read the old bytes matters only if there are some. */
const readerOf = (subject: string, shape: string, schema: Target["schema"]): Logged["record"] => {
  const stored = storedReaderOf({ version: 2, shape }, schema)
  if (!("difference" in stored)) return (reader) => stored.read(reader)
  return () => {
    throw new Error(
      `the Schema of ${subject} was ${shape}, and is now ${storedShapeOf(schema)} (${stored.difference}); `
        + "start the program as it was and stop it well, which leaves nothing to replay"
    )
  }
}

/** Reads operations for this run's inputs, whichever run wrote them. It throws if they are not for this program. */
export class Decoder {
  /** The latest numbered time of an input that this run does not have. */
  latestOfGone: number = -Infinity
  private readonly targets: ReadonlyArray<Target>
  private logged: ReadonlyArray<Logged> = []

  constructor(targets: ReadonlyArray<Target>) {
    this.targets = targets
  }

  /** Whether the latest list of inputs has this one. */
  knows(target: Target): boolean {
    return this.logged.some((input) => input.target === target)
  }

  /** Nothing, for an operation that only the decoder needs. */
  read(reader: Wire.Reader): Operation | undefined {
    const tag = reader.u8()
    if (tag === Tag.write) {
      const [id, time] = [reader.string() || undefined, reader.f64()]
      const inputs: Array<InputRecords> = []
      for (let left = reader.u32(); left > 0; left--) this.records(reader, this.named(reader), inputs)
      return { _tag: "Write", id, time, inputs }
    }
    if (tag === Tag.inputs) {
      this.logged = Array.from({ length: reader.count(16) }, () => this.input(reader))
      return undefined
    }
    const input = this.named(reader)
    if (tag === Tag.send) {
      return { _tag: "Send", id: undefined, time: input.time(reader), inputs: this.records(reader, input, []) }
    }
    if (tag !== Tag.advance) throw reader.error(`there is no operation ${tag}`)
    const [frontier, { order, target, time }] = [new Wire.Reader(reader.bytes(reader.u32())), input]
    const length = frontier.u32()
    // Only a time that is the one value of its Schema takes no bytes.
    if (length > frontier.remaining + 1) throw reader.error(`a frontier cannot have ${length} times`)
    if (target !== undefined) return { _tag: "Advance", target, times: Array.from({ length }, () => time(frontier)) }
    if (length > 0 && order === Timestamp.number.name) this.latestOfGone = Math.max(this.latestOfGone, frontier.f64())
    return undefined
  }

  private named(reader: Wire.Reader): Logged {
    const index = reader.u32()
    if (index >= this.logged.length) throw reader.error(`there is no input ${index}`)
    return this.logged[index]
  }

  private input(reader: Wire.Reader): Logged {
    const [name, shape, order, timeShape] = [reader.string(), reader.string(), reader.string(), reader.string()]
    const target = this.targets.find((target) => target.name === name)
    if (target === undefined) {
      const record = (): never => {
        throw new Error(
          `it has records for the input "${name}", which is missing from this dataflow; start the program as it was `
            + "and stop it well, which leaves nothing to replay"
        )
      }
      return { target, order, record, time: record }
    }
    const { schema, timestamp } = target
    if (order !== timestamp.name) {
      throw new Error(`the times of the input "${name}" were of the order ${order}, and are now of ${timestamp.name}`)
    }
    return {
      target,
      order,
      record: readerOf(`the input "${name}"`, shape, schema),
      time: readerOf(`the times of the input "${name}"`, timeShape, timestamp.schema)
    }
  }

  private records(reader: Wire.Reader, { record, target }: Logged, inputs: Array<InputRecords>): Array<InputRecords> {
    const records: Array<unknown> = []
    while (reader.u8() !== 0) records.push(record(reader))
    if (records.length > 0) inputs.push({ target: target!, records })
    return inputs
  }
}
