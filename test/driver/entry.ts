import { Schema } from "effect"
import { Job, Operator, Stream, Worker } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import { random } from "../support/random.ts"
import { board } from "./board.ts"
import { Event, events, programs, sources } from "./programs.ts"

export const inputOf = (seed: number) => events(random(seed), 400, 400)

/** While this is set on worker 0's thread, no run ends, so none can finish before the checkpoint that is to stop it. */
export const endless = { isOn: false }

const lingering = (stream: Stream.Stream<unknown, unknown>) =>
  Operator.unary(stream, { name: "lingering", output: stream }, ({ context, input, output }) => {
    context.state({ name: "none", schema: Schema.Int, placement: "anywhere", save: () => [], restore: () => {} })
    if (endless.isOn) output.initial(Number.MAX_SAFE_INTEGER)
    return () => input.forEach((message) => output.session(message).giveContainer(message.container))
  })

export const named = Job.make("named", {
  args: Schema.Struct({ source: Schema.String, program: Schema.String, seed: Schema.Int }),
  dataflow: ({ program, seed, source }) => lingering(programs[program].build(sources[source](inputOf(seed))))
})

/** An operator that goes wrong on the last worker only. */
export const faulty = Job.make("faulty", {
  args: Schema.Literals(["undeclared", "save"]),
  dataflow: (fault) =>
    Operator.unary(
      lingering(sources.array(inputOf(1))),
      { name: "faulty", stateless: true, output: { schema: Event } },
      ({ context, input }) => {
        const last = context.worker === context.peers - 1
        const save = () => last ? ["not a number" as never] : []
        if (fault === "save" || !last) {
          context.state({ name: "n", schema: Schema.Int, placement: "anywhere", save, restore: () => {} })
        }
        return () => input.forEach(() => {})
      }
    )
})

export const parts = Job.make("parts", {
  args: Schema.String,
  dataflow: (folder) =>
    Stream.fromIterable(Array.from({ length: 50 }, (_, n) => n), { schema: Schema.Int }).pipe(
      Stream.exchange((n) => n),
      Stream.writeTo(Files.ndjsonFolderSink(folder, Schema.Int))
    )
})

export const service = Job.make("service", { dataflow: () => board() })

export default Worker.entry({ jobs: [named, parts, faulty, service] })
