/**
 * Samples the monitor once a second, however many browsers watch. Each browser asks for what it has missed when it is
 * ready for more, so nothing is queued for a slow one and nothing waits for it.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { randomUUID } from "node:crypto"
import type { Snapshot } from "../../../Diagnostics.ts"
import { CHARTED, HISTORY, type Point } from "./protocol.ts"

interface Run {
  readonly snapshot: Snapshot
  /** The sample in which the snapshot last changed. */
  readonly sample: number
  /** Made when a browser first asks. */
  json?: string
  readonly points: Array<{ readonly sample: number; readonly json: string }>
}

export interface Feed {
  /** An `Update` as JSON. For a browser that has the latest sample, it waits for the next. */
  readonly after: (server: unknown, sample: number) => Effect.Effect<string>
  /** Takes a last sample, and gives the browsers that are watching a moment to fetch it. */
  readonly close: Effect.Effect<void>
}

const pointOf = ({ at, operators }: Snapshot): Point => ({
  at,
  operators: operators.map(({ total }) => CHARTED.map((figure) => Math.round(total[figure] * 1000) / 1000))
})

export const makeFeed = Effect.fnUntraced(function*(
  snapshots: Effect.Effect<ReadonlyArray<Snapshot>>,
  show: (snapshot: Snapshot) => Snapshot,
  rowText: boolean
): Effect.fn.Return<Feed, never, Scope.Scope> {
  const server = randomUUID()
  let runs = new Map<number, Run>()
  let sample = 0
  let askedAt = -Infinity
  let closed = false
  let next = Deferred.makeUnsafe<void>()

  const record = (snapshot: Snapshot): Run => {
    const before = runs.get(snapshot.id)
    if (before?.snapshot === snapshot) return before
    const points = before?.points ?? []
    // The rates of a run that has ended are its averages, which belong on no chart.
    if (snapshot.status === "running" || (snapshot.status === "starting" && snapshot.operators.length > 0)) {
      if (points.push({ sample, json: JSON.stringify(pointOf(snapshot)) }) > HISTORY) points.shift()
    }
    return { snapshot, sample, points }
  }
  const take = (last: boolean): Effect.Effect<void> =>
    Effect.map(snapshots, (all) => {
      if (closed) return
      closed = last
      sample++
      runs = new Map(all.map((snapshot) => [snapshot.id, record(snapshot)]))
      const waiting = next
      next = Deferred.makeUnsafe()
      Deferred.doneUnsafe(waiting, Effect.void)
    }).pipe(Effect.catchDefect((defect) => Effect.logWarning("The dashboard could not take a snapshot", defect)))

  const update = (since: number): string => {
    const changes = Array.from(runs, ([id, run]) => {
      const snapshot = run.sample > since ? `"snapshot":${run.json ??= JSON.stringify(show(run.snapshot))},` : ""
      const points = run.points.filter((point) => point.sample > since).map(({ json }) => json)
      return `{"id":${id},${snapshot}"points":[${points.join()}]}`
    })
    return `{"server":"${server}","sample":${sample},"closed":${closed},"rowText":${rowText},"runs":[${changes.join()}]}`
  }

  yield* Effect.forkScoped(Effect.forever(Effect.andThen(take(false), Effect.sleep("1 second"))))
  return {
    after: (known, seen) =>
      Effect.suspend(() => {
        const since = known === server && seen <= sample ? seen : 0
        askedAt = sample
        return Effect.map(since < sample || closed ? Effect.void : Deferred.await(next), () => update(since))
      }),
    close: Effect.suspend(() =>
      askedAt < sample - 1
        ? Effect.void
        // On the real clock, since a test's would never let the Layer close.
        : Effect.andThen(take(true), Effect.promise(() => new Promise((done) => setTimeout(done, 200))))
    )
  }
})
