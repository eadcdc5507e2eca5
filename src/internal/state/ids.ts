/** Dense ids, and arrays that grow with them. */

/** The array itself if it has this length, or else a longer copy. */
export const withRoom = <T extends Int32Array | Uint8Array | Float64Array>(array: T, length: number): T => {
  if (length <= array.length) return array
  const grown = new (array.constructor as new(length: number) => T)(Math.max(length, 2 * array.length))
  grown.set(array)
  return grown
}

/** Items by an id that is given to another once its item is removed. */
export class Registry<A> {
  readonly items: Array<A | undefined> = []
  private readonly free: Array<number> = []

  get size(): number {
    return this.items.length - this.free.length
  }

  add(item: A): number {
    const id = this.free.length > 0 ? this.free.pop()! : this.items.length
    this.items[id] = item
    return id
  }

  remove(id: number): void {
    this.items[id] = undefined
    this.free.push(id)
  }
}

export class Bits {
  words: Int32Array = new Int32Array(2)

  has(id: number): boolean {
    return id >>> 5 < this.words.length && (this.words[id >>> 5] & 1 << id) !== 0
  }

  add(id: number): void {
    if (id >>> 5 >= this.words.length) this.words = withRoom(this.words, (id >>> 5) + 1)
    this.words[id >>> 5] |= 1 << id
  }

  delete(id: number): void {
    if (id >>> 5 < this.words.length) this.words[id >>> 5] &= ~(1 << id)
  }

  /** The least member, given that there is none below `from`, or -1. */
  least(from: number): number {
    const { words } = this
    for (let at = from >>> 5; at < words.length; at++) {
      if (words[at] !== 0) return 32 * at + 31 - Math.clz32(words[at] & -words[at])
    }
    return -1
  }
}
