/** What `Checkpoint.layer` tells the driver. */
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import type { Store, Upgrade } from "../state/index.ts"
import type { Requests } from "./requests.ts"

export interface Checkpointing {
  readonly store: Store
  readonly every: Duration.Duration
  readonly timeout: Duration.Duration
  readonly stopTimeout: Duration.Duration
  readonly suspendsAtEnd: boolean
  readonly logBytes: number
  readonly keep: number
  readonly segmentBytes: number
  readonly upgrade: Upgrade
  /** Of the runs under the Layer now. */
  readonly running: Set<Requests>
  /** A frozen run may wake after another has taken over, as in a cluster. */
  readonly sinksMustFence?: boolean | undefined
}

export const CurrentCheckpointing: Context.Reference<Checkpointing | undefined> = Context.Reference<
  Checkpointing | undefined
>("effect-dataflow/Checkpointing", { defaultValue: () => undefined })
