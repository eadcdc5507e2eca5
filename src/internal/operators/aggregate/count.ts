import { isAbsent } from "./absence.ts"
import { Cells } from "./cells.ts"
import type { Batch, Table } from "./types.ts"

/** Counts records or, given a column, those that have a value in it. */
export class CountTable extends Cells implements Table<number, number> {
  constructor() {
    super(1)
  }

  add(groups: Int32Array, batch: Batch, length: number): void {
    const { cells } = this
    this.preload(groups, length)
    if (batch.length === 0) { for (let i = 0; i < length; i++) cells[groups[i]]++ }
    else for (let i = 0; i < length; i++) if (!isAbsent(batch[0][i])) cells[groups[i]]++
  }

  addTo(group: number, batch: Batch, length: number): void {
    let count = length
    if (batch.length > 0) { for (let i = 0; i < length; i++) if (isAbsent(batch[0][i])) count-- }
    this.cells[group] += count
  }

  addWeighted(groups: Int32Array, batch: Batch, weights: ArrayLike<number>, length: number): void {
    for (let i = 0; i < length; i++) {
      if (batch.length === 0 || !isAbsent(batch[0][i])) this.cells[groups[i]] += weights[i]
    }
  }

  merge(group: number, source: CountTable, sourceGroup: number): void {
    this.cells[group] += source.cells[sourceGroup]
  }

  partial(group: number): number {
    return this.result(group)
  }

  mergePartial(group: number, partial: number): void {
    this.cells[group] += partial
  }

  result(group: number): number {
    const count = this.cells[group]
    // A small integer is stored in a record as it is; a float would be boxed.
    return count === (count | 0) ? count | 0 : count
  }
}
