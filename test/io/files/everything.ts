import { Schema } from "effect"
import * as Files from "effect-dataflow/node/Files"

/** What make.py writes. */
export const Everything = Schema.Struct({
  id: Schema.Int,
  small: Schema.NullOr(Schema.Int),
  big: Schema.BigInt,
  ratio: Schema.Number,
  price: Schema.Number,
  flag: Schema.NullOr(Schema.Boolean),
  name: Schema.NullOr(Schema.String),
  kind: Schema.Literals(["a", "b"]),
  at: Schema.Date,
  day: Files.EpochMillis,
  tags: Schema.Array(Schema.String),
  point: Schema.NullOr(Schema.Struct({ x: Schema.Int, y: Schema.Array(Schema.Number) }))
})
export const everything = Array.from({ length: 100 }, (_, i) => ({
  id: i - 50,
  small: i % 3 === 0 ? null : i,
  big: 2n ** 64n - 1n - BigInt(i),
  ratio: i / 4,
  price: (i - 7) / 100,
  flag: i % 7 === 0 ? null : i % 2 === 0,
  name: i % 5 === 0 ? null : `é${i % 4}`,
  kind: "ab"[i % 2],
  at: new Date((i - 60) * 1000 + 1),
  day: Date.UTC(2001, 0, 1 + i),
  tags: ["t0", "t1"].slice(0, i % 3),
  point: i % 4 === 0 ? null : { x: i, y: [i / 2] }
}))
