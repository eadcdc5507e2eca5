/**
 * One worker's side of a consistent cut.
 *
 * Workers are held at different moments. Together those are a state that the dataflow could have been in if each worker had
 * no work left and had received exactly what the others had sent it: then no record and no news of progress crosses the
 * cut in either direction, and declared state is all there is. Sources are held so that this comes about, and the rest
 * from then until the cut so that no timer spoils it.
 */
import type * as Effect from "effect/Effect"
import type { Rest } from "./control.ts"
import type { Instance } from "./instance.ts"
import type { Operator } from "./operator.ts"
import type { Slot } from "./slot.ts"
import { hasState, holdsCapability } from "./states.ts"

const holds: WeakMap<Instance, Set<Slot>> = new WeakMap()

/** A held operator counts as having a full reader: it is not run, and its activations are kept. */
const holdAll = (instance: Instance, operators: ReadonlyArray<Operator>): void => {
  const held = holds.get(instance) ?? holds.set(instance, new Set()).get(instance)!
  for (const { slot } of operators) {
    if (!held.has(slot)) slot.blocked++
    held.add(slot)
  }
}

const release = (instance: Instance, operators: ReadonlyArray<Operator>): void => {
  for (const { slot } of operators) if (holds.get(instance)?.delete(slot)) slot.unblock()
}

const isSource = ({ inputs }: Operator): boolean => inputs.length === 0

const unfinished = (operator: Operator): string | undefined => {
  const { inputs, slot } = operator
  if (isSource(operator)) return undefined
  if (!hasState(operator) && holdsCapability(operator)) return "holds a capability and has no state to save"
  if (inputs.some(({ channel, paused }) => paused && channel.queue.size > 0)) return "has paused its input"
  return slot.deferred ? "waits for a reader that is full" : undefined
}

/** Why the worker is not at rest. */
export const obstacle = (instance: Instance): string | undefined => {
  for (const operator of instance.operators) {
    const reason = unfinished(operator)
    if (reason !== undefined) return `"${operator.node.name}" on worker ${instance.worker} ${reason}`
  }
  return instance.isIdle ? undefined : `worker ${instance.worker} still has work`
}

const restOf = ({ operators, received, sent, worker }: Instance): Rest => {
  const reader = operators.find(({ inputs }) => inputs.some(({ channel }) => channel.queue.size > 0))
  const unread = reader && `"${reader.node.name}" on worker ${worker} leaves records unread until its sources go on`
  return { sent: [...sent], received: [...received], unread }
}

/** Holds the sources, and waits until the worker has received this much from each other worker and is at rest. */
export const settle = (instance: Instance, expected: ReadonlyArray<number>): Effect.Effect<Rest> => {
  release(instance, instance.operators.filter((operator) => !isSource(operator)))
  holdAll(instance, instance.operators.filter(isSource))
  const isAtRest = (): boolean => instance.isIdle && instance.hasReceived(expected) && obstacle(instance) === undefined
  return instance.until(() => !holds.has(instance) || isAtRest(), () => restOf(instance))
}

/** Waits until every source has ended, or has sent all there is for now. */
export const awaitEnd = (instance: Instance): Effect.Effect<void> => {
  const sources = instance.operators.filter(isSource)
  return instance.until(() => sources.every((source) => source.slot.reachedEnd || !holdsCapability(source)), () => {})
}

const sameCounts = (a: ReadonlyArray<number>, b: ReadonlyArray<number>): boolean => a.every((n, i) => n === b[i])

/** Holds every operator, unless the worker has stirred since it answered with `rest`. */
export const hold = (instance: Instance, rest: Rest): boolean => {
  const { received, sent, unread } = restOf(instance)
  const same = sameCounts(sent, rest.sent) && sameCounts(received, rest.received) && unread === undefined
  if (!same || obstacle(instance) !== undefined) return false
  holdAll(instance, instance.operators)
  return true
}

/** Lets everything run again, and ends any wait in `settle`. */
export const proceed = (instance: Instance): void => {
  release(instance, instance.operators)
  holds.delete(instance)
  instance.schedule()
}
