/** The checkpoints at a location: which one to resume from, and which to keep. */
import * as Effect from "effect/Effect"
import { CheckpointError, DecodeError } from "../../DataflowError.ts"
import { decode, encode, type OtherVersion, type Snapshot, version } from "./format.ts"
import type { Lease } from "./store.ts"

export interface Found {
  /** The newest that is whole, unless the run starts from the beginning. */
  readonly latest: Snapshot | undefined
  /** The numbers of the newer ones, newest first. A sink may have committed them. */
  readonly damaged: ReadonlyArray<number>
  readonly ids: ReadonlyArray<number>
}

/** A string says how it is damaged. */
const examine = (id: number, bytes: Uint8Array): Snapshot | OtherVersion | string => {
  try {
    const decoded = decode(bytes)
    return "id" in decoded && decoded.id !== id ? `it is a copy of checkpoint ${decoded.id}` : decoded
  } catch (error) {
    if (error instanceof DecodeError) return error.reason
    throw error
  }
}

export const find = (lease: Lease, location: string): Effect.Effect<Found, CheckpointError> =>
  Effect.gen(function*() {
    const ids = (yield* lease.list).toSorted((a, b) => a - b)
    const damaged: Array<number> = []
    for (const id of ids.toReversed()) {
      const latest = examine(id, yield* lease.read(id))
      if (typeof latest === "string") {
        damaged.push(id)
        yield* Effect.logWarning(`Checkpoint ${id} in ${location} is damaged and cannot be used: ${latest}`)
      } else if ("version" in latest) {
        const reason = `checkpoint ${id} is in version ${latest.version} of the format, and this one reads ${version}`
        return yield* new CheckpointError({ location, kind: "Mismatch", reason })
      } else return { latest, damaged, ids }
    }
    // What comes before the first checkpoint is the beginning. What came before a later one has been pruned.
    if (ids.length === 0 || ids[0] === 1) return { latest: undefined, damaged, ids }
    const reason = `all that are kept are damaged (${ids.join(", ")}); delete them and the output to start over`
    return yield* new CheckpointError({ location, kind: "Damaged", reason })
  })

/** Node reads no larger file in one piece, so a larger checkpoint could be stored but never resumed. */
const maxBytes = 2 ** 31 - 1

/** Stores checkpoints after those that were found. Nothing is removed until a newer one is safe. */
export const appender = (
  lease: Lease,
  location: string,
  { damaged, ids }: Found,
  keep: number
): (snapshot: Omit<Snapshot, "id">) => Effect.Effect<number, CheckpointError> => {
  const kept = ids.filter((id) => !damaged.includes(id))
  const unwanted = [...damaged]
  let last = ids.at(-1) ?? 0
  return (snapshot) =>
    Effect.gen(function*() {
      const id = ++last
      const bytes = encode({ ...snapshot, id })
      if (bytes.length > maxBytes) {
        const reason = `checkpoint ${id} has ${bytes.length} bytes, and the limit is ${maxBytes}`
        return yield* new CheckpointError({ location, kind: "Unsupported", reason })
      }
      yield* lease.write(id, bytes)
      kept.push(id)
      const old = kept.splice(0, Math.max(0, kept.length - keep))
      for (const other of [...unwanted.splice(0), ...old]) yield* lease.remove(other)
      return id
    })
}
