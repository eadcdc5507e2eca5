/** What the page knows of the runs, and what it derives from that. Nothing here touches the document. */
import type { Snapshot } from "../src/Diagnostics.ts"
import { CHARTED, HISTORY, type Point, type Update } from "../src/node/internal/dashboard/protocol.ts"

export type { Snapshot }
export type Operator = Snapshot["operators"][number]
export type Output = Snapshot["outputs"][number]
export type Source = Snapshot["sources"][number]
export type Figure = typeof CHARTED[number]

export interface Run {
  /** Unique across restarts of the program too. */
  readonly key: string
  readonly snapshot: Snapshot
  readonly points: ReadonlyArray<Point>
}

/** A program that has restarted and has no run yet leaves the last picture up. */
export const applyUpdate = (runs: ReadonlyArray<Run>, update: Update): ReadonlyArray<Run> =>
  update.runs.length === 0 ? runs : update.runs.flatMap(({ id, points, snapshot }) => {
    const key = `${update.server}/${id}`
    const before = runs.find((run) => run.key === key)
    if (snapshot === undefined) return before ?? []
    return { key, snapshot, points: [...before?.points ?? [], ...points].slice(-HISTORY) }
  })

export const hasEnded = ({ status }: Snapshot): boolean => status !== "running" && status !== "starting"

export interface Choice {
  readonly name: string
  /** Without one, the page follows the dataflow from each run to the next. */
  readonly key: string | undefined
}

export const choose = (runs: ReadonlyArray<Run>, choice: Choice | undefined): Run | undefined =>
  runs.find(({ key }) => key === choice?.key) ??
    runs.findLast(({ snapshot }) => snapshot.name === choice?.name) ??
    runs.find(({ snapshot }) => !hasEnded(snapshot)) ??
    runs.at(-1)

export const choiceOf = (runs: ReadonlyArray<Run>, { key, snapshot }: Run): Choice => {
  const namesakes = runs.filter((run) => run.snapshot.name === snapshot.name)
  const follows = namesakes.at(-1)?.key === key && namesakes.slice(0, -1).every((run) => hasEnded(run.snapshot))
  return { name: snapshot.name, key: follows ? undefined : key }
}

export type Samples = ReadonlyArray<readonly [at: number, value: number]>

/** A figure over time, summed over some operators. */
export const samplesOf = ({ points }: Run, operators: ReadonlyArray<Operator>, figure: Figure): Samples => {
  const column = CHARTED.indexOf(figure)
  return points.map((point) => [point.at, sum(operators, ({ index }) => point.operators[index]?.[column] ?? 0)])
}

export const sum = <A>(items: ReadonlyArray<A>, amount: (item: A) => number): number =>
  items.reduce((total, item) => total + amount(item), 0)

export const isOrigin = ({ kind }: Operator): boolean => kind === "source" || kind === "input"
export const isEnd = ({ kind }: Operator): boolean => kind === "output" || kind === "sink" || kind === "probe"

/** Where records enter. A source may be two operators in a row, which must not count twice. */
export const entrancesOf = ({ edges, operators }: Snapshot): Array<Operator> =>
  operators.filter((operator) =>
    isOrigin(operator) && !edges.some(({ from, to }) => from === operator.index && operators[to].kind === "source")
  )

/**
 * Skew is marked where an exchange by key makes it, and not in what merely follows. Half as much again as the mean is
 * more than chance gives, unless the records are few, and then it matters only if they take time.
 */
export const isSkewed = ({ edges }: Snapshot, { index, kind, skew, total }: Operator): boolean =>
  skew !== null && skew >= 1.5 && kind !== "source" &&
  (total.busy >= 0.25 || (total.recordsIn >= 1000 && (total.rateIn === 0 || total.rateIn >= 50))) &&
  edges.some(({ exchange, to }) => to === index && exchange !== null && !/^(gather|broadcast)$/.test(exchange))

export const hottestWorker = ({ workers }: Operator): { readonly worker: number; readonly share: number } => {
  const figure = workers.some(({ rateIn }) => rateIn > 0) ? "rateIn" : "recordsIn"
  const amounts = workers.map((figures) => figures[figure])
  const most = Math.max(...amounts)
  return { worker: amounts.indexOf(most), share: most / (sum(amounts, (amount) => amount) || 1) }
}

const severity = { healthy: 0, quiet: 1, slow: 2, hung: 3 }

/** The output that most needs explaining, of those that are unwell or have stood still for a few seconds. */
export const worstOutput = ({ outputs }: Snapshot): Output | undefined =>
  outputs.filter(({ health, holders, stillMillis }) =>
    holders.length > 0 && (health !== "healthy" || stillMillis >= 3000)
  )
    .sort((a, b) => severity[b.health] - severity[a.health])[0]

export type Tone = "good" | "warn" | "bad" | "plain" | "info"

const tones = {
  healthy: "good",
  quiet: "plain",
  slow: "warn",
  hung: "bad",
  starting: "info",
  finished: "info",
  stopped: "plain",
  failed: "bad"
} as const

export type Condition = keyof typeof tones
export const toneOf = (condition: Condition): Tone => tones[condition]
export const conditionOf = ({ health, status }: Snapshot): Condition => status === "running" ? health : status

export interface Mark {
  readonly label: string
  readonly tone: Tone
}

/** What stands out about an operator, gravest first. */
export const marksOf = (snapshot: Snapshot, operator: Operator, explained: Output | undefined): Array<Mark> => {
  const { index } = operator
  const marks: Array<Mark> = []
  if (snapshot.failure?.operator === index) marks.push({ label: "failed", tone: "bad" })
  if (snapshot.bottleneck?.operator === index) marks.push({ label: "bottleneck", tone: "bad" })
  if (explained?.holders.some((holder) => holder.operator === index)) marks.push({ label: "holder", tone: "info" })
  if (isSkewed(snapshot, operator)) marks.push({ label: "skew", tone: "warn" })
  return marks
}
