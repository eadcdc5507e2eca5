/** Why an output is not advancing. Worker 0's tracker says which times at which ports; each worker says which it holds. */
import * as Context from "effect/Context"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { causesOf, formatTime } from "../engine/progress/index.ts"
import type { Holding } from "../engine/runtime/index.ts"
import type { Execution } from "./execution.ts"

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

/** Where an output or probe stands, and who keeps it there. */
export interface Explanation {
  readonly output: string
  readonly frontier: ReadonlyArray<string>
  readonly holders: ReadonlyArray<Holder>
  /** The same in words. */
  readonly text: string
}

/** The workers that are stuck may be the ones asked. */
const patience = Duration.seconds(1)

const describe = ({ count, kind, operator, time, waiting, worker }: Holder): string => {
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

/** The operators that outputs and probes end in. Their streams have no readers, and no records. */
const endsOf = ({ instances: [leader] }: Execution, names: ReadonlyArray<string>) =>
  leader.operators
    .filter(({ inputs, node, outputs }) =>
      names.includes(node.name) && inputs.length === 1 && outputs[0].channels.length === 0
    )
    .map(({ inputs, node }) => ({ name: node.name, location: inputs[0].channel.edge.location }))

/** One explanation for each of these outputs and probes that has not ended. */
export const explain = (execution: Execution, names: ReadonlyArray<string>): Effect.Effect<Array<Explanation>> =>
  Effect.gen(function*() {
    const { plan, tracker } = execution.instances[0]
    // What the program has only just sent is no cause of a stall, so it gets a few turns to take effect.
    yield* Effect.repeat(Effect.yieldNow, { times: 8 })
    const ask = (worker: number): Effect.Effect<ReadonlyArray<Holding>> =>
      execution.inquire(worker, { _tag: "Holdings" }).pipe(
        Effect.timeoutOption(patience),
        Effect.map((answer) => Option.getOrUndefined(answer) ?? [])
      )
    const workers = Array.from({ length: execution.peers }, (_, worker) => worker)
    const holdings = yield* Effect.forEach(workers, ask, { concurrency: "unbounded" })

    const holdersAt = (location: number, time: string): Array<Holder> => {
      const { edges, node: { name: operator }, outputs } = plan.operators[plan.owners[location]]
      const kind = !outputs.includes(location) ? "queue" : edges.length === 0 ? "input" : "capability"
      const holders = holdings.flatMap((held, worker) =>
        held.filter((holding) => holding.location === location && holding.time === time)
          .map(({ count, waiting }): Holder => ({ kind, operator, worker, time, count, waiting }))
      )
      return holders.length > 0
        ? holders
        : [{ kind: "unaccounted", operator, worker: undefined, time, count: undefined, waiting: undefined }]
    }
    return endsOf(execution, names).filter(({ location }) => !tracker.frontier(location).isEmpty).map(
      ({ location, name }) => {
        const frontier = tracker.frontier(location).elements.map(formatTime)
        const holders = causesOf(plan.topology, tracker, location).flatMap((cause) =>
          holdersAt(cause.location, formatTime(cause.time))
        )
        const lines = [
          `"${name}" is at ${frontier.join(" and ")}, because`,
          ...holders.map((holder) => `  ${describe(holder)}`)
        ]
        return { output: name, frontier, holders, text: lines.join("\n") }
      }
    )
  })

/** How long an output may stand still before the watchdog says why. Without it there is no watchdog. */
export const StallTime: Context.Reference<Duration.Duration | undefined> = Context.Reference<
  Duration.Duration | undefined
>(
  "effect-dataflow/StallTime",
  { defaultValue: () => undefined }
)

/** Warns once for each frontier that has stood still for a whole period, until the run ends. */
export const watch = (
  execution: Execution,
  names: ReadonlyArray<string>,
  period: Duration.Duration
): Effect.Effect<void> =>
  Effect.gen(function*() {
    const { tracker } = execution.instances[0]
    const watched = endsOf(execution, names).map((end) => ({ ...end, at: "", periods: 0 }))
    while (!Deferred.isDoneUnsafe(execution.outcome)) {
      for (const end of watched) {
        const at = tracker.frontier(end.location).elements.map(formatTime).join()
        end.periods = at === end.at ? end.periods + 1 : 0
        end.at = at
      }
      const stalled = watched.filter(({ periods }) => periods === 1).map(({ name }) => name)
      for (const { text } of stalled.length === 0 ? [] : yield* explain(execution, stalled)) {
        yield* Effect.logWarning(`${execution.name} has not advanced for ${Duration.format(period)}: ${text}`)
      }
      yield* Effect.sleep(period)
    }
  })
