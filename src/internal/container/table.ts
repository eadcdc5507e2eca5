/** Columns in memory. A buffer may be longer than its table; what lies past the table's length means nothing. */
import type { Lease, Leased } from "./allocator.ts"
import type { Layout } from "./layout.ts"
import type { Columns } from "./types.ts"

export interface Table {
  readonly length: number
  /** One for each leaf of the layout. */
  readonly columns: ReadonlyArray<Column>
}

export type Column = Numbers | Flags | Coded | Values | List | Union

/** Numbers, and instants as milliseconds. */
export interface Numbers {
  readonly _tag: "Numbers"
  readonly values: Float64Array
}

export interface Flags {
  readonly _tag: "Flags"
  readonly values: Uint8Array
}

/** Strings and literals. Batches share dictionaries, whose entries never change but may repeat, go unused or be added to. */
export interface Coded {
  readonly _tag: "Coded"
  readonly codes: Uint32Array
  readonly dictionary: ReadonlyArray<unknown>
}

/** Bigints, and values that have no layout. A column of overflow may be shorter than its table, and is mostly empty. */
export interface Values {
  readonly _tag: "Values"
  readonly values: ReadonlyArray<unknown>
}

/** Row `i` holds the items from the end of the row before it up to `ends[i]`. */
export interface List {
  readonly _tag: "List"
  readonly ends: Uint32Array
  readonly items: Table
}

/** Row `i` is row `positions[i]` of `members[tags[i]]`. Each member holds exactly its own rows, in order. */
export interface Union {
  readonly _tag: "Union"
  readonly tags: Uint32Array
  readonly positions: Uint32Array
  readonly members: ReadonlyArray<Table>
}

/** What every `Columns` is. */
export class ColumnBatch implements Table, Leased {
  declare readonly length: number
  declare readonly columns: ReadonlyArray<Column>
  declare readonly layout: Layout
  declare readonly lease: Lease | undefined

  constructor(layout: Layout, table: Table, lease: Lease | undefined) {
    this.length = table.length
    this.columns = table.columns
    this.layout = layout
    this.lease = lease
  }
}

/** The inside of a batch that is still held. */
export const open = (columns: Columns<unknown>): ColumnBatch => {
  if (!(columns instanceof ColumnBatch)) throw new TypeError("expected a batch of columns, as Columnar.make gives")
  columns.lease?.assertHeld()
  return columns
}

/** Numbers each row within its member, and returns the members' lengths. */
export const fillPositions = (
  tags: Uint32Array,
  length: number,
  members: number,
  positions: Uint32Array
): Array<number> => {
  const counts = Array.from({ length: members }, () => 0)
  for (let i = 0; i < length; i++) positions[i] = counts[tags[i]]++
  return counts
}

export const startOf = (ends: Uint32Array, row: number): number => row === 0 ? 0 : ends[row - 1]
