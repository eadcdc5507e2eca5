/** Descriptions of records at logical times, the operators on them, and the ways to run one. */
export type { Epoch } from "./internal/driver/epochs.ts"
export {
  run,
  runCollect,
  runCollectEpochs,
  runDrain,
  runForEach,
  runInto,
  runIntoQueue,
  toAsyncIterableEffect,
  toEffectStream,
  toEpochs
} from "./internal/driver/streams.ts"
export type { Format } from "./internal/engine/graph/node.ts"
export {
  type AnyStream as Any,
  type ErrorOf as Error,
  isStream,
  type ServicesOf as Services,
  type Stream,
  type SuccessOf as Success
} from "./internal/engine/graph/stream.ts"
export {
  fromSource,
  type FromSourceOptions,
  type SourceStream,
  type TimeField
} from "./internal/io/source/fromSource.ts"
export {
  accumulate,
  type AccumulateOptions,
  aggregate,
  type AggregateOptions,
  count,
  distinct,
  type KeyFields
} from "./internal/operators/aggregate/perTime.ts"
export { stateMachine, type StateMachineOptions } from "./internal/operators/keyed/stateMachine.ts"
export { inspectBatch, inspectFrontier, mapBatch, type MapBatchOptions } from "./internal/operators/record/batch.ts"
export {
  type ConcurrencyOptions,
  filterEffect,
  flatMapEffect,
  mapEffect,
  tap
} from "./internal/operators/record/effects.ts"
export { reclock } from "./internal/operators/record/reclock.ts"
export {
  drain,
  filter,
  flatMap,
  inspect,
  map,
  type MapOptions,
  type Named,
  pin,
  select,
  unpin,
  withSchema
} from "./internal/operators/record/record.ts"
export { broadcast, concat, concatAll, exchange, gather, region } from "./internal/operators/record/routing.ts"
export {
  type Batch,
  empty,
  fromAsyncIterable,
  fromBatches,
  fromEffectStream,
  fromIterable,
  fromQueue,
  type RecordSourceOptions,
  type SourceOptions
} from "./internal/operators/record/sources.ts"
export {
  branch,
  type Branches,
  branchWhen,
  flatMapSuccess,
  mapFailure,
  mapSuccess,
  type Outcomes,
  partition,
  type Rejected,
  type SplitOptions,
  splitResults,
  tryMap
} from "./internal/operators/record/split.ts"
export { delay, delayBatch, type Timed, withTime } from "./internal/operators/record/time.ts"
