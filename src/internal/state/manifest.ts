/** Manifests and segments as the bytes that a store keeps. docs/checkpoint-format.md describes the layouts. */
import * as Wire from "../../Wire.ts"
import type { Declaration, SegmentReference } from "../engine/runtime/index.ts"
import { checksum, keyGroups } from "../value/index.ts"
import { isDead } from "./segment.ts"

export const version = 2

/** "EDCP" */
const magic = 0x50434445

/** The byte after the number. */
const Kind = { running: 0, finished: 1, segment: 2 } as const

/** One encoded value, and what it belongs to. */
export interface Labelled {
  readonly name: string
  readonly shape: string
  readonly bytes: Uint8Array
}

/** A sink's prepared state, under the name of the node that feeds it. */
export interface SavedSink extends Labelled {
  readonly node: string
}

export interface SavedState extends Declaration {
  /** By worker. */
  readonly segments: ReadonlyArray<ReadonlyArray<SegmentReference>>
}

/** What the participants put in a manifest. */
export interface ManifestEntries {
  /** The jobs that described the dataflow, with their arguments. */
  readonly jobs: ReadonlyArray<Labelled>
  readonly sinks: ReadonlyArray<SavedSink>
  readonly states: ReadonlyArray<SavedState>
}

export interface Manifest extends ManifestEntries {
  readonly version: 1 | 2
  readonly id: number
  /** The run ended well, so only its sources' states have segments. */
  readonly finished: boolean
}

/** Whole, and written in a version of the format that this one cannot read. */
export interface OtherVersion {
  readonly version: number
}

/** What `framed` adds to a body. */
export const framingBytes = 21

const framed = (id: number, kind: number, writeBody: (writer: Wire.Writer) => void): Uint8Array => {
  const writer = new Wire.Writer()
  writer.u32(magic)
  writer.u32(version)
  writer.f64(id)
  writer.u8(kind)
  writeBody(writer)
  writer.u32(checksum(writer.written()))
  return writer.written()
}

/** A reader at the version, over all but the checksum. */
const unframed = (bytes: Uint8Array): Wire.Reader => {
  const body = bytes.subarray(0, Math.max(0, bytes.length - 4))
  const reader = new Wire.Reader(body)
  if (reader.u32() !== magic) throw reader.error("it does not start as a checkpoint does")
  if (new Wire.Reader(bytes.subarray(body.length)).u32() !== checksum(body)) throw reader.error("its checksum is wrong")
  return reader
}

export const encodeSegment = (id: number, entries: Uint8Array): Uint8Array =>
  framed(id, Kind.segment, (writer) => writer.bytes(entries))

/** The result borrows the bytes. Throws `DecodeError` unless they are the whole segment that is referred to. */
export const decodeSegment = (bytes: Uint8Array, { id, length }: SegmentReference): Uint8Array => {
  const reader = unframed(bytes)
  if (reader.u32() !== version || reader.f64() !== id || reader.u8() !== Kind.segment || reader.remaining !== length) {
    throw reader.error("it is a copy of something else")
  }
  return reader.bytes(length)
}

const writeBytes = (writer: Wire.Writer, bytes: Uint8Array): void => {
  writer.u32(bytes.length)
  writer.bytes(bytes)
}

const writeList = <A>(writer: Wire.Writer, items: ReadonlyArray<A>, write: (item: A) => void): void => {
  writer.u32(items.length)
  for (const item of items) write(item)
}

const readList = <A>(reader: Wire.Reader, read: () => A): Array<A> => Array.from({ length: reader.count(4) }, read)

const writeLabelled = (writer: Wire.Writer, { bytes, name, shape }: Labelled): void => {
  writer.string(name)
  writer.string(shape)
  writeBytes(writer, bytes)
}

const readLabelled = (reader: Wire.Reader): Labelled => ({
  name: reader.string(),
  shape: reader.string(),
  bytes: reader.bytes(reader.u32())
})

/** Few dead entries take less room as a list than as a bit for each entry. */
const areListed = (deadCount: number, count: number): boolean => 32 * deadCount < count

const writeReference = (writer: Wire.Writer, segment: SegmentReference): void => {
  const { count, dead, deadCount } = segment
  writer.f64(segment.id)
  for (const field of [count, segment.length, segment.firstGroup, segment.lastGroup, deadCount]) writer.u32(field)
  if (!areListed(deadCount, count)) writer.bytes(dead)
  else {
    dead.forEach((bits, at) => {
      for (let entry = 8 * at; bits !== 0 && entry < 8 * at + 8; entry++) if (isDead(dead, entry)) writer.u32(entry)
    })
  }
  if (segment.inline !== undefined) writer.bytes(segment.inline)
}

const readDead = (reader: Wire.Reader, deadCount: number, count: number): Uint8Array => {
  if (deadCount === 0) return new Uint8Array(0)
  if (!areListed(deadCount, count)) return reader.bytes(count + 7 >>> 3)
  const entries = new Wire.Reader(reader.bytes(4 * deadCount))
  const listed = Array.from({ length: deadCount }, () => entries.u32())
  const last = listed.reduce((a, b) => Math.max(a, b))
  if (last >= count) throw reader.error(`a segment of ${count} entries has no entry ${last}`)
  // It ends with the last dead entry, since the count has yet to be checked against the segment itself.
  const dead = new Uint8Array((last >>> 3) + 1)
  for (const entry of listed) dead[entry >>> 3] |= 1 << (entry & 7)
  return dead
}

/**
 * Memory is set aside for each entry before the segment is read, and one that is the only value of its Schema takes no
 * bytes. So their count has a limit, which leaves room above `fullCount`.
 */
const mostEntries = 10_000_000

const checkCount = (reader: Wire.Reader, count: number, most: number): void => {
  if (count > most) throw reader.error(`a segment cannot have ${count} entries`)
}

const readReference = (reader: Wire.Reader): SegmentReference => {
  const id = reader.f64()
  const [count, length, firstGroup, lastGroup, deadCount] = Array.from({ length: 5 }, () => reader.u32())
  checkCount(reader, count, mostEntries)
  const dead = readDead(reader, deadCount, count)
  return {
    id,
    count,
    length,
    firstGroup,
    lastGroup,
    deadCount,
    dead,
    inline: id === 0 ? reader.bytes(length) : undefined
  }
}

const writeState = (writer: Wire.Writer, state: SavedState): void => {
  writer.string(state.operator)
  writer.u32(state.occurrence)
  for (const text of [state.state, state.kind, state.placement]) writer.string(text)
  writeList(writer, state.shapes, (shape) => writer.string(shape))
  for (const words of [state.meaning, state.aggregates]) {
    writeList(writer, Object.entries(words), (pair) => pair.forEach((text) => writer.string(text)))
  }
  writeList(writer, state.segments, (own) => writeList(writer, own, (segment) => writeReference(writer, segment)))
}

const readWords = (reader: Wire.Reader): Record<string, string> =>
  Object.fromEntries(readList(reader, () => [reader.string(), reader.string()]))

const readState = (reader: Wire.Reader): SavedState => ({
  operator: reader.string(),
  occurrence: reader.u32(),
  state: reader.string(),
  kind: reader.string(),
  placement: reader.string(),
  shapes: readList(reader, () => reader.string()),
  meaning: readWords(reader),
  aggregates: readWords(reader),
  segments: readList(reader, () => readList(reader, () => readReference(reader)))
})

export const encode = ({ finished, id, jobs, sinks, states }: Omit<Manifest, "version">): Uint8Array =>
  framed(id, finished ? Kind.finished : Kind.running, (writer) => {
    writeList(writer, jobs, (job) => writeLabelled(writer, job))
    writeList(writer, sinks, (sink) => {
      writer.string(sink.node)
      writeLabelled(writer, sink)
    })
    writeList(writer, states, (state) => writeState(writer, state))
  })

const readEntries = (reader: Wire.Reader): ManifestEntries => ({
  jobs: readList(reader, () => readLabelled(reader)),
  sinks: readList(reader, () => ({ node: reader.string(), ...readLabelled(reader) })),
  states: readList(reader, () => readState(reader))
})

/** Version 1 has one job and one sink at most, and each worker's entries are as one segment in the manifest. */
const readVersion1 = (reader: Wire.Reader): ManifestEntries => {
  const optional = (): Array<Labelled> => reader.u8() === 0 ? [] : [readLabelled(reader)]
  const part = (): Array<SegmentReference> => {
    const [count, inline] = [reader.u32(), reader.bytes(reader.u32())]
    checkCount(reader, count, inline.length + mostEntries)
    const dead = new Uint8Array(0)
    return [{
      id: 0,
      count,
      length: inline.length,
      firstGroup: 0,
      lastGroup: keyGroups - 1,
      deadCount: 0,
      dead,
      inline
    }]
  }
  return {
    jobs: optional(),
    sinks: optional().map((sink) => ({ ...sink, node: "output" })),
    states: readList(reader, () => ({
      operator: reader.string(),
      occurrence: reader.u32(),
      state: reader.string(),
      kind: "state",
      placement: reader.string(),
      shapes: [reader.string()],
      meaning: {},
      aggregates: {},
      segments: readList(reader, part)
    }))
  }
}

/** The result borrows the bytes. Throws `DecodeError` if they are torn or corrupt. */
export const decode = (bytes: Uint8Array): Manifest | OtherVersion => {
  const reader = unframed(bytes)
  const version = reader.u32()
  if (version !== 1 && version !== 2) return { version }
  const [id, kind] = [reader.f64(), reader.u8()]
  if (kind > Kind.finished) throw reader.error("it is not a manifest")
  const entries = version === 1 ? readVersion1(reader) : readEntries(reader)
  if (reader.remaining > 0) throw reader.error("bytes follow its end")
  return { version, id, finished: kind === Kind.finished, ...entries }
}
