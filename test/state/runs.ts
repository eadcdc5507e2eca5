/** Runs on the simulator's clock, in which a round of records comes each second and a checkpoint falls between any two. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Checkpoint, Source, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { captureLogs, type Disk } from "../driver/support.ts"
import { containers } from "../support/deployments.ts"

export const Event = Schema.Struct({ at: Schema.Int, key: Schema.String, a: Schema.Int, b: Schema.Int })
export type Event = typeof Event.Type

export const inRounds = (count: number, round: (index: number) => ReadonlyArray<Event>) =>
  Stream.fromSource(
    Source.make({
      name: "rounds",
      schema: Event,
      position: Schema.Int,
      partitions: Effect.succeed(["only"]),
      read: (_, { from = 0 }: { readonly from: number | undefined }) =>
        EffectStream.fromIterable(Array.from({ length: count - from }, (_, i) => from + i), { chunkSize: 1 }).pipe(
          EffectStream.tap((at) => Effect.sleep(at === from ? 500 : 1000)),
          EffectStream.map((at) => ({ records: round(at), position: at + 1 }))
        )
    }),
    { eventTime: "at" }
  )

export interface Setting extends Checkpoint.Options {
  readonly workers?: number
  readonly container?: keyof typeof containers
  /** It is killed after this many rounds and their checkpoints. */
  readonly rounds?: number
}

export const attempt = (
  disk: Disk<unknown>,
  stream: Stream.Stream<unknown, unknown>,
  { container = "array", rounds = Infinity, workers = 2, ...options }: Setting = {}
) => {
  const logs = captureLogs()
  return Stream.runInto(stream, disk.sink).pipe(
    Effect.timeoutOption(1000 * rounds + 250),
    Effect.result,
    Effect.provide([
      Checkpoint.layer(disk.store, { stopTimeout: 0, every: 1000, ...options }),
      containers[container],
      logs.layer
    ]),
    Testing.simulate({ seed: 1, workers, batchSize: 512 }),
    Effect.map((result) => ({ logs: logs.lines, error: result._tag === "Failure" ? result.failure : undefined })),
    Effect.runPromise
  )
}
