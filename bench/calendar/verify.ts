/** `tsx bench/calendar/verify.ts [UNIT]` compares ten years of calendar windows, in a dozen zones, with DuckDB's `date_trunc`. */
import { DuckDBInstance } from "@duckdb/node-api"
import { Effect, Schema } from "effect"
import { Aggregate, Container, Source, Stream, Window } from "effect-dataflow"

const zones = [
  "UTC",
  "Europe/Berlin",
  "America/New_York",
  "Asia/Kathmandu", // 45 minutes off the hour
  "Pacific/Chatham", // the same, and its clocks change at 02:45
  "America/St_Johns", // its clocks changed at 00:01
  "Australia/Lord_Howe", // they move by half an hour
  "America/Sao_Paulo", // they skipped midnight, and went back from it
  "America/Havana", // they show midnight twice
  "Africa/Casablanca", // they change four times a year
  "Pacific/Apia", // it skipped 30 December 2011
  "Asia/Pyongyang" // it moved by half an hour, and back, at midnight
]
const units = (["hour", "day", "week", "month", "quarter", "year"] as const)
  .filter((unit) => unit === (process.argv[2] ?? unit))

/** DuckDB takes an hour that the clocks repeat for one of 120 minutes. So hours are cut at each instant's own offset. */
const labelOf = (unit: string): string =>
  unit === "hour"
    ? "millis - epoch_ms(instant::TIMESTAMP) + epoch_ms(date_trunc('hour', instant::TIMESTAMP))"
    : `epoch_ms(date_trunc('${unit}', instant))`

// Every boundary in these zones is at a quarter of an hour. The events are each of those, and the millisecond before it.
const [from, step] = [Date.UTC(2011, 0), 900_000]
const count = 2 * (Date.UTC(2021, 0) - from) / step
const events = Array.from({ length: count }, (_, i) => ({ at: from + (i >> 1) * step + (i & 1) - 1 }))
const Event = Schema.Struct({ at: Schema.Number })

const connection = await (await DuckDBInstance.create(":memory:", { threads: "1" })).connect()
await connection.run(`
  CREATE TABLE events AS SELECT millis, make_timestamptz(millis * 1000) AS instant
  FROM (SELECT ${from} + i // 2 * ${step} + i % 2 - 1 AS millis FROM range(${count}) AS t(i))`)

let failures = 0
for (const timeZone of zones) {
  await connection.run(`SET TimeZone = '${timeZone}'`)
  let [windows, elsewhere] = [0, 0]
  for (const unit of units) {
    const reader = await connection.runAndReadAll(`
      SELECT (${labelOf(unit)})::DOUBLE AS start, min(millis)::DOUBLE AS first,
        max(millis)::DOUBLE AS last, count(*)::DOUBLE AS count
      FROM events GROUP BY 1 ORDER BY first`)
    const expected = reader.getRowObjectsJS() as Array<Record<"start" | "first" | "last" | "count", number>>
    const actual = await Stream.fromSource(Source.fromIterable(events, { schema: Event }), { eventTime: "at" }).pipe(
      Window.calendar(unit, {
        timeZone,
        aggregate: { first: Aggregate.min("at"), last: Aggregate.max("at"), count: Aggregate.count }
      }),
      Stream.runCollect,
      Effect.provide(Container.layerColumnar),
      Effect.runPromise
    )
    const wrong = expected.findIndex((theirs, i) => {
      const ours = actual[i]
      if (ours?.first !== theirs.first || ours.last !== theirs.last || ours.count !== theirs.count) return true
      if (i + 1 < expected.length && ours.end !== theirs.last + 1) return true
      if (ours.start === theirs.start) return false
      // Where a group's label is not its own first instant, as with the second of two midnights, ours must be.
      elsewhere++
      return i === 0 || ours.start !== theirs.first
    })
    windows += expected.length
    if (wrong < 0 && actual.length === expected.length) continue
    failures++
    console.error(`${unit}s in ${timeZone}: we have`, actual[wrong], "where DuckDB has", expected[wrong])
  }
  console.log(`${timeZone}: ${windows} windows; DuckDB labels ${elsewhere} with another instant than their first`)
}
if (failures > 0) process.exit(1)
