/** Finds the pane of each record of a batch, and its entry there. */
import type * as Operator from "../../../Operator.ts"
import { allBetween, type Grid } from "../record/index.ts"
import type { Swept } from "./sweep.ts"

/** A stretch of time whose records are all in the same windows. */
export class Pane implements Swept {
  declare readonly start: number
  declare readonly end: number
  declare readonly section: Operator.Section<number, unknown>
  /** Records have been combined into it since its foreign keys were last given away. */
  isUnshipped: boolean = false
  /** In a window with no key, its one entry, or -1. */
  only: number = -1

  constructor(section: Operator.Section<number, unknown>, end: number) {
    this.start = section.label
    this.end = end
    this.section = section
  }

  ids(): Int32Array {
    return this.section.ids()
  }

  drop(): void {
    this.section.drop()
  }
}

/** Where the records of a pane end, from one of them on. */
export const runEnd = (times: Float64Array, from: number, length: number, { end, start }: Pane): number => {
  let to = from + 1
  while (to < length && times[to] >= start && times[to] < end) to++
  return to
}

const cacheSize = 128

/** Within one batch, by the low bits of a key: the key, its pane's start and end, and its entry there. */
const recalledKeys = 1024
const recalled = new Float64Array(4 * recalledKeys)
const leastToRecall = 512

export class PaneFinder {
  /** The records at hand were forwarded to this worker, so they leave their panes nothing to ship. */
  areKeysOwn: boolean = false
  private readonly offset: number
  /** Slots of the cache for each millisecond. */
  private readonly scale: number
  /** Guesses by time, so that a batch whose disorder alternates between panes costs no search and no wrong branches. */
  private readonly cache: Array<Pane | undefined> = Array.from({ length: cacheSize }, () => undefined)
  /** Throws if the time is invalid, or its pane may have closed. */
  private readonly open: (time: number, timestamp: number) => Pane

  constructor(grid: Grid, open: PaneFinder["open"]) {
    this.offset = grid.offset
    this.scale = (grid.size % grid.slide === 0 ? 1 : 16) / grid.slide
    this.open = open
  }

  /** The pane that holds all of these times, unless one is outside it or past its last whole millisecond. */
  onlyPane(times: Float64Array, length: number, timestamp: number): Pane | undefined {
    const pane = this.find(times[0], timestamp)
    return allBetween(times, 0, length, pane.start, pane.end - 1) ? pane : undefined
  }

  /** For a window with no key. It does not say that the entries will change. */
  assignRuns(times: Float64Array, length: number, timestamp: number, ids: Int32Array): void {
    for (let i = 0; i < length;) {
      const pane = this.find(times[i], timestamp)
      const { end, start } = pane
      const id = pane.only >= 0 ? pane.only : pane.only = pane.section.add(null)
      do ids[i] = id
      while (++i < length && times[i] >= start && times[i] < end)
    }
  }

  /** For the records from `from` to `length`. */
  assign(
    keys: ArrayLike<unknown>,
    times: Float64Array,
    from: number,
    length: number,
    timestamp: number,
    ids: Int32Array
  ): void {
    if (keys instanceof Float64Array && length - from >= leastToRecall) {
      return this.assignNumbers(keys, times, from, length, timestamp, ids)
    }
    for (let i = from; i < length; i++) ids[i] = this.find(times[i], timestamp).section.add(keys[i])
  }

  /** Numeric keys are mostly ids, close together and often repeated, so their low bits find the last answer. */
  private assignNumbers(
    keys: Float64Array,
    times: Float64Array,
    from: number,
    length: number,
    timestamp: number,
    ids: Int32Array
  ): void {
    recalled.fill(NaN)
    for (let i = from; i < length; i++) {
      const key = keys[i]
      const time = times[i]
      const at = 4 * (key & recalledKeys - 1)
      if (!(recalled[at] === key && time >= recalled[at + 1] && time < recalled[at + 2])) {
        const pane = this.find(time, timestamp)
        recalled[at + 3] = pane.section.add(key)
        recalled[at] = key
        recalled[at + 1] = pane.start
        recalled[at + 2] = pane.end
      }
      ids[i] = recalled[at + 3]
    }
  }

  /** A pane that has been dropped ends by every timestamp that is still to come, so it is never a good guess. */
  find(time: number, timestamp: number): Pane {
    const slot = Math.floor((time - this.offset) * this.scale) & cacheSize - 1
    const pane = this.cache[slot]
    if (pane !== undefined && time >= pane.start && time < pane.end && pane.end > timestamp) {
      if (pane.isUnshipped || this.areKeysOwn) return pane
    }
    return this.cache[slot] = this.open(time, timestamp)
  }
}
