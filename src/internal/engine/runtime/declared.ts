/** What the engine knows of the state that operators declare. state/ implements it, and the driver stores it. */
import * as Schema from "effect/Schema"

const Words = Schema.Record(Schema.String, Schema.String)

/** What identifies a state, whatever the number of workers, the container, and the stateless operators around it. */
export const Declaration = Schema.Struct({
  operator: Schema.String,
  /** How many operators with state and the same name come before it. */
  occurrence: Schema.Int,
  state: Schema.String,
  /** Which method of the context declared it. */
  kind: Schema.String,
  placement: Schema.String,
  /** Of the parts of an entry, such as its key and its value. */
  shapes: Schema.Array(Schema.String),
  meaning: Words,
  aggregates: Words
})

export type Declaration = typeof Declaration.Type

/** A segment, as one worker lists it in one checkpoint. */
export const SegmentReference = Schema.Struct({
  /** Its number in the store, or 0 if its bytes are `inline`. */
  id: Schema.Number,
  count: Schema.Int,
  length: Schema.Int,
  /** The range of key groups that its entries are in. */
  firstGroup: Schema.Int,
  lastGroup: Schema.Int,
  deadCount: Schema.Int,
  /** A bit for each entry that does not count, or empty if all do. */
  dead: Schema.Uint8Array,
  inline: Schema.UndefinedOr(Schema.Uint8Array)
})

export type SegmentReference = typeof SegmentReference.Type

/** A stored segment on its way to a worker that may own some of its entries. */
export const Restoring = Schema.Struct({
  /** The position of the state among all that the worker has declared. */
  state: Schema.Int,
  version: Schema.Literals([1, 2]),
  shapes: Schema.Array(Schema.String),
  segment: SegmentReference,
  bytes: Schema.Uint8Array,
  /** The worker that saved it. */
  origin: Schema.Int,
  /** If entries are dealt to the workers in turn, how many came before these. */
  dealt: Schema.UndefinedOr(Schema.Number)
})

export type Restoring = typeof Restoring.Type

/** A worker's next full segment of the last cut, or else what each of its states was made of then. */
export const Saving = Schema.Union([
  Schema.TaggedStruct("Segment", { bytes: Schema.Uint8Array }),
  Schema.TaggedStruct("Done", { states: Schema.Array(Schema.Array(SegmentReference)) })
])

export type Saving = typeof Saving.Type

export interface Measured {
  readonly name: string
  readonly size: number
  readonly bytes: number
}

/** A state that a checkpoint can be restored into. */
export interface Restorable {
  readonly name: string
  /** Throws if it cannot be encoded. */
  describe(): Omit<Declaration, "operator" | "occurrence">
  /** Every worker holds all of its entries, though each saves only those of its own keys. */
  readonly replicated: boolean
  /** Whether entries of these shapes need no upgrade, or else why they cannot be read at all. */
  reading(
    version: Restoring["version"],
    shapes: ReadonlyArray<string>
  ): { readonly same: boolean } | { readonly difference: string }
  /** Cuts a segment of version 1, which is a worker's whole state, into pieces of about this size. */
  split(whole: Restoring, bytes: number): Array<Restoring>
  /** Takes the entries that belong on this worker, and gives the number that it owns. */
  restore(segment: Restoring): number
  /** No more segments will come. */
  finishRestoring(): void
}

/** A state that checkpoints save. It tracks its changes from when it is made. */
export interface Stored extends Restorable {
  /** The run takes no checkpoints. */
  stopTracking(): void
  /** Fixes what the next segments will hold. The operator may go on at once. */
  cut(): void
  /** No segment of the last cut has been taken, and none will be. */
  abandonCut(): void
  /** Encodes about this many bytes of the cut, unless a segment waits to be taken. False once all is encoded. */
  work(bytes: number): boolean
  /** Hands over a full segment, which is to be stored under this number. */
  take(id: number): Uint8Array | undefined
  /** What the state was made of at the cut, once every segment has been taken. */
  references(): Array<SegmentReference>
}

/** All that one operator has declared on one worker. */
export class Declared {
  readonly stored: Array<Stored> = []
  /** Restored from checkpoints that have them, and never saved. */
  readonly former: Array<Restorable> = []
  readonly measured: Array<Measured> = []
  readonly onRestored: Array<() => void> = []
  /** Its states are stored even once the run has finished, as those of sources always are. */
  outlastsRun: boolean = false
  /** It is an input, whose position the driver saves. */
  keptByDriver: boolean = false
  /** A segment is closed at this size, which bounds the work and the memory of writing or restoring one. */
  segmentBytes: number = Infinity
  /** A state calls this when too many of its segments wait to be taken. */
  onBacklog: () => void = () => {}
}
