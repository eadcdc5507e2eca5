/**
 * Ids by hash: open addressing, linear probing, at most half full. A slot is two integers, the hash and the id plus one,
 * so a probe reads one cache line.
 */

/** So few that V8 keeps them on its heap, where they are cheap to make. */
export const leastSlots = 8

/** The power of two of which this many entries fill no more than half. */
export const slotsFor = (entries: number): number => Math.max(leastSlots, 2 << 32 - Math.clz32(entries))

/** Whether a table that is being cleared is so much larger than it needed to be that it should shrink. */
export const isOversized = (cells: Int32Array, entries: number): boolean => cells.length > 64 * (entries + 1)

export class Slots {
  size: number = 0
  cells: Int32Array = new Int32Array(2 * leastSlots)
  /** Turns any integer into the position of a slot. */
  mask: number = 2 * leastSlots - 2

  /** The first slot that has this hash, or the empty one where it would go. */
  locate(hash: number): number {
    const { cells, mask } = this
    let at = hash << 1 & mask
    while (cells[at] !== hash && cells[at + 1] !== 0) at = at + 2 & mask
    return at
  }

  /** Puts an id in an empty slot, after which positions may have changed. */
  occupy(at: number, hash: number, id: number): void {
    this.cells[at] = hash
    this.cells[at + 1] = id + 1
    if (4 * ++this.size > this.cells.length) this.grow()
  }

  /** Empties a slot, and gives the id that it had or -1. */
  vacate(slot: number): number {
    const { cells, mask } = this
    const id = cells[slot + 1] - 1
    if (id < 0) return id
    let hole = slot
    // Later entries of the run move back, unless that would put them before their home, so no tombstones are needed.
    for (let at = hole + 2 & mask; cells[at + 1] !== 0; at = at + 2 & mask) {
      if ((at - (cells[at] << 1) & mask) < (at - hole & mask)) continue
      cells[hole] = cells[at]
      cells[hole + 1] = cells[at + 1]
      hole = at
    }
    cells[hole + 1] = 0
    this.size--
    return id
  }

  /** Writes each hash at its id plus one. Empty slots write to position 0, which saves a branch. */
  hashes(out: Int32Array): void {
    const { cells } = this
    for (let at = 0; at < cells.length; at += 2) out[cells[at + 1]] = cells[at]
  }

  /** Makes room at once, while it is still empty. */
  expect(entries: number): void {
    if (4 * entries > this.cells.length) this.allocate(slotsFor(entries))
  }

  /** Keeps its memory for about this many entries. */
  clear(entries: number): void {
    if (isOversized(this.cells, entries)) this.allocate(slotsFor(entries))
    else if (this.size > 0) this.cells.fill(0)
    this.size = 0
  }

  private grow(): void {
    const old = this.cells
    this.allocate(old.length)
    const { cells, mask } = this
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue
      let at = old[from] << 1 & mask
      while (cells[at + 1] !== 0) at = at + 2 & mask
      cells[at] = old[from]
      cells[at + 1] = old[from + 1]
    }
  }

  private allocate(slots: number): void {
    this.cells = new Int32Array(2 * slots)
    this.mask = 2 * slots - 2
  }
}
