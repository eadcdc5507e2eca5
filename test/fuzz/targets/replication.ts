/** The messages of `pgoutput`, and the text in which PostgreSQL prints values. */
import { Schema } from "effect"
import { DataflowError } from "effect-dataflow"
import { Problem } from "effect-dataflow/internal/io/formats/errors"
import type { Type } from "effect-dataflow/internal/io/sql/types"
import { encodedShapeOf } from "effect-dataflow/internal/value/index"
import { readerOf } from "effect-dataflow/node/internal/replication/cells"
import type { Event } from "effect-dataflow/node/internal/replication/feed"
import { Decoder } from "effect-dataflow/node/internal/replication/pgoutput"
import { ok } from "node:assert"
import type { Random } from "../../support/random.ts"
import { mutate } from "../mutate.ts"
import { judge, type Target } from "../target.ts"

const u32 = (value: number) => Buffer.from(Uint32Array.of(value).buffer).swap32().toString("latin1")
const row = (...cells: Array<string>) => `\0\x02${cells.map((cell) => `t${u32(cell.length)}${cell}`).join("")}`
const messages = [
  `R${u32(7)}public\0t\0d\0\x02\x01id\0${u32(23)}${u32(-1)}\0name\0${u32(25)}${u32(-1)}`,
  `B${"\0".repeat(20)}`,
  `I${u32(7)}N${row("1", "ada")}`,
  `U${u32(7)}K${row("1", "")}N${row("-20", "bo")}`,
  `D${u32(7)}K${row("-20", "")}`,
  `T${u32(1)}\0${u32(7)}`,
  `C\0${"\0".repeat(24)}`
].map((text) => Buffer.from(text, "latin1"))
const leaf = {
  table: 0,
  oid: 7,
  columns: ["id", "name"],
  types: [23, 25],
  parsers: [],
  key: [0],
  unique: true,
  prefix: ""
}

const stream: Target = (random) => {
  const [at, events] = [random.below(messages.length), [] as Array<Event>]
  const sent = messages.with(at, Buffer.from(mutate(messages[at], random)))
  const decoder = new Decoder({ push: (event) => void events.push(event), abandon: () => {} }, [leaf], 0, () => {})
  // A cell that was taken is whole: the bytes have it after its own length.
  return judge(DataflowError.DecodeError, () => sent.forEach((message) => decoder.decode(message, 0)), () => {
    const cells = events.flatMap((event) =>
      event._tag === "Change" ? [...event.before ?? [], ...event.after ?? []] : []
    )
    for (const text of cells.filter((cell) => cell != null).map(String).filter((text) => /^[ -~]*$/.test(text))) {
      ok(Buffer.concat(sent).includes(`t${u32(text.length)}${text}`, 0, "latin1"), `the cell "${text}" was not sent`)
    }
  })
}

const scalar = (name: string): Type => ({ _tag: "Scalar", name })
const arrayOf = (item: Type): Type => ({ _tag: "Array", name: "array", item, delimiter: "," })
const pair: Type = {
  _tag: "Composite",
  name: "pair",
  fields: new Map([["a", scalar("integer")], ["b", scalar("text")]])
}
const values = ([
  [scalar("bigint"), Schema.BigInt, "-9007199254740993"],
  [scalar("numeric"), Schema.BigDecimal, "-12345678901.50"],
  [scalar("timestamp with time zone"), Schema.Date, "2001-01-31 13:05:00.123456+00"],
  [scalar("interval"), Schema.Duration, "P1DT2H-3M4.5S"],
  [scalar("jsonb"), Schema.Unknown, `{"a": [1.10, null]}`],
  [arrayOf(scalar("text")), Schema.Array(Schema.Array(Schema.NullOr(Schema.String))), `{{a,NULL},{"x\\"y",z}}`],
  [arrayOf(pair), Schema.Array(Schema.Struct({ a: Schema.Int, b: Schema.String })), `{"(1,\\"x y\\")","(2,z)"}`]
] as const).map(([type, schema, text]) => [readerOf(type, encodedShapeOf(schema.ast)), Buffer.from(text)] as const)

const cell = (random: Random) => {
  const [read, text] = random.pick(values)
  const damaged = Buffer.from(mutate(text, random, ["{", "}", "(", ")", ",", "\"", "\\", ".", "-", "9", "NULL"]))
  return read(String(damaged)) instanceof Problem ? "refused" : "read"
}

export default ((random) => random.pick([stream, cell])(random)) satisfies Target
