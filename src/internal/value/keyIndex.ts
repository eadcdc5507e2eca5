/**
 * A hash table from keys to dense ids: open addressing, linear probing, at most half full.
 *
 * A slot is two integers, the key's hash and its id plus one, so a probe reads one cache line and looks at a key only
 * when the hashes agree. Strings and 32-bit integers have loops of their own, in which nothing is called indirectly.
 */
import { type Hasher, hasherOf, hashInt32, hashString } from "./hash.ts"
import { type Equals, equalsOf } from "./order.ts"
import { canonicalOf, type Rebuild } from "./rebuild.ts"
import type { Shape } from "./shapeTypes.ts"

const vacant = Symbol("vacant")
const leastSlots = 16

export class KeyIndex<K> {
  size: number = 0
  private slots: Int32Array = new Int32Array(2 * leastSlots)
  /** Turns any integer into the position of a slot. */
  private mask: number = 2 * leastSlots - 2
  /** By id. It starts with an element so that it never changes from an array of integers to one of anything. */
  private keys: Array<unknown> = [vacant]
  private used: number = 0
  private free: Array<number> = []
  /** While every key is a 32-bit integer, equal hashes mean equal keys, because `hashInt32` is a bijection. */
  private onlyInt32: boolean = true
  private readonly takesStrings: boolean = false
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

  keyAt(id: number): K {
    const key = id >= 0 && id < this.used ? this.keys[id] : vacant
    if (key === vacant) throw new RangeError(`no key has the id ${id}`)
    return key as K
  }

  find(key: K): number {
    return this.slots[this.locate(key, this.hash(key) | 0) + 1] - 1
  }

  intern(key: K): number {
    if (typeof key === "string") {
      if (this.takesStrings) return this.internString(key)
    } else if (typeof key === "number" && (key | 0) === key && this.takesInt32) {
      return this.internInt32(key | 0)
    }
    return this.internAny(key)
  }

  internAll(keys: ArrayLike<K>, length: number, out: Int32Array): void {
    for (let i = 0; i < length; i++) out[i] = this.intern(keys[i])
  }

  remove(key: K): number {
    const { mask, slots } = this
    let hole = this.locate(key, this.hash(key) | 0)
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
    } else {
      this.slots.fill(0)
      this.keys.fill(vacant, 0, this.used)
    }
    this.free = []
    this.size = this.used = 0
    this.onlyInt32 = true
  }

  private internString(key: string): number {
    const { keys, mask, slots } = this
    const hash = hashString(key)
    for (let at = hash << 1 & mask;; at = at + 2 & mask) {
      const id = slots[at + 1] - 1
      if (id < 0) {
        this.onlyInt32 = false
        return this.insert(at, hash, key)
      }
      if (slots[at] === hash && keys[id] === key) return id
    }
  }

  private internInt32(key: number): number {
    const { mask, slots } = this
    const hash = hashInt32(key)
    for (let at = hash << 1 & mask;; at = at + 2 & mask) {
      const id = slots[at + 1] - 1
      if (id < 0) return this.insert(at, hash, key)
      if (slots[at] === hash && (this.onlyInt32 || this.keys[id] === key)) return id
    }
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
