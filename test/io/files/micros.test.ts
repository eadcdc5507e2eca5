import { Effect, Schema } from "effect"
import { Aggregate, Join, Keyed, Source, Stream, Window } from "effect-dataflow"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import { expect, it } from "vitest"
import { onOneAndThree, range } from "../support.ts"
import { read, scratch, write } from "./support.ts"

const { file, path } = scratch()

const Timed = Schema.Struct({ at: Files.EpochMicros })
const second = 1_700_000_000_000_000

const cells = async (schema: Schema.Codec<{ at: number }>, texts: Array<string>, options: Files.CsvOptions = {}) => {
  const results = []
  for (const source of [
    Files.csv(file(`at\n${texts.join("\n")}\n`), schema, { delimiter: ";", ...options }),
    Files.ndjson(
      file(texts.map((text) => `{"at":${/^[-\d.]+$/.test(text) ? text : `"${text}"`}}\n`).join("")),
      schema,
      options
    )
  ]) {
    const { records, rejected } = await read(source)
    results.push([...records.map(({ at }) => at), ...rejected.map((error) => error.replace(/^\d+: at: /, ""))])
  }
  expect(results[1]).toEqual(results[0])
  return results[0]
}

it("reads dates to the microsecond, however they are spelled", async () => {
  expect(
    await cells(Timed, [
      "2023-11-14T22:13:20.250101Z",
      "2023-11-14T23:13:20.2501+01:00",
      "2023-11-14 22:13:20.250101999",
      "2023-11-14T23:13:20.2+0100",
      "14 Nov 2023 22:13:20.250777",
      "2023-11-14T22:13:20Z",
      "1700000000250420",
      "1700000000250",
      "1969-12-31T23:59:59.999999Z",
      "2300-01-01T00:00:00Z"
    ])
  ).toEqual([
    ...[250_101, 250_100, 250_101, 200_000, 250_777, 0, 250_420, 250_000].map((micros) => second + micros),
    -1,
    expect.stringContaining("a date from 1685 to 2254")
  ])
})

it("reads numbers of every unit without losing a digit", async () => {
  const [Millis, nanos] = [Schema.Struct({ at: Files.EpochMillis }), ["1700000000250999999", "-1"]]
  expect(await cells(Timed, nanos, { numericDates: "nanoseconds" })).toEqual([second + 250_999, -1])
  expect(await cells(Millis, nanos, { numericDates: "nanoseconds" })).toEqual([second / 1000 + 250, -1])
  expect(await cells(Millis, ["1700000000250999"], { numericDates: "microseconds" })).toEqual([second / 1000 + 250])
  expect(await cells(Timed, ["1700000000.250101"], { numericDates: "seconds" })).toEqual([second + 250_101])
  expect(await cells(Timed, ["1700000000"])).toEqual([expect.stringContaining("unknown unit")])
})

it("writes microseconds in every format, and reads them back", async () => {
  const Row = Schema.Struct({
    at: Files.EpochMicros,
    maybe: Schema.NullOr(Files.EpochMicros),
    all: Schema.Array(Timed)
  })
  const rows = [second + 250_101, -1, 0].map((at) => ({ at, maybe: at === 0 ? null : at, all: [{ at }] }))
  const formats = [
    [Files.csvSink, Files.csv],
    [Files.ndjsonSink, Files.ndjson],
    [Parquet.sink, Parquet.source],
    [ArrowFiles.sink, ArrowFiles.source]
  ] as const
  for (const [sink, source] of formats) {
    const name = path()
    await write(sink(name, Row), rows)
    expect(await read(source(name, Row))).toEqual({ records: rows, rejected: [] })
    // It is a date to other readers too.
    const { records } = await read(source(name, Schema.Struct({ at: Schema.Date })))
    expect(records.map(({ at }) => at.getTime())).toEqual([second / 1000 + 250, -1, 0])
    await write(sink(name, Schema.Struct({ at: Files.EpochMillis })), [{ at: second / 1000 }])
    expect((await read(source(name, Timed))).records).toEqual([{ at: second }])
  }
})

const Change = Schema.Struct({ at: Files.EpochMicros, id: Schema.Int, state: Schema.String })

it("orders first, last, as-of joins and Keyed.process by the microsecond", async () => {
  const ids = range(20)
  const lines = [["250101", "new"], ["250420", "paid"], ["250777", "gone"]]
    .flatMap(([micros, state]) => ids.map((id) => `1700000000.${micros},${id},${state}\n`))
  const source = Files.csv(file(`at,id,state\n${lines.join("")}`), Change, { numericDates: "seconds" })
  const changes = Stream.fromSource(source, { eventTime: "at" })
  const asked = ids.map((id) => ({ at: second + 250_776, id, state: "?" }))
  const questions = Stream.fromSource(Source.fromIterable(asked, { schema: Change }), { eventTime: "at" })
  const streams = [
    Stream.map(
      Window.tumbling(changes, "1 second", {
        key: "id",
        aggregate: { first: Aggregate.first("state"), last: Aggregate.last("state") }
      }),
      ({ end, first, last }) => `${first} to ${last} by ${end}`
    ),
    Stream.map(Join.asOf(questions, changes, { on: "id" }), ({ right, time }) => `${right?.state} at ${time}`),
    Keyed.process(changes, {
      key: "id",
      state: Schema.String,
      schema: Schema.String,
      initial: () => "",
      onRecord: (cell, { state }) => {
        cell.state += `${state} `
        if (state === "new") cell.setTimer(cell.time + 0.5)
      },
      onTimer: (cell) => cell.emit(`${cell.state}then a timer`)
    }),
    Stream.map(Stream.withTime(questions), ({ time }) => `asked at ${time}`)
  ]
  const all = streams.reduce((a, b) => Stream.concat(a, b))
  await onOneAndThree(() =>
    Effect.map(Stream.runCollect(all), (rows) =>
      expect(rows.sort()).toEqual([
        "asked at 1700000000250.776",
        "new paid then a timer",
        "new to gone by 1700000001000",
        "paid at 1700000000250.776"
      ].flatMap((row) => ids.map(() => row))))
  )
})

it("takes `until` in microseconds, and does not mix units", async () => {
  const Span = Schema.Struct({ at: Files.EpochMicros, until: Files.EpochMicros, id: Schema.Int })
  const timed = <A extends { at: number }>(rows: Array<A>, schema: Schema.Schema<A>) =>
    Stream.fromSource(Source.fromIterable(rows, { schema }), { eventTime: "at" as never })
  const spans = timed([{ at: second + 1, until: second + 3, id: 1 }], Span)
  const changes = timed(range(5).map((n) => ({ at: second + n, id: 1, state: "" })), Change)
  const during = Join.during(spans, changes, { on: "id", until: "until", aggregate: { n: Aggregate.count } })
  expect(await Effect.runPromise(Stream.runCollect(during))).toMatchObject([{ n: 2 }])
  const millis = timed([{ at: 5 }], Schema.Struct({ at: Schema.Number }))
  const mixed = Stream.runDrain(Stream.concat(millis, timed([{ at: 5000 }], Timed)))
  expect((await Effect.runPromise(Effect.flip(mixed))).message).toContain("at: only one of them is EpochMicros")
})
