/** Parquet. */
export { type ColumnChunk, pagesOf } from "./column.ts"
export { type Hint, hintsOf } from "./hints.ts"
export { columnPages } from "./nested.ts"
