/** A fixed number of floats for each group, side by side, which start at zero. */
export class Cells {
  declare protected cells: Float64Array
  declare private readonly width: number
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

  saveCells(group: number, out: Array<number>): void {
    for (let i = 0; i < this.width; i++) out.push(this.cells[group * this.width + i])
  }

  /** Overwrites a flat group with what `saveCells` wrote, and gives the position after that. */
  loadCells(group: number, saved: ReadonlyArray<number>, from: number): number {
    for (let i = 0; i < this.width; i++) this.cells[group * this.width + i] = saved[from + i]
    return from + this.width
  }

  reset(group: number): void {
    for (let i = 0; i < this.width; i++) this.cells[group * this.width + i] = 0
  }

  clear(): void {
    this.cells.fill(0, 0, this.reserved)
    this.reserved = 0
  }
}

export const notInvertible = (): Error => new Error("this aggregate cannot take a record away")
