import type { Frontier } from "../../../Frontier.ts"
import type { Capability, Context, Output, Permit } from "../../engine/graph/handles.ts"
import { finishes, isWork, type Work } from "./work.ts"

/** The times that an operator is waiting for, each with a capability and whatever it has gathered for that time. */
export interface Notificator<T, S> {
  /** Asks to hear when the permit's time, or a later one, is complete. Gives that time's state. */
  at(permit: Permit<T>, time?: T): S
  /**
   * Calls `f` once for each time that every input has passed, earliest first. The capability is dropped afterwards. With
   * much to send, make `f` a generator function, which may be paused wherever it yields. Gives false if work is left for
   * the next activation: an operator that reads no input until then passes backpressure on.
   */
  forEach(f: (capability: Capability<T>, state: S) => void): boolean
  /** How many times are waiting. */
  readonly size: number
  /** Like `at` with no permit, while the operator is being built or restored. */
  restore(time: T): S
  /** What is still waiting, for `State.save`. */
  entries(): Iterable<readonly [time: T, state: S]>
}

interface Request<T, S> {
  readonly time: T
  readonly capability: Capability<T>
  readonly state: S
  delivered: boolean
}

/** Notifications on the inputs' frontiers, holding capabilities on the output. `initial` makes a time's state. */
export const notificator = <T, S = void>(
  context: Context<T>,
  inputs: ReadonlyArray<{ readonly frontier: Frontier<T> }>,
  output: Pick<Output<unknown, T, unknown>, "retain" | "initial">,
  initial?: (time: T) => S
): Notificator<T, S> => {
  const { timestamp } = context
  const frontiers = inputs.map((input) => input.frontier)
  // Sorted by time. During `forEach` delivered requests stay in place, so that `f` can add more.
  const requests: Array<Request<T, S>> = []
  let delivering = false
  let unswept = false
  let paused: { readonly capability: Capability<T>; readonly work: Work } | undefined

  const isComplete = (time: T): boolean => {
    for (let i = 0; i < frontiers.length; i++) if (!frontiers[i].hasPassed(time)) return false
    return true
  }

  const firstAfter = (time: T): number => {
    let [low, high] = [0, requests.length]
    while (low < high) {
      const middle = (low + high) >>> 1
      if (timestamp.compare(requests[middle].time, time) <= 0) low = middle + 1
      else high = middle
    }
    return low
  }

  const sweep = (): void => {
    let kept = 0
    unswept = false
    for (const request of requests) if (!request.delivered) requests[kept++] = request
    while (requests.length > kept) requests.pop()
  }

  /** Whether it got through every complete time. */
  const deliver = (f: (capability: Capability<T>, state: S) => unknown): boolean => {
    let any = false
    for (let i = 0; i < requests.length; i++) {
      const request = requests[i]
      if (!isComplete(request.time)) {
        if (timestamp.total) break
        continue
      }
      if (any && context.shouldYield()) {
        context.activate()
        return false
      }
      any = unswept = request.delivered = true
      const { capability } = request
      const work = f(capability, request.state)
      if (isWork(work) && !finishes(context, work)) {
        paused = { capability, work }
        return false
      }
      capability.drop()
    }
    return true
  }

  const self: Notificator<T, S> = {
    get size() {
      return requests.length
    },
    restore(time) {
      const capability = output.initial(time)
      const state = self.at(capability)
      capability.drop()
      return state
    },
    at(permit, time = permit.time) {
      const index = firstAfter(time)
      const last = index === 0 ? undefined : requests[index - 1]
      if (last !== undefined && !last.delivered && timestamp.compare(last.time, time) === 0) return last.state
      const request = { time, capability: output.retain(permit, time), state: initial?.(time) as S, delivered: false }
      if (index === requests.length) requests.push(request)
      else requests.splice(index, 0, request)
      if (!delivering && isComplete(time)) context.activate()
      return request.state
    },
    forEach(f) {
      if (paused !== undefined) {
        if (!finishes(context, paused.work)) return false
        paused.capability.drop()
        paused = undefined
      }
      delivering = true
      const done = deliver(f)
      delivering = false
      if (unswept) sweep()
      return done
    },
    *entries() {
      for (const { state, time } of requests) yield [time, state] as const
    }
  }
  return self
}
