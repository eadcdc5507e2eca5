import { Schema } from "effect"
import * as Parquet from "effect-dataflow/node/Parquet"
import { parquetWriteBuffer } from "hyparquet-writer"
import { Everything } from "../../io/files/everything.ts"
import { readFile, Typed } from "../files.ts"
import { mutate, overwrite } from "../mutate.ts"
import { alpSevens, claiming } from "../parquet.ts"
import { fixture, type Target } from "../target.ts"

const column = <A>(value: (i: number) => A) => Array.from({ length: 20 }, (_, i) => i % 7 === 3 ? null : value(i))
const values = { INT32: column((i) => i * i), INT64: column(BigInt), STRING: column((i) => `text ${i % 5}`) }

/** One small column with no compression, so that most damage falls on an encoding's own lengths and counts. */
const bare = ([
  ["INT32", "DELTA_BINARY_PACKED"],
  ["INT64", "DELTA_BINARY_PACKED"],
  ["INT32", "BYTE_STREAM_SPLIT"],
  ["STRING", "PLAIN"],
  ["STRING", "RLE_DICTIONARY"],
  ["STRING", "DELTA_BYTE_ARRAY"],
  ["STRING", "DELTA_LENGTH_BYTE_ARRAY"]
] as const).map(([type, encoding]) => {
  const columnData = [{ name: "a", data: values[type], type, encoding }]
  const bytes = new Uint8Array(parquetWriteBuffer({ columnData, codec: "UNCOMPRESSED", statistics: false }))
  return [bytes, Schema.Struct({ a: Schema.NullOr(type === "STRING" ? Schema.String : Schema.Int) })] as const
})

const files: ReadonlyArray<readonly [Uint8Array, Schema.Codec<unknown, unknown>]> = [
  ...bare,
  [claiming(24, alpSevens(24, 24)), Schema.Struct({ a: Schema.Number })],
  ...["snappy", "gzip-v2", "brotli-plain", "polars"].map((name) =>
    [fixture(`files/${name}.parquet`), Everything] as const
  ),
  ...["typed", "typed-v2"].map((name) => [fixture(`files/${name}.parquet`), Typed] as const)
]

export default ((random) => {
  const [valid, schema] = random.pick(files)
  const start = valid.length - 8 - Buffer.from(valid).readUInt32LE(valid.length - 8)
  const [pages, footer] = [valid.slice(0, start), valid.subarray(start, -8)]
  const withFooter = (footer: Uint8Array) =>
    Buffer.concat([pages, footer, new Uint8Array(Uint32Array.of(footer.length).buffer), Buffer.from("PAR1")])
  const damaged = random.pick([
    () => mutate(valid, random),
    () => withFooter(mutate(footer, random)),
    () => (overwrite(pages, random), withFooter(footer))
  ])()
  return readFile("file.parquet", damaged, (path) => Parquet.source(path, schema))
}) satisfies Target
