/**
 * Dense numbers, called entries, that are added in batches and taken in order of time. Input is mostly in order, so the
 * index holds only the first of each rising run, and the rest of a run is taken without it for as long as no other run is
 * earlier. Batches that are out of order are piled up, and sorted into one run once one of their entries is due.
 */
import { type Context, type OrderedIndex, withRoom } from "../../state/index.ts"
import { sortByTime } from "./sortByTime.ts"

const none = -1

/** Sorting this many takes a few milliseconds. */
const mostPiled = 1 << 16

/** Gives how many times are less than the one before. */
const setTimes = (times: Float64Array, entries: Int32Array, given: Float64Array, count: number): number => {
  let falls = 0
  for (let at = 0; at < count; at++) {
    // Adding zero turns -0 into 0.
    times[entries[at]] = given[at] + 0
    falls += +(at > 0 && given[at] < given[at - 1])
  }
  return falls
}

export class TimeQueue {
  size: number = 0
  /** `Infinity` if there is none. */
  earliest: number = Infinity
  private readonly runs: OrderedIndex<number>
  /** By entry, its time and the next entry of its run. */
  private times: Float64Array = new Float64Array(0)
  private next: Int32Array = new Int32Array(0)
  /** The earliest entry of any run, which is not in the index. */
  private first: number = none
  /** The entries that are in no run yet. */
  private pile: Int32Array = new Int32Array(0)
  private piled: number = 0
  private earliestPiled: number = Infinity

  constructor(context: Context<number>) {
    this.runs = context.orderedIndex()
  }

  /** Adds the first `count` of some entries, all below `limit`, each with the time at its position. */
  push(entries: Int32Array, given: Float64Array, count: number, limit: number): void {
    this.times = withRoom(this.times, limit)
    this.next = withRoom(this.next, limit)
    this.size += count
    const falls = setTimes(this.times, entries, given, count)
    // Runs that are many and short cost more to index than to sort.
    if (falls > 8 + (count >> 3)) this.pileUp(entries, count)
    else this.addRuns(entries, count)
    this.findEarliest()
  }

  /** The earliest. Those of one time come in no fixed order. */
  shift(): number {
    if (this.first === none || this.earliestPiled < this.times[this.first]) this.sortPile()
    const { first } = this
    this.goOnFrom(this.next[first])
    this.size--
    this.findEarliest()
    return first
  }

  private findEarliest(): void {
    const time = this.first === none ? Infinity : this.times[this.first]
    this.earliest = time < this.earliestPiled ? time : this.earliestPiled
  }

  private pileUp(entries: Int32Array, count: number): void {
    const pile = this.pile = withRoom(this.pile, this.piled + count)
    let least = this.earliestPiled
    for (let at = 0; at < count; at++) least = Math.min(least, this.times[pile[this.piled++] = entries[at]])
    this.earliestPiled = least
    if (this.piled >= mostPiled) this.sortPile()
  }

  private sortPile(): void {
    sortByTime(this.pile.subarray(0, this.piled), this.times)
    this.addRuns(this.pile, this.piled)
    this.piled = 0
    this.earliestPiled = Infinity
  }

  private addRuns(entries: Int32Array, count: number): void {
    this.linkRuns(entries, count)
    this.goOnFrom(this.first)
  }

  private linkRuns(entries: Int32Array, count: number): void {
    const { next, runs, times } = this
    let previous = none
    for (let at = 0; at < count; at++) {
      const entry = entries[at]
      next[entry] = none
      if (previous !== none && times[previous] <= times[entry]) next[previous] = entry
      else runs.insert(times[entry], entry)
      previous = entry
    }
  }

  private goOnFrom(entry: number): void {
    const { runs } = this
    if (runs.size === 0 || (entry !== none && this.times[entry] <= runs.earliest)) return void (this.first = entry)
    this.first = runs.shift()
    if (entry !== none) runs.insert(this.times[entry], entry)
  }
}
