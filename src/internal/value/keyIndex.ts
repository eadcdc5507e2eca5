/**
 * A hash table from keys to dense ids: open addressing, linear probing, at most half full.
 *
 * A slot is two integers, the key's hash and its id plus one, so a probe reads one cache line and looks at a key only
 * when the hashes agree. Strings and 32-bit integers have loops of their own, in which nothing is called indirectly.
 * Short strings are also kept packed into two integers, so that comparing them follows no pointers.
 */
import { type Hasher, hasherOf, hashInt32, spell, unspell } from "./hash.ts"
import { type Equals, equalsOf } from "./order.ts"
import { canonicalOf, type Rebuild } from "./rebuild.ts"
import type { Shape } from "./shapeTypes.ts"

const vacant = Symbol("vacant")
const leastSlots = 16

/** How many strings are spelled before any is looked up, which lets the lookups' cache misses overlap. */
const stride = 256
const spellings = new Int32Array(3 * stride + 1)
/** Smaller tables stay in the cache. */
const leastToFetch = 1 << 15
const mostRecent = 1 << 15
const noPacked = new Int32Array(0)

/** Numbers that come in a plain array are copied here, to be taken as a column is. */
let numbers: Float64Array = new Float64Array(0)
const leastToCopy = 64

/** The first slot that has this hash, or the empty one where it would go. */
const locateHash = (slots: Int32Array, mask: number, hash: number): number => {
  let at = hash << 1 & mask
  while (slots[at] !== hash && slots[at + 1] !== 0) at = at + 2 & mask
  return at
}

export class KeyIndex<K> {
  size: number = 0
  private slots: Int32Array = new Int32Array(2 * leastSlots)
  /** Turns any integer into the position of a slot. */
  private mask: number = 2 * leastSlots - 2
  /** By id. It starts with an element so that it never changes from an array of integers to one of anything. */
  private keys: Array<unknown> = [vacant]
  /** By id, two integers: a short string's packed form, or zeros for any other key. It grows only for such strings. */
  private packed: Int32Array = noPacked
  /**
   * Two integers for each value of a 32-bit key's low bits: the last such key of a column, and its id plus one. Numeric
   * keys are mostly ids that lie close together, which this finds with no hashing and no collisions.
   */
  private recent: Int32Array = noPacked
  /** Every 32-bit key is between these. */
  private least: number = 0x7fffffff
  private greatest: number = -0x80000000
  private used: number = 0
  private free: Array<number> = []
  /** While every key is a 32-bit integer, equal hashes mean equal keys, because `hashInt32` is a bijection. */
  private onlyInt32: boolean = true
  readonly takesStrings: boolean = false
  private readonly takesInt32: boolean = false
  declare private readonly hash: Hasher
  declare private readonly equals: Equals
  declare private readonly canonical: Rebuild

  constructor(shape: Shape, hash: Hasher | undefined) {
    const takes = (tag: Shape["_tag"]): boolean =>
      shape._tag === "Opaque"
        ? shape.description === "data"
        : (shape._tag === "Union" ? shape.members : [shape]).some((member) => member._tag === tag)
    this.takesStrings = hash === undefined && takes("String")
    this.takesInt32 = hash === undefined && takes("Number")
    this.hash = hash ?? hasherOf(shape)
    this.equals = equalsOf(shape)
    this.canonical = canonicalOf(shape)
  }

  get limit(): number {
    return this.used
  }

  /** Makes room at once for this many keys, in an index that is still empty. */
  expect(count: number): void {
    if (4 * count > this.slots.length) this.allocate(2 << 32 - Math.clz32(count))
  }

  /** The hash of each key, by id, read back from the slots. `out` needs room for one more than `limit`. */
  hashes(out: Int32Array): void {
    const { slots } = this
    // Empty slots write to position 0, which saves a branch that cannot be predicted.
    for (let at = 0; at < slots.length; at += 2) out[slots[at + 1]] = slots[at]
    out.copyWithin(0, 1, this.used + 1)
  }

  keyAt(id: number): K {
    const key = id >= 0 && id < this.used ? this.keys[id] : vacant
    if (key === vacant) throw new RangeError(`no key has the id ${id}`)
    return key as K
  }

  find(key: K): number {
    return this.slots[this.slotOf(key) + 1] - 1
  }

  findAll(keys: ArrayLike<K>, length: number, out: Int32Array): void {
    let i = 0
    if (keys instanceof Float64Array && this.takesInt32 && this.onlyInt32) i = this.findInt32s(keys, length, out)
    for (; i < length; i++) out[i] = this.find(keys[i])
  }

  intern(key: K): number {
    if (typeof key === "string") {
      if (this.takesStrings) {
        spell(key, spellings, 0)
        return this.internSpelled(key, spellings, 0)
      }
    } else if (typeof key === "number" && (key | 0) === key && this.takesInt32) {
      return this.internInt32(key | 0)
    }
    return this.internAny(key)
  }

  internAll(keys: ArrayLike<K>, length: number, out: Int32Array): void {
    let i = 0
    if (keys instanceof Float64Array && this.takesInt32) i = this.internInt32s(keys, length, out)
    else if (this.takesStrings) i = this.internStrings(keys, length, out)
    if (i === 0 && this.takesInt32 && length >= leastToCopy) i = this.internNumbers(keys, length, out)
    for (; i < length; i++) out[i] = this.intern(keys[i])
  }

  /** Takes short strings by what `spell` wrote. One that is new comes from `strings`, or else is made again. */
  internSpellings(spelled: Int32Array, length: number, strings: ArrayLike<unknown> | undefined, out: Int32Array): void {
    for (let start = 0; start < length; start += stride) {
      const end = Math.min(length, start + stride)
      this.fetch(spelled, start, end)
      for (let i = start; i < end; i++) out[i] = this.internSpelled(strings?.[i] as string | undefined, spelled, 3 * i)
    }
  }

  remove(key: K): number {
    const { mask, slots } = this
    let hole = this.slotOf(key)
    const id = slots[hole + 1] - 1
    if (id < 0) return id
    // Later entries of the run move back, unless that would put them before their home, so no tombstones are needed.
    for (let at = hole + 2 & mask; slots[at + 1] !== 0; at = at + 2 & mask) {
      if ((at - (slots[at] << 1) & mask) < (at - hole & mask)) continue
      slots[hole] = slots[at]
      slots[hole + 1] = slots[at + 1]
      hole = at
    }
    slots[hole + 1] = 0
    this.keys[id] = vacant
    if (typeof key === "number" && this.recent.length > 0) this.recent[(key << 1 & this.recent.length - 2) + 1] = 0
    if (2 * id < this.packed.length) this.packed[2 * id] = 0
    this.free.push(id)
    this.size--
    return id
  }

  forEach(visit: (key: K, id: number) => void): void {
    for (let id = 0; id < this.used; id++) {
      const key = this.keys[id]
      if (key !== vacant) visit(key as K, id)
    }
  }

  /** Keeps its memory for a next use of the same size, but shrinks if this one was far smaller. */
  clear(): void {
    if (this.slots.length > 2 * leastSlots && this.slots.length > 64 * this.used) {
      this.allocate(Math.max(leastSlots, 4 << 32 - Math.clz32(this.used)))
      this.keys = [vacant]
      this.packed = this.recent = noPacked
    } else {
      this.slots.fill(0)
      this.recent.fill(0)
      this.packed.fill(0, 0, 2 * this.used)
      this.keys.fill(vacant, 0, this.used)
    }
    this.free = []
    this.size = this.used = 0
    this.onlyInt32 = true
    this.least = 0x7fffffff
    this.greatest = -0x80000000
  }

  /** Stops at the first key that is not a string, and gives its position. */
  private internStrings(keys: ArrayLike<unknown>, length: number, out: Int32Array): number {
    let start = 0
    while (start < length && typeof keys[start] === "string") {
      let end = start
      for (const last = Math.min(length, start + stride); end < last; end++) {
        const key = keys[end]
        if (typeof key !== "string") break
        spell(key, spellings, 3 * (end - start))
      }
      this.fetch(spellings, 0, end - start)
      for (let i = start; i < end; i++) out[i] = this.internSpelled(keys[i] as string, spellings, 3 * (i - start))
      start = end
    }
    return start
  }

  /** Reads what these lookups will, with no branch between the reads, so that their cache misses overlap. */
  private fetch(spelled: Int32Array, from: number, to: number): void {
    const { mask, packed, slots } = this
    if (slots.length < leastToFetch || packed.length < 2 * this.used + 2) return
    let seen = 0
    for (let i = from; i < to; i++) seen |= packed[slots[(spelled[3 * i] << 1 & mask) + 1] << 1]
    spellings[3 * stride] = seen
  }

  private internSpelled(key: string | undefined, spelled: Int32Array, spelling: number): number {
    const { mask, packed, slots } = this
    const hash = spelled[spelling]
    const head = spelled[spelling + 1]
    const tail = spelled[spelling + 2]
    for (let at = hash << 1 & mask;; at = at + 2 & mask) {
      const id = slots[at + 1] - 1
      if (id < 0) return this.insertString(at, hash, key ?? unspell(head, tail), head, tail)
      if (slots[at] !== hash) continue
      if (head === 0 ? this.keys[id] === key : packed[2 * id] === head && packed[2 * id + 1] === tail) return id
    }
  }

  private insertString(at: number, hash: number, key: string, head: number, tail: number): number {
    this.onlyInt32 = false
    const id = this.insert(at, hash, key)
    if (head === 0) return id
    if (2 * id >= this.packed.length) {
      const grown = new Int32Array(4 * id + leastSlots)
      grown.set(this.packed)
      this.packed = grown
    }
    this.packed[2 * id] = head
    this.packed[2 * id + 1] = tail
    return id
  }

  private internNumbers(keys: ArrayLike<unknown>, length: number, out: Int32Array): number {
    const column = numbers.length < length ? numbers = new Float64Array(length) : numbers
    let count = 0
    for (; count < length && typeof keys[count] === "number"; count++) column[count] = keys[count] as number
    return count === 0 ? 0 : this.internInt32s(column, count, out)
  }

  /** Like `findInt32s`, it stops at the first key that is not a 32-bit integer, and gives its position. */
  private internInt32s(keys: Float64Array, length: number, out: Int32Array): number {
    const recent = this.recentFor(length)
    const mask = recent.length - 2
    if (this.size > mostRecent) this.fetchInt32s(keys, length)
    for (let i = 0; i < length; i++) {
      const key = keys[i] | 0
      if (key !== keys[i]) return i
      const at = key << 1 & mask
      if (recent[at] !== key || recent[at + 1] === 0) {
        recent[at + 1] = this.internInt32(key) + 1
        recent[at] = key
      }
      out[i] = recent[at + 1] - 1
    }
    return length
  }

  /** Like `fetch`, for a table with more keys than `recent` can hold. */
  private fetchInt32s(keys: Float64Array, length: number): void {
    const { mask, slots } = this
    let seen = 0
    for (let i = 0; i < length; i++) seen |= slots[hashInt32(keys[i] | 0) << 1 & mask]
    spellings[3 * stride] = seen
  }

  private findInt32s(keys: Float64Array, length: number, out: Int32Array): number {
    const { greatest, least, slots } = this
    const recent = this.recentFor(length)
    const mask = recent.length - 2
    for (let i = 0; i < length; i++) {
      const key = keys[i] | 0
      if (key !== keys[i]) return i
      if (key < least || key > greatest) {
        out[i] = -1
        continue
      }
      const at = key << 1 & mask
      if (recent[at] !== key || recent[at + 1] === 0) {
        recent[at + 1] = slots[locateHash(slots, this.mask, hashInt32(key)) + 1]
        recent[at] = key
      }
      out[i] = recent[at + 1] - 1
    }
    return length
  }

  /** It is no larger than the slots or a few batches, so that making and clearing it cost little. */
  private recentFor(length: number): Int32Array {
    const size = Math.min(this.slots.length, 8 << 32 - Math.clz32(length), mostRecent)
    return this.recent.length >= size ? this.recent : this.recent = new Int32Array(size)
  }

  private slotOf(key: K): number {
    return typeof key === "number" && (key | 0) === key && this.takesInt32 && this.onlyInt32
      ? locateHash(this.slots, this.mask, hashInt32(key | 0))
      : this.locate(key, this.hash(key) | 0)
  }

  private internInt32(key: number): number {
    const { mask, slots } = this
    const hash = hashInt32(key)
    for (let at = hash << 1 & mask;; at = at + 2 & mask) {
      const id = slots[at + 1] - 1
      if (id < 0) return this.insertInt32(at, hash, key)
      if (slots[at] === hash && (this.onlyInt32 || this.keys[id] === key)) return id
    }
  }

  private insertInt32(at: number, hash: number, key: number): number {
    this.least = Math.min(this.least, key)
    this.greatest = Math.max(this.greatest, key)
    return this.insert(at, hash, key)
  }

  private internAny(key: K): number {
    const hash = this.hash(key) | 0
    const at = this.locate(key, hash)
    if (this.slots[at + 1] !== 0) return this.slots[at + 1] - 1
    this.onlyInt32 = false
    return this.insert(at, hash, this.canonical(key))
  }

  /** The slot that holds `key`, or the empty one where it would go. */
  private locate(key: K, hash: number): number {
    const { keys, mask, slots } = this
    for (let at = hash << 1 & mask;; at = at + 2 & mask) {
      const id = slots[at + 1] - 1
      if (id < 0 || (slots[at] === hash && this.equals(keys[id], key))) return at
    }
  }

  private insert(at: number, hash: number, key: unknown): number {
    const id = this.free.length > 0 ? this.free.pop()! : this.used++
    this.keys[id] = key
    this.slots[at] = hash
    this.slots[at + 1] = id + 1
    if (4 * ++this.size > this.slots.length) this.grow()
    return id
  }

  private grow(): void {
    const old = this.slots
    this.allocate(old.length)
    const { mask, slots } = this
    for (let from = 0; from < old.length; from += 2) {
      if (old[from + 1] === 0) continue
      let at = old[from] << 1 & mask
      while (slots[at + 1] !== 0) at = at + 2 & mask
      slots[at] = old[from]
      slots[at + 1] = old[from + 1]
    }
  }

  private allocate(count: number): void {
    this.slots = new Int32Array(2 * count)
    this.mask = 2 * count - 2
  }
}
