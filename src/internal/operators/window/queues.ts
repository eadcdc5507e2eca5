/**
 * Totals of queues of accumulators, at a constant number of merges for each push and each total, with no way to take
 * anything out of an accumulator.
 *
 * A long queue is two stacks. The back has one running total. The front has the totals of its newest one, two, three and
 * so on, of which a shift only discards the longest. When the front runs out, all that is in the queue becomes the front.
 */
import type * as Aggregate from "../../../Aggregate.ts"
import { withRoom } from "../../state/index.ts"

/** Up to this length, merging everything for each total costs no more than stacks do. */
const mostDirect = 8

interface Stacks {
  /** Newest first. */
  readonly front: Array<number>
  /** `totals[i]` holds the first `lengths[i]` of the front. Lengths rise. */
  readonly totals: Array<number>
  readonly lengths: Array<number>
  readonly back: number
}

/** The entries of one key that are in its current window, oldest first. */
export class Queue {
  first: number = -1
  last: number = -1
  length: number = 0
  stacks: Stacks | undefined = undefined
}

export class Queues {
  /** Where `total` leaves its answer, and the stacks theirs. All of it can be worked out again, so none is stored. */
  readonly totals: Aggregate.Table<unknown>
  private readonly source: Aggregate.Table<unknown>
  /** By entry, the one after it in its queue. */
  private next: Int32Array = new Int32Array(0)
  private readonly free: Array<number> = []
  private used: number = 0
  private readonly answer: number

  constructor(plan: Aggregate.Plan<unknown, unknown>, source: Aggregate.Table<unknown>) {
    this.totals = plan.table()
    this.source = source
    this.answer = this.acquire()
  }

  /** The entry is a group of the source, which must not change until it is shifted. */
  push(queue: Queue, entry: number): void {
    if (entry >= this.next.length) this.next = withRoom(this.next, entry + 1)
    if (queue.length++ === 0) queue.first = entry
    else this.next[queue.last] = entry
    queue.last = entry
    if (queue.stacks !== undefined) this.totals.merge(queue.stacks.back, this.source, entry)
  }

  /** Removes the oldest entry, and gives it. */
  shift(queue: Queue): number {
    const { first, stacks } = queue
    queue.first = this.next[first]
    queue.length--
    if (stacks === undefined) return first
    const { back, front, lengths, totals } = stacks
    if (lengths.at(-1) === front.length) {
      lengths.pop()
      this.release(totals.pop()!)
    }
    front.pop()
    if (front.length > 0) return first
    this.release(back)
    queue.stacks = undefined
    return first
  }

  /** The group of `totals` that holds all of the queue, until the next call. */
  total(queue: Queue): number {
    const { answer, next, source, totals } = this
    totals.reset(answer)
    if (queue.stacks === undefined && queue.length <= mostDirect) {
      for (let left = queue.length, at = queue.first; left > 0; left--, at = next[at]) totals.merge(answer, source, at)
      return answer
    }
    const stacks = queue.stacks ??= this.stack(queue)
    this.sumFront(stacks, 1)
    totals.merge(answer, totals, stacks.totals.at(-1)!)
    totals.merge(answer, totals, stacks.back)
    return answer
  }

  /**
   * A total may be as large as all that it holds, as a set of distinct values is. So of a front of n, only every √n-th
   * total is made now, and those between two of them when they are needed.
   */
  private stack({ first, length }: Queue): Stacks {
    const front: Array<number> = []
    for (let at = first; front.length < length; at = this.next[at]) front.push(at)
    const stacks = { front: front.reverse(), totals: [], lengths: [], back: this.acquire() }
    if (length > mostDirect ** 2) this.sumFront(stacks, Math.ceil(Math.sqrt(length)))
    return stacks
  }

  /** Adds totals, each a stride longer than the last, for as long as the front has that many more. */
  private sumFront({ front, lengths, totals }: Stacks, stride: number): void {
    for (let from = lengths.at(-1) ?? 0; from + stride <= front.length; from += stride) {
      const total = this.acquire()
      if (from > 0) this.totals.merge(total, this.totals, totals.at(-1)!)
      for (let at = from; at < from + stride; at++) this.totals.merge(total, this.source, front[at])
      totals.push(total)
      lengths.push(from + stride)
    }
  }

  private acquire(): number {
    if (this.free.length > 0) return this.free.pop()!
    this.totals.reserve(this.used + 1)
    return this.used++
  }

  private release(group: number): void {
    this.totals.reset(group)
    this.free.push(group)
  }
}
