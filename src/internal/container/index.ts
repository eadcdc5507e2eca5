/** Containers: the typeclass, arrays and columns, and the loops compiled for them. */
export { Allocator, BudgetError, defaultPolicy, Lease, Meter } from "./allocator.ts"
export { admitted } from "./array.ts"
export { arrayOfLength, mapSteadily, youngArray } from "./arrays.ts"
export { asGiven, takesBothForms, Unchecked } from "./asGiven.ts"
export { conforming } from "./batcher.ts"
export { blankColumns } from "./blank.ts"
export { batchOfRecords, toRecords } from "./columnar.ts"
export { growingDictionary } from "./dictionary.ts"
export { recordConformerOf } from "./emitConform.ts"
export { hasColumns } from "./emitRead.ts"
export { gatherF64, gatherValues, groupRows } from "./gather.ts"
export { compileKernel, type Selector } from "./kernel.ts"
export { fieldNode, type Layout, layoutOf, layoutOfSchema, type Leaf, millisLeaf, type Node } from "./layout.ts"
export { named } from "./operand.ts"
export { Allocation, checkBatchSize, type Kind, makeOptions } from "./options.ts"
export { Program } from "./program.ts"
export {
  acquireOptions,
  array,
  BatchSize,
  columnar,
  layerArray,
  layerColumnar,
  type Options,
  Provider
} from "./provider.ts"
export { keepingCode, nextSite, perLayout } from "./reuse.ts"
export { compileRouter, rehearse } from "./route.ts"
export { rowReaderOf } from "./rows.ts"
export { fieldsSelected } from "./selection.ts"
export { sendableVectors } from "./sendableVectors.ts"
export { type Chain, joinSteps, type Step } from "./steps.ts"
export type * as Stored from "./table.ts"
export { type Column, ColumnBatch, fillPositions, type Flags, type Numbers, open, type Table } from "./table.ts"
export type { Builder, Columns, Container, Encodable, Minimal, Partitionable, Recyclable } from "./types.ts"
export { type Coded, longVectors, millisOf, vectors } from "./vectors.ts"
