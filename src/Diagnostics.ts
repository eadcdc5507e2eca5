/** Seeing inside a dataflow: diagrams, a watchdog for stalls, and the metrics of its operators. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import type { GraphError } from "./DataflowError.ts"
import { acquireOptions, Provider } from "./internal/container/index.ts"
import { type Description, prepare } from "./internal/driver/dataflow.ts"
import { StallTime } from "./internal/driver/explain.ts"
import { dot, makePlan, mermaid, orRefuse, render } from "./internal/engine/graph/index.ts"
import { containerTypes, orGraphError } from "./internal/engine/runtime/index.ts"

export type { Explanation, Holder } from "./internal/driver/explain.ts"
export { layerMonitor, Monitor, snapshots } from "./internal/driver/observe/monitor.ts"
export { Snapshot } from "./internal/driver/observe/snapshot.ts"

const draw = (description: Description, syntax: typeof mermaid): Effect.Effect<string, GraphError> =>
  Effect.scoped(Effect.gen(function*() {
    const typeOf = containerTypes({ make: (yield* Provider).make, options: yield* acquireOptions })
    const { name, roots } = prepare(description, "output")
    return yield* orGraphError(() =>
      orRefuse(name, () => render(makePlan(roots), syntax, (output) => typeOf(output).name))
    )
  }))

/** The graph as it would run under these Layers, in Mermaid: fused operators, containers, exchanges and regions. */
export const toMermaid = (description: Description): Effect.Effect<string, GraphError> => draw(description, mermaid)

/** The same graph as `toMermaid`, in Graphviz's DOT. */
export const toDot = (description: Description): Effect.Effect<string, GraphError> => draw(description, dot)

/** Logs a warning that says who holds an output back, once its frontier has stood still for this long. */
export const layerWatchdog = (after: Duration.Input): Layer.Layer<never> =>
  Layer.sync(StallTime, () => Duration.max(Duration.fromInputUnsafe(after), Duration.millis(1)))
