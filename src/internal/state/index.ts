/** Operators' state, and how checkpoints store and restore it. */
export { budgetCheck, StateBudget } from "./budget.ts"
export { CodeTables } from "./codeTables.ts"
export { argumentsDifference, labelDifference, labelledValue } from "./compare.ts"
export { withStates } from "./context.ts"
export { footprint } from "./footprint.ts"
export { type Appended, type History, openHistory, orDamage, storedSegments } from "./history.ts"
export { Bits, Registry, withRoom } from "./ids.ts"
export { keeperOf } from "./keeper.ts"
export {
  decode as decodeManifest,
  decodeSegment,
  framingBytes,
  type Labelled,
  type Manifest,
  type ManifestEntries,
  type SavedState
} from "./manifest.ts"
export { isSegment } from "./numbers.ts"
export { orderedIndex, SortedValues } from "./orderedIndex.ts"
export { addSpelled } from "./section.ts"
export { isDead } from "./segment.ts"
export { type Contents, type Lease, type Log, logKind, memoryStore, type Store } from "./store.ts"
export type {
  Accumulators,
  Batches,
  BatchesOptions,
  Context,
  Cursor,
  Entries,
  FormerState,
  HeldRows,
  Identity,
  Keys,
  Migration,
  Migrations,
  OrderedIndex,
  OrderedIndexOptions,
  Placement,
  Replication,
  Rows,
  Section,
  SectionedTable,
  SectionedTableOptions,
  Sized,
  State,
  Table,
  TableOptions
} from "./types.ts"
export { nameOf, type Pairing, pairStates, type Upgrade } from "./upgrade.ts"
