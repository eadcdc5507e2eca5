/** The keys of a trace, numbered so that batches sort and search integers. A key goes when nothing refers to it. */
import { ValueError } from "../../../DataflowError.ts"
import * as Key from "../../../Key.ts"
import type { AnySchema } from "./update.ts"

export class Keys {
  readonly index: Key.Index<unknown>
  private references: Int32Array = new Int32Array(16)

  constructor(schema: AnySchema) {
    this.index = Key.index(schema)
  }

  /** The key's id, which is good until it is released. */
  acquire(key: unknown): number {
    const id = this.index.intern(key)
    this.reserve()
    return this.retain(id)
  }

  /** Writes the ids of the first `length` keys, from position `start` on. */
  acquireAll(keys: ReadonlyArray<unknown>, length: number, ids: Int32Array, start: number): void {
    const { index } = this
    if (length < 8) { for (let i = 0; i < length; i++) ids[start + i] = index.intern(keys[i]) }
    else index.internAll(keys, length, ids.subarray(start))
    this.reserve()
    const { references } = this
    for (let i = start; i < start + length; i++) references[ids[i]]++
  }

  retain(id: number): number {
    this.references[id]++
    return id
  }

  release(id: number, count: number): void {
    if ((this.references[id] -= count) === 0) this.index.remove(this.index.keyAt(id))
  }

  /** The id of a key of any Schema, or -1. One that does not fit this Schema is simply not here. */
  find(key: unknown): number {
    try {
      return this.index.find(key)
    } catch (error) {
      if (error instanceof ValueError) return -1
      throw error
    }
  }

  private reserve(): void {
    if (this.index.limit <= this.references.length) return
    const grown = new Int32Array(2 * this.index.limit)
    grown.set(this.references)
    this.references = grown
  }
}
