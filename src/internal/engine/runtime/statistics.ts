/** What a worker tells worker 0 about the condition of its share of a dataflow. */
import * as Schema from "effect/Schema"

const Maybe = Schema.UndefinedOr(Schema.Number)

/** One operator's totals so far. */
const OperatorStatistics = Schema.Struct({
  recordsIn: Schema.Number,
  recordsOut: Schema.Number,
  busyMillis: Schema.Number,
  blockedMillis: Schema.Number,
  /** Batches that wait at its inputs. */
  queued: Schema.Number,
  stateSize: Schema.Number,
  stateBytes: Schema.Number,
  /** Its effects, reads or writes: how many are under way, and how many have finished. */
  underWay: Schema.Number,
  done: Schema.Number,
  /** `paused` is for every one of its inputs. */
  waiting: Schema.UndefinedOr(Schema.Literals(["backpressure", "paused"]))
})
export type OperatorStatistics = typeof OperatorStatistics.Type

/** The worker's partitions of a source, together. Working it out takes no look at those that are not open. */
const SourceStatistics = Schema.Struct({
  /** The operator that holds its time, and the one that reads it, which an input with event time does not have. */
  operator: Schema.Int,
  reader: Maybe,
  records: Schema.Number,
  late: Schema.Number,
  ahead: Schema.Number,
  rejected: Schema.Number,
  gaps: Schema.Number,
  /** There is none if its records have no time of their own. */
  watermark: Maybe,
  backlog: Maybe,
  idleMillis: Maybe,
  /** The partition that has been awaited for longest, among those that are known to have more to give. */
  overdue: Schema.UndefinedOr(Schema.Struct({ partition: Schema.String, millis: Schema.Number })),
  waiting: Schema.Int,
  open: Schema.Int,
  idle: Schema.Int,
  finished: Schema.Int
})
export type SourceStatistics = typeof SourceStatistics.Type

export const Statistics = Schema.Struct({
  /** Since its operators were built, by its own real clock. */
  elapsedMillis: Schema.Number,
  /** The operator that has ended the run, or -1. */
  failed: Schema.Int,
  operators: Schema.Array(OperatorStatistics),
  /** By channel. */
  edges: Schema.Array(Schema.Struct({ records: Schema.Number, queued: Schema.Number })),
  sources: Schema.Array(SourceStatistics)
})
export type Statistics = typeof Statistics.Type

/** Capabilities at an output, or records in an input's queue, for one of the earliest times there. */
const Holding = Schema.Struct({
  location: Schema.Int,
  time: Schema.String,
  count: Schema.Number,
  /** Why the operator is not getting on with it, if it is waiting. */
  waiting: OperatorStatistics.fields.waiting
})
export type Holding = typeof Holding.Type

const PartitionDetails = Schema.Struct({
  name: Schema.String,
  state: Schema.Literals(["waiting", "open", "idle", "finished"]),
  position: Schema.UndefinedOr(Schema.String),
  records: Schema.Number,
  late: Schema.Number,
  ahead: Schema.Number,
  rejected: Schema.Number,
  watermark: Schema.Number,
  backlog: Maybe,
  idleMillis: Maybe
})
export type PartitionDetails = typeof PartitionDetails.Type

const BadRow = Schema.Struct({
  at: Schema.Number,
  kind: Schema.Literals(["rejected", "late", "ahead"]),
  partition: Schema.String,
  place: Schema.UndefinedOr(Schema.String),
  reason: Schema.String,
  row: Schema.String
})
export type BadRow = typeof BadRow.Type

/** Each list has a limit. */
const SourceDetails = Schema.Struct({ partitions: Schema.Array(PartitionDetails), badRows: Schema.Array(BadRow) })
export type SourceDetails = typeof SourceDetails.Type

/** What costs more to find out, and so is asked for only while somebody looks. */
export const Details = Schema.Struct({ holdings: Schema.Array(Holding), sources: Schema.Array(SourceDetails) })
export type Details = typeof Details.Type

/** How a source answers for itself. */
export interface SourceStatus {
  statistics(): SourceStatistics
  details(): SourceDetails
}
