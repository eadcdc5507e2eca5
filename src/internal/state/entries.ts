/** How a state's entries are described, encoded, placed on workers and read back. Every kind of state uses it. */
import type * as Schema from "effect/Schema"
import * as Key from "../../Key.ts"
import * as Wire from "../../Wire.ts"
import type { Restorable, Restoring } from "../engine/runtime/index.ts"
import {
  assertSerializable,
  type Codec,
  codecOf,
  hasherOf,
  keyGroupOf,
  shapeOf,
  storedReaderOf,
  storedShapeOf,
  workerOf,
  workerOfGroup
} from "../value/index.ts"
import { isDead } from "./segment.ts"
import type { Identity, Migration, Migrations, Replication, State } from "./types.ts"

/** The worker that a state is on. */
export interface Site {
  readonly worker: number
  readonly peers: number
}

/** An entry is its parts, one after another. */
export interface Part {
  /** What it is, for messages. */
  readonly role: "label" | "key" | "value" | "entries"
  readonly schema: Schema.Schema<unknown> | undefined
  readonly migrate?: Migrations<unknown> | undefined
}

export interface Format {
  readonly identity: Identity
  readonly kind: string
  readonly parts: ReadonlyArray<Part>
  readonly placement: "key" | "anywhere" | "everywhere"
  readonly replicated?: boolean | undefined
  /** The hash of an entry's key, for placement by key. */
  readonly hash: (parts: ReadonlyArray<unknown>) => number
}

/** Hears of each entry that is written, with its key group, or -1 where nothing would be gained by knowing that. */
export type Wrote = (group: number) => void

/** Resolves the key when it is first needed, which it never is without checkpoints. */
export const hasherOfKey = <A>(key: Key.Key<A>, schema: Schema.Schema<A> | undefined): (value: A) => number => {
  let hash: ((value: A) => number) | undefined
  const resolve = (): (value: A) => number => {
    const resolved = Key.resolve(key, schema)
    const hasher = hasherOf(shapeOf(resolved.schema))
    return (value) => hasher(resolved.get(value))
  }
  return (value) => (hash ??= resolve())(value)
}

/** The format of a state whose entries are single values. */
export const formatOf = <A>(
  kind: string,
  options: Identity & Replication & Pick<State<A>, "placement" | "migrate">,
  schema: Schema.Schema<A> | undefined
): Format => {
  const { migrate, placement } = options
  const hash = typeof placement === "string" ? undefined : hasherOfKey(placement.key, schema)
  return {
    identity: options,
    kind,
    replicated: options.replicated,
    parts: [{ role: "entries", schema, migrate }],
    // What stays on worker 0 is placed as if by a key whose hash is 0.
    placement: typeof placement === "string" && placement !== "first" ? placement : "key",
    hash: ([entry]) => hash?.(entry as A) ?? 0
  }
}

interface PartReader {
  read(reader: Wire.Reader): unknown
  readonly exact: boolean
  readonly same: boolean
}

/** Longer Schemas would bury what a message says about their difference. */
const mostQuoted = 200

/**
 * A migration whose Schema is the stored one comes first, since a safe change, such as dropping a field and adding an
 * optional one, would lose what it means to carry over.
 */
const partReader = (part: Part, version: Restoring["version"], shape: string): PartReader | string => {
  const direct = storedReaderOf({ version, shape }, part.schema!)
  if ("read" in direct && direct.same) return direct
  const quoted = `was ${shape}, and is now ${storedShapeOf(part.schema)}`
  const change = quoted.length <= mostQuoted ? quoted : "has changed"
  if ("read" in direct && direct.drops && part.role === "key") return `${change} (its key has lost a field)`
  const migrations = [part.migrate ?? []].flat() as Array<Migration<unknown, unknown>>
  const fitting = migrations.flatMap((migration) => {
    const old = storedReaderOf({ version, shape }, migration.from)
    return "read" in old
      ? [{ same: old.same, exact: false, read: (reader: Wire.Reader) => migration.to(old.read(reader)) }]
      : []
  })
  const reader = fitting.find(({ same }) => same) ?? ("read" in direct ? direct : fitting.at(0))
  if (reader !== undefined) return { ...reader, same: false }
  const remedy = part.role === "value" || part.role === "entries" ? ", and no `migrate` is from the stored Schema" : ""
  return `${change} (in its ${part.role}, ${"difference" in direct ? direct.difference : ""}${remedy})`
}

/** The parts of an entry that this worker owns, and the entry's position in its segment. */
export type Visit = (parts: ReadonlyArray<unknown>, entry: number, encoded: () => Uint8Array) => void

export abstract class EncodedEntries implements Restorable {
  readonly name: string
  readonly replicated: boolean
  protected readonly format: Format
  protected readonly site: Site
  private compiled: ReadonlyArray<Codec<unknown>> | undefined = undefined
  private readers: { readonly shapes: string; readonly parts: ReadonlyArray<PartReader> } | undefined = undefined

  constructor(format: Format, site: Site) {
    this.name = format.identity.name
    this.replicated = format.replicated === true && format.placement === "key"
    this.format = format
    this.site = site
  }

  abstract restore(segment: Restoring): number

  finishRestoring(): void {}

  describe(): ReturnType<Restorable["describe"]> {
    const { identity: { aggregates = {}, meaning = {}, name }, kind, parts, placement } = this.format
    const shapes = parts.map(({ schema }) => {
      if (schema === undefined) throw new Error("it has no Schema; give one to the records that the operator reads")
      assertSerializable(shapeOf(schema))
      return storedShapeOf(schema)
    })
    return { state: name, kind, placement, shapes, meaning, aggregates }
  }

  reading(version: Restoring["version"], shapes: ReadonlyArray<string>): ReturnType<Restorable["reading"]> {
    const readers = this.format.parts.map((part, at) => partReader(part, version, shapes[at]))
    const difference = readers.find((reader) => typeof reader === "string")
    return difference !== undefined ? { difference } : { same: readers.every((reader) => (reader as PartReader).same) }
  }

  split(whole: Restoring, pieceBytes: number): Array<Restoring> {
    const { bytes, segment } = whole
    if (bytes.length <= pieceBytes) return [whole]
    const [readers, reader, pieces] = [this.readersOf(whole), new Wire.Reader(bytes), [] as Array<Restoring>]
    for (let [first, start, entry] = [0, 0, 1]; entry <= segment.count; entry++) {
      for (const part of readers) part.read(reader)
      const end = bytes.length - reader.remaining
      if (end - start < pieceBytes && entry < segment.count) continue
      pieces.push({
        ...whole,
        bytes: bytes.subarray(start, end),
        segment: { ...segment, count: entry - first, length: end - start },
        dealt: whole.dealt === undefined ? undefined : whole.dealt + first
      })
      ;[first, start] = [entry, end]
    }
    return pieces
  }

  protected get codecs(): ReadonlyArray<Codec<unknown>> {
    return this.compiled ??= this.format.parts.map(({ schema }) => codecOf(schema))
  }

  protected writeEntry(writer: Wire.Writer, parts: ReadonlyArray<unknown>, wrote: Wrote): void {
    const { codecs, format, site: { peers, worker } } = this
    const group = format.placement === "key" && peers > 1 ? keyGroupOf(format.hash(parts)) : -1
    if (this.replicated && group >= 0 && workerOfGroup(group, peers) !== worker) return
    for (let at = 0; at < codecs.length; at++) codecs[at].write(writer, parts[at])
    wrote(group)
  }

  /** Whether the segment's bytes are what this state would write for its entries. */
  protected isExact(segment: Restoring): boolean {
    return segment.version === 2 && this.readersOf(segment).every(({ exact }) => exact)
  }

  /** Visits the live entries that belong on this worker, and gives the number that it owns. */
  protected readEntries(restoring: Restoring, visit: Visit): number {
    const { bytes, dealt, segment: { count, dead } } = restoring
    const { format: { hash, placement }, site: { peers, worker } } = this
    const [readers, reader] = [this.readersOf(restoring), new Wire.Reader(bytes)]
    let [start, live, taken] = [0, 0, 0]
    const encoded = (): Uint8Array => bytes.subarray(start, bytes.length - reader.remaining)
    for (let entry = 0; entry < count; entry++) {
      start = bytes.length - reader.remaining
      const parts = readers.map((part) => part.read(reader))
      if (dead.length > 0 && isDead(dead, entry)) continue
      const owner = placement === "key" && peers > 1
        ? workerOf(hash(parts), peers)
        : dealt === undefined
        ? worker
        : (dealt + live++) % peers
      if (owner === worker) taken++
      if (owner === worker || this.replicated) visit(parts, entry, encoded)
    }
    if (reader.remaining > 0) throw reader.error("bytes follow the last entry")
    return taken
  }

  private readersOf({ shapes, version }: Restoring): ReadonlyArray<PartReader> {
    const signature = JSON.stringify([version, shapes])
    if (this.readers?.shapes === signature) return this.readers.parts
    const parts = this.format.parts.map((part, at) => {
      const reader = partReader(part, version, shapes[at])
      if (typeof reader === "string") throw new Error(`its Schema ${reader}`)
      return reader
    })
    this.readers = { shapes: signature, parts }
    return parts
  }
}
