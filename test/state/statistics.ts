/** The program whose checkpoint is kept in test/fixtures/statistics-v2.bin, taken when its events had stopped midway. */
import { Schema } from "effect"
import { Aggregate, Join, Stream, Window } from "effect-dataflow"
import { stopping } from "../operators/keyed/stored.ts"

const Event = Schema.Struct({ at: Schema.Int, id: Schema.Int, size: Schema.Number, user: Schema.String })

const events = Array.from({ length: 900 }, (_, i) => ({
  at: Date.UTC(2024, 2, 31) + 60_000 * i,
  id: i % 7 === 0 ? 9 : i % 3,
  size: i === 5 ? 1e-200 : (i * i % 211 - 50) / 7,
  user: `u${i % 800}`
}))

export const middle = 700

export const program = (
  stop: number,
  { population = false, q = 0.9, timeZone = "Europe/Berlin", unit = "day" as Window.CalendarUnit } = {}
): Stream.Stream<unknown, unknown> => {
  const all = stopping(Event, events, stop)
  const days = Window.calendar(all, unit, {
    timeZone,
    aggregate: {
      quantile: Aggregate.quantile("size", q),
      variance: Aggregate.variance("size", { population }),
      users: Aggregate.approxDistinct("user"),
      sizes: Aggregate.approxDistinct("size")
    }
  })
  const few = Stream.fromIterable([{ id: 1 }, { id: 5 }], { schema: Schema.Struct({ id: Schema.Int }) })
  const early = Stream.filter(all, ({ at }) => at < events[9].at)
  const pairs = Join.all(few, early, { on: "id", kind: "left" })
  const print = (rows: Stream.Stream<unknown, unknown>) =>
    Stream.map(rows, (row) => JSON.stringify(row), { schema: Schema.String })
  return Stream.concat(print(days), print(pairs))
}
