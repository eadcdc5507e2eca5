/** Why an output is not advancing. Worker 0's tracker says which times at which ports; each worker says which it holds. */
import * as Effect from "effect/Effect"
import { type Node, portOf } from "../engine/graph/index.ts"
import { causesOf, formatTime, type Trail } from "../engine/progress/index.ts"
import type { Prepared } from "./dataflow.ts"
import { sinkNodesBehind } from "./ends.ts"
import type { Execution } from "./execution.ts"
import type { Sampler } from "./observe/sampler.ts"

/** Something that holds a frontier back. */
export interface Holder {
  /**
   * `input`: a source or an input that has not advanced. `capability`: another operator that may still send. `queue`:
   * records that wait to be read. `unaccounted`: records or news on their way, or a worker that does not answer.
   */
  readonly kind: "input" | "capability" | "queue" | "unaccounted"
  readonly operator: string
  readonly worker: number | undefined
  readonly time: string
  /** Of capabilities, or of records. */
  readonly count: number | undefined
  /** The operator waits for a full reader, or has paused its input for something outside the dataflow. */
  readonly waiting: "backpressure" | "paused" | undefined
}

/** Where an output, probe or sink stands, and who keeps it there. */
export interface Explanation {
  readonly output: string
  readonly frontier: ReadonlyArray<string>
  readonly holders: ReadonlyArray<Holder>
  /** The same in words. */
  readonly text: string
}

export const describe = ({ count, kind, operator, time, waiting, worker }: Holder): string => {
  const why = waiting === "backpressure"
    ? ", and is waiting for a reader that is full"
    : waiting === "paused"
    ? ", and has paused that input"
    : ""
  switch (kind) {
    case "input":
      return `"${operator}" on worker ${worker} has not advanced past ${time}${why}`
    case "capability":
      return `"${operator}" on worker ${worker} holds a capability for ${time}${why}`
    case "queue":
      return `"${operator}" on worker ${worker} has ${count} unread records at ${time}${why}`
    case "unaccounted":
      return `something for "${operator}" at ${time} is on its way, or on a worker that does not answer`
  }
}

export const inWords = (output: string, frontier: ReadonlyArray<string>, holders: ReadonlyArray<Holder>): string =>
  [`"${output}" is at ${frontier.join(" and ")}, because`, ...holders.map((one) => `  ${describe(one)}`)].join("\n")

/** An operator that a stream ends in. */
export interface End {
  readonly name: string
  readonly kind: "output" | "probe" | "sink"
  readonly operator: number
  /** Of its input. */
  readonly location: number
}

export const endsOf = ({ outputs, probes, roots, sinks }: Prepared, { plan }: Execution): Array<End> => {
  // A plan has copies of the nodes that were described, which share their outputs.
  const kinds = new Map<Node["outputs"], End["kind"]>()
  for (const [name, end] of Object.entries(outputs)) {
    kinds.set(portOf(end).node.outputs, sinks.has(name) ? "sink" : "output")
  }
  for (const end of Object.values(probes)) kinds.set(portOf(end).node.outputs, "probe")
  for (const node of sinkNodesBehind(roots)) kinds.set(node.outputs, "sink")
  return plan.operators.flatMap(({ edges, index, node }) => {
    const kind = kinds.get(node.outputs)
    return kind === undefined ? [] : [{ name: node.name, kind, operator: index, location: edges[0].location }]
  })
}

/** A holder, with its operator's number and the way from it to the output. */
export interface Found {
  readonly holder: Holder
  readonly index: number
  readonly trail: Trail
}

/** Of the frontier at a location, by a sample in detail that has just been taken. */
export const holdersOf = ({ details, execution, silent }: Sampler, at: number): Array<Found> => {
  const { operators, plan, tracker } = execution!.instances[0]
  return causesOf(plan.topology, tracker, at).flatMap((trail) => {
    const [{ location }, time] = [trail, formatTime(trail.time)]
    const { edges, index, node: { name: operator }, outputs } = plan.operators[plan.owners[location]]
    const isOrigin = edges.length === 0 || operators[index].slot.source !== undefined
    const kind = !outputs.includes(location) ? "queue" : isOrigin ? "input" : "capability"
    const holders = details.flatMap((own, worker) =>
      (silent.has(worker) ? [] : own?.holdings ?? [])
        .filter((holding) => holding.location === location && holding.time === time)
        .map(({ count, waiting }): Holder => ({ kind, operator, worker, time, count, waiting }))
    )
    if (holders.length === 0) {
      holders.push({ kind: "unaccounted", operator, worker: undefined, time, count: undefined, waiting: undefined })
    }
    return holders.map((holder) => ({ holder, index, trail }))
  })
}

/** One explanation for each output, probe and sink that has not ended. */
export const explain = (sampler: Sampler): Effect.Effect<Array<Explanation>> =>
  // What the program has only just sent is no cause of a stall, so it gets a few turns to take effect.
  Effect.repeat(Effect.yieldNow, { times: 8 }).pipe(
    Effect.andThen(sampler.sample(true)),
    Effect.map(() =>
      endsOf(sampler.prepared, sampler.execution!).flatMap((end) => {
        const frontier = sampler.execution!.instances[0].tracker.frontier(end.location).elements.map(formatTime)
        const holders = holdersOf(sampler, end.location).map(({ holder }) => holder)
        return frontier.length === 0
          ? []
          : [{ output: end.name, frontier, holders, text: inWords(end.name, frontier, holders) }]
      })
    )
  )
