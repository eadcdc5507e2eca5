import { Effect, Schema } from "effect"
import { Aggregate, Checkpoint, Join, Operator, Source, Stream, Window } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { silently } from "../../driver/support.ts"
import { listSink } from "../../state/stored.ts"
import { stopping } from "../keyed/stored.ts"
import { atRest, timed } from "./support.ts"

const Row = Schema.Struct({ at: Schema.Number, id: Schema.Int })
const rows = (length: number, ids: number) => Array.from({ length }, (_, at) => ({ at, id: at % ids }))

it("holds only the input that has ended", async () => {
  const [short, long] = [timed(Row, rows(5, 5)), timed(Row, rows(300, 10), { ends: false })]
  for (const joined of [Join.all(short, long, { on: "id" }), Join.all(long, short, { on: "id" })]) {
    expect(await atRest(joined)).toEqual({ results: 150, held: 5 })
  }
})

it("joins with totals, and goes into a window by any time", async () => {
  const events = Stream.fromSource(Source.fromIterable([{ at: -15, id: 1 }, { at: 3, id: 1 }], { schema: Row }), {
    eventTime: "at"
  })
  const shares = events.pipe(
    Join.all(Window.all(events, { key: "id", aggregate: { n: Aggregate.count } }), { on: "id" }),
    Window.tumbling(10, { time: ({ left }) => left.at, aggregate: { n: Aggregate.sum(({ right }) => right.n) } })
  )
  expect(await Effect.runPromise(Stream.runCollect(shares))).toEqual([
    { start: -20, end: -10, n: 2 },
    { start: 0, end: 10, n: 2 }
  ])
})

it("refuses more of an input that it had taken to be whole", async () => {
  const store = Checkpoint.memoryStore()
  // Every run gets a record from it, as from a file that grows between runs.
  const again = Operator.source({ name: "again", output: { schema: Row } }, ({ context, output }) => {
    const capability = output.initial()
    context.state({ name: "none", schema: Schema.Null, placement: "anywhere", save: () => [], restore: () => {} })
    let isSent = false
    return () => {
      if (isSent) return
      isSent = true
      output.session(capability).give({ at: 0, id: 0 })
      capability.drop()
    }
  })
  const run = Join.all(again, stopping(Row, rows(9, 3), 4), { on: "id" }).pipe(
    Stream.runInto(listSink(() => {})),
    Effect.timeoutOption("3 seconds"),
    Effect.provide([Checkpoint.layer(store, { every: "1 second" }), silently]),
    Testing.simulate({ seed: 1, workers: 2 })
  )
  await Effect.runPromise(run)
  await expect(Effect.runPromise(run)).rejects.toThrow("the left input had ended before the checkpoint")
})
