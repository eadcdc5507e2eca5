/** Frontiers and capabilities of times that are numbers, where `Infinity` stands for the end. */
import type { Frontier } from "../../../Frontier.ts"
import type { Capability } from "../../engine/graph/index.ts"

/** The one time of an input's frontier, or `Infinity` once it is empty. */
export const timeOf = (input: { readonly frontier: Frontier<number> }): number => input.frontier.elements[0] ?? Infinity

/** Downgrades a capability if the time is later than its own, and drops it at the end. */
export const advance = (capability: Capability<number>, time: number): void => {
  if (time === Infinity) capability.drop()
  else if (time > capability.time) capability.downgrade(time)
}
