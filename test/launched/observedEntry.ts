import { Effect, Schema, Stream as EffectStream } from "effect"
import { Job, Source, Stream, Worker } from "effect-dataflow"
import { isMainThread } from "node:worker_threads"
import { waitAtGate } from "../support/gate.ts"

const Event = Schema.Struct({ at: Schema.Number })

/** Each partition has a late record and a bad one, and then says no more. With `block`, the other thread stops at the gate. */
export const events = Job.make("events", {
  args: Schema.Struct({ block: Schema.Boolean }),
  dataflow: ({ block }) => {
    const source = Source.make({
      name: "feed",
      schema: Event,
      position: Schema.Int,
      partitions: Effect.succeed(["a", "b"]),
      read: (name) => {
        const records = [name === "a" ? 9 : 5, 1, NaN].map((at) => ({ at }))
        return EffectStream.concat(EffectStream.succeed({ records, position: 3 }), EffectStream.never)
      }
    })
    const read = Stream.fromSource(source, { eventTime: "at" })
    return Stream.inspect(
      Stream.concat(read, Stream.map(read.rejected, ({ line }) => ({ at: line }), { schema: Event })),
      () => {
        if (block && !isMainThread) waitAtGate()
      }
    )
  }
})

export default Worker.entry({ jobs: [events] })
