/** A map from runs of bytes to codes, which makes no string. */

/** Differs between processes, so that no file can be made whose strings all collide. */
const SEED = Math.random() * 2 ** 32 | 0

/** The last bytes of a run, which do not fill a word. */
const tailOf = (bytes: Uint8Array, at: number, end: number): number => {
  let word = 0
  for (; at < end; at++) word = word << 8 | bytes[at]
  return word
}

export class Interner {
  size: number = 0
  /** For each slot, a hash and the position of its entry, which is 0 in an empty slot. */
  private slots: Int32Array = new Int32Array(2 * 64)
  /** For each entry its code, its length, and its bytes in words. */
  private entries: Int32Array = new Int32Array(256)
  private used: number = 1
  /** The hash of the last run that was not found. */
  private missed: number = 0

  /** The code of the bytes from `start` to `end`, or -1. `view` is of the same bytes. */
  find(bytes: Uint8Array, view: DataView, start: number, end: number): number {
    const { entries, slots } = this
    const length = end - start
    const whole = end - (length & 3)
    const tail = tailOf(bytes, whole, end)
    let hash = SEED ^ length
    for (let at = start; at < whole; at += 4) {
      hash = Math.imul(hash ^ view.getInt32(at, true), 0x9e3779b1)
      hash ^= hash >>> 15
    }
    hash = Math.imul(hash ^ tail, 0x85ebca6b)
    hash = Math.imul(hash ^ hash >>> 16, 0xc2b2ae35)
    hash ^= hash >>> 15
    const mask = slots.length - 2
    for (let slot = hash & mask; slots[slot + 1] !== 0; slot = slot + 2 & mask) {
      const entry = slots[slot + 1]
      if (slots[slot] !== hash || entries[entry + 1] !== length) continue
      let at = start
      let word = entry + 2
      for (; at < whole && entries[word] === view.getInt32(at, true); at += 4) word++
      if (at === whole && entries[word] === tail) return entries[entry]
    }
    this.missed = hash
    return -1
  }

  /** Adds the run that `find` has just failed to find. */
  add(bytes: Uint8Array, view: DataView, start: number, end: number, code: number): void {
    const words = 3 + (end - start >> 2)
    if (this.used + words > this.entries.length) {
      const grown = new Int32Array(2 * (this.used + words))
      grown.set(this.entries)
      this.entries = grown
    }
    const { entries } = this
    place(this.slots, this.missed, this.used)
    entries[this.used++] = code
    entries[this.used++] = end - start
    let at = start
    for (; at + 4 <= end; at += 4) entries[this.used++] = view.getInt32(at, true)
    entries[this.used++] = tailOf(bytes, at, end)
    if (4 * ++this.size > this.slots.length) this.grow()
  }

  private grow(): void {
    const { slots } = this
    this.slots = new Int32Array(2 * slots.length)
    for (let slot = 0; slot < slots.length; slot += 2) {
      if (slots[slot + 1] !== 0) place(this.slots, slots[slot], slots[slot + 1])
    }
  }
}

const place = (slots: Int32Array, hash: number, entry: number): void => {
  const mask = slots.length - 2
  let slot = hash & mask
  while (slots[slot + 1] !== 0) slot = slot + 2 & mask
  slots[slot] = hash
  slots[slot + 1] = entry
}
