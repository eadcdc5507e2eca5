/**
 * A table being filled. A row is written into `slots` at `length`, which then advances, so a row that fails half way
 * is never seen; `rewind` drops what it left in nested tables.
 */
import type { Allocator, Buffer, Lease } from "./allocator.ts"
import { mapSteadily, youngArray } from "./arrays.ts"
import { Dictionary } from "./dictionary.ts"
import type { Layout, Leaf } from "./layout.ts"
import { type Column, fillPositions, startOf, type Table } from "./table.ts"

/** Typed where the column is, and a growing array for strings, bigints and opaque values. */
export type Storage = Buffer | Array<unknown>

const noBuffer = { f64: new Float64Array(0), u32: new Uint32Array(0), u8: new Uint8Array(0) }

export class TableWriter {
  length: number = 0
  capacity: number = 0
  readonly layout: Layout
  readonly slots: Array<Storage>
  /** For each leaf: the writer of a list's items, or those of a union's members. */
  readonly nested: ReadonlyArray<ReadonlyArray<TableWriter>>
  private readonly allocator: Allocator
  private readonly dictionaries: Array<Dictionary | undefined> = []
  /** The length of the last table, which the next one probably has too. */
  private expected: number = 0

  constructor(layout: Layout, allocator: Allocator) {
    this.layout = layout
    this.allocator = allocator
    this.slots = mapSteadily(layout.leaves, emptyStorage)
    this.nested = layout.leaves.map((leaf) =>
      (leaf._tag === "List" ? [leaf.items] : leaf._tag === "Union" ? leaf.members : [])
        .map((inner) => new TableWriter(inner, allocator))
    )
  }

  /** Makes room for `rows` rows in all. The buffers in `slots` may be replaced. */
  reserve(rows: number): void {
    if (rows <= this.capacity) return
    const capacity = capacityFor(Math.max(rows, this.expected))
    for (let i = 0; i < this.slots.length; i++) {
      const slot = this.slots[i]
      if (!Array.isArray(slot)) this.slots[i] = resize(slot, this.length, capacity, this.allocator)
    }
    this.capacity = capacity
  }

  /** Fills a cell of a row whose value is absent. A union's is a blank row of its first member. */
  writeBlank(leaf: Leaf, row: number): void {
    const [inner] = this.nested[leaf.index]
    this.slots[leaf.index][row] = leaf._tag === "List" ? inner.length : blankCell(leaf)
    if (leaf._tag !== "Union") return
    inner.reserve(inner.length + 1)
    for (const part of inner.layout.leaves) inner.writeBlank(part, inner.length)
    inner.length++
  }

  rewind(): void {
    for (const leaf of this.layout.leaves) {
      const nested = this.nested[leaf.index]
      const slot = this.slots[leaf.index] as Uint32Array
      if (leaf._tag === "List") nested[0].length = startOf(slot, this.length)
      if (leaf._tag === "Union") {
        for (const member of nested) member.length = 0
        for (let row = 0; row < this.length; row++) nested[slot[row]].length++
      }
      for (const inner of nested) inner.rewind()
    }
  }

  /** Hands the rows over to `lease` and starts afresh. If it throws, the rows are gone. */
  seal(lease: Lease): Table {
    const length = this.length
    try {
      const columns = mapSteadily(this.layout.leaves, (leaf) => this.sealColumn(leaf, lease))
      this.expected = length
      this.length = this.capacity = 0
      return { length, columns }
    } catch (error) {
      this.release()
      throw error
    }
  }

  release(): void {
    for (const leaf of this.layout.leaves) {
      const slot = this.slots[leaf.index]
      if (!Array.isArray(slot) && slot.length > 0) this.allocator.free(slot)
      this.slots[leaf.index] = emptyStorage(leaf)
      for (const inner of this.nested[leaf.index]) inner.release()
    }
    this.length = this.capacity = 0
  }

  private sealColumn(leaf: Leaf, lease: Lease): Column {
    const length = this.length
    const nested = this.nested[leaf.index]
    const slot = this.detach(leaf, lease)
    switch (leaf._tag) {
      case "Number":
      case "Int":
      case "Date":
        return { _tag: "Numbers", values: slot as Float64Array }
      case "Boolean":
        return { _tag: "Flags", values: slot as Uint8Array }
      case "Literals":
        return { _tag: "Coded", codes: slot as Uint32Array, dictionary: leaf.values }
      case "String": {
        const codes = lease.take(Uint32Array, length)
        const dictionary = this.dictionaries[leaf.index] ??= new Dictionary()
        return { _tag: "Coded", codes, dictionary: dictionary.encode(slot as Array<string>, codes) }
      }
      case "Overflow": {
        const values = slot as Array<unknown>
        return { _tag: "Values", values: values.some((value) => value !== undefined) ? values : [] }
      }
      case "BigInt":
      case "Opaque":
        return { _tag: "Values", values: slot as Array<unknown> }
      case "List":
        return { _tag: "List", ends: slot as Uint32Array, items: nested[0].seal(lease) }
      case "Union": {
        const tags = slot as Uint32Array
        const positions = lease.take(Uint32Array, length)
        fillPositions(tags, length, nested.length, positions)
        return { _tag: "Union", tags, positions, members: nested.map((member) => member.seal(lease)) }
      }
    }
  }

  private detach(leaf: Leaf, lease: Lease): Storage {
    let slot = this.slots[leaf.index]
    if (!Array.isArray(slot)) slot = handOver(slot, this.length, lease)
    else if (slot.length > this.length) slot.length = this.length
    this.slots[leaf.index] = emptyStorage(leaf)
    return slot
  }
}

/** What a leaf's slot holds in a row whose value is absent. */
export const blankCell = ({ _tag }: Leaf): unknown =>
  _tag === "String" ? "" : _tag === "BigInt" ? 0n : _tag === "Opaque" || _tag === "Overflow" ? undefined : 0

/** The allocator's size class for so many rows. */
const capacityFor = (rows: number): number => rows <= 8 ? 8 : 1 << 32 - Math.clz32(rows - 1)

/** Moves the first `length` elements to a buffer of another size, and frees the old one. */
export const resize = <B extends Buffer>(buffer: B, length: number, capacity: number, allocator: Allocator): B => {
  const resized = allocator.take(buffer.constructor as Float64ArrayConstructor, capacity) as Buffer as B
  if (length > 8) resized.set(buffer.subarray(0, length))
  else for (let i = 0; i < length; i++) resized[i] = buffer[i]
  if (buffer.length > 0) allocator.free(buffer)
  return resized
}

/** Gives a buffer to a lease. A mostly empty one is swapped for a small one, since batches may queue by the million. */
export const handOver = <B extends Buffer>(buffer: B, length: number, lease: Lease): B => {
  if (buffer.length === 0) return buffer
  const wasteful = buffer.length > 8 * Math.max(length, 8)
  return lease.adopt(wasteful ? resize(buffer, length, length, lease.allocator) : buffer)
}

const emptyStorage = (leaf: Leaf): Storage => {
  switch (leaf._tag) {
    case "Number":
    case "Int":
    case "Date":
      return noBuffer.f64
    case "Boolean":
      return noBuffer.u8
    case "Literals":
    case "List":
    case "Union":
      return noBuffer.u32
    default:
      return youngArray()
  }
}
