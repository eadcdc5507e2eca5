/**
 * The keys of a section, each at a position, and the id that the table has for each.
 *
 * One window mostly has the keys of the one before. So a key that leaves may stay dormant, with its position and its id, and
 * a directory is used again with its keys. Waking one costs less than entering it, and a dictionary's codes stay valid.
 */
import type { Coded } from "../container/index.ts"
import { KeyIndex, lesserKeyOf, type Shape } from "../value/index.ts"
import { CodeTables } from "./codeTables.ts"
import { withRoom } from "./ids.ts"

/** Fewer keys than this are cheap to enter again. */
const leastToKeep = 64
/** Fewer ids than this stay in the cache. */
const leastToPreload = 1 << 15

/** The rows of a batch whose codes are not known yet. */
let unknown: Int32Array = new Int32Array(0)

/** Writes the position of each code, or -1, and says whether all have one. So short a loop overlaps its cache misses. */
const lookUp = (known: Int32Array, codes: ArrayLike<number>, length: number, out: Int32Array): boolean => {
  let signs = 0
  for (let row = 0; row < length; row++) signs |= out[row] = known[codes[row]] - 1
  return signs >= 0
}

const listNegative = (values: Int32Array, length: number, rows: Int32Array): number => {
  let count = 0
  for (let row = 0; row < length; row++) {
    rows[count] = row
    count += values[row] >>> 31
  }
  return count
}

/** What `preload` has read, which is kept only so that the reading is not optimized away. */
const preloaded = new Int32Array(1)

/** Brings the ids at some positions into the processor's cache, so that they wait for memory together. */
const preload = (ids: Int32Array, positions: Int32Array, length: number): number => {
  let bits = 0
  for (let i = 0; i < length; i++) bits |= ids[positions[i]]
  return bits
}

/** The same for keys that are on the heap. */
export const preloadKeys = (keys: ReadonlyArray<unknown>): void => {
  let strings = 0
  for (let at = 0; at < keys.length; at++) strings += +(typeof keys[at] === "string")
  preloaded[0] = strings
}

export class Directory<K> {
  readonly keys: KeyIndex<K>
  /** By position: one more than the id, negated while the key is dormant, or 0 if it has none. */
  ids: Int32Array = new Int32Array(8)
  private readonly mayKeep: boolean
  private readonly free: (id: number) => void
  /** The most keys that its section has had before a removal. */
  private peak: number = 0
  /** By code, one more than its key's position, or 0. */
  private codes: CodeTables | undefined = undefined

  /** Keys can be kept only if it does not matter which of their equals came first, as it does for zoned times. */
  constructor(shape: Shape, mayKeep: boolean, free: (id: number) => void) {
    this.keys = new KeyIndex(shape, undefined)
    this.mayKeep = mayKeep && lesserKeyOf(shape) === undefined
    this.free = free
  }

  /** The id at a position, or -1 if its key is not in the section or the position is -1. */
  idAt(position: number): number {
    return position >= 0 && this.ids[position] > 0 ? this.ids[position] - 1 : -1
  }

  /**
   * Replaces positions with ids, waking keys, and gives how many woke. A key that has no id gets one from `begin`. Which
   * keys are dormant cannot be predicted, so no branch asks.
   */
  wakeAll(out: Int32Array, length: number, begin: (position: number) => number): number {
    const ids = this.ids = withRoom(this.ids, this.keys.limit)
    if (ids.length >= leastToPreload) preloaded[0] = preload(ids, out, length)
    let woken = 0
    for (let i = 0; i < length; i++) {
      const position = out[i]
      const held = ids[position]
      const sign = held >> 31
      woken -= sign
      out[i] = held === 0 ? begin(position) : (ids[position] = (held ^ sign) - sign) - 1
    }
    return woken
  }

  /** Writes the position of each key to `out`, as `KeyIndex.internAll` does. */
  internCoded({ codes, dictionary }: Coded<K>, length: number, out: Int32Array): void {
    const known = (this.codes ??= new CodeTables()).tableOf(dictionary, length)
    if (known === undefined) out.fill(-1, 0, length)
    else if (lookUp(known, codes, length, out)) return
    const rows = unknown = withRoom(unknown, length + 1)
    const count = listNegative(out, length, rows)
    const [keys, positions] = [new Array<K>(count), new Int32Array(count)]
    for (let at = 0; at < count; at++) keys[at] = dictionary[codes[rows[at]]]
    preloadKeys(keys)
    this.keys.internAll(keys, count, positions)
    for (let at = 0; at < count; at++) out[rows[at]] = positions[at]
    if (known !== undefined) { for (let at = 0; at < count; at++) known[codes[rows[at]]] = positions[at] + 1 }
  }

  /** The ids of a section that has this many, in a new array. */
  list(size: number): Int32Array {
    const [{ ids }, list] = [this, new Int32Array(size)]
    for (let position = 0, count = 0; count < size; position++) {
      list[count] = ids[position] - 1
      count += -ids[position] >>> 31
    }
    return list
  }

  /** Takes a key out of a section that has this many. */
  remove(position: number, size: number): void {
    const { ids, keys } = this
    if (this.keeps(size)) return void (ids[position] = -ids[position])
    this.free(ids[position] - 1)
    ids[position] = 0
    keys.remove(keys.keyAt(position))
    this.codes = undefined
  }

  /** Readies it for another section, after one that ended with this many keys. */
  reset(size: number): void {
    const { ids, keys: { limit } } = this
    if (!this.keeps(size)) return this.clear()
    this.peak = 0
    for (let position = 0; position < limit; position++) ids[position] = -Math.abs(ids[position])
  }

  clear(): void {
    const { ids, keys } = this
    // Ids are used again last first, so going backwards keeps their order for the next section.
    for (let position = keys.limit - 1; position >= 0; position--) {
      if (ids[position] !== 0) this.free(Math.abs(ids[position]) - 1)
      ids[position] = 0
    }
    keys.clear()
    this.codes = undefined
    this.peak = 0
  }

  /** Keys stay for as long as most of them are used. */
  private keeps(size: number): boolean {
    this.peak = Math.max(this.peak, size)
    return this.mayKeep && this.peak >= leastToKeep && this.keys.size < 2 * this.peak
  }
}
