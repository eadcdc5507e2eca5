/** Starts a description, and joins its handles to the run. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { CheckpointError, GraphError } from "../../DataflowError.ts"
import { execute, type Execution } from "../engine/runtime/execution.ts"
import { type Description, prepare, type Streams, type Terminal } from "./dataflow.ts"
import { explain, type Explanation, StallTime, watch } from "./explain.ts"
import { Inlet } from "./inlet.ts"
import type { Outlet } from "./outlet.ts"
import { CurrentRecovery } from "./recovery.ts"

export interface Started {
  readonly execution: Execution
  readonly explain: Effect.Effect<Array<Explanation>>
  readonly inputs: Readonly<Record<string, Inlet>>
  readonly outputs: Readonly<Record<string, Outlet>>
  readonly probes: Readonly<Record<string, Outlet>>
}

export const start = (
  description: Description,
  terminal: Terminal,
  suspended: boolean = false
): Effect.Effect<Started, unknown, Scope.Scope> =>
  Effect.gen(function*() {
    const recovery = yield* CurrentRecovery
    if (recovery !== undefined) {
      const reason = "records that a program sends or receives are not part of a checkpoint, so a crash would lose or "
        + "repeat them; run the stream with Stream.runInto or Stream.runDrain"
      return yield* new CheckpointError({ location: recovery.location, kind: "Unsupported", reason })
    }
    const prepared = { ...prepare(description, terminal), suspended }
    if (prepared.roots.length === 0) {
      return yield* new GraphError({ operator: prepared.name, reason: "it has no inputs, outputs or probes" })
    }
    const handles: Array<Inlet | Outlet> = []
    // Added first so that it runs last, once the run has been stopped and has an outcome.
    let execution: Execution | undefined = undefined
    const settle = Effect.suspend(() =>
      execution === undefined ? Effect.void : Effect.map(Effect.exit(Deferred.await(execution.outcome)), (outcome) => {
        for (const handle of handles.splice(0)) handle.waiters.end(outcome)
      })
    )
    yield* Effect.addFinalizer(() => settle)
    execution = yield* execute(prepared)

    const { locals } = execution.instances[0]
    const handlesOf = <H extends Inlet | Outlet>(streams: Streams): Record<string, H> =>
      Object.fromEntries(
        Object.entries(streams).map(([name, stream]) => {
          handles.push(locals.get(stream) as H)
          return [name, locals.get(stream) as H]
        })
      )
    const ends = [...Object.keys(prepared.outputs), ...Object.keys(prepared.probes)]
    const started = {
      execution,
      explain: explain(execution, ends),
      inputs: handlesOf<Inlet>(prepared.inputs),
      outputs: handlesOf<Outlet>(prepared.outputs),
      probes: handlesOf<Outlet>(prepared.probes)
    }
    for (const local of locals.values()) {
      if (!(local instanceof Inlet) || handles.includes(local)) continue
      const reason =
        "nothing could ever feed or close it; list it under `inputs` in Dataflow.make, and use Dataflow.start"
      return yield* new GraphError({ operator: local.name, reason })
    }
    yield* Effect.forkScoped(settle, { startImmediately: true })
    const stallTime = yield* StallTime
    if (stallTime !== undefined) yield* Effect.forkScoped(watch(execution, ends, stallTime))
    return started
  })
