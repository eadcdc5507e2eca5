/** What is compared between contenders: each query's number of rows, and the sum of a number made from each row. */
import type { Stream } from "effect-dataflow"
import { firstTime } from "../../examples/nexmark/events.ts"
import type { queries, Query } from "../../examples/nexmark/queries.ts"

export type Row<Q extends Query> = ReturnType<(typeof queries)[Q]> extends Stream.Stream<infer A, unknown> ? A : never

export interface Digest {
  readonly rows: number
  readonly sum: number
}

/** Times count from the first, so that sums of whole numbers stay exact. */
export const digests: { readonly [Q in Query]: (row: Row<Q>) => number } = {
  q0: (row) => row.auction + row.bidder + row.price + (row.time - firstTime),
  q1: (row) => row.auction + row.bidder + row.price + (row.time - firstTime),
  q2: (row) => row.auction + row.price,
  q3: (row) => row.auction + row.name.length + row.city.length + row.state.length,
  q4: (row) => row.category + row.mean + (row.end - firstTime),
  q5: (row) => row.auction + row.bids + (row.start - firstTime),
  q6: (row) => row.seller + row.mean + (row.end - firstTime),
  q7: (row) => row.auction + row.bidder + row.price + (row.time - firstTime),
  q8: (row) => row.id + row.name.length + (row.start - firstTime),
  q11: (row) => row.bidder * row.bids + (row.start - firstTime) + (row.end - firstTime)
}
