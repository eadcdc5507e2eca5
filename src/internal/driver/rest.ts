/** Worker 0's side of bringing a dataflow to rest for a cut. Each worker's side says why such a cut is consistent. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Rest } from "../engine/runtime/index.ts"
import type { Execution } from "./execution.ts"

export type Stillness =
  /** Every operator on every worker is held, and nothing is on its way. */
  | { readonly _tag: "Held" }
  | { readonly _tag: "Restless"; readonly reason: string }
  | { readonly _tag: "Drained" }

const nothingInFlight = (rests: ReadonlyArray<Rest>): boolean =>
  rests.every(({ sent }, from) => sent.every((count, to) => rests[to].received[from] === count))

/** Each round, a worker waits for what the others said they had sent it, so no round is wasted. */
const settleAndHold = Effect.fnUntraced(function*(execution: Execution): Effect.fn.Return<Stillness, unknown> {
  let rests: ReadonlyArray<Rest> = []
  while (true) {
    rests = yield* execution.askAll((worker) => ({ _tag: "Settle", expected: rests.map(({ sent }) => sent[worker]) }))
    if (!nothingInFlight(rests)) continue
    if (execution.instances[0].tracker.isDrained) return { _tag: "Drained" }
    const reason = rests.find(({ unread }) => unread !== undefined)?.unread
    if (reason !== undefined) return { _tag: "Restless", reason }
    const held = yield* execution.askAll((worker) => ({ _tag: "Hold", rest: rests[worker] }))
    if (!held.includes(false)) return { _tag: "Held" }
  }
})

/** `first` counts towards the time limit. Whatever comes of it, the workers must then be told to `Proceed`. */
export const bringToRest = <R>(
  execution: Execution,
  timeout: Duration.Duration,
  first: Effect.Effect<unknown, unknown, R>
): Effect.Effect<Stillness, unknown, R> => {
  const giveUp = Effect.map(execution.askAll(() => ({ _tag: "Obstacle" })), (obstacles): Stillness => {
    const why = obstacles.find((obstacle) => obstacle !== undefined) ?? "its workers keep sending to each other"
    return { _tag: "Restless", reason: `it did not come to rest within ${Duration.format(timeout)}: ${why}` }
  })
  return Effect.timeoutOrElse(Effect.andThen(first, settleAndHold(execution)), {
    duration: timeout,
    orElse: () => giveUp
  })
}
