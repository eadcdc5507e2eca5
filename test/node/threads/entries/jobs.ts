/** The entry module of the tests of threads and processes. */
import * as Exchange from "effect-dataflow/Exchange"
import * as Job from "effect-dataflow/Job"
import * as Operator from "effect-dataflow/Operator"
import * as Stream from "effect-dataflow/Stream"
import * as Worker from "effect-dataflow/Worker"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Schema from "effect/Schema"
import { isMainThread } from "node:worker_threads"

const Row = Schema.Struct({ key: Schema.Int, text: Schema.String })

/** Sends each row to its key's worker, which says that it got it. */
export const route = Job.make("route", {
  args: Schema.Array(Row),
  dataflow: (rows) =>
    Operator.unary(
      Stream.fromIterable(rows, { schema: Row }),
      {
        name: "label",
        contract: Exchange.byKey<typeof Row.Type>("key"),
        output: { schema: Schema.Struct({ ...Row.fields, worker: Schema.Int }) }
      },
      ({ context, input, output }) => () =>
        input.forEach((message) =>
          output.session(message).giveAll(message.records.map((row) => ({ ...row, worker: context.worker })))
        )
    )
})

const block = (millis: number) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, millis)

const acts = {
  pid: () => process.pid,
  throw: () => JSON.parse("{"),
  exit: () => {
    for (let line = 0; line < 3; line++) console.error(`last words ${line}`)
    process.exit(7)
  },
  busy: () => block(3000),
  stuck: () => {
    console.error(`stuck in ${process.pid}`)
    block(Infinity)
  }
}

/** One worker does something, and emits the number that comes of it. */
export const act = Job.make("act", {
  args: Schema.Struct({ worker: Schema.Int, act: Schema.Literals(["pid", "throw", "exit", "busy", "stuck"]) }),
  dataflow: ({ act, worker }) =>
    Operator.source({ name: "act", output: { schema: Schema.Int } }, ({ context, output }) => {
      const capability = output.initial()
      let done = context.worker !== worker
      return () => {
        if (!done) output.session(capability).give(Number(acts[act]()) || 0)
        done = true
        capability.drop()
      }
    })
})

const farewell = Effect.sync(() => !isMainThread && process.env.ANNOUNCE_RELEASE && console.error("released"))

export default Worker.entry({
  jobs: [route, act],
  layer: Layer.effectDiscard(Effect.addFinalizer(() => Effect.delay(farewell, 10)))
})
