import * as Operator from "../../../Operator.ts"

/** What a call counts for besides its items, since each may send a message of its own. */
const perCall = 8

/** Kept out of the generator, where V8 optimizes loops late. */
const visitRange = <A>(items: ArrayLike<A>, from: number, to: number, visit: (item: A) => void): void => {
  for (let at = from; at < to; at++) visit(items[at])
}

/** Makes loops of any length into pausable work. */
export class Slicer {
  private readonly pace: Operator.Pace
  private readonly stride: number

  constructor(context: { readonly batchSize: number }) {
    this.pace = Operator.pace(context)
    this.stride = context.batchSize
  }

  /** Visits a batch's worth of ids at a time. */
  *slices(ids: Int32Array, visit: (slice: Int32Array) => void): Operator.Work {
    for (let from = 0; from < ids.length; from += this.stride) {
      const slice = ids.length <= this.stride ? ids : ids.subarray(from, from + this.stride)
      visit(slice)
      if (this.pace.isDue(slice.length + perCall)) yield
    }
  }

  /** The items must not change until it ends. */
  *each<A>(items: ArrayLike<A>, visit: (item: A) => void): Operator.Work {
    for (let from = 0; from < items.length; from += this.stride) {
      const to = Math.min(items.length, from + this.stride)
      visitRange(items, from, to, visit)
      if (this.pace.isDue(to - from + perCall)) yield
    }
  }
}
