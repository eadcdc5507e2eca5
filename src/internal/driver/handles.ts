/** The inputs, outputs and probes that a program holds, as a participant. Views read such outputs. */
import * as Effect from "effect/Effect"
import { GraphError } from "../../DataflowError.ts"
import { edgesAfter, type Plan, portOf } from "../engine/graph/index.ts"
import { handleOf, type Prepared, type Streams } from "./dataflow.ts"
import type { Execution } from "./execution.ts"
import { Inlet } from "./inlet.ts"
import type { Outlet } from "./outlet.ts"
import type { Participant } from "./participant.ts"
import { keepContents } from "./view/stored.ts"

/** The inputs and sources that lead to an outlet. */
const originsOf = ({ instances: [{ inputs: ports }], plan }: Execution, outlet: Outlet): Plan["operators"] =>
  plan.operators.filter(({ edges, index }) =>
    edges.length === 0 && edgesAfter(plan, index).some(({ channel }) => ports[channel] === outlet.input)
  )

/** An input is ahead of its operator by the commands that it has queued. */
const feedersOf = (execution: Execution, inputs: Streams, outlet: Outlet): Array<unknown> => {
  const { tracker } = execution.instances[0]
  return originsOf(execution, outlet).flatMap((source) => {
    // A plan has copies of the nodes that were described, which share their outputs.
    const input = Object.values(inputs).find((stream) => portOf(stream).node.outputs === source.node.outputs)
    return input === undefined
      ? source.outputs.flatMap((location) => tracker.frontier(location).elements)
      : handleOf<Inlet>(execution, input).times
  })
}

export const handles = ({ inputs, live, outputs, probes, sinks }: Prepared): Participant => ({
  refusal: () =>
    !live && Object.keys(outputs).some((name) => !sinks.has(name))
      ? "records that a program receives are not part of a checkpoint, so a crash would lose or "
        + "repeat them; run the stream with Stream.runInto or Stream.runDrain, or serve a View of it"
      : undefined,
  check({ execution }) {
    const listed = new Set(Object.values(inputs).map((stream) => handleOf<Inlet>(execution, stream)))
    for (const local of execution.instances[0].locals.values()) {
      if (!(local instanceof Inlet) || listed.has(local)) continue
      const reason =
        "nothing could ever feed or close it; list it under `inputs` in Dataflow.make, and use Dataflow.start"
      return Effect.fail(new GraphError({ operator: local.name, reason }))
    }
    return Effect.void
  },
  restore: ({ execution, journal }) =>
    Effect.sync(() => {
      for (const stream of [inputs, outputs, probes].flatMap((streams) => Object.values(streams))) {
        execution.onOutcome((outcome) => handleOf<Inlet | Outlet>(execution, stream).waiters.end(outcome))
      }
      for (const stream of [outputs, probes].flatMap((streams) => Object.values(streams))) {
        const outlet = handleOf<Outlet>(execution, stream)
        outlet.hurry = (done) => execution.instances[0].hurry(done)
        outlet.feeders = () => feedersOf(execution, inputs, outlet)
        if (live && journal !== undefined) {
          const { operators } = execution.instances[0]
          outlet.logged = originsOf(execution, outlet).every(({ index }) => operators[index].declared.keptByDriver)
          keepContents(outlet)
        }
        // No operator of a finished run will run again.
        if (journal?.latest?.finished) outlet.times = []
      }
      return {}
    })
})
