/**
 * The steps that run for every record. Each operator gets its own copy, so that V8 sees one closure at each call site,
 * inlines it, and need not allocate the records that it is given.
 */
import { canGenerate, generate } from "../../value/index.ts"
import type { Layout } from "./layout.ts"
import type { Grouping } from "./update.ts"
import type { UpdateBatch } from "./updateBatch.ts"

/** What a join makes of two rows. */
export type Pairing = (left: UpdateBatch, i: number, right: UpdateBatch, j: number) => unknown

export const pairingOf = (left: Layout, right: Layout, select: (left: unknown, right: unknown) => unknown): Pairing =>
  canGenerate
    ? generate(["left", "right", "select"], "return (a, i, b, j) => select(left(a, i), right(b, j))", [
      left.read,
      right.read,
      select
    ])
    : (a, i, b, j) => select(left.read(a, i), right.read(b, j))

/** Writes the key of each pair's first element. */
export type KeyReader = (pairs: ReadonlyArray<readonly [unknown, unknown]>, into: Array<unknown>) => void

export const keyReaderOf = ({ get }: Grouping): KeyReader =>
  canGenerate
    ? generate(
      ["get"],
      "return (pairs, into) => { for (let i = 0; i < pairs.length; i++) into[i] = get(pairs[i][0]) }",
      [get]
    )
    : (pairs, into) => pairs.forEach((pair, i) => into[i] = get(pair[0]))
