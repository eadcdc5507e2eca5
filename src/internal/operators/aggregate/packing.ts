/** Puts the states of groups into shipments, and takes them out. One that is only floats travels as those, with no object. */
import { leavesOf } from "./all.ts"
import { Cells } from "./cells.ts"
import type { AnyPlan } from "./plans.ts"
import type { States } from "./shipments.ts"
import type { Table } from "./types.ts"

/** The tables of each aggregate, if all of them keep floats. */
const cellsOf = (table: Table<unknown>): ReadonlyArray<Cells> | undefined => {
  const leaves: ReadonlyArray<unknown> = leavesOf(table)
  return leaves.every((leaf) => leaf instanceof Cells) ? leaves : undefined
}

const empty = (owner: number) => ({
  owner,
  keys: [] as Array<unknown>,
  starts: [] as Array<number>,
  ends: [] as Array<number>,
  states: [] as Array<unknown>,
  cells: [] as Array<number>
})

/** Gathers states for each of their owners, and gives them in shipments of a size. */
export class Packer {
  private readonly table: Table<unknown>
  private readonly leaves: ReadonlyArray<Cells> | undefined
  private readonly size: number
  private readonly session: { giveContainer(shipment: States): void }
  /** Two for each owner: one of states, and one of cells. */
  private readonly open: Array<ReturnType<typeof empty> | undefined> = []

  constructor(table: Table<unknown>, size: number, session: Packer["session"]) {
    this.table = table
    this.leaves = cellsOf(table)
    this.size = size
    this.session = session
  }

  /** Copies a group. Either all are given a start, or none, and the same goes for an end. */
  add(owner: number, key: unknown, group: number, start?: number, end?: number): void {
    const leaves = this.leaves?.every((leaf) => leaf.isFlat(group)) ? this.leaves : undefined
    const slot = 2 * owner + (leaves === undefined ? 0 : 1)
    const shipment = this.open[slot] ??= empty(owner)
    if (leaves === undefined) shipment.states.push(this.table.partial(group))
    else for (let at = 0; at < leaves.length; at++) leaves[at].saveCells(group, shipment.cells)
    if (start !== undefined) shipment.starts.push(start)
    if (end !== undefined) shipment.ends.push(end)
    if (shipment.keys.push(key) === this.size) this.seal(slot)
  }

  flush(): void {
    for (let slot = 0; slot < this.open.length; slot++) if (this.open[slot] !== undefined) this.seal(slot)
  }

  private seal(slot: number): void {
    const shipment = this.open[slot]!
    const { keys } = shipment
    this.open[slot] = undefined
    this.session.giveContainer(
      keys.every((key) => typeof key === "string") ? { ...shipment, keys: [], texts: keys } : { ...shipment, texts: [] }
    )
  }
}

export const keysIn = ({ keys, texts }: States): ReadonlyArray<unknown> => keys.length > 0 ? keys : texts

export class Unpacker {
  private readonly table: Table<unknown>
  /** Its one group takes each state's cells in turn, to be merged from. */
  private readonly scratch: Table<unknown>
  private readonly leaves: ReadonlyArray<Cells>

  constructor(plan: AnyPlan, table: Table<unknown>) {
    this.table = table
    this.scratch = plan.table()
    this.scratch.reserve(1)
    this.leaves = cellsOf(this.scratch) ?? []
  }

  /** Merges each of a shipment's states into its group. */
  merge(shipment: States, groups: Int32Array): void {
    const { leaves, scratch, table } = this
    const { cells, states } = shipment
    if (states.length > 0) return states.forEach((state, row) => table.mergePartial(groups[row], state))
    for (let row = 0, from = 0, { length } = keysIn(shipment); row < length; row++) {
      for (let at = 0; at < leaves.length; at++) from = leaves[at].loadCells(0, cells, from)
      table.merge(groups[row], scratch, 0)
    }
  }
}
