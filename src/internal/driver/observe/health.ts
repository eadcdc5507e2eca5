/**
 * Tells a healthy output from one that is quiet, slow or hung. A frontier that stands still is not enough to go by: a
 * batch job's does until its end, and a sink may hang behind one that moves. So this remembers, from look to look, when
 * each frontier last moved and each operator last got something done. "Lately" means within the patience.
 */
import * as Duration from "effect/Duration"
import { formatTime, type Trail } from "../../engine/progress/index.ts"
import type { OperatorStatistics, SourceStatistics } from "../../engine/runtime/index.ts"
import { type End, type Found, holdersOf } from "../explain.ts"
import { sum } from "./figures.ts"
import type { Graph } from "./graph.ts"
import type { Sampler } from "./sampler.ts"
import type { Snapshot } from "./snapshot.ts"

export type Health = Snapshot["health"]

export interface Verdict {
  readonly health: Health
  readonly diagnosis: string
}

/** From best to worst. */
export const healths: ReadonlyArray<Health> = ["healthy", "quiet", "slow", "hung"]

export const worst = <A extends { readonly health: Health }>(all: ReadonlyArray<A>): A | undefined =>
  all.toSorted((a, b) => healths.indexOf(b.health) - healths.indexOf(a.health)).at(0)

const verdict = (health: Health, diagnosis: string): Verdict => ({ health, diagnosis })

const endOf = (trail: Trail): Trail => {
  while (trail.next !== undefined) trail = trail.next
  return trail
}

/** What one look has found. */
export interface Look {
  readonly at: number
  /** By operator, its frontier without the rounds of loops. */
  readonly times: ReadonlyArray<string>
  readonly totals: ReadonlyArray<SourceStatistics>
  readonly sources: Snapshot["sources"]
  readonly operators: Snapshot["operators"]
}

/** Whether a backlog was greater throughout the last period than ever in the one before, and still rose. */
class Trend {
  isRising: boolean = false
  private before: number = Infinity
  private period: { readonly began: number; readonly first: number; least: number; most: number } | undefined

  note(at: number, backlog: number, length: number): void {
    const period = this.period ??= { began: at, first: backlog, least: backlog, most: backlog }
    period.least = Math.min(period.least, backlog)
    period.most = Math.max(period.most, backlog)
    if (backlog === 0) this.isRising = false
    if (at - period.began < length) return
    this.isRising = period.least > this.before && backlog > period.first
    this.before = period.most
    this.period = undefined
  }
}

export class Judge {
  private readonly sampler: Sampler
  private readonly graph: Graph
  private readonly patience: number
  private readonly seen: Map<string, { readonly value: unknown; readonly since: number }> = new Map()
  private readonly trends: Array<Trend> = []
  private look!: Look

  constructor(sampler: Sampler, graph: Graph, patience: number) {
    this.sampler = sampler
    this.graph = graph
    this.patience = patience
  }

  note(look: Look): void {
    this.look = look
    const see = (key: string, value: unknown): void => {
      if (!Object.is(this.seen.get(key)?.value, value)) this.seen.set(key, { value, since: look.at })
    }
    look.times.forEach((time, index) => {
      const workers = this.statisticsOf(index)
      see(`time ${index}`, time)
      see(`work ${index}`, sum(workers, (own) => own === undefined ? 0 : own.recordsIn + own.recordsOut + own.done))
      workers.forEach((own, worker) => see(`effects ${index} ${worker}`, own?.underWay ? own.done : -1))
    })
    look.totals.forEach(({ backlog = 0, operator, records, rejected }, at) => {
      see(`records ${operator}`, records + rejected)
      this.trends[at] ??= new Trend()
      this.trends[at].note(look.at, backlog, this.patience)
    })
  }

  stillMillis(operator: number): number {
    return this.look.at - this.seen.get(`time ${operator}`)!.since
  }

  judge(end: End, upstream: ReadonlySet<number>, holders: ReadonlyArray<Found>): Verdict {
    // Backpressure can come from a branch that does not lead here.
    const isPressed = [...upstream].some((index) => this.isBlocked(index))
    const isStill = holders.length > 0 && !this.lately(`time ${end.operator}`)
    const suspects = isPressed && isStill ? this.graph.operators.map(({ index }) => index) : [...upstream]
    const fault = this.silence() ?? this.stuckStore() ?? this.stuckEffect(suspects) ?? this.faultySource(upstream)
    if (fault !== undefined) return fault
    if (!isStill) return verdict("healthy", holders.length === 0 ? "it has ended" : "it has moved lately")
    const isWorking = suspects.some((index) =>
      this.graph.operators[index].kind !== "source" && this.lately(`work ${index}`)
    )
    return this.ofHolders(holders, isWorking, new Map())
  }

  /** `waits` has the verdict of each operator that has been found to wait for its input. */
  private ofHolders(holders: ReadonlyArray<Found>, isWorking: boolean, waits: Map<number, Verdict>): Verdict {
    const origins = holders.filter(({ holder }) => holder.kind === "input")
    // Beside a source that has not advanced, what else is held at that time is expected, unless it is paused for good.
    const others = holders.flatMap((found) => {
      const { kind, waiting } = found.holder
      if (kind === "input" || (origins.length > 0 && waiting !== "paused")) return []
      const own = this.ofHolder(found, isWorking, waits)
      return origins.length === 0 || own.health === "hung" ? [own] : []
    })
    return worst([...origins.map((found) => this.ofOrigin(found, isWorking)), ...others])
      ?? verdict("healthy", "it is about to move")
  }

  private get period(): string {
    return Duration.format(Duration.millis(this.patience))
  }

  private lately(key: string): boolean {
    return this.look.at - this.seen.get(key)!.since < this.patience
  }

  private statisticsOf(index: number): Array<OperatorStatistics | undefined> {
    return Array.from(this.sampler.statistics, (own) => own?.operators[index])
  }

  private isBlocked(index: number): boolean {
    return this.statisticsOf(index).some((own) => own?.waiting === "backpressure")
  }

  private nameOf(index: number): string {
    return `"${this.graph.operators[index].name}"`
  }

  private silence(): Verdict | undefined {
    const [worker] = [...this.sampler.silent].find(([, since]) => this.look.at - since >= this.patience) ?? []
    return worker === undefined ? undefined : verdict("hung", `worker ${worker} has not answered for ${this.period}`)
  }

  private stuckStore(): Verdict | undefined {
    const { checkpoints, requests } = this.sampler
    const oldest = requests?.oldest
    if (oldest === undefined || this.look.at - oldest.since < this.patience) return undefined
    return verdict("hung", `the store at ${checkpoints!.location} has not finished ${oldest.what} in ${this.period}`)
  }

  private stuckEffect(suspects: ReadonlyArray<number>): Verdict | undefined {
    for (const index of suspects) {
      const { kind } = this.graph.operators[index]
      const worker = this.statisticsOf(index).findIndex((own, worker) =>
        own?.underWay && !this.lately(`effects ${index} ${worker}`)
      )
      if (kind === "source" || worker < 0) continue
      const what = kind === "sink" ? "no write" : "none of its effects"
      return verdict("hung", `${this.nameOf(index)} on worker ${worker} has finished ${what} in ${this.period}`)
    }
    return undefined
  }

  private faultySource(upstream: ReadonlySet<number>): Verdict | undefined {
    return worst(this.look.totals.flatMap(({ backlog, operator, overdue, reader }, at) => {
      if (reader === undefined || !upstream.has(operator)) return []
      const name = this.nameOf(operator)
      if (overdue !== undefined && overdue.millis >= this.patience && !this.isBlocked(reader)) {
        const diagnosis =
          `${name} has more to read in "${overdue.partition}", and has had nothing from it for ${this.period}`
        return [verdict("hung", diagnosis)]
      }
      return this.trends[at].isRising
        ? [verdict("slow", `${name} is falling behind: its backlog has grown to ${backlog}`)]
        : []
    }))
  }

  private ofOrigin({ holder: { worker }, index }: Found, isWorking: boolean): Verdict {
    const { period } = this
    const name = this.nameOf(index)
    const at = this.look.totals.findIndex(({ operator }) => operator === index)
    const totals = at < 0 ? undefined : this.look.totals[at]
    const isBlocked = this.isBlocked(index) || this.isBlocked(totals?.reader ?? index)
    const gives = this.lately(totals === undefined ? `work ${index}` : `records ${index}`)
    if (isBlocked && !gives && !isWorking) {
      return verdict("hung", `${name} waits for its readers, and none has done anything for ${period}`)
    }
    if (!gives && !isBlocked) {
      const known = totals?.reader !== undefined && totals.backlog === undefined
        ? ", and does not say whether it has any"
        : ""
      return verdict("quiet", `${name} has had no records for ${period}${known}`)
    }
    if (this.graph.operators[index].kind === "input") {
      return isBlocked
        ? verdict("slow", `${name} waits for its readers, which are still at work`)
        : verdict("quiet", `${name} gets records, but the program has not advanced it for ${period}`)
    }
    if (totals?.watermark === undefined) return verdict("healthy", `${name} is being read, and its time ends with it`)
    const laggard = this.look.sources[at].partitions.find((one) => one.state === "open" && one.worker === worker)
    return !isBlocked && laggard !== undefined && (laggard.idleMillis ?? 0) >= this.patience
      ? verdict("quiet", `"${laggard.name}" has had no records for ${period}, and holds back the watermark of ${name}`)
      : verdict(
        "slow",
        `${name} ${isBlocked ? "waits for its readers" : "gives records"}, and its watermark has not moved`
      )
  }

  private ofHolder(
    { holder: { kind, waiting }, index }: Found,
    isWorking: boolean,
    waits: Map<number, Verdict>
  ): Verdict {
    const { frontier, loops } = this.look.operators[index]
    const name = this.nameOf(index)
    const hasEffects = this.statisticsOf(index).some((own) => own?.underWay)
    // An operator such as a window waits for its input to move on, and is as healthy as that is.
    if (kind === "capability" && waiting === undefined && !hasEffects && frontier.length > 0 && loops.length === 0) {
      if (waits.has(index)) return waits.get(index)!
      waits.set(index, verdict("healthy", `${name} waits for a later time, and its input is moving`))
      if (this.lately(`time ${index}`)) return waits.get(index)!
      const holders = this.graph.locations[index].flatMap((location) => holdersOf(this.sampler, location))
      const earliest = holders.filter(({ trail }) => frontier.includes(formatTime(endOf(trail).time)))
      return waits.set(index, this.ofHolders(earliest, isWorking, waits)).get(index)!
    }
    const waitsForOthers = waiting === "backpressure" || kind === "unaccounted" || loops.length > 0
    if (this.lately(`work ${index}`) || (waitsForOthers && isWorking)) {
      return verdict("slow", `${loops.length > 0 ? `the loop around ${name}` : name} is still at work on it`)
    }
    return verdict("hung", `${name} holds it back, and has done nothing for ${this.period}`)
  }
}
