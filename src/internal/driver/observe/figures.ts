/** Rates and shares from two samples, and what they say of skew and of the bottleneck. */
import type { Plan } from "../../engine/graph/index.ts"
import type { OperatorStatistics, Statistics } from "../../engine/runtime/index.ts"
import type { Snapshot } from "./snapshot.ts"

export type Figures = Snapshot["operators"][number]["total"]

/** One worker's latest statistics, and those that rates are measured from. Without the earlier, that is its start. */
export interface Span {
  readonly latest: Statistics | undefined
  readonly earlier: Statistics | undefined
}

const perMillisecond = ({ earlier, latest }: Span, read: (statistics: Statistics) => number): number => {
  const millis = (latest?.elapsedMillis ?? 0) - (earlier?.elapsedMillis ?? 0)
  return millis > 0 ? (read(latest!) - (earlier === undefined ? 0 : read(earlier))) / millis : 0
}

export const sum = <A>(all: ReadonlyArray<A>, read: (one: A) => number): number =>
  all.reduce((total, one) => total + read(one), 0)

const greatest = <A>(all: ReadonlyArray<A>, read: (one: A) => number): number => Math.max(0, ...all.map(read))

export const figuresOf = (span: Span, index: number): Figures => {
  type Field = Exclude<keyof OperatorStatistics, "waiting">
  // An operator's own `reportSize` may give anything.
  const now = (field: Field): number => {
    const value = span.latest?.operators[index][field] ?? 0
    return Number.isFinite(value) ? value : 0
  }
  const rate = (field: Field): number => perMillisecond(span, ({ operators }) => operators[index][field])
  const blocked = Math.min(1, rate("blockedMillis"))
  return {
    recordsIn: now("recordsIn"),
    recordsOut: now("recordsOut"),
    busyMillis: now("busyMillis"),
    blockedMillis: now("blockedMillis"),
    rateIn: 1000 * rate("recordsIn"),
    rateOut: 1000 * rate("recordsOut"),
    // A source reads ahead while it is blocked, which limits nothing.
    busy: Math.min(1 - blocked, rate("busyMillis")),
    blocked,
    queued: now("queued"),
    stateEntries: now("stateSize"),
    stateBytes: now("stateBytes")
  }
}

export const totalOf = (workers: ReadonlyArray<Figures>): Figures => {
  const fields = Object.keys(workers[0]) as Array<keyof Figures>
  const over = (field: keyof Figures): number =>
    (field === "busy" || field === "blocked" ? greatest : sum)(workers, (one) => one[field])
  return Object.fromEntries(fields.map((field) => [field, over(field)])) as Figures
}

export const trafficOf = (spans: ReadonlyArray<Span>, channel: number) => ({
  records: sum(spans, ({ latest }) => latest?.edges[channel].records ?? 0),
  rate: 1000 * sum(spans, (span) => perMillisecond(span, ({ edges }) => edges[channel].records)),
  queued: sum(spans, ({ latest }) => latest?.edges[channel].queued ?? 0)
})

/** While nothing moves, it goes by the whole run. */
export const skewOf = ({ edges }: Plan["operators"][number], workers: ReadonlyArray<Figures>): number | null => {
  if (workers.length < 2 || edges.every(({ route }) => route._tag === "Gather")) return null
  const field = workers.some(({ rateIn }) => rateIn > 0) ? "rateIn" : "recordsIn"
  const total = sum(workers, (one) => one[field])
  return total > 0 ? greatest(workers, (one) => one[field]) * workers.length / total : null
}

const percent = (share: number): string => `${Math.round(100 * Math.min(1, share))}%`

/**
 * Backpressure ends at the operator that is busy, or that has paused its inputs for something outside. Nothing limits a
 * run in which nobody is blocked and no operator or thread is busy for most of the time.
 */
export const bottleneckOf = (
  plan: Plan,
  operators: Snapshot["operators"],
  spans: ReadonlyArray<Span>,
  /** The first so many workers share worker 0's thread. */
  locals: number
): Snapshot["bottleneck"] => {
  const onThread = (workers: ReadonlyArray<Figures>, worker: number): number =>
    sum(worker < locals ? workers.slice(0, locals) : [workers[worker]], ({ busy }) => busy)
  const threads = spans.map((_, worker) => sum(operators, ({ workers }) => onThread(workers, worker)))
  const isPressed = operators.some(({ total }) => total.blocked >= 0.25)
  let best: { readonly score: number; readonly found: Snapshot["bottleneck"] } = { score: 0, found: null }
  for (const { index, name, workers } of operators) {
    const feeders = greatest(plan.operators[index].edges, ({ from }) => operators[from.operator].total.blocked)
    workers.forEach(({ blocked, busy }, worker) => {
      const load = Math.min(1, onThread(workers, worker))
      const holds = spans[worker].latest?.operators[index].waiting === "paused" ? feeders - blocked : 0
      const counts = holds >= 0.5 || load >= 0.75 || (load >= 0.1 && (isPressed || threads[worker] >= 0.6))
      // Its own share decides between workers that take turns on a thread.
      const score = Math.max(load, holds) + busy / 100
      if (!counts || score <= best.score) return
      const what = holds > load + 0.25
        ? `keeps what feeds it waiting ${percent(feeders)} of the time, for something outside the dataflow`
        : `is busy ${percent(busy)} of the time`
      best = { score, found: { operator: index, worker, text: `"${name}" on worker ${worker} ${what}` } }
    })
  }
  return best.found
}
