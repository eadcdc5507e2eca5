import { misfit } from "../../value/index.ts"
import { isAbsent } from "./absence.ts"
import { Cells, notInvertible } from "./cells.ts"
import type { Batch, Table } from "./types.ts"

const pair = new Float64Array(2)

/** The least or greatest number, with `NaN` above all others. A group's cells are the number and whether it has one. */
export class ExtremeTable extends Cells implements Table<number | null, number | null> {
  declare private readonly greatest: boolean
  /** In the last batch. */
  private winsOften: boolean = false

  constructor(greatest: boolean) {
    super(2)
    this.greatest = greatest
  }

  add(groups: Int32Array, batch: Batch, length: number): void {
    const values = batch[0]
    if (values instanceof Float64Array) this.addFloats(groups, values, length)
    else for (let i = 0; i < length; i++) this.mergePartial(groups[i], values[i])
  }

  addTo(group: number, batch: Batch, length: number): void {
    const values = batch[0]
    if (values instanceof Float64Array) this.addFloatsTo(group, values, length)
    else for (let i = 0; i < length; i++) this.mergePartial(group, values[i])
  }

  addWeighted(groups: Int32Array, batch: Batch, weights: ArrayLike<number>, length: number): void {
    for (let i = 0; i < length; i++) {
      if (weights[i] < 0) throw notInvertible()
      if (weights[i] > 0) this.mergePartial(groups[i], batch[0][i])
    }
  }

  merge(group: number, source: ExtremeTable, sourceGroup: number): void {
    if (source.cells[2 * sourceGroup + 1] !== 0) this.offer(group, source.cells[2 * sourceGroup])
  }

  partial(group: number): number | null {
    return this.result(group)
  }

  mergePartial(group: number, value: unknown): void {
    if (typeof value === "number") this.offer(group, value)
    else if (!isAbsent(value)) throw misfit("a number", value)
  }

  result(group: number): number | null {
    // Adding zero turns -0 into 0.
    return this.cells[2 * group + 1] === 0 ? null : this.cells[2 * group] + 0
  }

  private addFloats(groups: Int32Array, values: Float64Array, length: number): void {
    this.preload(groups, length)
    const wins = this.winsOften ? this.pickEach(groups, values, length) : this.offerWinners(groups, values, length)
    this.winsOften = 8 * wins > length
  }

  /** Like `pickEach`, it gives about how many values won. */
  private offerWinners(groups: Int32Array, values: Float64Array, length: number): number {
    const { cells } = this
    const sign = this.greatest ? 1 : -1
    let wins = 0
    for (let i = 0; i < length; i++) {
      const at = 2 * groups[i]
      if (sign * values[i] <= sign * cells[at] && cells[at + 1] !== 0) continue
      this.offer(groups[i], values[i])
      wins++
    }
    return wins
  }

  /** Whether a value wins cannot be predicted while its group is small, so the answer picks from a pair. */
  private pickEach(groups: Int32Array, values: Float64Array, length: number): number {
    const { cells } = this
    const sign = this.greatest ? 1 : -1
    let wins = 0
    for (let i = 0; i < length; i++) {
      const at = 2 * groups[i]
      const value = values[i]
      const best = cells[at]
      if (value !== value || best !== best) {
        this.offer(groups[i], value)
        continue
      }
      const won = +(sign * value > sign * best) | +(cells[at + 1] === 0)
      pair[0] = best
      pair[1] = value
      cells[at] = pair[won]
      cells[at + 1] = 1
      wins += won
    }
    return wins
  }

  private addFloatsTo(group: number, values: Float64Array, length: number): void {
    const sign = this.greatest ? 1 : -1
    let best = NaN
    for (let i = 0; i < length; i++) {
      if (sign * values[i] <= best) continue
      this.offer(group, values[i])
      best = sign * this.cells[2 * group]
    }
  }

  private offer(group: number, value: number): void {
    const { cells } = this
    const best = cells[2 * group]
    const wins = this.greatest ? value > best || value !== value : value < best || best !== best
    if (!wins && cells[2 * group + 1] !== 0) return
    cells[2 * group] = value
    cells[2 * group + 1] = 1
  }
}
