import { Effect } from "effect"
import { Checkpoint, Stream, Worker } from "effect-dataflow"
import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { silently } from "../driver/support.ts"
import { program } from "./statistics.ts"
import { listSink } from "./stored.ts"

const resume = (options: Parameters<typeof program>[1], onFinish: Parameters<typeof listSink>[0] = () => {}) =>
  Effect.gen(function*() {
    const store = Checkpoint.memoryStore()
    const fixture = readFileSync(new URL("../fixtures/statistics-v2.bin", import.meta.url))
    yield* Effect.scoped(Effect.flatMap(store.acquire, (lease) => lease.write(1, fixture)))
    const run = Stream.runInto(program(Infinity, options), listSink(onFinish))
    yield* Effect.provide(run, [Checkpoint.layer(store), Worker.layerFibers(3), silently])
  })

it("resumes stored sketches, variances, calendar windows and joins of whole inputs", async () => {
  const outputs: Array<ReadonlyArray<string>> = []
  await Effect.runPromise(Stream.runInto(program(Infinity), listSink((lines) => outputs.push(lines))))
  await Effect.runPromise(resume({}, (lines) => outputs.push(lines)))
  expect([outputs[0].length, outputs[1]]).toEqual([4, outputs[0]])
})

it.each([{ q: 0.5 }, { population: true }, { timeZone: "Europe/Lisbon" }, { unit: "week" as const }])(
  "refuses to resume them with %j",
  async (options) => {
    expect(await Effect.runPromise(Effect.flip(resume(options)))).toMatchObject({ kind: "Mismatch" })
  }
)
