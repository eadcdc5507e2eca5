import type { Frontier } from "../../Frontier.ts"
import type { Capability, Context, Output, Permit } from "../graph/handles.ts"

/** The times that an operator is waiting for, each with a capability and whatever it has gathered for that time. */
export interface Notificator<T, S> {
  /** Asks to hear when the permit's time, or a later one, is complete. Gives that time's state. */
  at(permit: Permit<T>, time?: T): S
  /** Calls `f` once for each time that every input has passed, earliest first. The capability is dropped afterwards. */
  forEach(f: (capability: Capability<T>, state: S) => void): void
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
    for (const request of requests) if (!request.delivered) requests[kept++] = request
    while (requests.length > kept) requests.pop()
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
      let any = false
      delivering = true
      for (let i = 0; i < requests.length; i++) {
        const request = requests[i]
        if (!isComplete(request.time)) {
          if (timestamp.total) break
          continue
        }
        if (any && context.shouldYield()) {
          context.activate()
          break
        }
        any = request.delivered = true
        f(request.capability, request.state)
        request.capability.drop()
      }
      delivering = false
      if (any) sweep()
    },
    entries: () => requests.map(({ state, time }) => [time, state] as const)
  }
  return self
}
