/** It needs no server, only the time that threads take to start. */
import { Effect } from "effect"
import { Container, Stream } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import { expect, it } from "vitest"
import { daily } from "./statisticsEntry.ts"

it("gives the same sketches, variances and pairs on threads as on one fiber", async () => {
  const rows = Effect.map(Stream.runCollect(daily()), (pairs) => pairs.map((pair) => JSON.stringify(pair)).sort())
  const threads = Threads.layer({ entry: new URL("./statisticsEntry.ts", import.meta.url), workers: 3 })
  const expected = await Effect.runPromise(Effect.provide(rows, Container.layerArray))
  expect(expected).toHaveLength(13)
  expect(await Effect.runPromise(Effect.provide(rows, [threads, Container.layerColumnar]))).toEqual(expected)
})
