/** How the rows of one relation are read: which of its columns are wanted, and which of those identify a row. */
import * as Effect from "effect/Effect"
import type { ConnectorError } from "../../../internal/io/connector/index.ts"
import { type Database, typesIn } from "../../../internal/io/sql/index.ts"
import type { Catalog, Family, Relation } from "./catalog.ts"
import { type Cell, readerOf } from "./cells.ts"

/**
 * The wanted columns of a row: those of the table's fields, and then the rest of its keys. `undefined` is a
 * large value that an update has left as it was.
 */
export type Cells = Array<Cell | null | undefined>

export interface Leaf {
  /** The index of its table among those that are followed. */
  readonly table: number
  readonly oid: number
  /** The names of the cells. */
  readonly columns: ReadonlyArray<string>
  /** For each field, the oid of its column's type and how to read that. */
  readonly types: ReadonlyArray<number>
  readonly parsers: ReadonlyArray<(cell: Cell) => unknown>
  /** The cells that identify a row. Without an index they are all the fields, and several rows may be alike. */
  readonly key: ReadonlyArray<number>
  readonly unique: boolean
  /** What its keys start with, if its table has other leaves. */
  readonly prefix: string
}

/** A table's leaves all have the same cells. */
export const cellNames = ({ columns, leaves }: Family): Array<string> => [
  ...new Set([...columns.map(({ name }) => name), ...leaves.flatMap(({ key }) => key)])
]

/** For each table, its leaves. */
export const leavesOf = Effect.fnUntraced(function*(
  database: Database,
  { families }: Catalog
): Effect.fn.Return<Array<Array<Leaf>>, ConnectorError> {
  const typeOf = typesIn(database)
  const all: Array<Array<Leaf>> = []
  for (const [table, family] of families.entries()) {
    const types = yield* Effect.forEach(family.columns, ({ type }) => typeOf(type))
    const parsers = types.map((type, field) => readerOf(type, family.table.fields[field].shape))
    const columns = cellNames(family)
    // The order of a key must not depend on that of the Schema's fields, which may change between runs.
    const keyCells = ({ key }: Relation): Array<number> =>
      (key.length > 0 ? key : columns.slice(0, parsers.length).sort()).map((name) => columns.indexOf(name))
    all.push(family.leaves.map((leaf) => ({
      table,
      oid: leaf.oid,
      columns,
      types: family.columns.map(({ type }) => Number.parseInt(type)),
      parsers,
      key: keyCells(leaf),
      unique: leaf.key.length > 0,
      prefix: family.leaves.length > 1 ? `${leaf.oid}\0` : ""
    })))
  }
  return all
})

/** A row's identity within its table. The server compares keys byte for byte too, when it decides to log an old one. */
export const keyOf = ({ key, prefix, unique }: Leaf, cells: Cells): string | number => {
  if (!unique) return prefix + JSON.stringify(key.map((at) => cells[at]))
  if (key.length > 1 || prefix !== "") return prefix + key.map((at) => cells[at]).join("\0")
  return cells[key[0]]!
}
