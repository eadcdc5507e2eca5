import { Effect } from "effect"
import { Container, Stream, Worker } from "effect-dataflow"
import { expect } from "vitest"
import { containers } from "../../support/deployments.ts"
import { random } from "../../support/random.ts"
import { route } from "./entries/jobs.ts"

export const entry = new URL("./entries/jobs.ts", import.meta.url)

const sorted = (rows: ReadonlyArray<{ key: number; text: string; worker?: number }>, withWorker: boolean) =>
  rows.map(({ key, text, worker }) => `${key} ${text} ${withWorker ? worker : ""}`).sort()

/** Every row arrives once, on the worker that would get it if the workers were fibers. */
export const checkRouting = Effect.fnUntraced(function*(workers: number) {
  const reached = new Set<number>()
  for (let seed = 0; seed < 8; seed++) {
    const rng = random(seed)
    const rows = rng.list(300, () => ({ key: rng.below(50), text: "é\ud800x".repeat(rng.below(4)) }))
    if (seed === 0) rows.push(...Array.from({ length: 4 }, (_, key) => ({ key, text: String(key).repeat(300_000) })))
    const layers = [
      containers[seed % 2 ? "array" : "columnar"],
      Container.layerBatchSize(rng.pick([1, 7, 2048]))
    ] as const
    const run = Effect.provide(Stream.runCollect(route(rows)), [...layers])
    const routed = yield* run
    expect(sorted(routed, false), `seed ${seed}`).toEqual(sorted(rows, false))
    expect(sorted(routed, true)).toEqual(sorted(yield* Effect.provide(run, Worker.layerFibers(workers)), true))
    for (const { worker } of routed) reached.add(worker)
  }
  expect(reached.size).toBe(workers)
})
