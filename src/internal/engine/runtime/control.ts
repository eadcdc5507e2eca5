/**
 * What workers say to each other about dataflows and about themselves: one tagged union, checked as it is read.
 *
 * A new question is an entry in `Question` and one in `answers`. The compiler then asks the driver how to answer it.
 */
import * as Schema from "effect/Schema"
import { Declaration, Restoring, Saving } from "./declared.ts"
import { Details, Statistics } from "./statistics.ts"

const Counts = Schema.Array(Schema.Number)

/** A worker that has no work it can do. */
const Rest = Schema.Struct({
  /** Batches of records and of progress, by worker. */
  sent: Counts,
  received: Counts,
  /** An operator that has left records unread, which no cut can include. */
  unread: Schema.UndefinedOr(Schema.String)
})
export type Rest = typeof Rest.Type

/** What one part of a sink that runs on every worker has prepared, encoded by its state's Schema. */
const SinkPart = Schema.Struct({ part: Schema.Int, state: Schema.Uint8Array })
export type SinkPart = typeof SinkPart.Type

/** What worker 0 can ask any worker about its share of a dataflow. */
const Question = Schema.Union([
  /** Lets the operators run. A worker that `lingers` stays, with all its state, from its end until `Release`. */
  Schema.TaggedStruct("Begin", {
    stateBudget: Schema.UndefinedOr(Schema.Number),
    lingers: Schema.Boolean,
    suspendsAtEnd: Schema.Boolean
  }),
  Schema.TaggedStruct("Release", {}),
  Schema.TaggedStruct("Details", {}),
  Schema.TaggedStruct("Statistics", {}),
  /** Holds the sources, and waits to have received so much from each worker and to be at rest. */
  Schema.TaggedStruct("Settle", { expected: Counts }),
  /** Waits until its sources have sent all there is. */
  Schema.TaggedStruct("AwaitEnd", {}),
  /** Why the worker is not at rest. */
  Schema.TaggedStruct("Obstacle", {}),
  /** Holds every operator, unless the worker has stirred since it answered with this. */
  Schema.TaggedStruct("Hold", { rest: Rest }),
  Schema.TaggedStruct("Proceed", {}),
  /** What the sources of a finished run have gained since. */
  Schema.TaggedStruct("NewInput", {}),
  /** Notes how far the sources have got at this cut. At the `last` the answer says so, as the worker is about to leave. */
  Schema.TaggedStruct("NotePositions", { last: Schema.Boolean }),
  /** A stored checkpoint has the positions that were noted. */
  Schema.TaggedStruct("Committed", {}),
  /** Lets a source send so many records from now on. Operators and channels go by their numbers in the plan. */
  Schema.TaggedStruct("Allow", { source: Schema.Int, records: Schema.Int }),
  /** Waits until it has sent them. */
  Schema.TaggedStruct("Spend", { source: Schema.Int }),
  /** Waits to have received so much from each worker, and then until that has passed through these channels. */
  Schema.TaggedStruct("CatchUp", { source: Schema.Int, channels: Counts, expected: Counts }),
  Schema.TaggedStruct("Declarations", { segmentBytes: Schema.Number }),
  Schema.TaggedStruct("Restore", { restoring: Restoring }),
  /** Every segment of these states has been sent. */
  Schema.TaggedStruct("Restored", { states: Counts, finished: Schema.Boolean }),
  /** Every worker is held, or at the `last` cut has finished, so what they hold will be a checkpoint. */
  Schema.TaggedStruct("Cut", { last: Schema.Boolean }),
  /** Asks for the next segment of the cut, which will be stored under this number. */
  Schema.TaggedStruct("Save", { id: Schema.Number }),
  /** Opens the worker's parts of a sink that runs on every worker. There is an `epoch` under checkpoints. */
  Schema.TaggedStruct("OpenSink", {
    sink: Schema.String,
    parts: Schema.Int,
    from: Schema.Array(SinkPart),
    endless: Schema.UndefinedOr(Schema.Boolean),
    epoch: Schema.UndefinedOr(Schema.Number)
  }),
  Schema.TaggedStruct("SinkStep", {
    sink: Schema.String,
    step: Schema.Literals(["cut", "lastCut", "stop", "prepare", "commit", "finish"])
  })
])
export type Question = typeof Question.Type

const answers = {
  Begin: Schema.Void,
  Release: Schema.Void,
  Details,
  Statistics,
  Settle: Rest,
  AwaitEnd: Schema.Void,
  Obstacle: Schema.UndefinedOr(Schema.String),
  Hold: Schema.Boolean,
  Proceed: Schema.Void,
  NewInput: Schema.UndefinedOr(Schema.String),
  NotePositions: Schema.Array(Schema.Uint8Array),
  Committed: Schema.Void,
  Allow: Schema.Void,
  Spend: Schema.Void,
  CatchUp: Schema.Struct({ sent: Counts, spent: Schema.Number }),
  Declarations: Schema.Union([Schema.Array(Declaration), Schema.String]),
  Restore: Schema.Union([Schema.Number, Schema.String]),
  Restored: Schema.UndefinedOr(Schema.String),
  Cut: Schema.Void,
  Save: Saving,
  /** Whether any of the parts wants to hear of a stop. */
  OpenSink: Schema.Boolean,
  SinkStep: Schema.Array(SinkPart)
} satisfies Record<Question["_tag"], Schema.Top>

export type AnswerTo<Q extends Pick<Question, "_tag">> = (typeof answers)[Q["_tag"]]["Type"]

/** An answer has the tag of its question. */
const Answer = Schema.Union(
  Object.entries(answers).map(([tag, value]) => Schema.TaggedStruct(tag as Question["_tag"], { value }))
)
export type Answer = typeof Answer.Type

/** What was thrown or failed with: plain data, a value of the job's error Schema, or an `Error` taken apart. */
export type PackedError =
  | { readonly _tag: "Data" | "Typed"; readonly bytes: Uint8Array }
  | {
    readonly _tag: "Error"
    readonly name: string
    readonly message: string
    readonly stack: string | undefined
    readonly fields: ReadonlyArray<readonly [string, PackedError]>
  }

const PackedError: Schema.Codec<PackedError> = Schema.Union([
  Schema.Struct({ _tag: Schema.Literals(["Data", "Typed"]), bytes: Schema.Uint8Array }),
  Schema.TaggedStruct("Error", {
    name: Schema.String,
    message: Schema.String,
    stack: Schema.UndefinedOr(Schema.String),
    fields: Schema.Array(Schema.Tuple([Schema.String, Schema.suspend(() => PackedError)]))
  })
])

/** The failure of a run, and whether it was expected. */
const PackedCause = Schema.Struct({ expected: Schema.Boolean, error: PackedError })
export type PackedCause = typeof PackedCause.Type

/** Whether a lone stream's records are brought to worker 0, as they come or in whole times. A dataflow says so itself. */
const Terminal = Schema.Literals(["output", "probe", "wholeTimes"])
export type Terminal = typeof Terminal.Type

export const Control = Schema.Union([
  /** Builds a job's operators, which wait for `Begin`. */
  Schema.TaggedStruct("Start", {
    dataflow: Schema.Int,
    job: Schema.String,
    args: Schema.Uint8Array,
    terminal: Terminal,
    container: Schema.String,
    batchSize: Schema.Int,
    fingerprint: Schema.Array(Schema.String)
  }),
  /** It also stands for the answer to every question that the sender has not answered. */
  Schema.TaggedStruct("Ended", {
    dataflow: Schema.Int,
    failure: Schema.UndefinedOr(PackedCause),
    statistics: Schema.UndefinedOr(Statistics),
    details: Schema.UndefinedOr(Details)
  }),
  Schema.TaggedStruct("Drop", { dataflow: Schema.Int }),
  Schema.TaggedStruct("Ask", { dataflow: Schema.Int, id: Schema.Int, question: Question }),
  Schema.TaggedStruct("Answer", { dataflow: Schema.Int, id: Schema.Int, answer: Answer }),
  /** The sender has lost a peer, and is about to leave. */
  Schema.TaggedStruct("Abort", { worker: Schema.Int, reason: Schema.String }),
  /** The sender is leaving on purpose, so the end of its link is no failure. */
  Schema.TaggedStruct("Goodbye", {})
])
export type Control = typeof Control.Type
