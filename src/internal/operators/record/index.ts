/** The operator builder, record operators, and what the other operators share. */
export type { Agreeing } from "./agreement.ts"
export * as Batches from "./batch.ts"
export type { MapBatchOptions } from "./batch.ts"
export { sink, source, type UnaryPorts } from "./builder.ts"
export { type CapabilitySet, capabilitySet } from "./capabilitySet.ts"
export { drive, type Emit } from "./drive.ts"
export * as Effects from "./effects.ts"
export type { ConcurrencyOptions } from "./effects.ts"
export {
  type AnyTime,
  badTime,
  checkedTime,
  type EventTimes,
  eventTimes,
  ownTimeOf,
  type Selected,
  type Time,
  timestamp
} from "./eventTimes.ts"
export { millisOfField, recycleMillis } from "./fieldLoops.ts"
export { advance, timeOf } from "./frontiers.ts"
export { Grid, type OffsetOptions } from "./grid.ts"
export {
  formerRecords,
  HeldRecords,
  type Holding,
  inPieces,
  type KeyedRecord,
  placementOf,
  StoredBatches
} from "./heldRecords.ts"
export { fromTheStart } from "./iterator.ts"
export { exactOnDemand } from "./lostTime.ts"
export { EpochMicros, inMicros, isMicros, microsToMillis, millisGetter } from "./micros.ts"
export { durationOf, expectedTime, type Instant, isTime, maxTime, millisOf, reachOf, type TimeField } from "./millis.ts"
export { areIndependent, isEndless, isSmall, markEndless, markPulled, markSmall } from "./origins.ts"
export { type Kind, kinds, type Pair } from "./pairs.ts"
export * as Reclock from "./reclock.ts"
export * as Records from "./record.ts"
export {
  flatMap,
  isDataFirst,
  map,
  type MapOptions,
  type Named,
  pin,
  reformat,
  select,
  selectInto,
  selectLong,
  unpin,
  withSchema
} from "./record.ts"
export * as Routing from "./routing.ts"
export { concat, exchange } from "./routing.ts"
export { checkRecordsFit } from "./sameRecords.ts"
export * as Sources from "./sources.ts"
export { type Batch, fromIterable, type RecordSourceOptions, type SourceOptions } from "./sources.ts"
export * as Splits from "./split.ts"
export type { Branches, Outcomes, Rejected, SplitOptions } from "./split.ts"
export { allBetween, survey, type Times } from "./survey.ts"
export * as Timing from "./time.ts"
export { atOwnTimes, byTime, type Timed } from "./time.ts"
export {
  asRows,
  batchOfTimed,
  eventTimeOf,
  fewRows,
  inRows,
  rangeOf,
  readerOf,
  timedAt,
  type TimedBatch,
  type TimedInput,
  timedInput,
  type TimedRecord,
  type TimedStream
} from "./timedBatch.ts"
export { TimeQueue } from "./timeQueue.ts"
export { WaitingRecords } from "./waitingRecords.ts"
export { finishes, inSlices, type Work } from "./work.ts"
