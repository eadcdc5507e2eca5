/** The keys of a trace, numbered so that batches sort and search integers. A key goes when nothing refers to it. */
import { ValueError } from "../../DataflowError.ts"
import * as Key from "../../Key.ts"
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
    if (id >= this.references.length) {
      const grown = new Int32Array(2 * id)
      grown.set(this.references)
      this.references = grown
    }
    this.references[id]++
    return id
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
}
