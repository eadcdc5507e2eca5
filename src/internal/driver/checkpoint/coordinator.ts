/** Worker 0's side of a consistent cut. runtime/cut.ts has each worker's side, and the reason why it is consistent. */
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type { Rest } from "../../engine/runtime/cut.ts"
import type { Execution } from "../../engine/runtime/execution.ts"
import type { Answer, Topic } from "../../engine/runtime/questions.ts"
import type { Part } from "../../engine/runtime/states.ts"

export type Cut =
  /** By worker and then by state. Every operator is held until `proceed`. */
  | { readonly _tag: "Saved"; readonly parts: ReadonlyArray<ReadonlyArray<Part>> }
  | { readonly _tag: "Skipped"; readonly reason: string }
  | { readonly _tag: "Ended" }

const ended: Cut = { _tag: "Ended" }

/** Each worker's answer, or `undefined` from one whose share has ended. */
export const askAll = <K extends Topic>(
  execution: Execution,
  topic: K,
  payload?: (worker: number) => unknown
): Effect.Effect<Array<Answer<K> | undefined>, unknown> =>
  Effect.forEach(
    Array.from({ length: execution.peers }, (_, worker) => worker),
    (worker) => execution.ask(worker, topic, payload?.(worker)),
    { concurrency: "unbounded" }
  )

export const allPresent = <A>(answers: ReadonlyArray<A | undefined>): answers is ReadonlyArray<A> =>
  !answers.includes(undefined)

const nothingInFlight = (rests: ReadonlyArray<Rest>): boolean =>
  rests.every(({ sent }, from) => sent.every((count, to) => rests[to].received[from] === count))

/** Each round, a worker waits for what the others said they had sent it, so no round is wasted. */
const drainAndSave = (execution: Execution): Effect.Effect<Cut, unknown> =>
  Effect.gen(function*() {
    let before: ReadonlyArray<Rest> = []
    while (true) {
      const rests = yield* askAll(execution, "settle", (worker) => before.map(({ sent }) => sent[worker]))
      if (!allPresent(rests)) return ended
      before = rests
      if (!nothingInFlight(rests)) continue
      const reason = before.find(({ unread }) => unread !== undefined)?.unread
      if (reason !== undefined) return { _tag: "Skipped", reason }
      const parts = yield* askAll(execution, "save", (worker) => rests[worker])
      if (allPresent(parts)) return { _tag: "Saved", parts }
    }
  })

/** Tries for a cut. Whatever comes of it, `proceed` must follow. */
export const cut = (execution: Execution, timeout: Duration.Duration): Effect.Effect<Cut, unknown> => {
  const giveUp = Effect.map(askAll(execution, "obstacle"), (obstacles): Cut => {
    const why = obstacles.find((obstacle) => obstacle !== undefined) ?? "its workers keep sending to each other"
    return { _tag: "Skipped", reason: `it did not come to rest within ${Duration.format(timeout)}: ${why}` }
  })
  return drainAndSave(execution).pipe(
    Effect.timeoutOrElse({ duration: timeout, orElse: () => giveUp }),
    Effect.raceFirst(Effect.as(Deferred.await(execution.outcome), ended))
  )
}

export const proceed = (execution: Execution): Effect.Effect<unknown, unknown> => askAll(execution, "proceed")
