/** No number is changed silently, and no value is misread because of its neighbours. */
import { BigDecimal, DateTime, Duration, Effect, Option, Schema } from "effect"
import { type Source, Stream } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import { readFileSync } from "node:fs"
import { describe, expect, it } from "vitest"
import { deployment } from "../../support/deployments.ts"
import { exactly } from "../../support/schemas.ts"
import { failure, read, scratch } from "./support.ts"

const { file, path } = scratch()

const layers = (["array", "columnar"] as const).flatMap((container) =>
  [1, 3].map((workers) => deployment(container, workers))
)

const collected = <A>(source: Source.Source<A, Files.FileError>) => Stream.runCollect(Stream.fromSource(source))

/** What each row gives: its value, or why it has none. */
const valuesOf = async (source: Source.Source<{ readonly a?: unknown }, Files.FileError>, first: number) => {
  const { records, rejected } = await read(source)
  const values = records.map(({ a }) => a)
  for (const error of rejected) values.splice(Number.parseInt(error) - first, 0, error)
  return values
}

const column = (type: Schema.Codec<unknown, unknown>, cells: Array<string>, options: Files.CsvOptions = {}) => {
  const text = ["a", ...cells].map((cell) => `${cell}${options.delimiter ?? ","}x\n`).join("")
  return valuesOf(Files.csv(file(text), Schema.Struct({ a: type }), options), 2)
}

const members = (type: Schema.Codec<unknown, unknown>, values: Array<string>) =>
  valuesOf(Files.ndjson(file(values.map((value) => `{"a":${value}}\n`).join("")), Schema.Struct({ a: type })), 1)

const naming = (text: string) => expect.stringContaining(text)

describe("numbers", () => {
  it("keep their digits through Unknown, everywhere", async () => {
    const text = `{"payload":{"id":7300000000000000001,"ids":[-100000000000000000000000,100000000000000000000,0.1]}}\n`
    const Event = Schema.Struct({ payload: Schema.Unknown })
    for (const layer of layers) {
      const events = Stream.exchange(Stream.fromSource(Files.ndjson(file(text), Event)), () => 1)
      await Effect.runPromise(Effect.provide(Stream.runInto(events, Files.ndjsonSink(path("copy"), Event)), layer))
      expect(readFileSync(path("copy"), "utf8")).toBe(text)
    }
  })

  it("are bad rows where they cannot", async () => {
    const long = "7300000000000000001"
    expect(await members(Schema.Json, [`[${long}]`, "[1.0]"])).toEqual([naming("1: a"), [1]])
    expect(await members(Schema.fromJsonString(Schema.Unknown), [`"[${long}]"`, `"[\\"${long}\\"]"`])).toEqual([
      naming("round"),
      [long]
    ])
    expect(await members(Schema.Unknown, ["1e999", "1e-999"])).toEqual([naming("too large"), naming("too small")])
    for (const  of of[members, column]) {
      expect(await of(Schema.Number, [long, "7300000000000000000", "18446744073709551616", "1e999"]))
        .toEqual([naming("Schema.BigInt"), 73e17, 2 ** 64, naming("too large")])
      expect(await of(Schema.Int, ["1.0000000000000000001", "1.0000000000000000000"])).toEqual([naming("integer"), 1])
      expect(await of(Schema.Union([Schema.Number, Schema.BigInt]), [long, "5"])).toEqual([BigInt(long), 5])
    }
  })

  it("are decimals with all their digits and their scale", async () => {
    for (const  of of[members, column]) {
      const [scaled, long, empty] = await of(Schema.BigDecimal, ["1.10", "1.000000000000000001", `""`])
      expect(exactly([scaled, long])).toBe(exactly([BigDecimal.make(110n, 2), BigDecimal.make(10n ** 18n + 1n, 18)]))
      expect(empty).toEqual(naming("expected a number"))
    }
    expect(String(await column(Schema.BigDecimalFromString, ["1.234,50 €"], { delimiter: ";" }))).toContain("1234.5")
  })

  it("are no durations without a unit", async () => {
    expect(await column(Schema.Duration, ["5 seconds", "PT1M", "5"]))
      .toEqual([Duration.seconds(5), Duration.minutes(1), naming("DurationFromMillis")])
  })
})

describe("one odd cell", () => {
  it("does not make thousands of 1.250, everywhere", async () => {
    const Row = Schema.Struct({ a: Schema.Number })
    const sources = [
      Files.csv(file(`a,b\n1.250,x\n2.375,x\n"1,5",x\n`), Row),
      Files.ndjson(file(`{"a":"1.250"}\n{"a":"2.375"}\n{"a":"1,5"}\n`), Row),
      Files.json(file(`[{"a":"1.250"},{"a":"2.375"},{"a":"1,5"}]`), Row),
      Files.lines(file("1.250\n2.375\n1,5\n"), Row, { pattern: /(?<a>.*)/ })
    ]
    for (const layer of layers) {
      for (const source of sources) {
        expect(await Effect.runPromise(Effect.provide(collected(source), layer))).toEqual([
          { a: 1.25 },
          { a: 2.375 },
          { a: 1.5 }
        ])
      }
    }
  })

  it("proves nothing for several others", async () => {
    expect(await column(Schema.Number, ["1.250", "2.375", "1,5"], { delimiter: ";" }))
      .toEqual([naming("decimal option"), naming("decimal option"), 1.5])
    expect(await column(Files.EpochMillis, ["01/02/2024", "03/04/2024", "13/01/2024"]))
      .toEqual([naming("dateOrder"), naming("dateOrder"), Date.UTC(2024, 0, 13)])
  })

  it("overturns nothing that several others prove", async () => {
    expect(await column(Schema.Number, ["1,5", "2,5", "1.250", "0.5"], { delimiter: ";" })).toEqual([
      1.5,
      2.5,
      1250,
      0.5
    ])
    expect(await column(Files.EpochMillis, ["01/13/2024", "01/14/2024", "01/02/2024", "15/01/2024"]))
      .toEqual([13, 14, 2, 15].map((day) => Date.UTC(2024, 0, day)))
  })

  it("is not odd among as many of its kind, and then the face value is in doubt until it is outnumbered", async () => {
    expect(await column(Schema.Number, ["1.250", `"1,5"`])).toEqual([naming("decimal option"), 1.5])
    expect(await column(Schema.Number, ["1.250", `"1.234,5"`, `"2,5"`])).toEqual([1250, 1234.5, 2.5])
  })
})

describe("a loosely matched name", () => {
  const optional = Schema.optionalKey(Schema.Int)

  it.each([["id", "_id"], ["p99", "p9.9"], ["v1_11", "v11_1"], ["t1", "t -1"], ["m2", "m²"]])(
    "%s is not %s",
    async (name, key) => {
      const Row = Schema.Struct({ a: Schema.Int, [name]: optional })
      expect((await read(Files.csv(file(`a,${key}\n1,2\n`), Row))).records).toEqual([{ a: 1 }])
      expect((await read(Files.ndjson(file(`{"a":1,"${key}":2}\n`), Row))).records).toEqual([{ a: 1 }])
    }
  )

  it("is not a key that the file has beside the field", async () => {
    const source = Files.ndjson(file(`{"id":1,"ID":2}\n{"ID":3}\n{"Id":4}\n`), Schema.Struct({ id: optional }))
    expect((await read(source)).records).toEqual([{ id: 1 }, {}, { id: 4 }])
  })

  it("is not a field of another member of a union", async () => {
    const Event = Schema.TaggedUnion({ A: { userId: optional }, B: { user_id: Schema.Int } })
    expect((await read(Files.csv(file("tag,user_id\nA,1\n"), Event))).records).toEqual([{ _tag: "A" }])
    expect((await read(Files.ndjson(file(`{"_tag":"A","user_id":1}`), Event))).records).toEqual([{ _tag: "A" }])
  })

  it("is refused where it could be either of two fields", async () => {
    const Row = Schema.Struct({ userId: optional, user_id: Schema.Option(Schema.Int) })
    expect(await failure(read(Files.csv(file("User ID\n1\n"), Row)))).toMatch(/could be "userId" or "user_id"/)
    expect(await read(Files.ndjson(file(`{"USERID":1}\n{"USERID":2,"user_id":3}\n`), Row)))
      .toEqual({ records: [{ userId: 2, user_id: Option.some(3) }], rejected: [naming("encodeKeys")] })
  })
})

describe("the text of a time", () => {
  it.each([
    ["Europe/Berlin", "2001-10-28 02:30 CEST", "2001-10-28T00:30Z"],
    ["Europe/Berlin", "2001-10-28 02:30 CET", "2001-10-28T01:30Z"],
    ["Europe/Berlin", "2001-10-28 02:30 (Central European Summer Time)", "2001-10-28T00:30Z"],
    ["America/New_York", "Sun Nov 3 01:30:00 EST 2024", "2024-11-03T06:30Z"],
    ["America/Chicago", "2001-01-31 13:05 CST", "2001-01-31T19:05Z"],
    ["Asia/Shanghai", "2001-01-31 13:05 CST", "2001-01-31T05:05Z"],
    ["UTC", "2001-10-28 02:30:00 +0200 CEST", "2001-10-28T00:30Z"],
    ["UTC", "2001-07-01T12:00[Europe/Berlin]", "2001-07-01T10:00Z"]
  ])("settles it in %s: %s", async (timeZone, text, instant) => {
    expect(await column(Schema.Date, [text], { timeZone })).toEqual([new Date(instant)])
  })

  it("does not with letters that the zone lacks then", async () => {
    expect(await column(Schema.Date, ["2001-01-31 13:05 CST", "2001-07-01 12:00 CET"], { timeZone: "Europe/Berlin" }))
      .toEqual([naming("timeZone option"), naming("timeZone option")])
  })

  it("gives a zoned time its zone, or else the option does", async () => {
    const texts = ["2001-07-01T12:00+02:00[Europe/Berlin]", "1 Jul 2001 12:00 +0200", "2001-07-01 19:00"]
    const zoned = ["Europe/Berlin", 7_200_000, "Asia/Tokyo"].map((timeZone) =>
      DateTime.makeZonedUnsafe("2001-07-01T10:00Z", { timeZone })
    )
    expect(exactly(await column(Schema.DateTimeZoned, texts, { timeZone: "Asia/Tokyo" }))).toBe(exactly(zoned))
    expect(await column(Schema.DateTimeZonedFromString, texts.slice(2))).toEqual([naming("timeZone option")])
  })
})

it("refuses a header of 100,000 columns with the limit, everywhere", async () => {
  const header = Array.from({ length: 100_000 }, (_, i) => `c${i}`).join()
  for (const [i, layer] of layers.entries()) {
    const source = Files.csv(file(`${i === 0 ? "A title\n" : ""}${header}\n`), Schema.Struct({ c0: Schema.Int }))
    expect(await failure(Effect.runPromise(Effect.provide(collected(source), layer)))).toMatch(
      /^TooLarge: .*262144 bytes/
    )
  }
})
