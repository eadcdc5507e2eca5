/** Dataflows that never end, for the benchmarks of behaviour under load. */
import { Schema } from "effect"
import { Dataflow, Job, Stream, Worker } from "effect-dataflow"

const Row = Schema.Struct({ id: Schema.Int, tag: Schema.String })

function* batches(): Iterable<{ time: number; records: Array<typeof Row.Type> }> {
  for (let time = 0;; time++) {
    yield { time, records: Array.from({ length: 1000 }, (_, i) => ({ id: 1000 * time + i, tag: `tag-${i % 100}` })) }
  }
}

/** Every worker makes rows as fast as it is allowed to. */
export const endless = Job.make("endless", {
  dataflow: () =>
    Stream.fromBatches(batches, { schema: Row }).pipe(Stream.exchange("id"), Stream.filter(({ id }) => id >= 0))
})

/** An exchange behind an input that is left open. */
export const waiting = Job.make("waiting", {
  dataflow: () => {
    const input = Dataflow.input({ schema: Row })
    return Dataflow.make({ inputs: { input }, probes: { out: Stream.exchange(input, "id") } })
  }
})

export default Worker.entry({ jobs: [endless, waiting] })
