/**
 * The operators that have work, taken in passes from sources to sinks. One activated further on joins the pass under
 * way, so a batch goes through a whole pipeline, warm in the cache, before progress is next worked out.
 */
export class Activations {
  private readonly bits: Int32Array
  private cursor: number = 0
  size: number = 0

  constructor(operators: number) {
    this.bits = new Int32Array((operators + 31) >>> 5)
  }

  add(operator: number): void {
    const bit = 1 << (operator & 31)
    if ((this.bits[operator >>> 5] & bit) !== 0) return
    this.bits[operator >>> 5] |= bit
    this.size++
  }

  /** The next operator of this pass, or -1 at its end. The call after that starts another. */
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
