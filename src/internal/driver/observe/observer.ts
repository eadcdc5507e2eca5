/** Makes one run's snapshots from its samples. Rates and health go by what it has seen at earlier looks. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import { OperatorError, PeerError } from "../../../DataflowError.ts"
import { antichain } from "../../../Frontier.ts"
import { formatTime, type Trail } from "../../engine/progress/index.ts"
import type { Statistics } from "../../engine/runtime/index.ts"
import type { Execution } from "../execution.ts"
import { describe, type Found, holdersOf, inWords } from "../explain.ts"
import { messageOf, nameOf, traceOf } from "./errors.ts"
import { bottleneckOf, figuresOf, skewOf, type Span, totalOf, trafficOf } from "./figures.ts"
import { type Graph, graphOf } from "./graph.ts"
import { type Health, Judge, type Verdict, worst } from "./health.ts"
import type { Sampler, Standing } from "./sampler.ts"
import type { Snapshot } from "./snapshot.ts"
import { sourceOf } from "./sources.ts"
import { sourceTotals } from "./totals.ts"

const defaultPatienceMillis = 30_000
const mostHolders = 32
/** A little under a second, so that looks which come a second apart each measure from the one before. */
const shortestSpanMillis = 900

type Parts = Pick<Snapshot, "operators" | "edges" | "bottleneck" | "outputs" | "sources">

interface Earlier {
  readonly at: number
  readonly statistics: ReadonlyArray<Statistics | undefined>
}

const failureOf = (cause: Cause.Cause<unknown>, statistics: Sampler["statistics"]): Snapshot["failure"] => {
  const error = Cause.squash(cause)
  // The error of an operator's effect is the user's own, and does not say where it came from.
  const worker = error instanceof OperatorError || error instanceof PeerError
    ? error.worker
    : statistics.findIndex((own) => own !== undefined && own.failed >= 0)
  const operator = statistics[worker]?.failed ?? -1
  return {
    name: nameOf(error),
    message: messageOf(error),
    operator: operator < 0 ? null : operator,
    worker: worker < 0 ? null : worker,
    cause: traceOf(cause)
  }
}

export class Observer {
  private readonly sampler: Sampler
  readonly id: number
  private readonly patience: number
  private health: Health = "healthy"
  private graph: Graph | undefined = undefined
  private judge: Judge | undefined = undefined
  /** Rates are measured from the first, until the second is old enough. */
  private earlier: readonly [Earlier | undefined, Earlier | undefined] = [undefined, undefined]

  constructor(sampler: Sampler, id: number, patience: number = defaultPatienceMillis) {
    this.sampler = sampler
    this.id = id
    this.patience = patience
  }

  get look(): Effect.Effect<Snapshot> {
    return Effect.map(this.sampler.sample(true), () => this.snapshot())
  }

  /** Its health is that of the latest look. */
  get standing(): Standing {
    return { name: this.sampler.prepared.name, status: this.sampler.status, health: this.health }
  }

  snapshot(): Snapshot {
    const { cause, checkpoints, execution, prepared, silent, startedAt, statistics, status } = this.sampler
    const at = this.sampler.now()
    const parts: Parts = execution === undefined
      ? { operators: [], edges: [], bottleneck: null, outputs: [], sources: [] }
      : this.partsOf(execution, at)
    this.health = worst(parts.outputs)?.health ?? "healthy"
    return {
      id: this.id,
      name: prepared.name,
      status,
      failure: cause === undefined ? null : failureOf(cause, statistics),
      health: this.health,
      startedAt,
      at,
      workers: execution?.peers ?? 0,
      silentWorkers: [...silent.keys()].sort((a, b) => a - b),
      ...parts,
      checkpoints: checkpoints === undefined
        ? null
        : { ...checkpoints, ageMillis: at - (checkpoints.recent.at(0)?.at ?? startedAt) }
    }
  }

  private spansAt(at: number, peers: number): Array<Span> {
    const { hasEnded, statistics } = this.sampler
    const [, next] = this.earlier
    if (next === undefined || at - next.at >= shortestSpanMillis) {
      this.earlier = [next, { at, statistics: [...statistics] }]
    }
    const earlier = hasEnded ? undefined : this.earlier[0]?.statistics
    return Array.from({ length: peers }, (_, worker) => ({ latest: statistics[worker], earlier: earlier?.[worker] }))
  }

  private partsOf(execution: Execution, at: number): Parts {
    const { sampler, sampler: { details, hasEnded, statistics, status } } = this
    const { instances, instances: [{ building, tracker }], plan } = execution
    const graph = this.graph ??= graphOf(sampler.prepared, execution)
    const spans = this.spansAt(at, execution.peers)
    // A run that had finished before it was started again has never moved.
    const frontiers = graph.locations.map((locations) => {
      const { depth, timestamp } = plan.topology.levels[locations[0] ?? 0]
      const own = locations.filter((location) => plan.topology.levels[location].timestamp === timestamp)
      const times = status === "finished" ? [] : own.flatMap((location) => tracker.frontier(location).elements)
      return { depth, times: antichain(timestamp, times) }
    })
    const operators = graph.operators.map((operator, index) => {
      const workers = spans.map((span) => figuresOf(span, index))
      const frontier = frontiers[index].times.map(formatTime)
      return { ...operator, frontier, total: totalOf(workers), workers, skew: skewOf(plan.operators[index], workers) }
    })
    const totals = sourceTotals(statistics)
    const sources = totals.map((one, source) =>
      sourceOf(operators[one.operator].name, one, details.map((own) => own?.sources[source]), hasEnded ? undefined : at)
    )
    // Nothing can have stalled before the operators run.
    const judge = this.judge = (building ? undefined : this.judge) ?? new Judge(sampler, graph, this.patience)
    const times = frontiers.map(({ depth, times }) => times.map((time) => formatTime(outside(time, depth))).join())
    judge.note({ at, times, totals, sources, operators })
    const outputs = graph.ends.map((end, index) => {
      const { frontier } = operators[end.operator]
      const found = hasEnded ? [] : holdersOf(sampler, end.location)
      const shown = found.slice(0, mostHolders)
      const verdict: Verdict = hasEnded
        ? { health: "healthy", diagnosis: `the run has ${status}` }
        : judge.judge(end, graph.upstream[index], found)
      const text = found.length > 0
        ? inWords(end.name, frontier, shown.map(({ holder }) => holder))
        : `"${end.name}" ${frontier.length === 0 ? "has ended" : `is at ${frontier.join(" and ")}`}`
      return {
        name: end.name,
        operator: end.operator,
        frontier,
        stillMillis: judge.stillMillis(end.operator),
        ...verdict,
        holders: shown.map((one) => holderOf(one, graph)),
        holderCount: found.length,
        text
      }
    })
    return {
      operators,
      edges: graph.edges.map((edge, channel) => ({ ...edge, ...trafficOf(spans, channel) })),
      bottleneck: bottleneckOf(plan, operators, spans, instances.length),
      outputs,
      sources
    }
  }
}

/** A time of a nested scope, as the root sees it. */
const outside = (time: unknown, depth: number): unknown =>
  depth === 0 ? time : outside((time as ReadonlyArray<unknown>)[0], depth - 1)

const holderOf = (
  { holder, index, trail }: Found,
  { edgeAt }: Graph
): Snapshot["outputs"][number]["holders"][number] => {
  const path: Array<number> = []
  for (let step: Trail | undefined = trail.next; step !== undefined; step = step.next) {
    if (edgeAt.has(step.location)) path.push(edgeAt.get(step.location)!)
  }
  const { count = null, kind, time, waiting = null, worker = null } = holder
  return { kind, operator: index, worker, time, count, waiting, path, text: describe(holder) }
}
