/** Messages as bytes. A frame is a kind, and then either a control message or a dataflow's number and its traffic. */
import * as Schema from "effect/Schema"
import type * as Wire from "../../../Wire.ts"
import type { Encodable, Recyclable } from "../../container/index.ts"
import { readData, writeData } from "../../value/index.ts"
import type { Update } from "../progress/index.ts"
import { Control } from "./control.ts"
import type { Traffic } from "./messages.ts"

export const Kind = { control: 0, data: 1, progress: 2, credit: 3, charge: 4 } as const

/** Writes and reads one time. */
export interface TimeCodec {
  write(writer: Wire.Writer, time: unknown): void
  read(reader: Wire.Reader): unknown
}

type BatchCodec = Encodable<unknown> & Partial<Recyclable<unknown>>

/** What a dataflow's frames refer to by number. */
export interface Codecs {
  /** By location. */
  readonly times: ReadonlyArray<TimeCodec>
  /** By channel, with `undefined` for those that stay on a worker. */
  readonly channels: ReadonlyArray<{ readonly location: number; readonly codec: BatchCodec } | undefined>
}

export const writeControl = (writer: Wire.Writer, control: Control): void => {
  writer.u8(Kind.control)
  writeData(writer, control)
}

const refuseSurplus = (reader: Wire.Reader): void => {
  if (reader.remaining > 0) throw reader.error(`${reader.remaining} bytes follow the end of the frame`)
}

const isControl = Schema.is(Control)

/** Reads what follows the kind. */
export const readControl = (reader: Wire.Reader): Control => {
  const control = readData(reader)
  if (!isControl(control)) throw reader.error("not a control message")
  refuseSurplus(reader)
  return control
}

const kindOf = { Data: Kind.data, Progress: Kind.progress, Credit: Kind.credit, Charge: Kind.charge } as const

export const writeTraffic = (writer: Wire.Writer, dataflow: number, codecs: Codecs, traffic: Traffic): void => {
  writer.u8(kindOf[traffic._tag])
  writer.u32(dataflow)
  if (traffic._tag === "Progress") {
    writer.u32(traffic.updates.length)
    for (const { delta, location, time } of traffic.updates) {
      writer.u32(location)
      codecs.times[location].write(writer, time)
      writer.f64(delta)
    }
    return
  }
  writer.u32(traffic._tag === "Charge" ? traffic.source : traffic.channel)
  if (traffic._tag !== "Data") return writer.f64(traffic.amount)
  const { codec, location } = codecs.channels[traffic.channel]!
  codecs.times[location].write(writer, traffic.time)
  writer.f64(traffic.sequence)
  codec.encode(traffic.container, writer)
}

const readInteger = (reader: Wire.Reader): number => {
  const value = reader.f64()
  if (!Number.isSafeInteger(value)) throw reader.error(`${value} is not a count`)
  // Truncating lets V8 hold a small integer without boxing it.
  return Math.trunc(value)
}

const readUpdates = (reader: Wire.Reader, codecs: Codecs): Array<Update> => {
  const updates: Array<Update> = []
  for (let left = reader.count(12); left > 0; left--) {
    const location = reader.u32()
    if (location >= codecs.times.length) throw reader.error(`there is no location ${location}`)
    updates.push({ location, time: codecs.times[location].read(reader), delta: readInteger(reader) })
  }
  return updates
}

const readBody = (reader: Wire.Reader, kind: number, codecs: Codecs): Traffic => {
  if (kind === Kind.progress) return { _tag: "Progress", updates: readUpdates(reader, codecs) }
  if (kind === Kind.charge) return { _tag: "Charge", source: reader.u32(), amount: readInteger(reader) }
  if (kind !== Kind.data && kind !== Kind.credit) throw reader.error(`there is no kind of frame ${kind}`)
  const channel = reader.u32()
  const exchanged = codecs.channels[channel]
  if (exchanged === undefined) throw reader.error(`there is no exchange on channel ${channel}`)
  if (kind === Kind.credit) return { _tag: "Credit", channel, amount: readInteger(reader) }
  const time = codecs.times[exchanged.location].read(reader)
  return { _tag: "Data", channel, time, sequence: readInteger(reader), container: exchanged.codec.decode(reader) }
}

/** Reads what follows the kind and the dataflow's number. Throws `DecodeError`. */
export const readTraffic = (reader: Wire.Reader, kind: number, codecs: Codecs): Traffic => {
  const traffic = readBody(reader, kind, codecs)
  if (reader.remaining > 0 && traffic._tag === "Data") {
    codecs.channels[traffic.channel]!.codec.release?.(traffic.container)
  }
  refuseSurplus(reader)
  return traffic
}
