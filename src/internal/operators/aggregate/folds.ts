/** The built-in aggregates that keep values of any Schema. */
import type * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import type { Comparer } from "../../value/order.ts"
import type { Rebuild } from "../../value/rebuild.ts"
import { isMissing } from "./cells.ts"
import type { Fold } from "./fold.ts"

/** The value that `order` puts first. */
export const least = (order: Comparer, canonical: Rebuild): Fold<unknown, unknown, unknown> => {
  const merge = (best: unknown, value: unknown): unknown =>
    !isMissing(value) && (best === null || order(value, best) < 0) ? canonical(value) : best
  return {
    initial: () => null,
    add: (best, batch, i) => merge(best, batch[0][i]),
    invertible: false,
    partial: (best) => best,
    merge,
    result: (best) => best
  }
}

type Ranked = readonly [rank: unknown, value: unknown]

export interface Ranking {
  readonly limit: number
  readonly rankOrder: Comparer
  /** Breaks ties. */
  readonly valueOrder: Comparer
  readonly canonical: Rebuild
}

/** The values of the first few records by rank, from columns of ranks and of values. */
export const ranked = <B>(
  { canonical, limit, rankOrder, valueOrder }: Ranking,
  finish: (values: Array<unknown>) => B
): Fold<Array<Ranked>, B, ReadonlyArray<Ranked>> => {
  const precedes = (rank: unknown, value: unknown, other: Ranked): boolean =>
    (rankOrder(rank, other[0]) || valueOrder(value, other[1])) < 0

  const offer = (best: Array<Ranked>, rank: unknown, value: unknown): void => {
    if (best.length === limit) {
      if (!precedes(rank, value, best[limit - 1])) return
      best.pop()
    }
    let low = 0
    for (let high = best.length; low < high;) {
      const middle = low + high >>> 1
      if (precedes(rank, value, best[middle])) high = middle
      else low = middle + 1
    }
    if (low === best.length) best.push([rank, value])
    else best.splice(low, 0, [rank, value])
  }

  return {
    initial: () => [],
    add: (best, batch, i, weight) => {
      const rank = batch[0][i]
      const value = batch[1][i]
      if (isMissing(rank) || isMissing(value)) return best
      for (let copies = Math.min(weight, limit); copies > 0; copies--) offer(best, rank, value)
      return best
    },
    invertible: false,
    partial: (best) => best.slice(),
    merge: (best, others) => {
      for (const [rank, value] of others) offer(best, rank, value)
      return best
    },
    result: (best) => finish(best.map(([, value]) => canonical(value)))
  }
}

interface Tally {
  readonly values: Key.Index<unknown>
  /** How many times each value is there, by its id. */
  readonly counts: Array<number>
}

type Counted = readonly [value: unknown, count: number]

export const distinct = (schema: Schema.Schema<unknown>): Fold<Tally, number, ReadonlyArray<Counted>> => {
  const add = (tally: Tally, value: unknown, count: number): Tally => {
    const id = tally.values.intern(value)
    tally.counts[id] = (tally.counts[id] ?? 0) + count
    if (tally.counts[id] === 0) tally.values.remove(value)
    return tally
  }
  return {
    initial: () => ({ values: Key.index(schema), counts: [] }),
    add: (tally, batch, i, weight) => isMissing(batch[0][i]) ? tally : add(tally, batch[0][i], weight),
    invertible: true,
    partial: ({ counts, values }) => {
      const entries: Array<Counted> = []
      values.forEach((value, id) => entries.push([value, counts[id]]))
      return entries
    },
    merge: (tally, entries) => {
      for (const [value, count] of entries) add(tally, value, count)
      return tally
    },
    result: ({ values }) => values.size
  }
}
