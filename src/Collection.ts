/**
 * Incremental collections: multisets that change over time, and operators that do work in proportion to the change.
 *
 * A collection is a `Stream` of `[record, diff]` updates, so it is run, probed and captured as any stream is. Records are
 * the same when they are equal by value. Functions given to operators must be pure.
 */
export {
  commit,
  fromIterable,
  fromStream,
  fromUpserts,
  input,
  type InputOptions,
  insert,
  insertions,
  remove,
  type Upsert,
  upsertInput,
  upsertSchema
} from "./internal/operators/collection/inputs.ts"
export { type Enter, iterate, iterateAll, type IterateOptions } from "./internal/operators/collection/iterate.ts"
export {
  antiJoin,
  type FilteringJoin,
  join,
  type Joinable,
  type JoinKeys,
  type JoinOptions,
  semiJoin
} from "./internal/operators/collection/joins.ts"
export { concat, consolidate, filter, flatMap, map, negate } from "./internal/operators/collection/linear.ts"
export {
  aggregate,
  count,
  distinct,
  reduce,
  type ReduceOptions,
  threshold,
  topK,
  type TopKOptions
} from "./internal/operators/collection/reductions.ts"
export { type Collection, type Update, updateSchema } from "./internal/operators/collection/update.ts"
