/** Reads what a store holds without the program that wrote it, and without taking the location or changing anything. */
import * as Effect from "effect/Effect"
import * as References from "effect/References"
import { CheckpointError, DecodeError, ValueError } from "../../DataflowError.ts"
import * as Wire from "../../Wire.ts"
import type { SegmentReference } from "../engine/runtime/index.ts"
import {
  type Contents,
  decodeManifest,
  decodeSegment,
  framingBytes,
  isDead,
  isSegment,
  logKind,
  type Manifest,
  orDamage,
  type SavedState,
  storedSegments
} from "../state/index.ts"
import { ownReaderOf } from "../value/index.ts"
import { Parts } from "./log/parts.ts"
import { markOf } from "./log/saved.ts"

/** One state of one operator, over all the workers. */
export interface InspectedState {
  /** With `#2` for the second stateful operator of a name, as `startEmpty` and `dropped` take it. */
  readonly operator: string
  readonly name: string
  readonly kind: string
  /** Of the parts of an entry, such as its key and its value. */
  readonly schemas: ReadonlyArray<string>
  /** The options and the aggregates that its entries depend on, in words. */
  readonly meaning: Readonly<Record<string, string>>
  readonly aggregates: Readonly<Record<string, string>>
  readonly entries: number
  /** Of its segments, with the entries in them that have since been replaced. */
  readonly bytes: number
}

/** How far one partition of a source had been read. */
export interface InspectedPosition {
  readonly source: string
  readonly partition: string
  /** In the source's own terms. There is none before its first chunk. */
  readonly position: unknown
  /** These are known for every `Source`, and not for a source that is an operator of its own. */
  readonly records: number | undefined
  readonly watermark: number | undefined
  readonly finished: boolean | undefined
}

/** One checkpoint. If its manifest cannot be read, its lists are empty. */
export interface InspectedCheckpoint {
  readonly id: number
  /** Of the format. */
  readonly version: number | undefined
  /** A run of this release could read all of it. Otherwise `damage` says why not. */
  readonly whole: boolean
  readonly damage: ReadonlyArray<string>
  /** What is whole, and cannot be shown without the program. */
  readonly notes: ReadonlyArray<string>
  /** It is the last of a run that ended well. */
  readonly finished: boolean
  readonly workers: number | undefined
  /** Of its manifest and its segments, some of which other checkpoints may share. */
  readonly bytes: number
  readonly jobs: ReadonlyArray<{ readonly name: string; readonly schema: string; readonly args: unknown }>
  /** One for each part of a sink that runs on every worker. */
  readonly sinks: ReadonlyArray<{ readonly name: string; readonly schema: string; readonly bytes: number }>
  readonly states: ReadonlyArray<InspectedState>
  readonly positions: ReadonlyArray<InspectedPosition>
}

/** What a store holds. */
export interface Inspection {
  readonly location: string
  /** Newest first. */
  readonly checkpoints: ReadonlyArray<InspectedCheckpoint>
  /** What has been sent to the inputs since the newest whole checkpoint. There is none if the store has no log. */
  readonly log: { readonly entries: number; readonly bytes: number; readonly damage: string | undefined } | undefined
  /** Nothing in it is damaged. */
  readonly whole: boolean
}

/** A run that is going removes old checkpoints while they are being read, so a store may need another look. */
const mostLooks = 5

type Read = Uint8Array | string

/** A string says why the bytes cannot be had. If the store cannot even be listed, that is its own failure. */
const readFrom = (contents: Contents, id: number): Effect.Effect<Read, CheckpointError> =>
  Effect.catch(
    contents.read(id),
    ({ reason }) => Effect.map(contents.list, (ids) => ids.includes(id) ? reason : "it is missing")
  )

const stateOf = ({ aggregates, kind, meaning, occurrence, operator, segments, shapes, state }: SavedState) => {
  const all = segments.flat()
  const distinct = new Map(all.map((segment) => [segment.id === 0 ? segment : segment.id, segment.length]))
  return {
    operator: occurrence === 0 ? operator : `${operator}#${occurrence + 1}`,
    name: state,
    kind,
    schemas: shapes,
    meaning,
    aggregates,
    entries: all.reduce((sum, { count, deadCount }) => sum + count - deadCount, 0),
    bytes: [...distinct.values()].reduce((sum, length) => sum + length, 0)
  }
}

/** The live entries of a segment, each as its parts. */
function* entriesOf(
  version: Manifest["version"],
  { shapes }: SavedState,
  { count, dead }: SegmentReference,
  bytes: Uint8Array
): Generator<Array<unknown>> {
  const [readers, reader] = [shapes.map((shape) => ownReaderOf({ version, shape })), new Wire.Reader(bytes)]
  for (let entry = 0; entry < count; entry++) {
    const parts = readers.map((read) => read(reader))
    if (dead.length === 0 || !isDead(dead, entry)) yield parts
  }
}

const reading = "read "

/** How a state's entries give positions, if they do: those of a `Source` in either version, or of another source. */
const positionsIn = (
  { kind, operator, placement, state }: SavedState
): ((parts: Array<unknown>) => InspectedPosition) | undefined => {
  if (operator.startsWith(reading) && (state === "positions" || state === "partitions")) {
    return (parts) => {
      // Version 1 has the partition in the entry, and version 2 as its key.
      type Stored = Partial<Omit<InspectedPosition, "position">> & { readonly position: ReadonlyArray<unknown> }
      const { finished, partition = parts[0] as string, position, records, watermark } = parts.at(-1) as Stored
      return { source: operator.slice(reading.length), partition, position: position[0], records, watermark, finished }
    }
  }
  const unknown = { records: undefined, watermark: undefined, finished: undefined }
  return kind === "state" && state === "position" && placement === "everywhere"
    ? ([position]) => ({ source: operator, partition: operator, position, ...unknown })
    : undefined
}

const unreadable = (id: number, damage: string, bytes: number, version?: number): InspectedCheckpoint => ({
  id,
  version,
  whole: false,
  damage: [damage],
  notes: [],
  finished: false,
  workers: undefined,
  bytes,
  jobs: [],
  sinks: [],
  states: [],
  positions: []
})

class Inspector {
  readonly manifests: Map<number, Manifest> = new Map()
  private readonly contents: Contents
  /** The segments that have been found whole, since checkpoints share most of theirs. */
  private readonly checked: Set<string> = new Set()

  constructor(contents: Contents) {
    this.contents = contents
  }

  checkpoint(id: number): Effect.Effect<InspectedCheckpoint, CheckpointError> {
    return Effect.flatMap(readFrom(this.contents, id), (bytes) => {
      if (typeof bytes === "string") return Effect.succeed(unreadable(id, bytes, 0))
      const read = orDamage(() => decodeManifest(bytes))
      const refuse = (damage: string, version?: number) => Effect.succeed(unreadable(id, damage, bytes.length, version))
      if (typeof read === "string") return refuse(read)
      if (!("id" in read)) {
        return refuse(`it is in version ${read.version} of the format, which needs another release`, read.version)
      }
      return read.id === id ? this.describe(read, bytes.length) : refuse(`it is a copy of checkpoint ${read.id}`)
    })
  }

  private segment(segment: SegmentReference): Effect.Effect<Read, CheckpointError> {
    if (segment.inline !== undefined) return Effect.succeed(segment.inline)
    return Effect.map(
      readFrom(this.contents, segment.id),
      (bytes) => typeof bytes === "string" ? bytes : orDamage(() => decodeSegment(bytes, segment))
    )
  }

  private describe(manifest: Manifest, ownBytes: number): Effect.Effect<InspectedCheckpoint, CheckpointError> {
    const { finished, id, jobs, sinks, states, version } = manifest
    const [damage, notes, positions] = [new Set<string>(), new Set<string>(), new Map<string, InspectedPosition>()]
    const decoded = <A>(what: string, decode: () => A): A | undefined => {
      try {
        return decode()
      } catch (error) {
        if (!(error instanceof ValueError || error instanceof DecodeError)) throw error
        return void notes.add(`${what} cannot be shown without the program: ${error.message}`)
      }
    }
    this.manifests.set(id, manifest)
    const { checked } = this
    const read = (segment: SegmentReference): Effect.Effect<Read, CheckpointError> => this.segment(segment)
    return Effect.gen(function*() {
      for (const state of states) {
        const owner = state.kind === logKind ? "the log" : JSON.stringify(stateOf(state).operator)
        const positionOf = positionsIn(state)
        for (const segment of state.segments.flat()) {
          const key = `${segment.id} ${segment.length}`
          if (positionOf === undefined && checked.has(key)) continue
          const bytes = yield* read(segment)
          if (typeof bytes === "string") {
            damage.add(`segment ${segment.id}, of the state "${state.state}" of ${owner}: ${bytes}`)
            continue
          }
          checked.add(key)
          decoded(`the positions of ${owner}`, () => {
            for (const parts of positionOf === undefined ? [] : entriesOf(version, state, segment, bytes)) {
              const one = positionOf!(parts)
              positions.set(`${owner} ${one.partition}`, one)
            }
          })
        }
      }
      const own = states.filter(({ kind }) => kind !== logKind)
      const described = jobs.map(({ bytes, name, shape }) => ({
        name,
        schema: shape,
        args: decoded(`the arguments of "${name}"`, () => ownReaderOf({ version, shape })(new Wire.Reader(bytes)))
      }))
      return {
        id,
        version,
        whole: damage.size === 0,
        damage: [...damage],
        notes: [...notes],
        finished,
        workers: own.at(0)?.segments.length || undefined,
        bytes: [...storedSegments(manifest).values()].reduce(
          (sum, { length }) => sum + length + framingBytes,
          ownBytes
        ),
        jobs: described,
        sinks: sinks.map(({ bytes, name, node, shape }) => ({
          name: node === "output" ? name : node,
          schema: shape,
          bytes: bytes.length
        })),
        states: own.map(stateOf),
        positions: [...positions.values()]
      }
    })
  }
}

/** It is read as a restart would read it, and nothing is done with its entries. */
const logAfter = Effect.fnUntraced(function*(
  log: NonNullable<Contents["log"]>,
  location: string,
  latest: Manifest | undefined
): Effect.fn.Return<Inspection["log"], CheckpointError> {
  const stored = yield* log.list
  if (stored.length === 0) return undefined
  const found = { entries: 0, bytes: 0 }
  const unchanged = (): Effect.Effect<never> => Effect.die(new Error("an inspection changes nothing"))
  const readOnly = { list: log.list, read: (part: number) => log.read(part), append: unchanged, remove: unchanged }
  const parts = new Parts(readOnly, location, stored, (yield* markOf({ latest, location })).position)
  const damage = yield* parts.replay(({ body }) =>
    Effect.sync(() => {
      found.entries++
      found.bytes += body.length
    })
  ).pipe(
    // Half an entry is what a crash leaves, or what a run is writing now.
    Effect.provideService(References.MinimumLogLevel, "None"),
    Effect.match({ onSuccess: () => undefined, onFailure: (error) => (error as CheckpointError).reason })
  )
  return { ...found, damage }
})

export const inspectContents = Effect.fnUntraced(function*(
  contents: Contents,
  location: string
): Effect.fn.Return<Inspection, CheckpointError> {
  const listed = Effect.map(contents.list, (ids) => ids.filter((id) => !isSegment(id)).sort((a, b) => b - a))
  const inspector = new Inspector(contents)
  for (let looks = 1; looks <= mostLooks; looks++) {
    const found = yield* Effect.forEach(yield* listed, (id) => inspector.checkpoint(id))
    const newest = found.find(({ whole }) => whole)
    const log = contents.log && (yield* logAfter(contents.log, location, newest && inspector.manifests.get(newest.id)))
    // What has been removed meanwhile was not damaged.
    const kept = yield* listed
    const checkpoints = found.filter(({ id, whole }) => whole || kept.includes(id))
    const isOvertaken = kept[0] !== found[0]?.id && (checkpoints[0] !== found[0] || log?.damage !== undefined)
    if (isOvertaken) continue
    return { location, checkpoints, log, whole: checkpoints.every(({ whole }) => whole) && log?.damage === undefined }
  }
  const reason = "a run replaces them faster than they can be read; raise its `keep`, or inspect a copy"
  return yield* new CheckpointError({ location, kind: "Locked", reason })
})
