/** The seam through which `Checkpoint.layer` takes over the running of a stream. */
import * as Context from "effect/Context"
import type * as Effect from "effect/Effect"
import type { Sink } from "../../Sink.ts"
import type { AnyStream } from "../engine/graph/stream.ts"

export interface Recovery {
  readonly location: string
  /** Runs the stream to its end from the last checkpoint. Without a sink its records are discarded. */
  run(stream: AnyStream, sink: Sink<unknown, unknown> | undefined): Effect.Effect<void, unknown>
}

export const CurrentRecovery: Context.Reference<Recovery | undefined> = Context.Reference<Recovery | undefined>(
  "effect-dataflow/Recovery",
  { defaultValue: () => undefined }
)
