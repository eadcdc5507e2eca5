import * as Flechette from "@uwdata/flechette"
import { Effect, Option, Schema } from "effect"
import { Columnar, Container, Stream, Worker } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { build } from "./generate.ts"

const throughIpc = (table: Flechette.Table) => Flechette.tableFromIPC(Flechette.tableToIPC(table, {})!)
const recordsOf = <A>(batches: ReadonlyArray<Arrow.RecordBatch<A>>) =>
  batches.flatMap((batch) => Columnar.toRecords(batch.columns))
const exported = <A>(schema: Schema.Schema<A>, records: ReadonlyArray<A>) =>
  Arrow.toTable(schema, build(Arrow.arrow(schema, Container.makeOptions({ batchSize: 2 })), records))

it("gives the same sums for flights-200k.arrow as for its JSON twin", async () => {
  const file = (name: string) => readFileSync(new URL(`../../node_modules/vega-datasets/data/${name}`, import.meta.url))
  const Flight = Schema.Struct({ delay: Schema.Int, distance: Schema.Int })
  const batches = Arrow.fromTable(Flight, Flechette.tableFromIPC(file("flights-200k.arrow")))
  const found = { rows: 0, delay: 0, distance: 0 }
  await Stream.fromBatches(
    ({ worker }) => worker === 0 ? batches.map((container) => ({ time: 0, container })) : [],
    { schema: Flight, container: Arrow.arrow }
  ).pipe(
    Stream.exchange("distance"),
    Stream.inspectBatch(({ container: { columns } }) => {
      found.rows += columns.length
      for (const field of ["delay", "distance"] as const) {
        for (const value of Columnar.numbers(columns, field)) found[field] += value
      }
    }),
    Stream.runDrain,
    Effect.provide([Arrow.layer, Worker.layerFibers(2)]),
    Effect.runPromise
  )
  const twin = JSON.parse(file("flights-200k.json").toString()) as Array<typeof Flight.Type>
  const sum = (field: "delay" | "distance") => twin.reduce((total, flight) => total + flight[field], 0)
  expect(found).toEqual({ rows: 200_000, delay: sum("delay"), distance: sum("distance") })
})

it("takes sliced and dictionary-encoded batches, sharing their memory", () => {
  const Row = Schema.Struct({ price: Schema.Number, tag: Schema.String, n: Schema.NullOr(Schema.Int) })
  const rows = Array.from({ length: 10 }, (_, i) => ({ price: i / 2, tag: `t${i % 3}`, n: i % 4 === 0 ? null : i }))
  const table = throughIpc(Flechette.tableFromArrays(
    {
      n: rows.map((row) => row.n),
      unused: rows.map(() => true),
      tag: rows.map((row) => row.tag),
      price: rows.map((row) => row.price)
    },
    {
      maxBatchRows: 4,
      types: { tag: Flechette.dictionary(Flechette.utf8(), Flechette.int16()), price: Flechette.float64() }
    }
  ))
  const batches = Arrow.fromTable(Row, table, { start: 1, end: 9 })
  expect(recordsOf(batches)).toEqual(rows.slice(1, 9))
  expect(batches.flatMap((batch) => batch.table.select(["price", "tag", "n"]).toArray())).toEqual(rows.slice(1, 9))
  expect(batches[1].table.getChild("tag").data[0]).toBe(table.getChild("tag").data[1])
  expect(Columnar.numbers(batches[0].columns, "price").buffer).toBe(table.getChild("price").data[0].values.buffer)
  expect(Columnar.coded(batches[0].columns, "tag").dictionary).toBe(
    Columnar.coded(batches[2].columns, "tag").dictionary
  )
})

it("leaves as Arrow's own types, and comes back the same", () => {
  const Row = Schema.Struct({
    id: Schema.Int,
    price: Schema.Number,
    tag: Schema.String,
    at: Schema.Date,
    big: Schema.BigInt,
    side: Schema.NullOr(Schema.Literals(["buy", "sell"])),
    on: Schema.optionalKey(Schema.Boolean),
    inner: Schema.NullOr(Schema.Struct({ ["__proto__"]: Schema.Array(Schema.Tuple([Schema.Int, Schema.String])) })),
    other: Schema.Option(Schema.Int),
    mixed: Schema.Union([Schema.String, Schema.Int, Schema.Null])
  })
  const rows = Array.from({ length: 5 }, (_, id): typeof Row.Type => ({
    id,
    price: id / 3,
    tag: `\ufeff${id % 2}`,
    at: new Date(id - 2),
    big: 2n ** 62n + BigInt(id),
    side: id % 2 === 0 ? null : "buy",
    ...id > 2 && { on: id === 3 },
    inner: id === 1 ? null : { ["__proto__"]: [[id, "x"]] },
    other: id === 0 ? Option.none() : Option.some(id),
    mixed: [null, "a", 1][id % 3]
  }))
  const table = throughIpc(exported(Row, rows))
  const { Type } = Flechette
  expect(table.schema.fields.slice(0, 8).map((field) => field.type.typeId))
    .toEqual([Type.Int, Type.Float, Type.Dictionary, Type.Timestamp, Type.Int, Type.Utf8, Type.Bool, Type.Struct])
  expect(recordsOf(Arrow.fromTable(Row, table))).toStrictEqual(rows)
  expect(recordsOf(Arrow.fromTable(Row, throughIpc(exported(Row, []))))).toEqual([])
  expect(recordsOf(Arrow.fromTable(Schema.String, throughIpc(exported(Schema.String, ["a", "b"]))))).toEqual(["a", "b"])
})

it("refuses what does not fit, by name, in both directions", () => {
  const Row = Schema.Struct({ n: Schema.Int })
  const from = (columns: Record<string, Array<unknown>>) => () =>
    Arrow.fromTable(Row, Flechette.tableFromArrays(columns))
  expect(from({ m: [1] })).toThrow("n: the column is missing")
  for (const n of [[1, null], [1.5], ["1"], [2n ** 60n]]) {
    expect(from({ n })).toThrow(expect.objectContaining({ _tag: "ValueError", path: "n" }))
  }
  expect(() => exported(Schema.Struct({ n: Schema.BigInt }), [{ n: 2n ** 63n }])).toThrow(
    "n: expected a bigint that fits"
  )
  expect(() => exported(Schema.Struct({ s: Schema.String }), [{ s: "\ud800" }])).toThrow("lone surrogate")
})
