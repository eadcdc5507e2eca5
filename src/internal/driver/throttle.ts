/**
 * Keeps a slow dataflow from starving its checkpoints.
 *
 * A cut waits until all that the sources have sent has drained, and credit alone lets that be many batches for each
 * edge: minutes of work for a slow operator. So each source sends in rounds. It has an allowance of records, and gets
 * the next once those have passed every operator and sink after it. Allowances start at one record and are sized for a
 * round to take a fraction of the time between checkpoints. The slowest step is busy throughout, and in a fast
 * dataflow a round is millions of records.
 */
import * as Clock from "effect/Clock"
import * as Deferred from "effect/Deferred"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import { edgesAfter, type Plan } from "../engine/graph/index.ts"
import { Allowance, growth } from "./allowance.ts"
import type { Checkpointing } from "./checkpointing.ts"
import type { Execution } from "./execution.ts"
import { Outlet } from "./outlet.ts"
import type { Participant } from "./participant.ts"

const roundsPerCheckpoint = 8
/** Ending a round takes a few messages to each worker, which must cost little beside it. */
const shortestRoundMillis = 100

/** The channels after a source, by how many exchanges lead up to them. Each comes after those that feed it. */
const stagesAfter = (plan: Plan, source: number): Array<Array<number>> => {
  const stages: Array<Array<number>> = [[]]
  const stageOf = new Map([[source, 0]])
  for (const { channel, from, route, to } of edgesAfter(plan, source)) {
    const stage = stageOf.get(from.operator)! + (route._tag === "Pipeline" ? 0 : 1)
    if (stage === stages.length) stages.push([])
    stages[stage].push(channel)
    stageOf.set(to.operator, Math.max(stage, stageOf.get(to.operator) ?? 0))
  }
  return stages
}

const outletsOn = (execution: Execution, channels: ReadonlyArray<number>): Array<Outlet> => {
  const { inputs, locals } = execution.instances[0]
  const reached = new Set<unknown>(channels.map((channel) => inputs[channel]))
  return [...locals.values()].filter((local) => local instanceof Outlet).filter(({ input }) => reached.has(input))
}

/**
 * A clock that stands still while a source's sinks wait for a checkpoint to be stored. Smaller rounds would not shorten
 * that wait, so counting it would let a slow disk shrink them to a record or two for each checkpoint.
 */
const workingTime = (execution: Execution, source: number): Effect.Effect<number> => {
  const outlets = outletsOn(execution, stagesAfter(execution.plan, source).flat())
  return Effect.map(Clock.monotonicTimeNanos, (nanos) => {
    const held = outlets.flatMap(({ heldMillis }) => heldMillis?.() ?? [])
    return Number(nanos) / 1e6 - (held.length === 0 ? 0 : Math.min(...held))
  })
}

/** Waits until what a source has sent so far has drained, and gives the most that one worker has sent in this round. */
const drain = (execution: Execution, source: number): Effect.Effect<number, unknown> => {
  const stages = stagesAfter(execution.plan, source)
  const outlets = outletsOn(execution, stages.flat())
  return Effect.gen(function*() {
    let answers: ReadonlyArray<{ readonly sent: ReadonlyArray<number>; readonly spent: number }> = []
    for (const channels of stages) {
      const expectedBy = (worker: number): Array<number> => answers.map(({ sent }) => sent[worker])
      answers = yield* execution.askAll((worker) => ({
        _tag: "CatchUp",
        source,
        channels,
        expected: expectedBy(worker)
      }))
    }
    for (const outlet of outlets) yield* outlet.consumed
    return Math.max(...answers.map(({ spent }) => spent))
  })
}

const inRounds = Effect.fnUntraced(function*(
  execution: Execution,
  source: number,
  { every, timeout }: Checkpointing
): Effect.fn.Return<void, unknown> {
  const targetMillis = Math.max(shortestRoundMillis, Duration.toMillis(every) / roundsPerCheckpoint)
  const allowance = new Allowance(targetMillis)
  const { plan, tracker } = execution.instances[0]
  const now = workingTime(execution, source)
  const asks = Array.from({ length: execution.peers }, (_, worker) => execution.ask(worker, { _tag: "Spend", source }))
  // A dataflow that has become slow would take long to use up an allowance from when it was fast.
  const spent = Effect.timeoutOption(Effect.raceAllFirst(asks), 2 * targetMillis)
  const drained = Effect.timeoutOption(drain(execution, source), timeout)
  while (plan.operators[source].outputs.some((location) => !tracker.frontier(location).isEmpty)) {
    const start = yield* now
    yield* spent
    const stop = yield* now
    const records = yield* drained
    const end = yield* now
    // What does not drain in time may be waiting for later records, and its checkpoints are skipped in any case.
    if (Option.isNone(records)) allowance.records = Math.min(growth * allowance.records, Number.MAX_SAFE_INTEGER)
    else {
      allowance.update({
        records: records.value,
        millis: end - start,
        drainMillis: end - stop
      })
    }
    yield* execution.tellAll({ _tag: "Allow", source, records: allowance.records })
  }
})

export const throttle = (checkpointing: Checkpointing): Participant => ({
  restore: Effect.fnUntraced(function*({ execution }) {
    const sources = execution.plan.operators.filter(({ edges }) => edges.length === 0).map(({ index }) => index)
    for (const source of sources) yield* execution.tellAll({ _tag: "Allow", source, records: 1 })
    const rounds = Effect.forEach(sources, (source) => inRounds(execution, source, checkpointing), {
      concurrency: "unbounded",
      discard: true
    })
    return { work: Effect.raceFirst(rounds, Deferred.await(execution.drained)) }
  })
})
