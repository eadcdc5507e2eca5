import { Schema } from "effect"
import { Container, DataflowError, Wire } from "effect-dataflow"
import { deepStrictEqual } from "node:assert"
import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { EveryKind, everyKind } from "./everyKind.ts"
import { build, kinds } from "./generate.ts"

const fixtureOf = (name: string) => new Uint8Array(readFileSync(new URL(`../fixtures/${name}`, import.meta.url)))

const encode = <A, C>(container: Container.Container<A, C>, records: ReadonlyArray<A>) => {
  const [writer, [batch]] = [new Wire.Writer(), build(container, records)]
  container.encode(batch, writer)
  container.release(batch)
  return writer.written()
}

const Stored = Schema.Struct({
  id: Schema.Int,
  price: Schema.NullOr(Schema.Number),
  on: Schema.Boolean,
  at: Schema.Date,
  small: Schema.BigInt,
  big: Schema.BigInt,
  tag: Schema.String,
  name: Schema.String,
  side: Schema.Literals(["buy", "sell"]),
  note: Schema.optionalKey(Schema.Tuple([Schema.Int, Schema.Array(Schema.Null)])),
  extra: Schema.Record(Schema.String, Schema.Int)
})

const stored = Array.from({ length: 16 }, (_, id): typeof Stored.Type => ({
  id,
  price: id % 3 === 0 ? null : id / 4,
  on: id % 2 === 0,
  at: new Date(id * 1e9),
  small: BigInt(-id),
  big: 2n ** BigInt(10 * id),
  tag: id % 2 === 0 ? "é" : "\ud800",
  name: "n".repeat(id),
  side: id < 5 ? "buy" : "sell",
  ...id % 4 === 0 && { note: [id, [null, null]] },
  extra: { k: id }
}))

it.each([Container.array, Container.columnar] as Array<Container.Factory>)(
  "reads the first version of the stored format (%#)",
  (kind) => {
    const container = kind(Stored, Container.makeOptions())
    const fixture = fixtureOf("columns-v1.bin")
    expect(container.read(container.decode(new Wire.Reader(fixture)))).toStrictEqual(stored)
    const shared = new Uint8Array(new SharedArrayBuffer(fixture.length))
    shared.set(fixture)
    expect(container.read(container.decode(new Wire.Reader(shared)))).toStrictEqual(stored)
    expect(container.read(container.decode(new Wire.Reader(encode(container, stored))))).toStrictEqual(stored)
  }
)

it.each(kinds)("reads every kind in both versions of the stored format, and writes the second (%#)", (kind) => {
  const container = kind(EveryKind, Container.makeOptions())
  for (const version of [1, 2]) {
    const reader = new Wire.Reader(fixtureOf(`columns-every-kind-v${version}.bin`))
    deepStrictEqual(container.read(container.decode(reader)), everyKind)
    expect(reader.remaining).toBe(0)
  }
  expect(encode(container, everyKind)).toEqual(fixtureOf("columns-every-kind-v2.bin"))
})

it("refuses a huge count of rows that have no columns", () => {
  const decode = <A>(schema: Schema.Schema<A>, ...bytes: Array<number>) => () =>
    Container.array(schema, Container.makeOptions()).decode(new Wire.Reader(Uint8Array.from(bytes)))
  expect(decode(Schema.Null, 1, 255, 255, 255, 0)).toThrow(DataflowError.DecodeError)
  expect(decode(Schema.Array(Schema.Null), 1, 1, 0, 0, 0, 255, 255, 255, 255)).toThrow(DataflowError.DecodeError)
  expect(decode(Schema.Null, 9, 0, 0, 0, 0)).toThrow("format 9")
})
