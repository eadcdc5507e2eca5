import { Schema } from "effect"
import { Container, Job, Stream, Worker } from "effect-dataflow"
import { isMainThread } from "node:worker_threads"

const Row = Schema.Struct({ n: Schema.Int })

export const job = Job.make("job", {
  args: Schema.Literals(["none", "throw", "exit"]),
  dataflow: (fault) =>
    Stream.fromIterable(Array.from({ length: 1000 }, (_, n) => ({ n })), { schema: Row }).pipe(
      Stream.pin(Container.columnar),
      Stream.exchange("n"),
      Stream.inspect(() => {
        if (fault === "throw" && !isMainThread) throw new Error("boom")
        if (fault === "exit" && !isMainThread) process.exit(5)
      }),
      Stream.filter(({ n }) => n % 250 === 0)
    )
})

export default Worker.entry({ jobs: [job] })
