/** Random choices that are written down, so that any generator's output can be shrunk by editing the notes. */
import { type Random, random } from "../support/random.ts"

export type Tape = ReadonlyArray<number>

/** Makes choices from a seed, or reads them from a tape, which gives zeros past its end. */
export const choices = (source: number | Tape): Random & { readonly tape: Tape } => {
  const fresh = typeof source === "number" ? random(source) : undefined
  const tape: Array<number> = []
  const choose = (bound: number, drawn: number | undefined) => {
    tape.push(drawn ?? Math.max(0, Math.min((source as Tape)[tape.length] ?? 0, bound - 1)))
    return tape[tape.length - 1]
  }
  const below = (bound: number) => choose(bound, fresh?.below(bound))
  return {
    tape,
    below,
    pick: (items) => items[below(items.length)],
    // A mark before each item, rather than a length, lets an item be cut out of the tape on its own.
    list: <A>(most: number, make: (index: number) => A) => {
      const length = fresh?.below(most + 1)
      const items: Array<A> = []
      while (choose(items.length < most ? 2 : 1, length === undefined ? undefined : Number(items.length < length))) {
        items.push(make(items.length))
      }
      return items
    }
  }
}

const isSimpler = (a: Tape, b: Tape) => {
  const at = a.findIndex((choice, i) => choice !== b[i])
  return a.length < b.length || (a.length === b.length && at >= 0 && a[at] < b[at])
}

/** The simplest failure found within `attempts` tries. */
export const shrink = async <F extends { readonly tape: Tape }>(
  failure: F,
  attempt: (tape: Tape) => Promise<F | undefined>,
  attempts: number
): Promise<F> => {
  let best = failure
  const improves = async (tape: Tape) => {
    const found = attempts-- > 0 ? await attempt(tape) : undefined
    if (found === undefined || !isSimpler(found.tape, best.tape)) return false
    best = found
    return true
  }
  for (let before: F | undefined; before !== best;) {
    before = best
    for (const size of [32, 8, 5, 4, 3, 2, 1]) {
      for (let at = best.tape.length - size; at >= 0; at -= size > 8 ? 4 : 1) {
        if (at + size <= best.tape.length) await improves(best.tape.toSpliced(at, size))
      }
    }
    for (let at = 0; at < best.tape.length; at++) {
      for (const smaller of new Set([0, best.tape[at] >> 1, best.tape[at] - 1])) {
        if (smaller >= 0 && smaller < best.tape[at] && await improves(best.tape.with(at, smaller))) break
      }
    }
  }
  return best
}
