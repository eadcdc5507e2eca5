/** The generated readers and the printer of columns, against the general ones. */
import { Schema } from "effect"
import { parser } from "effect-dataflow/internal/io/connector/json"
import { csvFormat } from "effect-dataflow/internal/io/formats/csv/decode"
import { ndjsonFormat } from "effect-dataflow/internal/io/formats/json"
import { TimeScanner } from "effect-dataflow/internal/io/formats/scan"
import { describe, expect, it } from "vitest"
import { random } from "../../support/random.ts"
import { exactly } from "../../support/schemas.ts"
import { recordsOf } from "./support.ts"
import { decodeInPieces, generateText, mutated } from "./texts.ts"

const formats = { csv: csvFormat, ndjson: ndjsonFormat }

describe.each(["csv", "ndjson"] as const)("%s", (name) => {
  it("gives the same records and errors as the general reader, wherever the bytes are cut", () => {
    for (let seed = 0; seed < Number(process.env.SEEDS ?? 80); seed++) {
      const rng = random(seed)
      const { options, schema, text } = generateText(name, rng)
      const format = formats[name](schema.ast, options)
      for (const bytes of [new TextEncoder().encode(text), mutated(text, rng), mutated(text, rng)]) {
        const { seen } = decodeInPieces(format, bytes, [], { ...options, generalOnly: true })
        const cuts = rng.pick([[], [], [rng.below(bytes.length)], seed % 5 === 0 ? [...bytes.keys()] : []])
        expect(decodeInPieces(format, bytes, cuts, options).seen, `seed ${seed}: ${Buffer.from(bytes).toString()}`)
          .toEqual(
            seen
          )
      }
    }
  })

  const Hit = Schema.Struct({
    at: Schema.DateTimeUtc,
    userName: Schema.String,
    price: Schema.optional(Schema.BigDecimal),
    ok: Schema.Boolean
  })
  const ordinary = {
    csv:
      `note,at,User name,price,ok\r\n"a,\nb",2001-01-31T13:05:00+01:00,"Zoë ""Z""","1.10",true\r\n,2001-01-31,😀,,no\r\n`,
    ndjson: `{"at":"2001-01-31T13:05:00+01:00","user_name":"Zo\\u00eb \\"Z\\"","price":1.10,"ok":true}\n` +
      `{ "ok": false, "more": [{"é": null}], "user_name": "😀", "at": 980946300000 }\n`
  }

  it("keeps quotes, escapes, other scripts, and keys in any order and number, from the general reader", () => {
    const { general, seen } = decodeInPieces(
      formats[name](Hit.ast, {}),
      new TextEncoder().encode(ordinary[name]),
      [],
      {}
    )
    expect([general, seen.length]).toEqual([0, 2])
  })

  it("checks a field that nothing reads, and leaves it blank", () => {
    const bytes = Buffer.from(ordinary[name].replace("😀", "\xff").replace("ë", "e").replace("é", "e"), "latin1")
    const { seen } = decodeInPieces(formats[name](Hit.ast, {}), bytes, [], { fieldsRead: new Set(["at"]) })
    expect(seen).toEqual([expect.stringContaining(`["userName",""]`), expect.stringContaining("not UTF-8")])
  })
})

it("scans a time the same after one in its own minute as by itself, whichever byte differs", () => {
  const scan = (scanner: TimeScanner, text: string) => {
    const [bytes, out] = [new TextEncoder().encode(`${text},1234\n`), new Float64Array(1)]
    const end = scanner.scan(bytes, new DataView(bytes.buffer), 0, out, 0)
    return `${text} is ${end < 0 ? "refused" : `${out[0]} up to ${end}`}`
  }
  for (const time of ["2024-02-29T23:59:41.987Z", "2024-02-29T23:59:07Z"]) {
    const others = Array.from(
      time,
      (_, i) => Array.from("/0569:?Z.+ é", (other) => time.slice(0, i) + other + time.slice(i + 1))
    )
    for (const other of others.flat()) {
      const scanner = new TimeScanner(undefined)
      expect(scan(scanner, time)).toBe(`${time} is ${Date.parse(time)} up to ${time.length}`)
      expect(scan(scanner, other)).toBe(scan(new TimeScanner(undefined), other))
    }
  }
})

it("reads messages as the general reader does", () => {
  for (let seed = 0; seed < 40; seed++) {
    const rng = random(seed)
    const { schema, text } = generateText("ndjson", rng)
    const messages = [...text.split("\n"), text].map((line, seq) => ({
      data: rng.below(3) === 0 ? mutated(line, rng) : new TextEncoder().encode(line),
      subject: "s",
      seq
    }))
    const [quick, general] = [false, true].map((generalOnly) => {
      const chunk = { ...parser(schema, { generalOnly })(messages), position: 0 }
      return [recordsOf(chunk).map((record, i) => [exactly(record), chunk.locate(i)]), chunk.rejected.map(String)]
    })
    expect(quick, `seed ${seed}`).toEqual(general)
  }
})

it("starts a dictionary again when it is full, and goes without one while text does not repeat", () => {
  const Row = Schema.Struct({ id: Schema.String })
  const ids = Array.from({ length: 15_000 }, (_, i) => `id${i < 3000 ? i : i % 7}`)
  const bytes = new TextEncoder().encode(`id\n${ids.join("\n")}\n`)
  const cuts = Array.from({ length: 50 }, (_, i) => 1500 * i)
  const { seen } = decodeInPieces(csvFormat(Row.ast, {}), bytes, cuts, { sharers: () => 256 })
  expect(seen.join()).toBe(ids.map((id, i) => `${i + 2}: Object(["id","${id}"])`).join())
})
