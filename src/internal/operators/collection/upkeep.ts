/** Compacts a trace on a timer, so that it shrinks even when no updates come to pay for merges. */
import type { Context } from "../../../Operator.ts"
import type { Trace } from "./trace.ts"

/** The wait grows with the trace, which keeps rewriting it to a small share of the time. */
const leastMillis = 50
const millisPerRow = 0.004
const fuelPerStep = 8192

/** The operator that owns the trace calls what this returns at the end of each activation. */
export const upkeep = (context: Context<unknown>, trace: Trace): () => void => {
  let due: number | undefined = undefined
  let working = false
  trace.onUntidy = () => {
    if (due !== undefined) return
    const { size } = trace
    if (size === 0) return
    const delay = Math.ceil(leastMillis + size * millisPerRow)
    due = context.now() + delay
    context.activateAfter(delay)
  }
  return () => {
    if (due !== undefined && !working) {
      const left = due - context.now()
      // A timer may ring a moment before the clock agrees.
      if (left > 0) return left < 5 ? context.activateAfter(left) : undefined
      due = undefined
      working = true
      trace.tidy()
    }
    while (working) {
      working = trace.work(fuelPerStep)
      if (!working && due !== undefined) context.activateAfter(Math.max(0, due - context.now()))
      if (working && context.shouldYield()) return context.activate()
    }
  }
}
