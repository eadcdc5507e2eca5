/** A worker: its operators, channels and scheduler, and the messages between workers. */
export { containerTypes } from "./assemble.ts"
export { catchUp, spend } from "./catchUp.ts"
export type { Answer, AnswerTo, Control, Question, Rest, SinkPart, Terminal } from "./control.ts"
export { Core } from "./core.ts"
export { awaitEnd, hold, obstacle, proceed, settle } from "./cut.ts"
export type {
  Declaration,
  Declared,
  Measured,
  Restorable,
  Restoring,
  Saving,
  SegmentReference,
  Stored
} from "./declared.ts"
export { packCause, revivable, unpackCause } from "./failure.ts"
export { drive } from "./fibers.ts"
export { Fifo } from "./fifo.ts"
export { details, statistics } from "./inspect.ts"
export type { Instance } from "./instance.ts"
export { isPeerError, type Link, type Transport } from "./link.ts"
export { open, orGraphError } from "./open.ts"
export { type Operator, type OperatorContext, slotOf } from "./operator.ts"
export { type Pacing, RealTime } from "./pacing.ts"
export { outlastsRun, type OwnState, statesOf } from "./states.ts"
export type {
  BadRow,
  Details,
  Holding,
  OperatorStatistics,
  PartitionDetails,
  SourceDetails,
  SourceStatistics,
  Statistics
} from "./statistics.ts"
export type { Stopwatch } from "./stopwatch.ts"
export {
  CurrentWorkers,
  fiberWorkers,
  linkedWorkers,
  type Listener,
  startWorkers,
  type WorkerGroup
} from "./workerGroup.ts"
