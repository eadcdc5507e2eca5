/** A checkpoint as bytes. docs/checkpoint-format.md describes the layout. */
import * as Wire from "../../Wire.ts"
import type { Declaration, Part } from "../engine/runtime/states.ts"
import { checksum } from "../value/checksum.ts"

export const version = 1

/** "EDCP" */
const magic = 0x50434445

/** One encoded value, and what it belongs to. */
export interface Labelled {
  readonly name: string
  readonly shape: string
  readonly bytes: Uint8Array
}

export interface SavedState extends Declaration {
  /** By worker. */
  readonly parts: ReadonlyArray<Part>
}

export interface Snapshot {
  readonly id: number
  /** The run ended well, so its states have no parts. */
  readonly finished: boolean
  /** The job and its arguments. */
  readonly job: Labelled | undefined
  /** The sink and its prepared state. */
  readonly sink: Labelled | undefined
  readonly states: ReadonlyArray<SavedState>
}

/** Whole, and written in a version of the format that this one cannot read. */
export interface OtherVersion {
  readonly version: number
}

const writeBytes = (writer: Wire.Writer, bytes: Uint8Array): void => {
  writer.u32(bytes.length)
  writer.bytes(bytes)
}

const writeLabelled = (writer: Wire.Writer, value: Labelled | undefined): void => {
  writer.u8(value === undefined ? 0 : 1)
  if (value === undefined) return
  writer.string(value.name)
  writer.string(value.shape)
  writeBytes(writer, value.bytes)
}

export const encode = ({ finished, id, job, sink, states }: Snapshot): Uint8Array => {
  const writer = new Wire.Writer()
  writer.u32(magic)
  writer.u32(version)
  writer.f64(id)
  writer.u8(finished ? 1 : 0)
  writeLabelled(writer, job)
  writeLabelled(writer, sink)
  writer.u32(states.length)
  for (const { occurrence, operator, parts, placement, shape, state } of states) {
    writer.string(operator)
    writer.u32(occurrence)
    for (const text of [state, placement, shape]) writer.string(text)
    writer.u32(parts.length)
    for (const { bytes, count } of parts) {
      writer.u32(count)
      writeBytes(writer, bytes)
    }
  }
  writer.u32(checksum(writer.written()))
  return writer.written()
}

const readLabelled = (reader: Wire.Reader): Labelled | undefined =>
  reader.u8() === 0 ? undefined : { name: reader.string(), shape: reader.string(), bytes: reader.bytes(reader.u32()) }

const readState = (reader: Wire.Reader): SavedState => ({
  operator: reader.string(),
  occurrence: reader.u32(),
  state: reader.string(),
  placement: reader.string(),
  shape: reader.string(),
  parts: Array.from({ length: reader.count(8) }, () => ({ count: reader.u32(), bytes: reader.bytes(reader.u32()) }))
})

/** The result borrows the bytes. Throws `DecodeError` if they are torn or corrupt. */
export const decode = (bytes: Uint8Array): Snapshot | OtherVersion => {
  const body = bytes.subarray(0, Math.max(0, bytes.length - 4))
  const reader = new Wire.Reader(body)
  if (reader.u32() !== magic) throw reader.error("it does not start as a checkpoint does")
  if (new Wire.Reader(bytes.subarray(body.length)).u32() !== checksum(body)) throw reader.error("its checksum is wrong")
  const written = reader.u32()
  if (written !== version) return { version: written }
  const snapshot: Snapshot = {
    id: reader.f64(),
    finished: reader.u8() === 1,
    job: readLabelled(reader),
    sink: readLabelled(reader),
    states: Array.from({ length: reader.count(24) }, () => readState(reader))
  }
  if (reader.remaining > 0) throw reader.error("bytes follow its end")
  return snapshot
}
