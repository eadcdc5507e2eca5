import type { Checkpointing } from "./checkpointing.ts"
import type { Prepared } from "./dataflow.ts"
import { handles } from "./handles.ts"
import { inputs } from "./inputs.ts"
import { jobs } from "./jobs.ts"
import type { Participant } from "./participant.ts"
import { sinks } from "./sinks.ts"
import { sources } from "./sources.ts"
import { states } from "./states.ts"
import { throttle } from "./throttle.ts"

/** Who takes part in a run, in the order of their steps. Sinks are last, since opening one changes the world outside. */
export const participantsOf = (prepared: Prepared, checkpointing: Checkpointing | undefined): Array<Participant> => [
  handles(prepared),
  jobs(prepared),
  ...checkpointing === undefined
    ? []
    : [states(checkpointing), inputs(prepared, checkpointing), sources(checkpointing), throttle(checkpointing)],
  ...sinks(prepared, checkpointing)
]
