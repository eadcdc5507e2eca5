/** Splitting batches. Each loop here sees one type of array, which keeps it a plain copy. */
import { type Allocator, Lease } from "./allocator.ts"
import { arrayOfLength, mapSteadily } from "./arrays.ts"
import { type Column, ColumnBatch, fillPositions, type List, startOf, type Table, type Union } from "./table.ts"

/** The rows of each part, in order: those of part `p` are `rows[starts[p]]` up to `rows[starts[p + 1]]`. */
export interface Grouping {
  readonly rows: Uint32Array
  readonly starts: Uint32Array
}

let scratch: Uint32Array = new Uint32Array(0)

/** Sorts rows by target. The result is valid until the next call. */
export const groupRows = (targets: Uint16Array, length: number, parts: number): Grouping => {
  if (targets.length < length) throw new RangeError(`${length} records have only ${targets.length} targets`)
  if (scratch.length < 2 * length) scratch = new Uint32Array(4 * length)
  const rows = scratch
  const starts = new Uint32Array(parts + 2)
  if (parts === 2 && splitInTwo(targets, length, rows, starts)) return { rows, starts }
  for (let i = 0; i < length; i++) {
    const target = targets[i]
    if (target >= parts) throw new RangeError(`record ${i} is routed to part ${target} of ${parts}`)
    starts[target + 2]++
  }
  for (let part = 2; part <= parts; part++) starts[part] += starts[part - 1]
  for (let i = 0; i < length; i++) rows[starts[targets[i] + 1]++] = i
  return { rows, starts }
}

/** Writes each row to both parts, and moves on in one of them. False if a target is out of range. */
const splitInTwo = (targets: Uint16Array, length: number, rows: Uint32Array, starts: Uint32Array): boolean => {
  let ones = 0
  let bits = 0
  for (let i = 0; i < length; i++) {
    const target = targets[i]
    rows[i - ones | 0] = rows[length + ones | 0] = i
    ones = ones + (target & 1) | 0
    bits |= target
  }
  if (bits > 1) return false
  rows.copyWithin(length - ones, length, length + ones)
  starts[1] = length - ones
  starts[2] = length
  return true
}

export const partitionBatch = (
  batch: ColumnBatch,
  targets: Uint16Array,
  parts: number,
  allocator: Allocator
): Array<ColumnBatch | undefined> => {
  const { rows, starts } = groupRows(targets, batch.length, parts)
  const result: Array<ColumnBatch | undefined> = []
  try {
    for (let part = 0; part < parts; part++) {
      const from = starts[part]
      const length = starts[part + 1] - from
      if (length === 0) result.push(undefined)
      else if (length === batch.length) {
        batch.lease?.retain()
        result.push(batch)
      } else {
        result.push(
          Lease.use(
            allocator,
            (lease) => new ColumnBatch(batch.layout, gather(batch, rows, from, length, lease), lease)
          )
        )
      }
    }
  } catch (error) {
    for (const made of result) made?.lease?.release()
    throw error
  }
  return result
}

/** A table of the `length` rows that `rows` names, starting at `rows[from]`. */
export const gather = (table: Table, rows: Uint32Array, from: number, length: number, lease: Lease): Table => ({
  length,
  columns: mapSteadily(table.columns, (column) => gatherColumn(column, rows, from, length, lease))
})

export const gatherColumn = (column: Column, rows: Uint32Array, from: number, length: number, lease: Lease): Column => {
  switch (column._tag) {
    case "Numbers":
      return { _tag: "Numbers", values: gatherF64(column.values, rows, from, length, lease.take(Float64Array, length)) }
    case "Flags":
      return { _tag: "Flags", values: gatherU8(column.values, rows, from, length, lease) }
    case "Coded":
      return { _tag: "Coded", codes: gatherU32(column.codes, rows, from, length, lease), dictionary: column.dictionary }
    case "Values":
      return column.values.length === 0
        ? column
        : { _tag: "Values", values: gatherValues(column.values, rows, from, length) }
    case "List":
      return gatherList(column, rows, from, length, lease)
    case "Union":
      return gatherUnion(column, rows, from, length, lease)
  }
}

/** Fills the first `length` of `target`, and gives it back. */
export const gatherF64 = (
  source: Float64Array,
  rows: Uint32Array,
  from: number,
  length: number,
  target: Float64Array
): Float64Array => {
  // The odd rows come first. V8 may optimize the long loop before what follows it has ever run, and then leaves that code
  // again on every call.
  let i = 0
  for (; i < length % 4; i++) target[i] = source[rows[from + i]]
  // V8 reloads each array's address and length on every turn of a loop, and does not unroll.
  for (let at = from + i; i < length; i += 4, at += 4) {
    target[i] = source[rows[at]]
    target[i + 1] = source[rows[at + 1]]
    target[i + 2] = source[rows[at + 2]]
    target[i + 3] = source[rows[at + 3]]
  }
  return target
}

const gatherU32 = (source: Uint32Array, rows: Uint32Array, from: number, length: number, lease: Lease): Uint32Array => {
  const target = lease.take(Uint32Array, length)
  for (let i = 0; i < length; i++) target[i] = source[rows[from + i]]
  return target
}

const gatherU8 = (source: Uint8Array, rows: Uint32Array, from: number, length: number, lease: Lease): Uint8Array => {
  const target = lease.take(Uint8Array, length)
  for (let i = 0; i < length; i++) target[i] = source[rows[from + i]]
  return target
}

export const gatherValues = <A>(
  source: ArrayLike<A>,
  rows: Uint32Array,
  from: number,
  length: number
): Array<A> => {
  const target = arrayOfLength<A>(length)
  for (let i = 0; i < length; i++) target[i] = source[rows[from + i]]
  return target
}

const gatherList = (list: List, rows: Uint32Array, from: number, length: number, lease: Lease): List => {
  const ends = lease.take(Uint32Array, length)
  let total = 0
  for (let i = 0; i < length; i++) {
    const row = rows[from + i]
    ends[i] = total += list.ends[row] - startOf(list.ends, row)
  }
  return lease.allocator.withIndices(total, (items) => {
    for (let i = 0, next = 0; i < length; i++) {
      for (let item = startOf(list.ends, rows[from + i]); next < ends[i]; item++) items[next++] = item
    }
    return { _tag: "List", ends, items: gather(list.items, items, 0, total, lease) }
  })
}

const gatherUnion = (union: Union, rows: Uint32Array, from: number, length: number, lease: Lease): Union => {
  const tags = gatherU32(union.tags, rows, from, length, lease)
  const positions = lease.take(Uint32Array, length)
  const counts = fillPositions(tags, length, union.members.length, positions)
  let total = 0
  const starts = counts.map((count) => (total += count) - count)
  return lease.allocator.withIndices(length, (picked) => {
    for (let i = 0; i < length; i++) picked[starts[tags[i]] + positions[i]] = union.positions[rows[from + i]]
    const members = union.members.map((member, tag) => gather(member, picked, starts[tag], counts[tag], lease))
    return { _tag: "Union", tags, positions, members }
  })
}
