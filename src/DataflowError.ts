/**
 * The ways in which a run can fail, apart from the errors of the user's own effects.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { DataflowError, Stream } from "effect-dataflow"
 *
 * const broken = Stream.map(Stream.fromIterable(["x"]), (text) => BigInt(text), { name: "parse" })
 * const error = await Effect.runPromise(Effect.flip(Stream.runDrain(broken)))
 * if (error instanceof DataflowError.OperatorError) console.log(error.message)
 * // => parse failed on worker 0 at time 0: Cannot convert x to a BigInt
 * ```
 *
 * @module
 */
import { toStringUnknown } from "effect/Inspectable"
import * as Schema from "effect/Schema"

/** The description cannot run. Raised before any record moves, at every worker count. */
export class GraphError extends Schema.TaggedError<GraphError>()("GraphError", {
  operator: Schema.String,
  reason: Schema.String
}) {
  override get message(): string {
    return `${this.operator}: ${this.reason}`
  }
}

/** An operator, or a function given to it, threw or broke the rules of capabilities. */
export class OperatorError extends Schema.TaggedError<OperatorError>()("OperatorError", {
  operator: Schema.String,
  worker: Schema.Int,
  /** The time being worked on, formatted. */
  time: Schema.UndefinedOr(Schema.String),
  cause: Schema.Defect()
}) {
  override get message(): string {
    // Event time starts at the earliest `Date`, which says nothing about the record at fault.
    const at = this.time === undefined || this.time === "-8640000000000000" ? "" : ` at time ${this.time}`
    const reason = this.cause instanceof Error ? this.cause.message : toStringUnknown(this.cause, 0)
    return `${this.operator} failed on worker ${this.worker}${at}: ${reason}`
  }
}

/** A value does not fit its Schema or column, or cannot serve as a key. */
export class ValueError extends Schema.TaggedError<ValueError>()("ValueError", {
  /** Where in the record, such as `user.tags[2]`; empty for the record itself. */
  path: Schema.String,
  reason: Schema.String
}) {
  override get message(): string {
    return this.path === "" ? this.reason : `${this.path}: ${this.reason}`
  }
}

const inUnits = (bytes: number): string =>
  bytes < 1e6 ? `${Math.round(bytes)} bytes` : `${Number((bytes / 1e6).toFixed(1))} MB`

/** State has outgrown `Worker.layerStateBudget`. It arrives as the cause of an `OperatorError` of the largest state. */
export class StateBudgetError extends Schema.TaggedError<StateBudgetError>()("StateBudgetError", {
  budget: Schema.Number,
  /** The largest states on the thread, largest first. */
  largest: Schema.Array(
    Schema.Struct({ operator: Schema.String, state: Schema.String, entries: Schema.Number, bytes: Schema.Number })
  )
}) {
  override get message(): string {
    const states = this.largest.map(({ bytes, entries, operator, state }) =>
      `"${state}" of "${operator}" (${entries} entries, ${inUnits(bytes)})`
    )
    return `state has outgrown its budget of ${inUnits(this.budget)}; the largest are ${states.join(", ")}`
  }
}

/** Bytes are truncated, corrupt, past a limit or of an unknown version. */
export class DecodeError extends Schema.TaggedError<DecodeError>()("DecodeError", {
  reason: Schema.String,
  offset: Schema.Int
}) {
  override get message(): string {
    return `${this.reason} (at byte ${this.offset})`
  }
}

/** Another worker could not be started or reached, died, went silent or runs something else. */
export class PeerError extends Schema.TaggedError<PeerError>()("PeerError", {
  worker: Schema.Int,
  reason: Schema.String,
  cause: Schema.optional(Schema.Defect())
}) {
  override get message(): string {
    return `worker ${this.worker}: ${this.reason}`
  }
}

/** Threads, processes or a cluster were given options that cannot work. Raised before any worker starts. */
export class DeploymentError extends Schema.TaggedError<DeploymentError>()("DeploymentError", {
  reason: Schema.String
}) {
  override get message(): string {
    return this.reason
  }
}

/** A run under `Checkpoint.layer` cannot start from its location, or cannot store a checkpoint there. */
export class CheckpointError extends Schema.TaggedError<CheckpointError>()("CheckpointError", {
  location: Schema.String,
  /**
   * `Unsupported`: part of the run cannot be checkpointed. `Mismatch`: the checkpoint is of another dataflow, other
   * arguments or another version. `Damaged`: none can be used. `Locked`: another run holds the location. `Fenced`:
   * another run has taken it over. `Storage`: the store failed.
   */
  kind: Schema.Literals(["Unsupported", "Mismatch", "Damaged", "Locked", "Fenced", "Storage"]),
  reason: Schema.String,
  cause: Schema.optional(Schema.Defect())
}) {
  override get message(): string {
    return `checkpoints in ${this.location}: ${this.reason}`
  }
}

/** What running any dataflow can fail with. A `ValueError` arrives as the cause of an `OperatorError`. */
export type DataflowError = GraphError | OperatorError | PeerError | CheckpointError
