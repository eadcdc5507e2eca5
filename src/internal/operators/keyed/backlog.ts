/** The rows of many batches, taken in order of time. A batch is sorted once, and only when its turn comes. */
import { Heap } from "../record/heap.ts"
import { orderOf } from "./order.ts"

/** It has at least one row, and its times are valid event times. */
export interface Run {
  readonly times: Float64Array
  readonly least: number
}

interface Cursor<R> {
  readonly run: R
  /** Its rows by time, or `undefined` if they are in order or none has been taken. */
  order: Uint32Array | undefined
  taken: number
}

const rowsLeft = ({ order, run, taken }: Cursor<Run>): Array<number> =>
  Array.from({ length: run.times.length - taken }, (_, at) => order?.[taken + at] ?? taken + at)

const leastCrowd = 256
const fewRows = 32

/**
 * A batch costs a few kilobytes however few its rows, and a live input may send them one by one. This finds the small
 * ones in a heap, to be made into one, each time that the heap has doubled.
 */
export class Crowd {
  private most: number = leastCrowd

  takeSmall<A>(heap: Heap<A>, rowsOf: (item: A) => number): Array<A> {
    if (heap.all.length <= this.most) return []
    const small = heap.extract((item) => rowsOf(item) < fewRows)
    this.most = 2 * heap.all.length + leastCrowd
    return small
  }
}

export class Backlog<R extends Run> {
  /** In rows. */
  size: number = 0
  private current: Cursor<R> | undefined = undefined
  /** The time of the current run's next row. */
  private next: number = Infinity
  private readonly others: Heap<Cursor<R>> = new Heap()
  private readonly crowd: Crowd = new Crowd()

  /** `Infinity` if it is empty. */
  get earliest(): number {
    const other = this.others.earliest
    return other < this.next ? other : this.next
  }

  /** The run of the row that was last taken. */
  get run(): R {
    return this.current!.run
  }

  /** How many rows that run has left. */
  get remaining(): number {
    return this.current!.run.times.length - this.current!.taken
  }

  push(run: R): void {
    this.size += run.times.length
    this.others.push(run.least, { run, order: undefined, taken: 0 })
  }

  /** Takes the earliest row. Those of one time come in no fixed order. */
  pop(): number {
    const cursor = this.others.earliest < this.next ? this.change() : this.current!
    const { order, run: { times } } = cursor
    const at = cursor.taken++
    this.next = at + 1 === times.length ? Infinity : times[order === undefined ? at + 1 : order[at + 1]]
    this.size--
    return order === undefined ? at : order[at]
  }

  /** Takes the rest of `run` at once. */
  popRest(): Array<number> {
    const rows = rowsLeft(this.current!)
    this.size -= rows.length
    this.current = undefined
    this.next = Infinity
    return rows
  }

  /** Once runs are many, takes those with few rows left. It gives something for each row, and then releases the run. */
  takeSmall<A>(f: (run: R, row: number) => A, release: (run: R) => void): Array<A> {
    return this.crowd.takeSmall(this.others, ({ run, taken }) => run.times.length - taken).flatMap((cursor) => {
      const taken = rowsLeft(cursor).map((row) => f(cursor.run, row))
      this.size -= taken.length
      release(cursor.run)
      return taken
    })
  }

  /** Each run that has rows left, in no fixed order. */
  runs(): Array<R> {
    return this.cursors().map(({ run }) => run)
  }

  /** Something for each row that is left, in no fixed order. */
  map<A>(f: (run: R, row: number) => A): Array<A> {
    return this.cursors().flatMap((cursor) => rowsLeft(cursor).map((row) => f(cursor.run, row)))
  }

  private cursors(): ReadonlyArray<Cursor<R>> {
    return this.next < Infinity ? [this.current!, ...this.others.all] : this.others.all
  }

  private change(): Cursor<R> {
    const cursor = this.others.pop()
    if (this.next < Infinity) this.others.push(this.next, this.current!)
    if (cursor.taken === 0) cursor.order = orderOf(cursor.run.times)
    return this.current = cursor
  }
}
