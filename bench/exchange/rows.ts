/** The rows that `exchange` and `network` route. Each of two workers starts with half of them. */
import { makeRng, type Sample, timed } from "../harness.ts"

export interface Row {
  readonly id: number
  readonly user: number
  readonly price: number
  readonly tag: string
}

export interface Total {
  rows: number
  price: number
}

export const BATCH = 1024

const tags = Array.from({ length: 200 }, (_, i) => `tag-${i}`)

/** A worker's rows, in batches: it has every other batch of the whole. */
export function* share(rows: number, worker: number): Generator<Array<Row>> {
  const rng = makeRng()
  for (let start = 0; start < rows; start += BATCH) {
    const batch = Array.from({ length: Math.min(BATCH, rows - start) }, (_, i): Row => ({
      id: start + i,
      user: rng() % 100_000,
      price: rng() % 100_000 / 100,
      tag: tags[rng() % tags.length]
    }))
    if (start / BATCH % 2 === worker) yield batch
  }
}

export const add = (total: Total, rows: ReadonlyArray<Row>): void => {
  let price = 0
  for (const row of rows) price += row.price
  total.rows += rows.length
  total.price += price
}

/** Contenders move different numbers of rows, so each result is the fraction of the true total that arrived. */
export const measure = (rows: number, work: () => Promise<ReadonlyArray<Total>>): () => Promise<Sample> => {
  const truth: Total = { rows: 0, price: 0 }
  for (const worker of [0, 1]) for (const batch of share(rows, worker)) add(truth, batch)
  return () =>
    timed(rows, async () => {
      const [first, second] = await work()
      return { rows: (first.rows + second.rows) / truth.rows, price: (first.price + second.price) / truth.price }
    })
}
