import { Effect, Schema, Stream as EffectStream } from "effect"
import { Checkpoint, Source, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { makeDisk, silently } from "./support.ts"

/** Each attempt lists these partitions and is stopped after a checkpoint. Each has one record, and "open" never ends. */
const attempts = async (...listings: Array<Array<string>>) => {
  const disk = makeDisk<string>()
  for (const names of listings) {
    const source = Source.make({
      name: "parts",
      schema: Schema.String,
      position: Schema.Int,
      partitions: Effect.succeed(names),
      read: (name, { from }: { readonly from: number | undefined }) =>
        EffectStream.concat(
          EffectStream.fromIterable(from === undefined ? [{ records: [name], position: 1 }] : []),
          name === "open" ? EffectStream.never : EffectStream.empty
        )
    })
    await Stream.runInto(Stream.fromSource(source), disk.sink).pipe(
      Effect.timeoutOption("15 seconds"),
      Effect.provide([Checkpoint.layer(disk.store, { stopTimeout: 0 }), silently]),
      Testing.simulate({ seed: 0, workers: names.length }),
      Effect.runPromise
    )
  }
  return disk.published.sort()
}

it("refuses to resume without a partition that was not read to its end", async () => {
  await expect(attempts(["open", "a"], ["renamed", "a"])).rejects.toThrow(/parts.*partition "open".*no longer/)
})

it("reads a new partition, and not one that has ended, though it was away for a while", async () => {
  expect(await attempts(["open", "a"], ["open", "b"], ["open"], ["a", "b", "open"])).toEqual(["a", "b", "open"])
})
