/** Incremental collections and their arrangements. */
export { Counts } from "./counts.ts"
export {
  type ContainerOption,
  fromIterable,
  fromStream,
  fromUpserts,
  type InputOptions,
  insertions,
  orData,
  type Upsert,
  upsertSchema
} from "./inputs.ts"
export { type Enter, iterate, iterateAll, type IterateOptions } from "./iterate.ts"
export {
  antiJoin,
  type FilteringJoin,
  join,
  type Joinable,
  type JoinKeys,
  type JoinOptions,
  semiJoin
} from "./joins.ts"
export { concat, consolidate, filter, flatMap, map, negate, withDiff } from "./linear.ts"
export {
  aggregate,
  count,
  distinct,
  type KeepEmptyOptions,
  reduce,
  type ReduceOptions,
  threshold,
  topK,
  type TopKOptions
} from "./reductions.ts"
export { type Collection, consolidateList, isCollection, recordSchema, type Update, updateSchema } from "./update.ts"
