import * as Flechette from "@uwdata/flechette"
import { Schema } from "effect"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import { Everything } from "../../io/files/everything.ts"
import { readFile, Typed } from "../files.ts"
import { mutate } from "../mutate.ts"
import { fixture, type Target } from "../target.ts"

const { Array: List, Int, NullOr, String: Text, Struct } = Schema
const { dictionary, fixedSizeList, int32, largeList, list, runEndEncoded, utf8 } = Flechette
const [texts, lists] = [["a", null, "é", "é", "a longer one"], [[1, 2], null, [3, 4], [5, 6], [7, 8]]]

/** One small column with no compression, so that most damage falls on its own offsets and counts. */
const bare = ([
  [texts, utf8(), Text],
  [texts, dictionary(utf8()), Text],
  [texts, runEndEncoded(int32(), utf8()), Text],
  [lists, list(int32()), List(Int)],
  [lists, largeList(int32()), List(Int)],
  [lists, fixedSizeList(int32(), 2), List(Int)]
] as const).flatMap(([a, type, schema]) =>
  (["file", "stream"] as const).map((format) => {
    const table = Flechette.tableFromArrays({ a }, { types: { a: type } })
    return [Flechette.tableToIPC(table, { format })!, Struct({ a: NullOr(schema) })] as const
  })
)

const Rare = Struct({ view: List(Schema.Number), either: Schema.Union([Schema.BigDecimal, Schema.Boolean]) })

const files: ReadonlyArray<readonly [Uint8Array, Schema.Codec<unknown, unknown>]> = [
  ...bare,
  ...["polars.arrow", "lz4.arrow", "zstd.arrows"].map((name) => [fixture(`files/${name}`), Everything] as const),
  ...[Typed, Rare].map((schema) => [fixture("files/typed.arrow"), schema] as const)
]

export default ((random) => {
  const [valid, schema] = random.pick(files)
  return readFile("file.arrow", mutate(valid, random), (path) => ArrowFiles.source(path, schema))
}) satisfies Target
