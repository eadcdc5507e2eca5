/** The built-in aggregates that keep values of any Schema. */
import * as Key from "../../../Key.ts"
import { footprint } from "../../state/index.ts"
import { type Comparer, partitionPoint } from "../../value/index.ts"
import type { Fold } from "./fold.ts"
import type { Operand } from "./operand.ts"

/** The value that `order` puts first. */
export const least = ({ copy, isAbsent, none }: Operand, order: Comparer): Fold<unknown, unknown, unknown> => {
  const merge = (best: unknown, value: unknown): unknown =>
    !isAbsent(value) && (best === null || order(value, best) < 0) ? copy(value) : best
  return {
    initial: () => null,
    add: (best, batch, i) => merge(best, batch[0][i]),
    invertible: false,
    partial: (best) => best,
    merge,
    result: (best) => best ?? none
  }
}

type Ranked = readonly [rank: unknown, value: unknown]

export interface Ranking {
  readonly limit: number
  readonly rank: Operand
  readonly value: Operand
  readonly rankOrder: Comparer
  /** Breaks ties. */
  readonly valueOrder: Comparer
  /** Whether a rank leaves its record out. By default, any that is absent does. */
  readonly skips?: ((rank: unknown) => boolean) | undefined
}

/** The values of the first few records by rank, from columns of ranks and of values. */
export const ranked = <B>(
  { limit, rank: ranks, rankOrder, skips = ranks.isAbsent, value: values, valueOrder }: Ranking,
  finish: (values: Array<unknown>) => B
): Fold<Array<Ranked>, B, ReadonlyArray<Ranked>> => {
  const precedes = (rank: unknown, value: unknown, other: Ranked): boolean =>
    (rankOrder(rank, other[0]) || valueOrder(value, other[1])) < 0

  const insert = (best: Array<Ranked>, rank: unknown, value: unknown): void => {
    const at = partitionPoint(0, best.length, (i) => !precedes(rank, value, best[i]))
    if (at === best.length) best.push([rank, value])
    else best.splice(at, 0, [rank, value])
  }

  const offer = (best: Array<Ranked>, rank: unknown, value: unknown): void => {
    if (values.isAbsent(value)) return
    if (best.length === limit) {
      if (!precedes(ranks.held(rank), value, best[limit - 1])) return
      best.pop()
    }
    insert(best, ranks.held(rank), value)
  }

  return {
    initial: () => [],
    add: (best, batch, i, weight) => {
      if (skips(batch[0][i])) return best
      for (let copies = Math.min(weight, limit); copies > 0; copies--) offer(best, batch[0][i], batch[1][i])
      return best
    },
    invertible: false,
    partial: (best) => best.slice(),
    merge: (best, others) => {
      for (const [rank, value] of others) offer(best, rank, value)
      return best
    },
    result: (best) => finish(best.map(([, value]) => values.copy(value)))
  }
}

interface Tally {
  readonly values: Key.Index<unknown>
  /** How many times each value is there, by its id. */
  readonly counts: Array<number>
}

/** Of an empty tally, and of a value's count and place in the index. */
const tallyBytes = 640
const idBytes = 32

type Counted = readonly [value: unknown, count: number]

export const distinct = ({ column, held, isAbsent }: Operand): Fold<Tally, number, ReadonlyArray<Counted>> => {
  const add = (tally: Tally, value: unknown, count: number): Tally => {
    if (isAbsent(value)) return tally
    const id = tally.values.intern(held(value))
    tally.counts[id] = (tally.counts[id] ?? 0) + count
    if (tally.counts[id] === 0) tally.values.remove(held(value))
    return tally
  }
  return {
    initial: () => ({ values: Key.index(column.schema), counts: [] }),
    add: (tally, batch, i, weight) => add(tally, batch[0][i], weight),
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
    result: ({ values }) => values.size,
    bytes: ({ counts, values }) => {
      const id = counts.findLastIndex((count) => count !== 0)
      return tallyBytes + (id < 0 ? 0 : values.size * (idBytes + footprint(values.keyAt(id))))
    }
  }
}
