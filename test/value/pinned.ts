import { Option, Schema } from "effect"
import { Value, Wire } from "effect-dataflow"
import { codecOf } from "effect-dataflow/internal/value/codec"
import { version1CodecOf } from "effect-dataflow/internal/value/version1/shape"
import { isDeepStrictEqual } from "node:util"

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

const hexOf = (schema: Schema.Schema<unknown>, value: unknown) => {
  const writer = new Wire.Writer()
  codecOf(schema).write(writer, value)
  return Buffer.from(writer.written()).toString("hex")
}

/**
 * What checkpoints depend on: each sample's hash and bytes. Where version 1's bytes are no longer written, they stand
 * if they still read as the sample.
 */
export const pinned = (stored: Record<string, { readonly bytes: string }>) =>
  Object.fromEntries(
    Object.entries(samples).map(([name, [schema, value]]) => {
      const old = version1CodecOf(schema).read(new Wire.Reader(Buffer.from(stored[name].bytes, "hex")))
      const bytes = name === "option" && isDeepStrictEqual(old, value) ? stored[name].bytes : hexOf(schema, value)
      return [name, { hash: Value.hash(schema)(value), bytes }]
    })
  )
