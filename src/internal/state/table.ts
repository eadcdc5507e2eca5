/** A value for each key. Its ids are those of its key index. */
import { KeyIndex, shapeOf } from "../value/index.ts"
import { KeyedEntries } from "./keyed.ts"
import type { Owner } from "./tracked.ts"
import type { Table, TableOptions } from "./types.ts"

export class PlainTable<K, V> extends KeyedEntries<K, V> implements Table<K, V> {
  private readonly keys: KeyIndex<K>

  constructor(options: TableOptions<K, V>, owner: Owner) {
    super("table", [], options, owner)
    this.keys = new KeyIndex(shapeOf(options.key), undefined)
  }

  get size(): number {
    return this.keys.size
  }

  get limit(): number {
    return this.keys.limit
  }

  has(id: number): boolean {
    return this.keys.has(id)
  }

  keyAt(id: number): K {
    return this.keys.keyAt(id)
  }

  find(key: K): number {
    return this.keys.find(key)
  }

  findAll(keys: ArrayLike<K>, length: number, out: Int32Array): void {
    this.keys.findAll(keys, length, out)
  }

  add(key: K): number {
    const before = this.keys.size
    const id = this.keys.intern(key)
    this.change(id)
    if (this.keys.size > before) {
      this.reserve(id + 1)
      this.initialize(id)
    }
    return id
  }

  addAll(keys: ArrayLike<K>, length: number, out: Int32Array): void {
    if (this.options.initial !== undefined) {
      for (let i = 0; i < length; i++) out[i] = this.add(keys[i])
      return
    }
    this.keys.internAll(keys, length, out)
    this.reserve(this.keys.limit)
    this.changeAll(out, length)
  }

  ids(): Int32Array {
    const ids = new Int32Array(this.size)
    let count = 0
    this.keys.forEach((_, id) => ids[count++] = id)
    return ids
  }

  remove(id: number): void {
    const key = this.keys.keyAt(id)
    this.vacate(id)
    this.keys.remove(key)
  }

  protected partsAt(id: number): ReadonlyArray<unknown> {
    return [this.keyAt(id), this.get(id)]
  }

  protected idFor([key]: ReadonlyArray<unknown>): number {
    return this.keys.intern(key as K)
  }
}
