import type { Level } from "./topology.ts"

/** A change that has crossed an advancing arc, and is not yet applied at its end. */
export interface Pending {
  /** The time, cut down to the scope whose coordinate the arc advances. */
  readonly key: unknown
  readonly time: unknown
  readonly location: number
  readonly delta: number
}

/** One scope's pending changes: a binary heap by key. */
export class Worklist {
  declare readonly level: Level
  private readonly heap: Array<Pending> = []
  size: number = 0

  constructor(level: Level) {
    this.level = level
  }

  push(entry: Pending): void {
    const heap = this.heap
    let at = this.size++
    while (at > 0) {
      const parent = (at - 1) >> 1
      if (this.compare(heap[parent], entry) <= 0) break
      heap[at] = heap[parent]
      at = parent
    }
    heap[at] = entry
  }

  pop(): Pending {
    const heap = this.heap
    const first = heap[0]
    const last = heap[--this.size]
    let at = 0
    for (let child = 1; child < this.size; child = 2 * at + 1) {
      if (child + 1 < this.size && this.compare(heap[child + 1], heap[child]) < 0) child++
      if (this.compare(last, heap[child]) <= 0) break
      heap[at] = heap[child]
      at = child
    }
    heap[at] = last
    return first
  }

  /** Whether the next entry has the same key. */
  repeats(entry: Pending): boolean {
    return this.size > 0 && this.compare(this.heap[0], entry) === 0
  }

  private compare(a: Pending, b: Pending): number {
    return this.level.timestamp.compare(a.key, b.key)
  }
}
