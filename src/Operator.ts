/**
 * Operators of one's own, written once for every container. Every operator of the library is written with these.
 *
 * @module
 */
export type { Capability, Input, Logic, Message, Output, Permit, Session } from "./internal/engine/graph/index.ts"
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
export {
  type Accumulators,
  type Batches,
  type BatchesOptions,
  type Context,
  type Cursor,
  type FormerState,
  type HeldRows,
  type Identity,
  type Migration,
  type Migrations,
  type OrderedIndex,
  orderedIndex,
  type OrderedIndexOptions,
  type Placement,
  type Rows,
  type Section,
  type SectionedTable,
  type SectionedTableOptions,
  type State,
  type Table,
  type TableOptions
} from "./internal/state/index.ts"
