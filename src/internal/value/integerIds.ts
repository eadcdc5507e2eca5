/**
 * Ids by 32-bit integer. Such keys mostly lie close together, so each has a home given by its low bits, which takes no
 * hashing and has no collisions. Only one whose home is taken goes to a hash table, where it stays until the homes grow.
 *
 * A home is two integers, a key and its id plus one. An emptied home keeps its key, so one that names a key settles
 * whether that key is here.
 */
import { hashInt32 } from "./hash.ts"
import { isOversized, leastSlots, Slots, slotsFor } from "./slots.ts"

/** Writes ids up to the first key that is not at its home, and gives its position. It calls nothing, so it stays tight. */
const findAtHome = (homes: Int32Array, keys: Float64Array, from: number, to: number, out: Int32Array): number => {
  const mask = homes.length - 2 | 0
  let i = from | 0
  for (; i < to; i++) {
    const key = keys[i]
    const at = key << 1 & mask
    const held = homes[at + 1]
    if (homes[at] !== key || held === 0) break
    out[i] = held - 1
  }
  return i
}

/** `findAll` where no key is displaced. Whether a key is there cannot be predicted, so that is not branched on. */
const findOnlyAtHome = (homes: Int32Array, keys: Float64Array, length: number, out: Int32Array): number => {
  const mask = homes.length - 2 | 0
  for (let i = 0; i < length; i++) {
    const key = keys[i] | 0
    if (key !== keys[i]) return i
    const at = key << 1 & mask
    out[i] = (homes[at + 1] & -+(homes[at] === key)) - 1
  }
  return length
}

export class IntegerIds {
  size: number = 0
  private homes: Int32Array = new Int32Array(2 * leastSlots)
  private mask: number = 2 * leastSlots - 2
  /** `hashInt32` is a bijection, so equal hashes there mean equal keys. */
  private displaced: Slots = new Slots()
  declare private readonly owner: Owner

  constructor(owner: Owner) {
    this.owner = owner
  }

  find(key: number): number {
    const at = key << 1 & this.mask
    return this.homes[at] === key ? this.homes[at + 1] - 1 : this.findDisplaced(key)
  }

  intern(key: number): number {
    const found = this.find(key)
    if (found >= 0) return found
    const id = this.owner.assign(key)
    this.place(key, id)
    if (4 * ++this.size > this.homes.length) this.grow()
    return id
  }

  /** Like `internAll`, it stops at the first key that is not a 32-bit integer, and gives its position. */
  findAll(keys: Float64Array, length: number, out: Int32Array): number {
    if (this.displaced.size === 0) return findOnlyAtHome(this.homes, keys, length, out)
    for (let i = 0; i < length; i++) {
      const key = keys[i] | 0
      if (key !== keys[i]) return i
      out[i] = this.find(key)
    }
    return length
  }

  internAll(keys: Float64Array, length: number, out: Int32Array): number {
    for (let i = 0; (i = findAtHome(this.homes, keys, i, length, out)) < length; i++) {
      const key = keys[i] | 0
      if (key !== keys[i]) return i
      out[i] = this.intern(key)
    }
    return length
  }

  /** Gives the id that the key had, or -1. */
  remove(key: number): number {
    const { displaced, homes } = this
    const at = key << 1 & this.mask
    const id = this.find(key)
    if (id < 0) return id
    if (homes[at] === key) homes[at + 1] = 0
    else displaced.vacate(displaced.locate(hashInt32(key)))
    this.size--
    return id
  }

  /** As `Slots.hashes` does. */
  hashes(out: Int32Array): void {
    const { homes } = this
    for (let at = 0; at < homes.length; at += 2) out[homes[at + 1]] = hashInt32(homes[at])
    this.displaced.hashes(out)
  }

  /** Makes room at once, while it is still empty. */
  expect(entries: number): void {
    if (4 * entries > this.homes.length) this.allocate(slotsFor(entries))
  }

  /** Keeps its memory for about this many entries. */
  clear(entries: number): void {
    if (isOversized(this.homes, entries)) this.allocate(slotsFor(entries))
    else if (this.size > 0) this.homes.fill(0)
    this.displaced.clear(entries)
    this.size = 0
  }

  private findDisplaced(key: number): number {
    const { displaced } = this
    return displaced.size === 0 ? -1 : displaced.cells[displaced.locate(hashInt32(key)) + 1] - 1
  }

  private place(key: number, id: number): void {
    const { displaced, homes } = this
    const at = key << 1 & this.mask
    if (homes[at + 1] !== 0) return displaced.occupy(displaced.locate(hashInt32(key)), hashInt32(key), id)
    homes[at] = key
    homes[at + 1] = id + 1
  }

  private grow(): void {
    const { displaced: { cells, size }, homes } = this
    this.allocate(homes.length)
    for (let at = 0; at < homes.length; at += 2) if (homes[at + 1] !== 0) this.place(homes[at], homes[at + 1] - 1)
    if (size === 0) return
    this.displaced = new Slots()
    // Entries come in order of hash, which would pile up in a table that had to grow.
    this.displaced.expect(size)
    for (let at = 1; at < cells.length; at += 2) {
      if (cells[at] !== 0) this.place(this.owner.keyAt(cells[at] - 1) as number, cells[at] - 1)
    }
  }

  private allocate(homes: number): void {
    this.homes = new Int32Array(2 * homes)
    this.mask = 2 * homes - 2
  }
}

/** What gives out the ids, and knows the key of each. */
interface Owner {
  assign(key: unknown): number
  keyAt(id: number): unknown
}
