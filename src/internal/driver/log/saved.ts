/** What a checkpoint says of the log: where it leaves off, where the inputs were then, and the ids that were remembered. */
import * as Effect from "effect/Effect"
import type { CheckpointError } from "../../../DataflowError.ts"
import * as Wire from "../../../Wire.ts"
import type { SegmentReference } from "../../engine/runtime/index.ts"
import { logKind, type Manifest, type SavedState } from "../../state/index.ts"
import { keyGroups } from "../../value/index.ts"
import type { Ids } from "../ids.ts"
import { attempt, type Journal } from "../journal.ts"
import { beginning, type Position } from "./parts.ts"

export interface Mark {
  readonly position: Position
  /** The parts from which the checkpoints that are kept go on, oldest first, down to this one. */
  readonly kept: ReadonlyArray<number>
  /** Operations that list the inputs, and advance each to where it was. */
  readonly inputs: Uint8Array
}

const segment = (id: number, count: number, bytes: Uint8Array): SegmentReference => ({
  id,
  count,
  length: bytes.length,
  firstGroup: 0,
  lastGroup: keyGroups - 1,
  deadCount: 0,
  dead: new Uint8Array(0),
  inline: id === 0 ? bytes : undefined
})

const stateOf = (state: "position" | "ids", segments: ReadonlyArray<SegmentReference>): SavedState => ({
  operator: "",
  occurrence: 0,
  state,
  kind: logKind,
  placement: "anywhere",
  shapes: [],
  meaning: {},
  aggregates: {},
  segments: [segments]
})

const segmentsOf = (manifest: Manifest | undefined, name: "position" | "ids"): ReadonlyArray<SegmentReference> =>
  manifest?.states.find(({ kind, state }) => kind === logKind && state === name)?.segments[0] ?? []

export const savedMark = ({ inputs, kept, position }: Mark): SavedState => {
  const writer = new Wire.Writer()
  writer.f64(position.entry)
  writer.u32(kept.length)
  for (const part of kept) writer.f64(part)
  writer.bytes(inputs)
  return stateOf("position", [segment(0, 1, writer.written())])
}

const readMark = (bytes: Uint8Array | undefined): Mark => {
  if (bytes === undefined) return { position: beginning, kept: [beginning.part], inputs: new Uint8Array(0) }
  const reader = new Wire.Reader(bytes)
  const [entry, kept] = [reader.f64(), Array.from({ length: reader.count(8) }, () => reader.f64())]
  const part = kept.at(-1) ?? NaN
  if (![entry, part, ...kept].every((number) => Number.isSafeInteger(number) && number >= 0)) {
    throw reader.error("an entry or a part has no valid number")
  }
  return { position: { part, entry }, kept, inputs: reader.bytes(reader.remaining) }
}

export const markOf = (
  { latest, location }: Pick<Journal, "latest" | "location">
): Effect.Effect<Mark, CheckpointError> =>
  attempt(
    location,
    "Damaged",
    "the checkpoint's place in the log cannot be read",
    () => readMark(segmentsOf(latest, "position").at(0)?.inline)
  )

/** Fewer stay in the manifest, so that a quiet service does not make a segment for each checkpoint. */
const fewestInSegment = 256
const mostInSegment = 2 ** 16

/** Ids are forgotten in the order of their writes. So each is stored once, and a segment goes when its last one has. */
export class SavedIds {
  private readonly ids: Ids
  private readonly journal: Journal
  /** Each with the position after its last id. */
  private stored: Array<{ readonly reference: SegmentReference; readonly end: number }> = []
  private unstored: Array<{ readonly bytes: Wire.Writer; count: number; end: number }> = []

  constructor(ids: Ids, journal: Journal) {
    this.ids = ids
    this.journal = journal
  }

  restore(): Effect.Effect<void, CheckpointError> {
    const { ids, journal } = this
    return Effect.forEach(
      segmentsOf(journal.latest, "ids"),
      (reference) =>
        Effect.flatMap(
          journal.readSegment(reference),
          (bytes) => attempt(journal.location, "Damaged", "the checkpoint's ids cannot be read", () => {
            const reader = new Wire.Reader(bytes)
            while (reader.remaining > 0) ids.add(reader.string(), reader.f64())
            if (reference.id !== 0) this.stored.push({ reference, end: ids.added })
          })
        ),
      { discard: true }
    )
  }

  cut(): void {
    const { ids } = this
    this.stored = this.stored.filter(({ end }) => end > ids.first)
    let position = Math.max(ids.first, this.stored.at(-1)?.end ?? 0)
    const pieces: SavedIds["unstored"] = this.unstored = []
    ids.forEachFrom(position, (id, time) => {
      if ((pieces.at(-1)?.count ?? mostInSegment) === mostInSegment) {
        pieces.push({ bytes: new Wire.Writer(), count: 0, end: 0 })
      }
      const piece = pieces[pieces.length - 1]
      piece.bytes.string(id)
      piece.bytes.f64(time)
      piece.count++
      piece.end = ++position
    })
  }

  save(): Effect.Effect<SavedState, CheckpointError> {
    const { journal, stored } = this
    const pieces = this.unstored.splice(0)
    return Effect.gen(function*() {
      const inline: Array<SegmentReference> = []
      for (const { bytes, count, end } of pieces) {
        const reference = segment(count < fewestInSegment ? 0 : journal.nextSegment(), count, bytes.written())
        if (reference.id === 0) inline.push(reference)
        else {
          yield* journal.writeSegment(reference.id, bytes.written())
          stored.push({ reference, end })
        }
      }
      return stateOf("ids", [...stored.map(({ reference }) => reference), ...inline])
    })
  }
}
