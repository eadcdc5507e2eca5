/** What the parts of one worker's reader of a source have in common. */
import type * as Effect from "effect/Effect"
import type { Context } from "../../../Operator.ts"
import type { Chunk, RunOptions, Source } from "../../../Source.ts"
import type { Timing } from "./delivery.ts"
import type { Needs } from "./fieldsRead.ts"
import type { Ledger } from "./ledger.ts"
import type { Link } from "./link.ts"
import type { ChunkTimes } from "./times.ts"

export interface Reading<A> {
  readonly source: Source<A, unknown, unknown>
  readonly timing: Timing
  readonly context: Context<number>
  readonly link: Link
  readonly ledger: Ledger
  /** With event time. */
  readonly timesOf: ((chunk: Chunk<A, unknown>) => ChunkTimes) | undefined
  /** They are not known while operators are being built. */
  readonly options: () => RunOptions
  readonly needs: () => Needs
  /** `context.fork` for an operator's logic, with the source's services. */
  readonly spawn: (effect: Effect.Effect<unknown, unknown, unknown>) => void
}
