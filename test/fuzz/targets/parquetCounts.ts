/** A page whose header and footer agree on a false number of values, which random damage would almost never make. */
import { Schema } from "effect"
import * as Parquet from "effect-dataflow/node/Parquet"
import { deepStrictEqual, ok } from "node:assert"
import { readFile } from "../files.ts"
import { counts, varint } from "../mutate.ts"
import { alpSevens, claiming, Encoding, run, type StoredPage, Type, u32 } from "../parquet.ts"
import type { Target } from "../target.ts"

const times = <A>(count: number, items: ReadonlyArray<A>) => Array.from({ length: count }, () => items).flat()

/** Equal values in blocks of 128. Its own header may repeat the false number too. */
const deltas = (held: number, stated: number, value: number) => [
  128,
  1,
  4,
  ...varint(stated),
  2 * value,
  ...times(Math.ceil((held - 1) / 128) * 5, [0])
]

/** Each holds one value, `held` times. */
const pagesOf = (held: number, stated: number): Array<readonly [unknown, StoredPage]> => {
  const { BOOLEAN, BYTE_ARRAY, INT32, INT64 } = Type
  const [sevens, empties, ones] = [deltas(held, stated, 7), deltas(held, stated, 0), run(held, 1)]
  return [
    [7, { type: INT32, encoding: Encoding.PLAIN, data: times(held, u32(7)) }],
    [7, { type: INT32, encoding: Encoding.PLAIN, data: times(held, u32(7)), levels: run(stated, 1) }],
    [null, { type: INT32, encoding: Encoding.PLAIN, data: [], levels: run(held, 0) }],
    [true, { type: BOOLEAN, encoding: Encoding.PLAIN, data: times(held / 8, [255]) }],
    [true, { type: BOOLEAN, encoding: Encoding.RLE, data: [...u32(ones.length), ...ones] }],
    ["", { type: BYTE_ARRAY, encoding: Encoding.PLAIN, data: times(held, u32(0)) }],
    [0, { type: INT64, encoding: Encoding.SPLIT, data: times(8 * held, [0]) }],
    [7, { type: INT32, encoding: Encoding.DICTIONARY, data: [1, ...run(held, 0)] }],
    [7, { type: INT32, encoding: Encoding.DICTIONARY, data: [0, ...varint(2 * held)] }],
    [7, { type: INT32, encoding: Encoding.DELTA, data: sevens }],
    [7, { type: INT64, encoding: Encoding.DELTA, data: sevens }],
    [7, alpSevens(held, stated)],
    ["", { type: BYTE_ARRAY, encoding: Encoding.DELTA_LENGTH, data: empties }],
    ["", { type: BYTE_ARRAY, encoding: Encoding.DELTA_BYTES, data: [...empties, ...empties] }]
  ]
}

const schemas: Record<string, Schema.Codec<unknown, unknown>> = { boolean: Schema.Boolean, string: Schema.String }

export default (async (random) => {
  const held = 8 * (1 + random.below(30))
  const claimed = random.below(3) === 0
    ? held
    : random.pick(counts.filter((count) => count > 2 ** 20 && count < 2 ** 31))
  const [value, page] = random.pick(pagesOf(held, random.pick([held, claimed])))
  const schema = Schema.Struct({ a: schemas[typeof value] ?? Schema.NullOr(Schema.Int) })
  const outcome = await readFile(
    "file.parquet",
    claiming(claimed, page),
    (path) => Parquet.source(path, schema),
    (rows) => {
      ok(rows.length === held, "values were made up")
      deepStrictEqual(rows, times(held, [{ a: value }]))
    }
  )
  ok(outcome === "read" || claimed !== held, "a valid file was refused")
  return outcome
}) satisfies Target
