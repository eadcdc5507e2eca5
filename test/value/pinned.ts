import { Option, Schema } from "effect"
import { Value, Wire } from "effect-dataflow"
import { version1CodecOf } from "../../src/internal/value/version1/shape.ts"

const samples: Record<string, readonly [Schema.Schema<unknown>, unknown]> = {
  integer: [Schema.Int, -7],
  float: [Schema.Number, 0.1],
  string: [Schema.String, "né\ud800"],
  bigints: [Schema.Array(Schema.BigInt), [1n, -(2n ** 70n)]],
  tuple: [Schema.Tuple([Schema.Boolean, Schema.Date, Schema.NullOr(Schema.Int)]), [true, new Date(1e12), null]],
  struct: [Schema.Struct({ a: Schema.Int, b: Schema.optionalKey(Schema.String) }), { a: 1 }],
  option: [Schema.Option(Schema.Int), Option.some(1)],
  data: [Value.Data, {
    list: [undefined, null, false, true, 1, NaN, 2n, "s", new Date(1)],
    map: new Map([[new Uint8Array([1]), new Set([2])]])
  }]
}

/** What checkpoints depend on: each sample's hash and bytes. */
export const pinned = () =>
  Object.fromEntries(
    Object.entries(samples).map(([name, [schema, value]]) => {
      const writer = new Wire.Writer()
      version1CodecOf(schema).write(writer, value)
      return [name, { hash: Value.hash(schema)(value), bytes: Buffer.from(writer.written()).toString("hex") }]
    })
  )
