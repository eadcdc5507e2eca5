/**
 * The checkpoints at a location: which one to resume from, and which to keep.
 *
 * A checkpoint exists once its manifest does, which is stored after all its segments. A manifest is removed only after a
 * newer one is safe, and a segment only when no manifest lists it. So a crash at any step leaves at worst segments that
 * nothing lists, and the next run removes those.
 */
import * as Effect from "effect/Effect"
import * as Semaphore from "effect/Semaphore"
import { CheckpointError, DecodeError } from "../../DataflowError.ts"
import type { SegmentReference } from "../engine/runtime/index.ts"
import {
  decode,
  decodeSegment,
  encode,
  encodeSegment,
  framingBytes,
  type Manifest,
  type ManifestEntries,
  version
} from "./manifest.ts"
import { after, beforeSegments, isSegment } from "./numbers.ts"
import type { Lease } from "./store.ts"

/** A checkpoint that has just been stored. */
export interface Appended {
  readonly id: number
  /** Of its manifest and all its segments, and of what has been written since the one before. */
  readonly bytes: number
  readonly writtenBytes: number
}

export interface History {
  /** The newest checkpoint that is whole, unless the run starts from the beginning. */
  readonly latest: Manifest | undefined
  /** The numbers of the newer ones, newest first. A sink may have committed them. */
  readonly damaged: ReadonlyArray<number>
  /** The first checkpoint is still kept, so a run would start from the beginning if all were damaged. */
  reachesBeginning(): boolean
  /** The entries of a segment of the latest checkpoint. */
  readSegment(segment: SegmentReference): Effect.Effect<Uint8Array, CheckpointError>
  /** A number for a segment. It need not be used. */
  nextSegment(): number
  writeSegment(id: number, entries: Uint8Array): Effect.Effect<void, CheckpointError>
  /** Removes the segments that no manifest lists. None may be on its way into one. */
  readonly sweep: Effect.Effect<void, CheckpointError>
  /** Stores a manifest, and removes what is no longer kept. */
  append(entries: ManifestEntries, finished: boolean): Effect.Effect<Appended, CheckpointError>
}

/** A string says how the bytes are damaged. */
export const orDamage = <A>(read: () => A): A | string => {
  try {
    return read()
  } catch (error) {
    if (error instanceof DecodeError) return error.reason
    throw error
  }
}

export const storedSegments = ({ states }: ManifestEntries): Map<number, SegmentReference> =>
  new Map(states.flatMap(({ segments }) => segments.flat()).filter(({ id }) => id !== 0).map((one) => [one.id, one]))

const readManifest = (lease: Lease, location: string, id: number): Effect.Effect<Manifest | string, CheckpointError> =>
  Effect.flatMap(lease.read(id), (bytes) => {
    const read = orDamage(() => decode(bytes))
    if (typeof read === "string") return Effect.succeed(read)
    if ("id" in read) return Effect.succeed(read.id === id ? read : `it is a copy of checkpoint ${read.id}`)
    const reason = `checkpoint ${id} is in version ${read.version} of the format, and this one reads up to ${version}`
    return Effect.fail(new CheckpointError({ location, kind: "Mismatch", reason }))
  })

const readSegment = (lease: Lease, segment: SegmentReference): Effect.Effect<Uint8Array | string, CheckpointError> =>
  Effect.map(lease.read(segment.id), (bytes) => orDamage(() => decodeSegment(bytes, segment)))

/** Every segment is checked before any is restored, as a run cannot go back to an earlier checkpoint from halfway. */
const damageIn = Effect.fnUntraced(function*(
  lease: Lease,
  manifest: Manifest,
  present: ReadonlySet<number>
): Effect.fn.Return<string | undefined, CheckpointError> {
  for (const [id, segment] of storedSegments(manifest)) {
    const read = present.has(id) ? yield* readSegment(lease, segment) : "it is missing"
    if (typeof read === "string") return `segment ${id}: ${read}`
  }
  return undefined
})

interface Found extends Pick<History, "latest" | "damaged"> {
  /** Oldest first, the checkpoints up to the latest, and the segments that each lists. */
  readonly kept: Map<number, ReadonlyArray<number>>
}

const find = Effect.fnUntraced(function*(
  lease: Lease,
  location: string,
  manifests: ReadonlyArray<number>,
  segments: ReadonlySet<number>
): Effect.fn.Return<Found, CheckpointError> {
  const damaged: Array<number> = []
  for (const id of manifests.toReversed()) {
    const latest = yield* readManifest(lease, location, id)
    const damage = typeof latest === "string" ? latest : yield* damageIn(lease, latest, segments)
    if (typeof latest === "string" || damage !== undefined) {
      damaged.push(id)
      yield* Effect.logWarning(`Checkpoint ${id} in ${location} is damaged and cannot be used: ${damage}`)
      continue
    }
    const kept: Found["kept"] = new Map()
    for (const older of manifests.filter((other) => other <= id)) {
      const manifest = older === id || segments.size === 0 ? latest : yield* readManifest(lease, location, older)
      kept.set(older, typeof manifest === "string" ? [] : [...storedSegments(manifest).keys()])
    }
    return { latest, damaged, kept }
  }
  // What comes before the first checkpoint is the beginning. What came before a later one has been pruned.
  if (manifests.length === 0 || manifests[0] === 1) return { latest: undefined, damaged, kept: new Map() }
  const reason = `all that are kept are damaged (${manifests.join(", ")}); delete them and the output to start over`
  return yield* new CheckpointError({ location, kind: "Damaged", reason })
})

/** Opening changes nothing in the store, so a run that is refused leaves it as it was. */
export const openHistory = Effect.fnUntraced(function*(
  lease: Lease,
  location: string,
  keep: number
): Effect.fn.Return<History, CheckpointError> {
  const ids = (yield* lease.list).toSorted((a, b) => a - b)
  const [manifests, segments] = [ids.filter((id) => !isSegment(id)), new Set(ids.filter(isSegment))]
  const { damaged, kept, latest } = yield* find(lease, location, manifests, segments)
  const listed = (): Set<number> => new Set([...kept.values()].flat())
  const unwanted = [...damaged]
  let lastManifest = manifests.at(-1) ?? 0
  let lastSegment = [...segments, ...listed()].reduce((a, b) => Math.max(a, b), beforeSegments)
  let swept = false
  let written = 0

  const sweep = Effect.suspend(() => {
    const wanted = listed()
    swept = true
    return Effect.forEach(
      [...segments].filter((id) => !wanted.has(id)),
      (id) => Effect.map(lease.remove(id), () => segments.delete(id)),
      { discard: true }
    )
  })
  // A store is never given two changes at once.
  const changing = Semaphore.makeUnsafe(1)
  return {
    latest,
    damaged,
    sweep,
    reachesBeginning: () => kept.has(1),
    readSegment: (segment) =>
      segment.inline !== undefined ?
        Effect.succeed(segment.inline) :
        Effect.flatMap(readSegment(lease, segment), (read) =>
          typeof read === "string"
            ? Effect.fail(new CheckpointError({ location, kind: "Damaged", reason: `segment ${segment.id}: ${read}` }))
            : Effect.succeed(read)),
    nextSegment: () => lastSegment = after(lastSegment),
    writeSegment: (id, entries) =>
      changing.withPermit(Effect.gen(function*() {
        // What an earlier run left half written goes first, since it may be what fills the disk.
        if (!swept) yield* sweep
        yield* lease.write(id, encodeSegment(id, entries))
        segments.add(id)
        written += entries.length + framingBytes
      })),
    append: Effect.fnUntraced(function*(entries, finished) {
      const id = lastManifest = after(lastManifest)
      const [manifest, own] = [encode({ ...entries, id, finished }), storedSegments(entries)]
      const bytes = [...own.values()].reduce((sum, { length }) => sum + length + framingBytes, manifest.length)
      const writtenBytes = written + manifest.length
      written = 0
      yield* lease.write(id, manifest)
      kept.set(id, [...own.keys()])
      for (const old of [...unwanted.splice(0), ...[...kept.keys()].slice(0, -keep)]) {
        yield* lease.remove(old)
        kept.delete(old)
      }
      yield* sweep
      return { id, bytes, writtenBytes }
    })
  }
})
