/**
 * Seeing inside a dataflow: snapshots of its condition, a watchdog for stalls, and diagrams.
 *
 * @module
 */
import * as Effect from "effect/Effect"
import type { GraphError } from "./DataflowError.ts"
import { acquireOptions, Provider } from "./internal/container/index.ts"
import { type Description, prepare } from "./internal/driver/dataflow.ts"
import { dot, makePlan, mermaid, orRefuse, render } from "./internal/engine/graph/index.ts"
import { containerTypes, orGraphError } from "./internal/engine/runtime/index.ts"

export type { Explanation, Holder } from "./internal/driver/explain.ts"
export { layerMonitor, Monitor, snapshots } from "./internal/driver/observe/monitor.ts"
export { Snapshot } from "./internal/driver/observe/snapshot.ts"
export { layerWatchdog } from "./internal/driver/observe/watchdog.ts"

const draw = (description: Description, syntax: typeof mermaid): Effect.Effect<string, GraphError> =>
  Effect.scoped(Effect.gen(function*() {
    const typeOf = containerTypes({ make: (yield* Provider).make, options: yield* acquireOptions })
    const { name, roots } = prepare(description, "output")
    return yield* orGraphError(() =>
      orRefuse(name, () => render(makePlan(roots), syntax, (output) => typeOf(output).name))
    )
  }))

/**
 * The graph as it would run under these Layers, in Mermaid: fused operators, containers, exchanges and regions.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Diagnostics, Stream } from "effect-dataflow"
 *
 * console.log(await Effect.runPromise(Diagnostics.toMermaid(Stream.fromIterable([1, 2]))))
 * // => flowchart TD
 * // =>   n0["fromIterable"]
 * // =>   n1["output"]
 * // =>   n0 ==>|"array, gather"| n1
 * ```
 */
export const toMermaid = (description: Description): Effect.Effect<string, GraphError> => draw(description, mermaid)

/** The same graph as `toMermaid`, in Graphviz's DOT. */
export const toDot = (description: Description): Effect.Effect<string, GraphError> => draw(description, dot)
