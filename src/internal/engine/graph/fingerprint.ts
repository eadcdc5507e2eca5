import { describeShape, shapeOf } from "../../value/index.ts"
import type { Route } from "./node.ts"
import type { Plan } from "./plan.ts"

/** A route in a few words. */
export const describeRoute = (route: Route): string =>
  route._tag !== "ByKey"
    ? route._tag.toLowerCase()
    : typeof route.key === "function"
    ? "by key"
    : `by ${String(route.key)}`

/** A line for each operator. Workers whose lines agree number their ports alike and can read each other's batches. */
export const fingerprint = (plan: Plan): Array<string> =>
  plan.operators.map(({ edges, node }) => {
    const inputs = edges.map(({ from, route }) => `#${from.operator}.${from.output} ${describeRoute(route)}`)
    const outputs = node.outputs.map(({ container, level, schema }) =>
      `${container === undefined ? "" : "pinned "}${schema === undefined ? "records" : describeShape(shapeOf(schema))}`
      + ` at ${level.timestamp.name}`
    )
    return `${node.name}(${inputs.join(", ")}) -> [${outputs.join(", ")}]`
  })

/** The first difference between two fingerprints, in words. */
export const difference = (leader: ReadonlyArray<string>, own: ReadonlyArray<string>): string | undefined => {
  for (let i = 0; i < Math.max(leader.length, own.length); i++) {
    if (leader[i] === own[i]) continue
    return `operator #${i} is ${own[i] ?? "missing"} here, but ${leader[i] ?? "missing"} on worker 0`
  }
  return undefined
}
