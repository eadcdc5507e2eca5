/** Puts the states of groups into shipments, and takes them out. One that is only floats travels as those, with no object. */
import { withRoom } from "../../state/index.ts"
import { leavesOf } from "./all.ts"
import { Cells } from "./cells.ts"
import type { AnyPlan } from "./plans.ts"
import type { States } from "./shipments.ts"
import type { Table } from "./types.ts"

type Leaf = Cells & Table<unknown>

/** The tables of each aggregate, if all of them keep floats. */
const cellsOf = (table: Table<unknown>): ReadonlyArray<Leaf> | undefined => {
  const leaves = leavesOf(table)
  return leaves.every((leaf): leaf is Leaf => leaf instanceof Cells) ? leaves : undefined
}

const widthOf = (leaves: ReadonlyArray<Cells>): number => leaves.reduce((sum, { width }) => sum + width, 0)

const noFloats: Float64Array = new Float64Array(0)

/** A shipment that is being filled. Its arrays of floats have room to spare. */
class Open {
  readonly keys: Array<unknown> = []
  readonly states: Array<unknown> = []
  starts: Float64Array = noFloats
  ends: Float64Array = noFloats
  cells: Float64Array = noFloats
}

/** Gathers states for each of their owners, and gives them in shipments of a size. */
export class Packer {
  private readonly table: Table<unknown>
  private readonly leaves: ReadonlyArray<Cells> | undefined
  private readonly width: number
  private readonly size: number
  private readonly session: { giveContainer(shipment: States): void }
  /** Two for each owner: one of states, and one of cells. */
  private readonly open: Array<Open | undefined> = []
  private readonly one: Int32Array = new Int32Array(1)

  constructor(table: Table<unknown>, size: number, session: Packer["session"]) {
    this.table = table
    this.leaves = cellsOf(table)
    this.width = widthOf(this.leaves ?? [])
    this.size = size
    this.session = session
  }

  /** Copies a group. Either all are given a start, or none, and the same goes for an end. */
  add(owner: number, key: unknown, group: number, start?: number, end?: number): void {
    const isFlat = this.leaves?.every((leaf) => leaf.isFlat(group)) === true
    const slot = 2 * owner + (isFlat ? 1 : 0)
    const open = this.open[slot] ??= new Open()
    const row = open.keys.length
    this.one[0] = group
    if (isFlat) this.saveCells(open, this.one)
    else open.states.push(this.table.partial(group))
    if (start !== undefined) (open.starts = withRoom(open.starts, row + 1))[row] = start
    if (end !== undefined) (open.ends = withRoom(open.ends, row + 1))[row] = end
    if (open.keys.push(key) === this.size) this.seal(slot)
  }

  /** `add` of each, with one start. */
  addAll(owner: number, keys: ReadonlyArray<unknown>, groups: Int32Array, start: number): void {
    if (this.leaves?.every((leaf) => leaf.isAllFlat) !== true) {
      return groups.forEach((group, at) => this.add(owner, keys[at], group, start))
    }
    for (let from = 0, slot = 2 * owner + 1; from < groups.length;) {
      const open = this.open[slot] ??= new Open()
      const row = open.keys.length
      const count = Math.min(groups.length - from, this.size - row)
      this.saveCells(open, groups.subarray(from, from + count))
      open.starts = withRoom(open.starts, row + count).fill(start, row, row + count)
      for (const to = from + count; from < to; from++) open.keys.push(keys[from])
      if (row + count === this.size) this.seal(slot)
    }
  }

  flush(): void {
    for (let slot = 0; slot < this.open.length; slot++) if (this.open[slot] !== undefined) this.seal(slot)
  }

  private saveCells(open: Open, groups: Int32Array): void {
    const { leaves, width } = this
    let at = open.keys.length * width
    open.cells = withRoom(open.cells, at + groups.length * width)
    for (const leaf of leaves!) {
      leaf.saveCells(groups, open.cells, at, width)
      at += leaf.width
    }
  }

  private seal(slot: number): void {
    const { cells, ends, keys, starts, states } = this.open[slot]!
    const areTexts = keys.every((key) => typeof key === "string")
    this.open[slot] = undefined
    this.session.giveContainer({
      owner: slot >> 1,
      keys: areTexts ? [] : keys,
      texts: areTexts ? keys : [],
      starts: starts.subarray(0, keys.length),
      ends: ends.subarray(0, keys.length),
      states,
      cells: cells.subarray(0, keys.length * this.width)
    })
  }
}

export const keysIn = ({ keys, texts }: States): ReadonlyArray<unknown> => keys.length > 0 ? keys : texts

export class Unpacker {
  private readonly table: Table<unknown>
  private readonly leaves: ReadonlyArray<Leaf>
  /** For each of those, a table that takes a shipment's cells, to be merged from. */
  private readonly scratch: ReadonlyArray<Leaf>

  constructor(plan: AnyPlan, table: Table<unknown>) {
    this.table = table
    this.leaves = cellsOf(table) ?? []
    this.scratch = cellsOf(plan.table()) ?? []
  }

  /** Merges each of a shipment's states into its group. */
  merge(shipment: States, groups: Int32Array): void {
    const { leaves, scratch, table } = this
    const { cells, states } = shipment
    if (states.length > 0) return states.forEach((state, row) => table.mergePartial(groups[row], state))
    const [{ length }, width] = [keysIn(shipment), widthOf(leaves)]
    for (let i = 0, at = 0; i < leaves.length; at += leaves[i++].width) {
      scratch[i].reserve(length)
      scratch[i].loadCells(length, cells, at, width)
      leaves[i].preload(groups, length)
      mergeEach(leaves[i], groups, scratch[i], length)
    }
  }
}

const mergeEach = (table: Table<unknown>, groups: Int32Array, source: Table<unknown>, length: number): void => {
  for (let row = 0; row < length; row++) table.merge(groups[row], source, row)
}
