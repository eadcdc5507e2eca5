/** Puts the records of one time in order of value. They may be a whole input, so many are sorted with pauses. */
import type * as Operator from "../../../Operator.ts"
import type { KeyedRecord, WaitingRecords } from "../record/index.ts"

export type Order = (a: KeyedRecord, b: KeyedRecord) => number

/** The work between two pauses, in records. */
const mostAtOnce = 1024

/** Ties are mostly few, and `sort` has a cost of its own that is far more than theirs. */
const sorted = (tied: Array<KeyedRecord>, order: Order): Array<KeyedRecord> => {
  if (tied.length > 8) return tied.sort(order)
  for (let i = 1; i < tied.length; i++) {
    const record = tied[i]
    let at = i
    for (; at > 0 && order(tied[at - 1], record) > 0; at--) tied[at] = tied[at - 1]
    tied[at] = record
  }
  return tied
}

/** Takes more records of the time of `first`, though perhaps not all, and gives them with it, in order. */
export const someTied = (first: KeyedRecord, waiting: WaitingRecords, order: Order): Array<KeyedRecord> => {
  const tied = [first]
  while (waiting.earliest === first.time && tied.length < mostAtOnce) tied.push(waiting.take())
  return sorted(tied, order)
}

type Run = ReadonlyArray<KeyedRecord>

/** Adds the next records of two runs to what has been merged of them. Gives how many of `a` that then has. */
const mergeSome = (a: Run, b: Run, fromA: number, merged: Array<KeyedRecord>, order: Order): number => {
  const end = Math.min(merged.length + mostAtOnce, a.length + b.length)
  let i = fromA
  for (let j = merged.length - i; i + j < end;) {
    merged.push(j === b.length || (i < a.length && order(a[i], b[j]) <= 0) ? a[i++] : b[j++])
  }
  return i
}

/** All the records of the time of those that `someTied` gave, in order. */
export function* allTied(some: Run, waiting: WaitingRecords, order: Order): Operator.Work<Run> {
  const runs = [some]
  for (; waiting.earliest === some[0].time; yield) runs.push(someTied(waiting.take(), waiting, order))
  while (runs.length > 1) {
    const [[a, b], merged] = [runs.splice(0, 2), [] as Array<KeyedRecord>]
    for (let fromA = 0; merged.length < a.length + b.length; yield) fromA = mergeSome(a, b, fromA, merged, order)
    runs.push(merged)
  }
  return runs[0]
}
