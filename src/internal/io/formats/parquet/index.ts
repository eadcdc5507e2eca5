/** Parquet. */
export { type ColumnChunk, pagesOf, placed } from "./column.ts"
export { type Hint, hintsOf } from "./hints.ts"
export { columnPages } from "./nested.ts"
