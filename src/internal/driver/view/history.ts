/** The latest changes of an output, from which subscribers read at their own pace and resume. */
import type { Timestamp } from "../../../Timestamp.ts"
import type { OrderedIndex } from "../../state/index.ts"
import { partitionPoint } from "../../value/index.ts"
import type { Changes } from "./tally.ts"

/** In updates. */
export const defaultHistory = 10_000

/** The times that had changes are numbered as they complete. The history has those from `first` up to `next`. */
export class History {
  next: number = 0
  /** How many updates it has. */
  updates: number = 0
  /** The most that it keeps. */
  limit: number = 0
  /** The last time that it has let go of. */
  horizon: unknown = undefined
  private readonly times: OrderedIndex<Changes>
  /** A view of this run has set the limit, which may until then be that of a checkpoint. */
  private isAsked: boolean = false

  constructor(times: OrderedIndex<Changes>) {
    this.times = times
  }

  get first(): number {
    return this.next - this.times.size
  }

  /** The view that asks for most decides. */
  keep(updates: number): void {
    this.limit = this.isAsked ? Math.max(this.limit, updates) : updates
    this.isAsked = true
  }

  add(changes: Changes): void {
    const { times } = this
    const fits = changes.records.length <= this.limit
    const room = fits ? this.limit - changes.records.length : 0
    while (this.updates > room) {
      const { records, time } = times.shift()
      this.updates -= records.length
      this.horizon = time
    }
    if (fits) {
      times.insert(this.next, changes)
      this.updates += changes.records.length
    } else this.horizon = changes.time
    this.next++
  }

  /** At most `count` times from this number on, which must not be before `first`. */
  read(from: number, count: number): Array<Changes> {
    const read: Array<Changes> = []
    for (const at = this.times.from(from); !at.done && read.length < count; at.next()) read.push(at.value)
    return read
  }

  /** The number of the first time after this one in a total order, unless some of those after it are gone. */
  numberAfter(timestamp: Timestamp<unknown>, time: unknown): number | undefined {
    if (this.horizon !== undefined && !timestamp.lessEqual(this.horizon, time)) return undefined
    const { first, times } = this
    return first + partitionPoint(0, times.size, (at) => timestamp.lessEqual(times.from(first + at).value.time, time))
  }
}
