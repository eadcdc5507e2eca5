/** Fewer cells than this stay in the processor's cache. */
const leastToPreload = 1 << 15

/** What `preload` has read, which is kept only so that the reading is not optimized away. */
const preloaded = new Float64Array(1)

const preload = (cells: Float64Array, width: number, groups: Int32Array, length: number): void => {
  for (let i = 0; i < length; i++) preloaded[0] = cells[groups[i] * width]
}

/** A fixed number of floats for each group, side by side, which start at zero. */
export class Cells {
  declare protected cells: Float64Array
  declare readonly width: number
  private reserved: number = 0

  constructor(width: number) {
    this.width = width
    this.cells = new Float64Array(width)
  }

  reserve(limit: number): void {
    this.reserved = Math.max(this.reserved, limit * this.width)
    if (this.reserved <= this.cells.length) return
    const grown = new Float64Array(Math.max(this.reserved, 2 * this.cells.length))
    grown.set(this.cells)
    this.cells = grown
  }

  bytesAt(): number {
    return 8 * this.width
  }

  /** Whether a group's cells are all of its state. */
  isFlat(_group: number): boolean {
    return true
  }

  /** Whether that is sure to hold of every group. A table that overrides one of the two must override both. */
  get isAllFlat(): boolean {
    return true
  }

  /** Brings some groups into the processor's cache, in a loop so short that they all wait for memory together. */
  preload(groups: Int32Array, length: number): void {
    if (this.reserved >= leastToPreload) preload(this.cells, this.width, groups, length)
  }

  /** Copies the cells of each group to `out`, the first's at `at` and each next one's `stride` further on. */
  saveCells(groups: Int32Array, out: Float64Array, at: number, stride: number): void {
    const { cells, width } = this
    for (let cell = 0; cell < width; cell++) {
      for (let i = 0; i < groups.length; i++) out[at + i * stride + cell] = cells[groups[i] * width + cell]
    }
  }

  /** Overwrites the first groups, which are flat, with what `saveCells` wrote. */
  loadCells(length: number, saved: Float64Array, at: number, stride: number): void {
    const { cells, width } = this
    for (let cell = 0; cell < width; cell++) {
      for (let i = 0; i < length; i++) cells[i * width + cell] = saved[at + i * stride + cell]
    }
  }

  reset(group: number): void {
    for (let i = 0; i < this.width; i++) this.cells[group * this.width + i] = 0
  }

  resetAll(groups: Int32Array): void {
    const { cells, width } = this
    if (!this.isAllFlat) return groups.forEach((group) => this.reset(group))
    for (let i = 0; i < groups.length; i++) {
      for (let cell = 0, at = groups[i] * width; cell < width; cell++) cells[at + cell] = 0
    }
  }

  clear(): void {
    this.cells.fill(0, 0, this.reserved)
    this.reserved = 0
  }
}

export const notInvertible = (): Error => new Error("this aggregate cannot take a record away")

/** Cells, and for the few groups that need it a rest, which holds what the cells cannot. */
export class CellsWithRests<R> extends Cells {
  protected readonly rests: Map<number, R> = new Map()

  override isFlat(group: number): boolean {
    return this.rests.size === 0 || !this.rests.has(group)
  }

  override get isAllFlat(): boolean {
    return this.rests.size === 0
  }

  override reset(group: number): void {
    super.reset(group)
    if (this.rests.size > 0) this.rests.delete(group)
  }

  override clear(): void {
    super.clear()
    if (this.rests.size > 0) this.rests.clear()
  }
}
