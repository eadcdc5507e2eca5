/** The one mapping between shapes and Arrow's types. */
export * as Cell from "./cells.ts"
export {
  BadCell,
  cellAt,
  type Cells,
  cellsOf,
  constantPage,
  Instant,
  JsonText,
  ObjectMap,
  type Page,
  Span,
  tabulate,
  UNIT_NANOS,
  untyped
} from "./cells.ts"
export * as Read from "./columns.ts"
export { numberOrDigits } from "./dialect.ts"
export { arrowField } from "./export.ts"
export { fieldMapping, flattenedOf, LEFT_OUT, productOf, tagOf } from "./mapping.ts"
export { pageOf } from "./page.ts"
export { bigIntMapping, bytesMapping, digitsMapping, instantMapping, PRECISION } from "./scalars.ts"
export { type Dialect, type Mapping, MISFIT, type NamedType, readerOf, type ScalarKind, whyNotScale } from "./types.ts"
