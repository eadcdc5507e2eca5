/**
 * A map from runs of bytes to codes, which makes no string.
 *
 * A large map is bound by the processor's cache, so a short run lies whole in its slot and is found with one load from
 * memory. Runs are looked up in groups, whose loads wait for memory together.
 */

/** Differs between processes, so that no file can be made whose strings all collide. */
const SEED = Math.random() * 2 ** 32 | 0

/** The longest run that lies in its slot. */
const SHORT = 11

/** The most runs in a group. */
export const GROUP = 128

/**
 * Four numbers for each run of the group: its hash, and its key. That is its bytes and its length if it is short, and
 * otherwise its hash, its length and -1.
 */
const group = new Int32Array(4 * GROUP)

/** For each length of a short run, which bits of three words are its own. */
const MASKS = Int32Array.from({ length: 3 * (SHORT + 1) }, (_, i) => {
  const bytes = Math.floor(i / 3) - 4 * (i % 3)
  return bytes >= 4 ? -1 : (1 << 8 * Math.max(0, bytes)) - 1
})

/** Up to four bytes as a word, without reading past them. */
const wordAt = (view: DataView, at: number, end: number): number => {
  let word = 0
  for (let last = Math.min(end, at + 4); last > at;) word = word << 8 | view.getUint8(--last)
  return word
}

const mix = (hash: number, word: number): number => {
  const mixed = Math.imul(hash ^ word, 0x9e3779b1)
  return mixed ^ mixed >>> 15
}

const hashOf = (first: number, second: number, third: number): number =>
  mix(mix(mix(mix(SEED, first), second), third), 0)

/**
 * Makes the bytes from `start` to `end` the run at `index` of the group, which all maps share. The view has at least
 * `size` bytes: Node 20 makes a call of asking it.
 */
export const stage = (index: number, view: DataView, size: number, start: number, end: number): void => {
  const length = end - start
  let first = SEED
  let second = length
  let third = -1
  if (length <= SHORT && start + 12 <= size) {
    first = view.getInt32(start, true) & MASKS[3 * length]
    second = view.getInt32(start + 4, true) & MASKS[3 * length + 1]
    third = view.getInt32(start + 8, true) & MASKS[3 * length + 2] | length << 24
  } else if (length <= SHORT) {
    first = wordAt(view, start, end)
    second = wordAt(view, start + 4, end)
    third = wordAt(view, start + 8, end) | length << 24
  } else {
    for (let at = start; at < end - 4; at += 4) first = mix(first, view.getInt32(at, true))
    first = mix(first, view.getInt32(end - 4, true))
  }
  group[4 * index] = hashOf(first, second, third)
  group[4 * index + 1] = first
  group[4 * index + 2] = second
  group[4 * index + 3] = third
}

export class Interner {
  size: number = 0
  /** What `preload` has read, which is kept only so that the reading is not optimized away. */
  preloaded: number = 0
  /** Four numbers for each slot: 0 if it is empty, and its key. The first is 1 more than the code, or is its entry. */
  private slots: Int32Array = new Int32Array(4 * 64)
  /** For each long run, its code and its words. */
  private entries: Int32Array = new Int32Array(64)
  private used: number = 1

  /** Brings the slots of the group's first `count` runs into the cache. */
  preload(count: number): void {
    const { slots } = this
    let sum = 0
    for (let index = 0; index < count; index++) sum ^= slots[group[4 * index] & slots.length - 4]
    this.preloaded = sum
  }

  /** The code of the group's run at `index`, which is the bytes from `start` to `end`, or -1. */
  findStaged(index: number, view: DataView, start: number, end: number): number {
    const { slots } = this
    const first = group[4 * index + 1]
    const second = group[4 * index + 2]
    const third = group[4 * index + 3]
    const mask = slots.length - 4
    for (let slot = group[4 * index] & mask; slots[slot] !== 0; slot = slot + 4 & mask) {
      if (slots[slot + 1] !== first || slots[slot + 2] !== second || slots[slot + 3] !== third) continue
      if (third >= 0) return slots[slot] - 1
      if (this.holds(slots[slot], view, start, end)) return this.entries[slots[slot]]
    }
    return -1
  }

  /** The code of the bytes from `start` to `end`, or -1. It uses the group's first place. */
  find(view: DataView, start: number, end: number): number {
    stage(0, view, view.byteLength, start, end)
    return this.findStaged(0, view, start, end)
  }

  /** Adds a run that it lacks. It uses the group's first place. */
  add(view: DataView, start: number, end: number, code: number): void {
    stage(0, view, end, start, end)
    place(this.slots, end - start <= SHORT ? code + 1 : this.addEntry(view, start, end, code), group, 1)
    if (8 * ++this.size <= this.slots.length) return
    const { slots } = this
    this.slots = new Int32Array(2 * slots.length)
    for (let slot = 0; slot < slots.length; slot += 4) {
      if (slots[slot] !== 0) place(this.slots, slots[slot], slots, slot + 1)
    }
  }

  private holds(entry: number, view: DataView, start: number, end: number): boolean {
    const { entries } = this
    for (let at = start; at < end - 4; at += 4) if (entries[++entry] !== view.getInt32(at, true)) return false
    return entries[entry + 1] === view.getInt32(end - 4, true)
  }

  private addEntry(view: DataView, start: number, end: number, code: number): number {
    const entry = this.used
    if (entry + end - start > this.entries.length) {
      const grown = new Int32Array(2 * (entry + end - start))
      grown.set(this.entries)
      this.entries = grown
    }
    const { entries } = this
    entries[this.used++] = code
    for (let at = start; at < end - 4; at += 4) entries[this.used++] = view.getInt32(at, true)
    entries[this.used++] = view.getInt32(end - 4, true)
    return entry
  }
}

/** Puts a value in a free slot, under the key that `keys` has at `at`. */
const place = (slots: Int32Array, value: number, keys: Int32Array, at: number): void => {
  const mask = slots.length - 4
  let slot = hashOf(keys[at], keys[at + 1], keys[at + 2]) & mask
  while (slots[slot] !== 0) slot = slot + 4 & mask
  slots[slot] = value
  for (let i = 0; i < 3; i++) slots[slot + 1 + i] = keys[at + i]
}
