import { Effect, Schema } from "effect"
import { Aggregate, Keyed, Stream, Window } from "effect-dataflow"
import { expect, it } from "vitest"
import { everywhere } from "../../support/deployments.ts"
import { atRest, timed } from "../join/support.ts"

const Ping = Schema.Struct({ at: Schema.Number, id: Schema.Int })
type Ping = typeof Ping.Type

const pings = (...times: Array<number>) => timed(Ping, times.map((at) => ({ at, id: 0 })))
const common = { key: "id", state: Schema.Int, initial: () => 0, schema: Ping, eventTime: "at" } as const
type Options = Keyed.ProcessOptions<Ping, "id", number, Ping>
const process = (stream: Stream.Stream<Ping>, options: Pick<Options, "onRecord" | "onTimer" | "expireAfter">) =>
  Keyed.process(stream, { ...common, ...options })

const report: Options["onTimer"] = (cell) => cell.emit({ at: cell.time, id: cell.key })

it("notices silences, and its results go on into a window", () =>
  everywhere(() =>
    process(pings(0, 4, 9, 30), {
      onRecord: (cell) => {
        cell.clearTimer()
        cell.setTimer(new Date(cell.time + 5))
      },
      onTimer: report
    }).pipe(
      Window.tumbling(20, { aggregate: { silences: Aggregate.count, last: Aggregate.max("at") } }),
      Stream.runCollect,
      Effect.map((rows) =>
        expect(rows.map(({ last, silences }) => [silences, last]).sort(([a], [b]) => a - b)).toEqual([[1, 35], [2, 14]])
      )
    )
  ))

it("gives results at their own timestamps when it goes by timestamps", () =>
  everywhere(() =>
    Keyed.process(Stream.map(pings(1, 2), (ping) => ping, { schema: Ping }), {
      ...common,
      time: Window.timestamp,
      onRecord: (cell) => cell.setTimer(cell.time + 5),
      onTimer: report
    }).pipe(
      Stream.runCollectEpochs,
      Effect.map((epochs) => expect(epochs.map(({ time }) => time)).toEqual([6, 7]))
    )
  ))

it("frees keys while the input goes on", async () => {
  const input = timed(Ping, Array.from({ length: 300 }, (_, at) => ({ at, id: at })), { ends: false })
  for (
    const stream of [Keyed.deduplicate(input, { within: 5 }), process(input, { expireAfter: 5, onRecord: report })]
  ) {
    const { held, results } = await atRest(stream)
    expect(results).toBe(299)
    expect(held).toBeGreaterThan(0)
    expect(held).toBeLessThan(10)
  }
})

const again = (cell: Keyed.Cell<number, number, Ping>) => cell.setTimer(cell.time + 1)

it("ends a repeating timer when its key expires", async () => {
  const ticks = process(pings(0), { expireAfter: 3, onRecord: again, onTimer: (cell) => (report(cell), again(cell)) })
  expect((await Effect.runPromise(Stream.runCollect(ticks))).map(({ at }) => at)).toEqual([1, 2, 3])
})

it("fails rather than hang or give a result that time has passed", async () => {
  let stale: Keyed.Cell<number, number, Ping> | undefined
  const refused: Array<[Stream.Stream<unknown>, RegExp]> = [
    [process(pings(0), { onRecord: again, onTimer: again }), /10000 more since the input ended/],
    [process(pings(0), { onRecord: again, onTimer: (cell) => cell.setTimer(cell.time) }), /not later/],
    [process(pings(0), { onRecord: again }), /no onTimer/],
    [process(pings(0), { onRecord: (cell) => cell.setTimer(NaN), onTimer: report }), /an event time/],
    [process(pings(5), { onRecord: (cell) => cell.emit({ at: 4, id: 0 }) }), /"at" is 4, which is before/],
    [
      process(timed(Ping, [{ at: 0, id: 0 }, { at: 1, id: 1 }]), { onRecord: (cell) => report(stale ??= cell) }),
      /used after/
    ],
    [process(pings(0), { onRecord: (cell) => Effect.sync(() => report(cell)) }), /onRecord returned an Effect/],
    [process(pings(0), { onRecord: again, onTimer: () => Effect.void }), /onTimer returned an Effect/],
    [process(pings(0), { onRecord: (): unknown => Promise.reject(new Error("later")) }), /returned a Promise/],
    [Keyed.deduplicate(pings(0), { within: 0 }), /within must be/]
  ]
  for (const [stream, message] of refused) {
    expect(String(await Effect.runPromise(Effect.flip(Stream.runDrain(stream))))).toMatch(message)
  }
})
