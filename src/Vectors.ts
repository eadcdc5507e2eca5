/**
 * Keys and values taken out of records column by column, whatever container the records came in.
 *
 * @module
 */
export type { Selector, Vectors } from "./internal/container/vectors.ts"
