/** Descriptions of records at logical times, the operators on them, and the ways to run one. */
export type { Format } from "./internal/graph/node.ts"
export {
  type AnyStream as Any,
  type ErrorOf as Error,
  isStream,
  type ServicesOf as Services,
  type Stream,
  type SuccessOf as Success
} from "./internal/graph/stream.ts"
export {
  accumulate,
  type AccumulateOptions,
  aggregate,
  type AggregateOptions,
  count,
  distinct,
  type KeyFields
} from "./internal/operators/aggregate.ts"
export { inspectBatch, inspectFrontier, mapBatch, type MapBatchOptions } from "./internal/operators/batch.ts"
export { type ConcurrencyOptions, filterEffect, flatMapEffect, mapEffect, tap } from "./internal/operators/effects.ts"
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
} from "./internal/operators/record.ts"
export { broadcast, concat, concatAll, exchange, gather, region } from "./internal/operators/routing.ts"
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
} from "./internal/operators/sources.ts"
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
} from "./internal/operators/split.ts"
export { stateMachine, type StateMachineOptions } from "./internal/operators/stateMachine.ts"
export { delay, delayBatch, reclock, type Timed, withTime } from "./internal/operators/time.ts"
export type { Epoch } from "./internal/run/outlet.ts"
export {
  run,
  runCollect,
  runCollectEpochs,
  runDrain,
  runForEach,
  runIntoQueue,
  toAsyncIterableEffect,
  toEffectStream,
  toEpochs
} from "./internal/run/run.ts"
export { runInto } from "./internal/run/runInto.ts"
export { fromSource, type FromSourceOptions, type SourceStream, type TimeField } from "./internal/time/fromSource.ts"
