/** A run of fewer stays in the processor's cache in any order. */
const leastToOrder = 256

/**
 * Dense ids that may be used again, the last one freed first. When many were freed in a row, they come back in rising
 * order. Otherwise each such round would shuffle them further, until things that come and go together were scattered
 * over every array that their ids index.
 */
export class FreeIds {
  private readonly ids: Array<number> = []
  /** How many have been added since one was last taken. */
  private run: number = 0

  get size(): number {
    return this.ids.length
  }

  add(id: number): void {
    this.ids.push(id)
    this.run++
  }

  /** There must be one. */
  take(): number {
    if (this.run >= leastToOrder) this.order(this.ids.length - this.run)
    this.run = 0
    return this.ids.pop()!
  }

  /** Sorts by marking bits, unless the ids are so far apart that none would share memory anyway. */
  private order(from: number): void {
    const { ids } = this
    let least = ids[from]
    let greatest = least
    for (let at = from; at < ids.length; at++) {
      least = Math.min(least, ids[at])
      greatest = Math.max(greatest, ids[at])
    }
    if (greatest - least >>> 5 > ids.length - from) return
    const words = new Int32Array((greatest - least >>> 5) + 1)
    for (let at = from; at < ids.length; at++) words[ids[at] - least >>> 5] |= 1 << ids[at] - least
    for (let word = words.length - 1, at = from; word >= 0; word--) {
      for (let bits = words[word]; bits !== 0; bits ^= 1 << 31 - Math.clz32(bits)) {
        ids[at++] = least + 32 * word + 31 - Math.clz32(bits)
      }
    }
  }
}
