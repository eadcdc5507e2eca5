/** What `Checkpoint.layer` tells the driver. */
import * as Context from "effect/Context"
import type * as Duration from "effect/Duration"
import type { Store, Upgrade } from "../state/index.ts"

export interface Checkpointing {
  readonly store: Store
  readonly every: Duration.Duration
  readonly timeout: Duration.Duration
  readonly keep: number
  readonly segmentBytes: number
  readonly upgrade: Upgrade
  /** A frozen run may wake after another has taken over, as in a cluster. */
  readonly sinksMustFence?: boolean | undefined
}

export const CurrentCheckpointing: Context.Reference<Checkpointing | undefined> = Context.Reference<
  Checkpointing | undefined
>("effect-dataflow/Checkpointing", { defaultValue: () => undefined })
