/**
 * An index from keys to dense ids. Strings and 32-bit integers have loops of their own, in which nothing is called
 * indirectly. Short strings are also kept packed into two integers, so that comparing them follows no pointers.
 */
import { membersOf } from "./fit.ts"
import { FreeIds } from "./freeIds.ts"
import { type Hasher, spell, unspell } from "./hash.ts"
import { hasherOf } from "./hasher.ts"
import { IntegerIds } from "./integerIds.ts"
import { type Equals, equalsOf } from "./order.ts"
import { canonicalOf, lesserKeyOf, type Rebuild } from "./rebuild.ts"
import type { Shape } from "./shapeTypes.ts"
import { Slots } from "./slots.ts"

const vacant = Symbol("vacant")

/** How many strings are spelled before any is looked up, which lets the lookups' cache misses overlap. */
const stride = 256
const spellings = new Int32Array(3 * stride + 1)
/** Smaller tables stay in the cache. */
const leastToFetch = 1 << 15
const noPacked = new Int32Array(0)

/** Numbers that come in a plain array are copied here, to be taken as a column is. */
let numbers: Float64Array = new Float64Array(0)
const leastToCopy = 64

export class KeyIndex<K> {
  size: number = 0
  private readonly integers: IntegerIds = new IntegerIds(this)
  /** All the other keys. */
  private readonly slots: Slots = new Slots()
  /** By id. It starts with an element so that it never changes from an array of integers to one of anything. */
  private keys: Array<unknown> = [vacant]
  /** By id, two integers: a short string's packed form, or zeros for any other key. It grows only for such strings. */
  private packed: Int32Array = noPacked
  private used: number = 0
  private free: FreeIds = new FreeIds()
  readonly takesStrings: boolean = false
  private readonly takesInt32: boolean = false
  declare private readonly hash: Hasher
  declare private readonly equals: Equals
  declare private readonly canonical: Rebuild
  declare private readonly lesser: ReturnType<typeof lesserKeyOf>

  constructor(shape: Shape, hash: Hasher | undefined) {
    const takes = (tag: Shape["_tag"]): boolean =>
      membersOf(shape).some((member) => member._tag === tag || member._tag === "Data")
    this.takesStrings = hash === undefined && takes("String")
    this.takesInt32 = hash === undefined && takes("Number")
    this.hash = hash ?? hasherOf(shape)
    this.equals = equalsOf(shape)
    this.canonical = canonicalOf(shape)
    this.lesser = lesserKeyOf(shape)
  }

  get limit(): number {
    return this.used
  }

  /** Makes room at once for this many keys, in an index that is still empty. */
  expect(count: number): void {
    if (this.takesInt32 && !this.takesStrings) this.integers.expect(count)
    else this.slots.expect(count)
  }

  /** The hash of each key, by id. `out` needs room for one more than `limit`. */
  hashes(out: Int32Array): void {
    this.integers.hashes(out)
    this.slots.hashes(out)
    out.copyWithin(0, 1, this.used + 1)
  }

  has(id: number): boolean {
    return id >= 0 && id < this.used && this.keys[id] !== vacant
  }

  keyAt(id: number): K {
    const key = id >= 0 && id < this.used ? this.keys[id] : vacant
    if (key === vacant) throw new RangeError(`no key has the id ${id}`)
    return key as K
  }

  find(key: K): number {
    return this.isInt32(key)
      ? this.integers.find(key | 0)
      : this.slots.cells[this.locate(key, this.hash(key) | 0) + 1] - 1
  }

  findAll(keys: ArrayLike<K>, length: number, out: Int32Array): void {
    let i = 0
    if (keys instanceof Float64Array && this.takesInt32) i = this.integers.findAll(keys, length, out)
    for (; i < length; i++) out[i] = this.find(keys[i])
  }

  intern(key: K): number {
    if (typeof key === "string") {
      if (this.takesStrings) {
        spell(key, spellings, 0)
        return this.internSpelled(key, spellings, 0)
      }
    } else if (this.isInt32(key)) return this.integers.intern(key | 0)
    return this.internAny(key)
  }

  internAll(keys: ArrayLike<K>, length: number, out: Int32Array): void {
    let i = 0
    if (keys instanceof Float64Array && this.takesInt32) i = this.integers.internAll(keys, length, out)
    else if (length >= leastToCopy && this.isInt32(keys[0])) i = this.internNumbers(keys, length, out)
    else if (this.takesStrings) i = this.internStrings(keys, length, out)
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
    const id = this.isInt32(key)
      ? this.integers.remove(key | 0)
      : this.slots.vacate(this.locate(key, this.hash(key) | 0))
    if (id < 0) return id
    this.keys[id] = vacant
    if (2 * id < this.packed.length) this.packed[2 * id] = 0
    this.free.add(id)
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
    const { used } = this
    this.integers.clear(used)
    this.slots.clear(used)
    if (this.keys.length > 16 * (used + 1)) {
      this.keys = [vacant]
      this.packed = noPacked
    } else {
      this.packed.fill(0, 0, 2 * used)
      this.keys.fill(vacant, 0, used)
    }
    if (this.free.size > 0) this.free = new FreeIds()
    this.size = this.used = 0
  }

  /** Gives an id to a key that has none. It is for the index's own tables, which then enter the key. */
  assign(key: unknown): number {
    const id = this.free.size > 0 ? this.free.take() : this.used++
    this.keys[id] = key
    this.size++
    return id
  }

  private isInt32(key: unknown): key is number {
    return typeof key === "number" && (key | 0) === key && this.takesInt32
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
    const { packed, slots: { cells: slots, mask } } = this
    if (slots.length < leastToFetch || packed.length < 2 * this.used + 2) return
    let seen = 0
    for (let i = from; i < to; i++) seen |= packed[slots[(spelled[3 * i] << 1 & mask) + 1] << 1]
    spellings[3 * stride] = seen
  }

  private internSpelled(key: string | undefined, spelled: Int32Array, spelling: number): number {
    const { packed, slots: { cells: slots, mask } } = this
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
    const id = this.insert(at, hash, key)
    if (head === 0) return id
    if (2 * id >= this.packed.length) {
      const grown = new Int32Array(4 * id + 16)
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
    return this.integers.internAll(column, count, out)
  }

  private internAny(key: K): number {
    const hash = this.hash(key) | 0
    const at = this.locate(key, hash)
    const id = this.slots.cells[at + 1] - 1
    if (id < 0) return this.insert(at, hash, this.canonical(key))
    if (this.lesser !== undefined) this.keys[id] = this.lesser(this.keys[id], key)
    return id
  }

  /** The slot that holds `key`, or the empty one where it would go. */
  private locate(key: K, hash: number): number {
    const { keys, slots: { cells: slots, mask } } = this
    for (let at = hash << 1 & mask;; at = at + 2 & mask) {
      const id = slots[at + 1] - 1
      if (id < 0 || (slots[at] === hash && this.equals(keys[id], key))) return at
    }
  }

  private insert(at: number, hash: number, key: unknown): number {
    const id = this.assign(key)
    this.slots.occupy(at, hash, id)
    return id
  }
}
