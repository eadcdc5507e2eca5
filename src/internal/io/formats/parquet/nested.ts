/**
 * Puts lists, maps and structs together from their leaf columns. Each entry of a leaf says how many of the fields above
 * it are present (its definition level), and which of the lists above it it continues (its repetition level). All the
 * leaves under a field agree on the levels down to that field, so its first leaf speaks for them.
 */
import type { SchemaTree } from "hyparquet"
import { decodeVariantColumn } from "hyparquet/src/variant.js"
import { cellAt, cellsOf, ObjectMap, type Page } from "../../../container/arrow/index.ts"
import { setField } from "../../../value/index.ts"
import type { Depth, LeafPage } from "./column.ts"

/** Gives the pages of the next leaf, in the order of the file's schema. */
export type NextLeaf = (depth: Depth) => Generator<LeafPage, undefined>

type Read = () => unknown

/** A page ends with the row that reaches either of these. */
const [PAGE_ROWS, PAGE_ITEMS] = [8192, 1 << 20]

/** A run of a few bytes can stand for a list that no heap holds. A row with more items needs a stored byte for each. */
const TRUSTED_ITEMS = 1 << 24

class LeafCursor {
  private readonly pages: Generator<LeafPage, undefined>
  private readonly greatest: number
  private page: LeafPage | undefined
  private at: number = 0

  constructor(pages: Generator<LeafPage, undefined>, depth: Depth) {
    this.pages = pages
    this.greatest = depth.definition
    this.page = pages.next().value
  }

  definition(): number {
    return this.page?.definitions?.[this.at] ?? this.greatest
  }

  repetition(): number {
    return this.page?.repetitions?.[this.at] ?? 0
  }

  take(): unknown {
    if (this.page === undefined) throw new Error("a column ends before its last row")
    const cell = cellAt(this.page, this.at)
    if (++this.at === this.page.length) {
      this.page = this.pages.next().value
      this.at = 0
    }
    return cell
  }
}

const isRepeated = (node: SchemaTree): boolean => node.element.repetition_type === "REPEATED"

const below = ({ definition, repetition }: Depth, node: SchemaTree): Depth => ({
  definition: definition + (node.element.repetition_type === "REQUIRED" ? 0 : 1),
  repetition: repetition + (isRepeated(node) ? 1 : 0)
})

/** Older writers have no group between a list and its items. These are the format's rules for telling. */
const wrapsItem = ({ children, element }: SchemaTree, list: SchemaTree): boolean =>
  children.length === 1 && !isRepeated(children[0]) && element.name !== "array" &&
  element.name !== `${list.element.name}_tuple`

const readerOf = (column: SchemaTree, nextLeaf: NextLeaf, onItem: () => void): Read => {
  const cursors: Array<LeafCursor> = []

  /** A field that is there once, maybe, or any number of times. */
  const field = (node: SchemaTree, above: Depth, contentOf: typeof content = content): Read => {
    const [depth, from] = [below(above, node), cursors.length]
    const read = contentOf(node, depth)
    const leaves = cursors.slice(from)
    const missing = (): boolean => {
      if (leaves[0].definition() >= depth.definition) return false
      for (const leaf of leaves) leaf.take()
      return true
    }
    if (!isRepeated(node)) return depth.definition === above.definition ? read : () => missing() ? null : read()
    const item = (): unknown => (onItem(), read())
    return () => {
      if (missing()) return []
      const items = [item()]
      while (leaves[0].repetition() === depth.repetition) items.push(item())
      return items
    }
  }

  const content = (node: SchemaTree, depth: Depth): Read => {
    const { children, element } = node
    if (children.length === 0) {
      const cursor = new LeafCursor(nextLeaf(depth), depth)
      cursors.push(cursor)
      return () => cursor.take()
    }
    const kind = element.logical_type?.type ?? element.converted_type
    const repeated = children.length === 1 && isRepeated(children[0]) ? children[0] : undefined
    if (repeated !== undefined && kind === "LIST") {
      return field(repeated, depth, wrapsItem(repeated, node) ? (group, at) => field(group.children[0], at) : content)
    }
    if (repeated?.children.length === 2 && (kind === "MAP" || kind === "MAP_KEY_VALUE")) {
      const entries = field(repeated, depth, (group, at) => {
        const [key, value] = group.children.map((child) => field(child, at))
        return () => [key(), value()]
      })
      return () => new ObjectMap(entries() as Array<[unknown, unknown]>)
    }
    const fields = children.map((child) => field(child, depth))
    return () => {
      const struct = {}
      for (let i = 0; i < fields.length; i++) setField(struct, children[i].element.name, fields[i]())
      return kind === "VARIANT" ? decodeVariantColumn(struct) : struct
    }
  }

  return field(column, { definition: 0, repetition: 0 })
}

/** The pages of a top-level column of any type, which is stored in `bytes` bytes of a row group of `rows` rows. */
export function* columnPages(column: SchemaTree, rows: number, bytes: number, nextLeaf: NextLeaf): Generator<Page> {
  if (column.children.length === 0 && !isRepeated(column)) {
    return yield* nextLeaf(below({ definition: 0, repetition: 0 }, column))
  }
  const most = Math.max(TRUSTED_ITEMS, bytes)
  let inRow = 0
  const read = readerOf(column, nextLeaf, () => {
    if (++inRow > most) throw new Error(`a row has more than ${most} items in its lists, which is the limit`)
  })
  for (let left = rows; left > 0;) {
    const cells: Array<unknown> = []
    for (let inPage = 0; left > 0 && cells.length < PAGE_ROWS && inPage < PAGE_ITEMS; inPage += inRow, left--) {
      inRow = 0
      cells.push(read())
    }
    yield { length: cells.length, cells: cellsOf(cells) }
  }
}
