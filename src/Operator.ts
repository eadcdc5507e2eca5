/** Operators of one's own, written once for every container. Every operator of the library is written with these. */
export type { Capability, Input, Logic, Message, Output, Permit, Session } from "./internal/engine/graph/handles.ts"
export {
  binary,
  type Built,
  checked,
  make,
  type Options,
  type OutputFormat,
  records,
  sink,
  source,
  unary,
  type UnaryOptions,
  type UnaryPorts
} from "./internal/operators/record/builder.ts"
export { type CapabilitySet, capabilitySet } from "./internal/operators/record/capabilitySet.ts"
export { type Notificator, notificator } from "./internal/operators/record/notificator.ts"
export { type Pace, pace, pausable, type Work } from "./internal/operators/record/work.ts"
export { orderedIndex } from "./internal/state/orderedIndex.ts"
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
} from "./internal/state/types.ts"
