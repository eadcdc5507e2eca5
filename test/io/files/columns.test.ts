/** Generated Schemas through Parquet, Arrow files and Arrow tables. */
import * as Flechette from "@uwdata/flechette"
import { Schema } from "effect"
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
    const [at, rows, bytes] = [path(), rng.pick([1, 7, 1000]), rng.pick(["base64", "binary"] as const)]
    const [sink, source] = format === "parquet"
      ? [Parquet.sink(at, schema, { rowGroupRows: rows, bytes }), Parquet.source(at, schema)]
      : [
        ArrowFiles.sink(at, schema, { batchRows: rows, bytes, format: rng.pick(["file", "stream"] as const) }),
        ArrowFiles.source(at, schema)
      ]
    const found = await write(sink, records).then(() => read(source)).catch((cause) => {
      throw new Error(`seed ${seed}`, { cause })
    })
    expect([spelled(found.records), found.rejected], `seed ${seed}`).toEqual([spelled(records), []])
  }
})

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
