import { Schema } from "effect"
import { Job, Loop, Operator, Stream, Worker } from "effect-dataflow"
import { unrelated } from "../unrelated.ts"

/** An empty loop in which the notification for each round asks for the next. Each worker gives the rounds that it saw. */
export const barrier = Job.make("barrier", {
  args: Schema.Int,
  dataflow: (rounds) =>
    Loop.feedback(Stream.empty<number>({ schema: Schema.Int }), { summary: (round) => round + 1 }, (current) => {
      const seen = Operator.unary(current, { name: "barrier", output: current }, ({ context, input, output }) => {
        const pending = Operator.notificator(context, [input], output)
        let notified = 0
        pending.restore(0)
        return () => {
          input.forEach(() => {})
          pending.forEach((capability) => {
            if (++notified < rounds) pending.at(capability, capability.time + 1)
            else output.session(capability).give(notified)
          })
        }
      })
      return { next: seen, result: seen }
    })
})

export default Worker.entry({ jobs: [barrier, unrelated] })
