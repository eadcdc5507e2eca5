/** Generated Schemas through Parquet, Arrow files and Arrow tables. */
import * as Flechette from "@uwdata/flechette"
import { BigDecimal, Option, Schema } from "effect"
import { Columnar, Container } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as Parquet from "effect-dataflow/node/Parquet"
import { expect, it } from "vitest"
import { build } from "../../container/generate.ts"
import { type Random, random } from "../../support/random.ts"
import { exactly, type Generated, generateRow, generateSchema } from "../../support/schemas.ts"
import { read, scratch, write } from "./support.ts"

const { path } = scratch()
const seeds = Array.from({ length: Number(process.env.SEEDS ?? 25) }, (_, seed) => seed)

/**
 * Columns refuse a lone surrogate and a bigint past 64 bits. JSON has no spelling for a zone's seconds, nor in
 * a `Result` for -0.
 */
const storable = (value: unknown) =>
  !/\\ud800|bigint \d{20}|Success\(.*-0|(Success\(|"leaf").*Zoned 0 -1000/.test(exactly(value))

const tagged = (members: ReadonlyArray<Generated>, { below }: Random): Generated =>
  ({
    schema: Schema.Union(
      members.map(({ schema }, at) => Schema.TaggedStruct(`T${at}`, { v: schema, [`n${at}`]: Schema.Int }))
    ),
    value: () => {
      const at = below(members.length)
      return { _tag: `T${at}`, v: members[at].value(), [`n${at}`]: at }
    }
  }) as Generated

/** Records of one, a few or many columns, or a union of them: none, one or many. */
const generate = (seed: number) => {
  const rng = random(seed)
  const { schema, value } = seed % 5 === 4
    ? tagged([generateSchema(rng), generateSchema(rng), generateSchema(rng, { depth: 0 })], rng)
    : generateRow(rng, rng.pick([1, 1, 3, 12]), { depth: rng.pick([1, 2, 3]) })
  return { rng, schema, records: Array.from({ length: rng.pick([0, 1, 9, 40]) }, value).filter(storable) }
}

/** An absent key reads as null where the field takes that, and Effect's JSON for a `Result` drops a decimal's zeros. */
const spelled = (records: ReadonlyArray<unknown>) =>
  records.map((record) =>
    exactly(record, { forms: !exactly(record).includes("Success(") }).replaceAll(`["m",object null],`, "")
  )

it.each(["parquet", "arrow"])("reads back what the %s sink wrote, for any Schema", async (format) => {
  for (const seed of seeds) {
    const { records, rng, schema } = generate(seed)
    const [at, rows, bytesAs] = [path(), rng.pick([1, 7, 1000]), rng.pick(["base64", "binary"] as const)]
    const [sink, source] = format === "parquet"
      ? [Parquet.sink(at, schema, { rowGroupRows: rows, bytesAs }), Parquet.source(at, schema)]
      : [
        ArrowFiles.sink(at, schema, { batchRows: rows, bytesAs, format: rng.pick(["file", "stream"] as const) }),
        ArrowFiles.source(at, schema)
      ]
    const found = await write(sink, records).then(() => read(source)).catch((cause) => {
      throw new Error(`seed ${seed}`, { cause })
    })
    expect([spelled(found.records), found.rejected], `seed ${seed}`).toEqual([spelled(records), []])
  }
})

const { none, some } = Option
const price = BigDecimal.make(15n, 1)

/** Values that one null, or one column of text, could confuse. */
const confusable: ReadonlyArray<readonly [Generated["schema"], ReadonlyArray<unknown>]> = [
  [Schema.Null, [null]],
  [Schema.Array(Schema.Null), [[], [null, null]]],
  [Schema.Struct({}), [{}]],
  [Schema.Option(Schema.Option(Schema.String)), [none(), some(none()), some(some("")), some(some(`{"_tag":"None"}`))]],
  [Schema.NullOr(Schema.Option(Schema.NullOr(Schema.Int))), [null, none(), some(null), some(0)]],
  [Schema.Option(Schema.Unknown), [none(), some(null), some({ _tag: "None" }), some("null")]],
  [Schema.Literals([1, "1", true, 1n]), [1, "1", true, 1n]],
  [Schema.Union([Schema.String, Schema.BigDecimal, Schema.BigInt, Schema.Date, Schema.Uint8Array, Schema.Number]), [
    ...["1.5", price, 1n, new Date(1), Uint8Array.of(1), 1.5, "AQ=="]
  ]],
  [Schema.TaggedUnion({ A: { v: Schema.BigDecimal }, B: { v: Schema.String }, C: { v: Schema.Unknown } }), [
    ...[{ _tag: "A", v: price }, { _tag: "B", v: "1.5" }, { _tag: "C", v: { A: 1 } }]
  ]],
  [Schema.ReadonlyMap(Schema.NullOr(Schema.Int), Schema.Int), [new Map([[null, 1], [2, 3]])]],
  [Schema.ReadonlyMap(Schema.Struct({ a: Schema.Int }), Schema.NullOr(Schema.Date)), [new Map([[{ a: 1 }, null]])]],
  [Schema.Record(Schema.Number, Schema.Int), [{ 1: 2 }, {}]],
  [Schema.Struct({ "a.b": Schema.Int, a: Schema.Struct({ b: Schema.Int }), toString: Schema.NullOr(Schema.Int) }), [
    { "a.b": 1, a: { b: 2 }, toString: null }
  ]]
]

it.each([Parquet, ArrowFiles])("keeps apart the values that a column could confuse (%#)", async ({ sink, source }) => {
  const Untagged = Schema.Union([Schema.Struct({ p: Schema.Int }), Schema.Struct({ p: Schema.String, q: Schema.Date })])
  const rows = confusable.map(([v, values]) => [Schema.Struct({ v }), values.map((v) => ({ v }))] as const)
  for (const [schema, records] of [...rows, [Untagged, [{ p: 1 }, { p: "1", q: new Date(0) }]]] as typeof confusable) {
    const at = path()
    await write(sink(at, schema, { decimalScale: 1 }), records)
    const found = await read(source(at, schema))
    expect([spelled(found.records), found.rejected]).toEqual([spelled(records), []])
    const table = Arrow.toTable(schema, build(Arrow.arrow(schema, Container.makeOptions()), records))
    expect(spelled(Arrow.fromTable(schema, table).flatMap(({ columns }) => Columnar.toRecords(columns))))
      .toEqual(spelled(records))
  }
})

it.each([Parquet, ArrowFiles])(
  "reads a union's members from any part of a long page (%#)",
  async ({ sink, source }) => {
    const shared = { at: Schema.Date, name: Schema.String }
    const Event = Schema.TaggedUnion({
      A: { ...shared, n: Schema.Int },
      B: { ...shared, n: Schema.NullOr(Schema.Int) }
    })
    const records = Array.from({ length: 9000 }, (_, i): typeof Event.Type => ({
      at: new Date(i),
      name: `n${i % 7}`,
      ...i % 3 === 0 ? { _tag: "A", n: i } : { _tag: "B", n: i % 5 === 0 ? null : i }
    }))
    const at = path()
    await write(sink(at, Event), records)
    expect((await read(source(at, Event))).records.slice(8000)).toEqual(records.slice(8000))
  }
)

it("takes back the table that it made, for any Schema", () => {
  for (const seed of seeds) {
    const { records, rng, schema } = generate(seed)
    const sole = generateSchema(rng)
    for (
      const [type, values] of [[schema, records], [sole.schema, rng.list(9, sole.value).filter(storable)]] as const
    ) {
      const batches = build(Arrow.arrow(type, Container.makeOptions({ batchSize: 7 })), values)
      const table = Flechette.tableFromIPC(Flechette.tableToIPC(Arrow.toTable(type, batches), {})!)
      const found = Arrow.fromTable(type, table).flatMap((batch) => Columnar.toRecords(batch.columns))
      expect(spelled(found), `seed ${seed}`).toEqual(spelled(values))
    }
  }
})
