/** Dictionary coding of strings, batch after batch. */
import type { Coded } from "./table.ts"

/** Below this, looking strings up costs more than sharing them saves. */
const fewestRows = 16
/** How many batches are left uncoded after one whose strings did not repeat. */
const pause = 32

/**
 * Keeps its entries between batches, so a stream with a stable vocabulary shares one dictionary, and whatever was
 * worked out for that dictionary (hashes, bytes) is worked out once.
 */
export class Dictionary {
  private index: Map<string, number> | undefined = undefined
  private entries: ReadonlyArray<string> = []
  private paused: number = 0

  /** Fills `codes` and returns the dictionary that they refer to, which may be `strings` itself. */
  encode(strings: ReadonlyArray<string>, codes: Uint32Array): ReadonlyArray<string> {
    const length = strings.length
    if (length >= fewestRows && --this.paused < 0) {
      this.paused = 0
      if (this.intern(strings, codes)) return this.entries
      this.paused = pause
    }
    for (let i = 0; i < length; i++) codes[i] = i
    return strings
  }

  /** False, having forgotten everything, once more than half of the strings turn out to be new. */
  private intern(strings: ReadonlyArray<string>, codes: Uint32Array): boolean {
    const length = strings.length
    if (this.entries.length > Math.max(length, 1024)) this.forget()
    const index = this.index ??= new Map()
    const added: Array<string> = []
    for (let i = 0; i < length; i++) {
      let code = index.get(strings[i])
      if (code === undefined) {
        if (2 * added.push(strings[i]) > length) {
          this.forget()
          return false
        }
        index.set(strings[i], code = index.size)
      }
      codes[i] = code
    }
    if (added.length > 0) this.entries = this.entries.concat(added)
    return true
  }

  private forget(): void {
    this.index = undefined
    this.entries = []
  }
}

/** A smaller dictionary stays in the processor's cache. */
const leastToPreload = 1 << 14

/** What `preloadEntries` has read, which is kept only so that the reading is not optimized away. */
const preloaded = new Int32Array(1)

/**
 * Brings the entries of some rows into the processor's cache. A loop that builds records loads each entry, even one that
 * nothing reads, and is too long for those loads to wait for memory together, as they do here.
 */
export const preloadEntries = ({ codes, dictionary }: Coded, from: number, to: number): void => {
  if (dictionary.length < leastToPreload) return
  let absent = 0
  for (let row = from; row < to; row++) absent |= +(dictionary[codes[row]] === undefined)
  preloaded[0] = absent
}

const snapshots = new WeakMap<ReadonlyArray<unknown>, ReadonlyArray<unknown>>()

/** An empty dictionary that its maker may append to while batches refer to it. */
export const growingDictionary = <A>(): Array<A> => {
  const dictionary: Array<A> = []
  snapshots.set(dictionary, [])
  return dictionary
}

/** A dictionary that will never change, as users are promised: itself, or a copy if it is a growing one. */
export const fixed = (dictionary: ReadonlyArray<unknown>): ReadonlyArray<unknown> => {
  if ((snapshots.get(dictionary) ?? dictionary).length < dictionary.length) {
    snapshots.set(dictionary, dictionary.slice())
  }
  return snapshots.get(dictionary) ?? dictionary
}
