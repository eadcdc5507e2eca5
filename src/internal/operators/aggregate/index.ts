/** Aggregates, and the operators that apply them to each time. */
export { isAbsent } from "./absence.ts"
export { inWords } from "./all.ts"
export { type Boxing, boxingOf } from "./boxing.ts"
export { Dictionaries } from "./codebook.ts"
export { type AnyKey, columnOf, describeKey, rankOf } from "./column.ts"
export { Forwarder, type Tally, vectorsOf } from "./forward.ts"
export {
  addKeys,
  type Grouping,
  grouping,
  isKeyed,
  keysOf,
  mostCombined,
  ownerOf,
  rowsOf,
  tableOptions
} from "./groups.ts"
export { assertOrdered } from "./operand.ts"
export { keysIn, Packer, Unpacker } from "./packing.ts"
export * as PerTime from "./perTime.ts"
export type { AccumulateOptions, AggregateOptions, KeyFields } from "./perTime.ts"
export { acknowledger, readReceipts, receiptContract, receiptFormat } from "./receipts.ts"
export { Rows, type Shipment, shipmentFormat, type Shipments, type States, toOwner } from "./shipments.ts"
export { Slicer } from "./slicer.ts"
export type { Column, Records } from "./types.ts"
