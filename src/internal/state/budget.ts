/** Fails a run whose state has outgrown its budget. Workers on one thread share a heap, and so they share the budget. */
import * as Context from "effect/Context"
import { StateBudgetError } from "../../DataflowError.ts"
import type { Plan } from "../engine/graph/index.ts"
import type { Instance } from "../engine/runtime/index.ts"
import { cached } from "../value/index.ts"

export const StateBudget: Context.Reference<number | undefined> = Context.Reference<number | undefined>(
  "effect-dataflow/StateBudget",
  { defaultValue: () => undefined }
)

/** A worker is measured again once it has read one record for so many of its entries, so measuring costs next to nothing. */
const entriesPerRecord = 256
const mostNamed = 5

/** The bytes that each worker of a run on this thread was last found to hold. */
const usageOf = cached<Plan, Map<Instance, number>>(() => new Map())

const fail = (instance: Instance, budget: number, workers: Iterable<Instance>): void => {
  const all = [...workers]
  const states = instance.operators.flatMap(({ declared, node, slot }, at) =>
    declared.measured.map(({ name }, index) => {
      const shares = all.map(({ operators }) => operators[at].declared.measured.at(index))
      const total = (field: "size" | "bytes"): number => shares.reduce((sum, share) => sum + (share?.[field] ?? 0), 0)
      return { slot, operator: node.name, state: name, entries: total("size"), bytes: total("bytes") }
    })
  ).sort((a, b) => b.bytes - a.bytes).filter(({ bytes }) => bytes > 0).slice(0, mostNamed)
  if (states.length === 0) return
  instance.attempt(states[0].slot, () => {
    throw new StateBudgetError({
      budget,
      largest: states.map(({ bytes, entries, operator, state }) => ({ operator, state, entries, bytes }))
    })
  })
}

/** What a worker does after each step. */
export const budgetCheck = (instance: Instance, budget: number): () => void => {
  const usage = usageOf(instance.plan)
  const states = instance.operators.flatMap(({ declared }) => declared.measured)
  let due = 0
  return () => {
    // All operators count, as one may add to the state of another.
    const read = instance.operators.reduce((sum, { slot }) => sum + slot.recordsIn, 0)
    if (read < due) return
    due = read + 1 + Math.floor(states.reduce((sum, { size }) => sum + size, 0) / entriesPerRecord)
    usage.set(instance, states.reduce((sum, { bytes }) => sum + bytes, 0))
    let total = 0
    for (const bytes of usage.values()) total += bytes
    if (total > budget) fail(instance, budget, usage.keys())
  }
}
