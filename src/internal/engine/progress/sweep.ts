/**
 * A set of small numbers, taken in ascending passes. One added further on joins the pass under way, so with operators
 * or ports numbered from sources to sinks, a change goes the whole way in one pass.
 */
export class Sweep {
  private readonly bits: Int32Array
  private cursor: number = 0
  size: number = 0

  constructor(limit: number) {
    this.bits = new Int32Array((limit + 31) >>> 5)
  }

  has(item: number): boolean {
    return (this.bits[item >>> 5] & 1 << (item & 31)) !== 0
  }

  add(item: number): void {
    const bit = 1 << (item & 31)
    if ((this.bits[item >>> 5] & bit) !== 0) return
    this.bits[item >>> 5] |= bit
    this.size++
  }

  /** The next number of this pass, or -1 at its end. The call after that starts another. */
  take(): number {
    let mask = -1 << (this.cursor & 31)
    for (let word = this.cursor >>> 5; this.size > 0 && word < this.bits.length; word++, mask = -1) {
      const ahead = this.bits[word] & mask
      if (ahead === 0) continue
      const lowest = ahead & -ahead
      this.bits[word] ^= lowest
      this.size--
      this.cursor = (word << 5) + 32 - Math.clz32(lowest)
      return this.cursor - 1
    }
    this.cursor = 0
    return -1
  }
}
