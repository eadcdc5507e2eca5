/** The inputs, outputs and probes that a program holds, as a participant. Views read such outputs. */
import * as Effect from "effect/Effect"
import { GraphError } from "../../DataflowError.ts"
import { handleOf, type Prepared } from "./dataflow.ts"
import { Inlet } from "./inlet.ts"
import type { Outlet } from "./outlet.ts"
import type { Participant } from "./participant.ts"
import { keepContents } from "./view/stored.ts"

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
        handleOf<Outlet>(execution, stream).hurry = (done) => execution.instances[0].hurry(done)
      }
      if (live && journal !== undefined) {
        for (const stream of Object.values(outputs)) keepContents(handleOf<Outlet>(execution, stream))
      }
      // No operator of a finished run will run again.
      for (const stream of journal?.latest?.finished ? [outputs, probes].flatMap(Object.values) : []) {
        handleOf<Outlet>(execution, stream).times = []
      }
      return {}
    })
})
