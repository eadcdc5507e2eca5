import { DateTime, Effect, Option, Schema } from "effect"
import * as Files from "effect-dataflow/node/Files"
import { gzipSync } from "node:zlib"
import { describe, expect, it } from "vitest"
import { random } from "../../support/random.ts"
import { failure, read, scratch } from "./support.ts"

const { file } = scratch()

const Sale = Schema.Struct({
  soldOn: Schema.Date,
  city: Schema.String,
  price: Schema.Number,
  note: Schema.NullOr(Schema.String)
})
const sales = [
  { soldOn: new Date("2001-04-03T00:00Z"), city: "Zürich", price: 1234.5, note: null },
  { soldOn: new Date("2001-12-25T00:00Z"), city: "Oslo", price: -2, note: "€" }
]
const clean = "soldOn,city,price,note\n2001-04-03,Zürich,1234.5,\n2001-12-25,Oslo,-2,€\n"
const utf16 = (text: string) => Buffer.from(text, "utf16le")

describe("CSV as people save it", () => {
  it.each(Object.entries({
    clean,
    "byte order mark": `\ufeff${clean}`,
    "UTF-16": utf16(`\ufeff${clean}`),
    "UTF-16 big-endian, unmarked": utf16(clean).swap16(),
    "UTF-32": new Uint8Array(Uint32Array.from(`\ufeff${clean}`, (letter) => letter.charCodeAt(0)).buffer),
    gzip: gzipSync(clean),
    CRLF: clean.replaceAll("\n", "\r\n"),
    CR: clean.replaceAll("\n", "\r"),
    "no last line end": clean.trim(),
    tabs: clean.replaceAll(",", "\t"),
    "sep= line": `sep=^\n${clean.replaceAll(",", "^")}`,
    German: "Sold on;City;Price;Note\n03.04.2001;Zürich;1.234,50 €;\n25.12.2001;Oslo;-2,00 €;€\n",
    American: `SOLD_ON,CITY,PRICE,NOTE\n4/3/2001,Zürich,"$1,234.50",\n12/25/2001,Oslo,($2.00),€\n`,
    padded: clean.replaceAll(",", " , ").replace("Oslo", "\u00a0Oslo"),
    "all quoted": clean.replace(/^.+$/gm, (line) => `"${line.replaceAll(",", `","`)}"`),
    "title and blank rows": `Sales, by city\n,,,\n\n${clean.replace("\n", "\n\n,,,\n")}\n\n`,
    "other order, more columns":
      ",price,id,city,soldOn,note\n0,1234.5,7,Zürich,2001-04-03\n1,-2,8,Oslo,2001-12-25,€,\n",
    "header repeated": clean.replace("\n2001-12", "\nsoldOn,city,price,note\n2001-12")
  }))("%s", async (_, content) => {
    expect(await read(Files.csv(file(content), Sale))).toEqual({ records: sales, rejected: [] })
  })

  it("never repairs an encoding", async () => {
    const path = file(Buffer.from(clean.replace("€", "\x80"), "latin1"))
    expect((await read(Files.csv(path, Sale))).rejected).toEqual([
      expect.stringMatching(/^2: city: .*encoding option/),
      expect.stringMatching(/^3: note: .*encoding option/)
    ])
    expect((await read(Files.csv(path, Sale, { encoding: "windows-1252" }))).records).toEqual(sales)
    expect(await failure(read(Files.csv(file(utf16(`\ufeff${clean}\ud800,`)), Sale)))).toMatch(/not valid utf-16le/)
  })

  it("reads a file without a header", async () => {
    const path = file(clean.slice(clean.indexOf("\n") + 1).replaceAll(",", ";"))
    expect((await read(Files.csv(path, Sale, { columns: Object.keys(Sale.fields) }))).records).toEqual(sales)
  })
})

/** The value of one cell, or why it has none. */
const cell = async (type: Schema.Codec<unknown, unknown>, text: string, options: Files.CsvOptions = {}) => {
  const path = file(`a${options.delimiter ?? ","}b\n"${text}"${options.delimiter ?? ","}x\n`)
  const { records, rejected } = await read(Files.csv(path, Schema.Struct({ a: type }), options))
  return records.length === 1 ? records[0].a : rejected[0]
}

describe("dates", () => {
  it.each([
    "2001/01/31 13:05",
    "2001-01-31T13:05:00.000Z",
    "2001-01-31 13:05:00.000999",
    "2001-01-31T18:35+05:30",
    "2001-01-31 08:05:00 -0500",
    "20010131T130500Z",
    "31.1.2001 13:05",
    "1/31/2001 1:05 PM",
    "31-Jan-01 13:05",
    "31/Jan/2001:06:05:00 -0700",
    "January 31st, 2001 at 1:05 p.m.",
    "Wed, 31 Jan 2001 13:05:00 GMT",
    "Wed Jan 31 2001 14:05:00 GMT+0100 (Central European Standard Time)",
    "Wed Jan 31 13:05:00 2001",
    "Wed Jan 31 13:05:00 UTC 2001",
    "Wed Jan 31 14:05:00 2001 +0100",
    "2001年1月31日 13:05",
    "980946300000"
  ])("reads %s", async (text) => {
    expect(await cell(Files.EpochMillis, text)).toBe(Date.UTC(2001, 0, 31, 13, 5))
  })

  it.each(["2001-02-29", "2001-13-01", "2001-01-01 25:00", "13/13/2001", "5 Smarch 2001", "May 2001", "13:05"])(
    "refuses %s",
    async (text) => expect(await cell(Schema.Date, text)).toMatch(/^2: a: expected a date/)
  )

  it("names the option that settles an ambiguous one", async () => {
    expect(await cell(Schema.Date, "03/04/2001")).toMatch(/ambiguous.*dateOrder/)
    expect(await cell(Schema.Date, "03/04/2001", { dateOrder: "DMY" })).toEqual(new Date("2001-04-03"))
    expect(await cell(Schema.Date, "12/25/2001", { dateOrder: "DMY" })).toMatch(/dateOrder/)
    expect(await cell(Schema.Date, "980946300")).toMatch(/numericDates/)
    expect(await cell(Schema.Date, "980946300", { numericDates: "seconds" })).toEqual(new Date(980946300_000))
    expect(await cell(Schema.Date, "36922.5", { numericDates: "spreadsheet" })).toEqual(new Date("2001-01-31T12:00Z"))
    expect(await cell(Schema.Date, "2001-01-31 13:05 CST")).toMatch(/needs an offset/)
  })

  it("takes a zone from the option alone", async () => {
    const berlin = { timeZone: "Europe/Berlin" }
    expect(await cell(Schema.Date, "2001-07-01 12:00", berlin)).toEqual(new Date("2001-07-01T10:00Z"))
    expect(await cell(Schema.Date, "2001-03-25 03:30", berlin)).toEqual(new Date("2001-03-25T01:30Z"))
    expect(await cell(Schema.Date, "2001-10-28 02:30", berlin)).toMatch(/skip or repeat/)
    const machine = process.env.TZ
    process.env.TZ = "Asia/Tokyo"
    try {
      expect(await cell(Schema.DateFromString, "2001/01/01 00:47")).toEqual(new Date("2001-01-01T00:47Z"))
      expect(await cell(Schema.DateTimeUtc, "1 Jan 2001")).toEqual(DateTime.makeUnsafe("2001-01-01T00:00Z"))
    } finally {
      if (machine === undefined) delete process.env.TZ
      else process.env.TZ = machine
    }
  })
})

describe("numbers", () => {
  it.each(
    [
      ["1 234,5", 1234.5],
      ["1'234.5", 1234.5],
      ["12,34,567", 1234567],
      ["−1.5e3", -1500],
      ["5-", -5],
      [".5", 0.5],
      ["１２．５", 12.5]
    ] as const
  )("reads %s", async (text, value) => expect(await cell(Schema.Number, text)).toBe(value))

  it.each(["", "12%", "1,2,3", "0x10", "--1", "1.2.3", "about 5", "-", "."])(
    "refuses %j",
    async (text) => expect(await cell(Schema.Number, text)).toMatch(/^2: a: expected a number/)
  )

  it("names the option that settles an ambiguous one", async () => {
    expect(await cell(Schema.Number, "1.234")).toBe(1.234)
    expect(await cell(Schema.Number, "1,234")).toMatch(/1234 or 1.234.*decimal option/)
    expect(await cell(Schema.Number, "1.234", { delimiter: ";" })).toMatch(/decimal option/)
    expect(await cell(Schema.Number, "1.234", { delimiter: ";", decimal: "," })).toBe(1234)
    expect(await cell(Schema.Number, "1.5", { decimal: "," })).toMatch(/decimal option/)
  })

  it("rounds no integer", async () => {
    expect(await cell(Schema.Int, "9007199254740993")).toMatch(/expected an integer/)
    expect(await cell(Schema.Int, "1.5")).toMatch(/expected an integer/)
    const path = file(`{"a":9007199254740993,"b":"x 12345678901234567"}`)
    expect((await read(Files.ndjson(path, Schema.Struct({ a: Schema.BigInt, b: Schema.String })))).records)
      .toEqual([{ a: 9007199254740993n, b: "x 12345678901234567" }])
  })

  it("agrees with JavaScript on every decimal", async () => {
    const { below } = random(1)
    const texts = Array.from({ length: 3000 }, () => `${below(10 ** below(10))}.${below(10 ** below(10))}`)
    const { records } = await read(Files.csv(file(`a\n${texts.join("\n")}`), Schema.Struct({ a: Schema.Number })))
    expect(records.map(({ a }) => a)).toEqual(texts.map(Number))
  })
})

describe("the Schema", () => {
  it("checks and transforms fields", async () => {
    expect(await cell(Schema.Int.check(Schema.isGreaterThan(0)), "-1")).toMatch(/^2: a: .*greater than 0, found -1/)
    expect(await cell(Schema.Literals([1, 2]), "2")).toBe(2)
    expect(await cell(Schema.Boolean, "Yes")).toBe(true)
    expect(await cell(Schema.OptionFromNullOr(Schema.Int), "N/A")).toEqual(Option.none())
    expect(await cell(Schema.NullOr(Schema.String), "NA")).toBe("NA")
    expect(await cell(Schema.Array(Schema.Int), "[1,2.5]")).toMatch(/^2: a\[1\]: expected an integer/)
  })

  it("makes classes, fills defaults and renames", async () => {
    class Item extends Schema.Class<Item>("Item")({
      id: Schema.Int,
      count: Schema.Int.pipe(Schema.withDecodingDefaultKey(Effect.succeed(1)))
    }) {}
    expect((await read(Files.csv(file("id,count\n1,\n2,5\n"), Item))).records)
      .toStrictEqual([new Item({ id: 1, count: 1 }), new Item({ id: 2, count: 5 })])
    const Renamed = Schema.Struct({ id: Schema.Int }).pipe(Schema.encodeKeys({ id: "Item no" }))
    expect((await read(Files.csv(file("ITEM NO.\n7\n"), Renamed))).records).toEqual([{ id: 7 }])
  })
})

describe("numbers that a Schema takes from strings", () => {
  it.each([Schema.NumberFromString, Schema.FiniteFromString, Schema.BigIntFromString])(
    "are read as any other",
    async (type) => {
      expect(String(await cell(type, "1 234,00", { delimiter: ";" }))).toBe("1234")
      expect(await cell(type, "")).toMatch(/^2: a: expected/)
      expect(await cell(type, "many")).toMatch(/^2: a: expected/)
      expect(await cell(Schema.NullOr(type), "N/A")).toBe(null)
    }
  )

  it("prove the decimal mark", async () => {
    const { records } = await read(
      Files.csv(file("a;b\n1,234;x\n0,5;y\n"), Schema.Struct({ a: Schema.NumberFromString }))
    )
    expect(records).toEqual([{ a: 1.234 }, { a: 0.5 }])
  })
})

describe("decimal commas", () => {
  it("may be in a spreadsheet's days", async () => {
    expect(await cell(Schema.Date, "36892,5", { numericDates: "spreadsheet" })).toEqual(new Date("2001-01-01T12:00Z"))
    expect(await cell(Schema.Date, "36892,5")).toMatch(/numericDates option/)
    expect(await cell(Schema.Date, "36,892", { numericDates: "spreadsheet" })).toMatch(/decimal option/)
  })

  it("may be in a file of one column", async () => {
    const [path, schema] = [file("a\n1,5\n2\n"), Schema.Struct({ a: Schema.Number })]
    expect(await read(Files.csv(path, schema, { decimal: "," }))).toEqual({
      records: [{ a: 1.5 }, { a: 2 }],
      rejected: []
    })
  })
})

it.each([{ decimal: "point" }, { dateOrder: "dmy" }, { numericDates: "second" }, { maxRecordBytes: NaN }])(
  "refuses the option %o",
  async (options) => {
    const reading = read(Files.csv(file(clean), Sale, options as never))
    expect(await failure(reading)).toMatch(`Invalid: the ${Object.keys(options)[0]} option must be`)
  }
)
