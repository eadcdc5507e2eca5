/**
 * A segment is entries of one state, encoded one after another, and never changes. When an entry is replaced or removed
 * it is marked as dead in the manifests that follow. So each entry is alive in exactly one place, and segments can be
 * restored in any order.
 */
import * as Wire from "../../Wire.ts"
import type { SegmentReference } from "../engine/runtime/index.ts"
import { keyGroups } from "../value/index.ts"

/** A segment is closed once it has this many entries, however few bytes they take. */
export const fullCount = 1 << 23

export const isDead = (dead: Uint8Array, entry: number): boolean => (dead[entry >>> 3] & 1 << (entry & 7)) !== 0

/** What a worker remembers of a segment that it has written or restored. */
export class Segment {
  /** Its number in the store. It is 0 until it has been handed over, and for one that is kept in the manifest. */
  id: number = 0
  /** By entry, the unit of state that it was written from. */
  units: Array<number> | Int32Array = []
  count: number = 0
  length: number = 0
  firstGroup: number = keyGroups - 1
  lastGroup: number = 0
  deadCount: number = 0
  /** How many of its units are no longer in memory. While there are any, it cannot be merged. */
  pinned: number = 0
  /** A bit for each entry, or empty while all are alive. */
  dead: Uint8Array = new Uint8Array(0)
  /** Its bytes, until they are handed over. */
  writer: Wire.Writer | undefined

  constructor(writer: Wire.Writer | undefined) {
    this.writer = writer
  }

  get liveCount(): number {
    return this.count - this.deadCount
  }

  /** Counts the entry that has just been written. A negative group stands for any. */
  append(unit: number, group: number): void {
    this.units[this.count++] = unit
    this.firstGroup = Math.min(this.firstGroup, Math.max(0, group))
    this.lastGroup = Math.max(this.lastGroup, group < 0 ? keyGroups - 1 : group)
  }

  kill(entry: number): void {
    if (entry >>> 3 >= this.dead.length) {
      const grown = new Uint8Array(Math.max(this.count + 7 >>> 3, 2 * this.dead.length))
      grown.set(this.dead)
      this.dead = grown
    }
    this.dead[entry >>> 3] |= 1 << (entry & 7)
    this.units[entry] = -1
    this.deadCount++
  }

  /** As it is now, or with `whole` as it was written. Later deaths do not show in it. */
  reference(whole: boolean): SegmentReference {
    const { count, firstGroup, id, lastGroup, length } = this
    const deadCount = whole ? 0 : this.deadCount
    const dead = new Uint8Array(deadCount === 0 ? 0 : count + 7 >>> 3)
    dead.set(this.dead.subarray(0, dead.length))
    return { id, count, length, firstGroup, lastGroup, deadCount, dead, inline: this.writer?.written() }
  }
}

export const newSegment = (): Segment => new Segment(new Wire.Writer())
