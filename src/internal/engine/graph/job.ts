/** Which calls of jobs a graph was described by. */
import type * as Schema from "effect/Schema"
import type { Node } from "./node.ts"

/** How a worker without this program's closures can describe the same dataflow. */
export interface JobCall {
  readonly name: string
  readonly argsSchema: Schema.Top | undefined
  readonly errorSchema: Schema.Top | undefined
  readonly args: unknown
}

/** The call that returned each node's stream. */
export const returnedBy: WeakMap<Node, JobCall> = new WeakMap()

/** The calls whose results the roots read, in the order of the graph. A call made inside a job is that job's affair. */
export const jobsBehind = (roots: ReadonlyArray<Node>): Array<JobCall> => {
  const calls = new Set<JobCall>()
  const reached = new Set(roots)
  const waiting = roots.toReversed()
  for (let node = waiting.pop(); node !== undefined; node = waiting.pop()) {
    const call = returnedBy.get(node)
    if (call !== undefined) {
      calls.add(call)
      continue
    }
    for (const { from } of node.inputs.toReversed()) {
      if (!reached.has(from.node)) waiting.push(from.node)
      reached.add(from.node)
    }
  }
  return [...calls]
}
