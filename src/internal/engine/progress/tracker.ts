/**
 * Incremental reachability: from counts of times at locations, the frontier of every location.
 *
 * Invariant: a location's `implications` count its own minimal times, plus the frontier of each location one arc
 * before it carried over that arc, less what the worklists still hold. With the worklists empty, that has one solution,
 * because every cycle advances time.
 *
 * Without its advancing arcs the graph has no cycles, so changes sweep through it from port to port. A change that
 * crosses an advancing arc waits instead, and those are let through earliest first, one time for each sweep. So a
 * retraction goes round a loop before the later times that it supported can renew each other, and each time is settled
 * once. Nested scopes share the one graph: the deepest scope with work goes first, so to its parent a scope acts like a
 * single operator.
 */
import type { Frontier } from "../../../Frontier.ts"
import { advancingArcs } from "./cycles.ts"
import { formatTime } from "./format.ts"
import { ForwardTracker } from "./forwardTracker.ts"
import type { Pointstamp, Reachability } from "./reachability.ts"
import { Sweep } from "./sweep.ts"
import { type FrontierListener, Tally } from "./tally.ts"
import type { Arc, Level, Topology } from "./topology.ts"
import { type Pending, Worklist } from "./worklist.ts"

/** A summary broke its contract at a time that was not tried when the graph was built. */
export class SummaryError extends Error {
  readonly location: number

  constructor(location: number, before: unknown, after: unknown) {
    super(`its summary must advance time, but turned ${formatTime(before)} into ${formatTime(after)}`)
    this.location = location
  }
}

interface Step {
  readonly to: Location
  readonly summary: Arc["summary"]
  /** For an advancing arc, where its changes wait, and how many scopes out from its own that is. */
  readonly worklist: Worklist | undefined
  readonly outward: number
}

interface Location {
  readonly index: number
  readonly pointstamps: Tally<unknown>
  readonly implications: Tally<unknown>
  readonly steps: Array<Step>
  updated: boolean
  moved: boolean
}

const outer = (time: unknown, scopes: number): unknown =>
  scopes === 0 ? time : outer((time as Array<unknown>)[0], scopes - 1)

const outerLevel = (level: Level, scopes: number): Level => scopes === 0 ? level : outerLevel(level.parent!, scopes - 1)

/** The topology must have no stuck cycle. */
export const trackerOf = (topology: Topology): Reachability =>
  ForwardTracker.suits(topology) ? new ForwardTracker(topology) : new Tracker(topology)

export class Tracker implements Reachability {
  private readonly locations: ReadonlyArray<Location>
  private readonly updated: Array<Location> = []
  private readonly moved: Array<Location> = []
  /** The locations whose implications have changed. */
  private readonly sweep: Sweep
  /** The worklists that are not empty, deepest last. */
  private readonly busy: Array<Worklist> = []
  /** How many times are in the locations' own frontiers. */
  private outstanding: number = 0
  /** The location being refreshed, for the two listeners. */
  private at: Location

  constructor(topology: Topology) {
    this.locations = topology.levels.map((level, index) => ({
      index,
      pointstamps: new Tally(level.timestamp),
      implications: new Tally(level.timestamp),
      steps: [],
      updated: false,
      moved: false
    }))
    this.at = this.locations[0]
    this.sweep = new Sweep(this.locations.length)
    const advancing = advancingArcs(topology)
    const worklists = new Map<Level, Worklist>()
    for (const arc of topology.arcs) {
      const depth = advancing.get(arc)
      const outward = depth === undefined ? 0 : topology.levels[arc.to].depth - depth
      const level = outerLevel(topology.levels[arc.to], outward)
      if (depth !== undefined && !worklists.has(level)) worklists.set(level, new Worklist(level))
      const worklist = depth === undefined ? undefined : worklists.get(level)
      this.locations[arc.from].steps.push({ to: this.locations[arc.to], summary: arc.summary, worklist, outward })
    }
  }

  get isDrained(): boolean {
    return this.outstanding === 0
  }

  frontier(location: number): Frontier<unknown> {
    return this.locations[location].implications
  }

  update(location: number, time: unknown, delta: number): void {
    const target = this.locations[location]
    target.pointstamps.update(time, delta)
    if (target.updated) return
    target.updated = true
    this.updated.push(target)
  }

  propagate(onMoved: (location: number) => void): void {
    for (let location = this.updated.pop(); location !== undefined; location = this.updated.pop()) {
      location.updated = false
      this.at = location
      location.pointstamps.refresh(this.ownTimes)
    }
    for (this.sweepAll(); this.busy.length > 0; this.sweepAll()) this.releaseEarliest()
    for (let location = this.moved.pop(); location !== undefined; location = this.moved.pop()) {
      location.moved = false
      onMoved(location.index)
    }
  }

  *counts(): Iterable<Pointstamp & { readonly count: number }> {
    for (const { index, pointstamps } of this.locations) {
      for (const [time, count] of pointstamps.counts.entries()) yield { location: index, time, count }
    }
  }

  countAt(location: number, time: unknown): number {
    return this.locations[location].pointstamps.counts.get(time)
  }

  private sweepAll(): void {
    while (this.sweep.size > 0) {
      for (let index = this.sweep.take(); index >= 0; index = this.sweep.take()) {
        this.at = this.locations[index]
        this.at.implications.refresh(this.reachingTimes)
      }
    }
  }

  private releaseEarliest(): void {
    const worklist = this.busy[this.busy.length - 1]
    let entry: Pending
    do {
      entry = worklist.pop()
      this.imply(this.locations[entry.location], entry.time, entry.delta)
    } while (worklist.repeats(entry))
    if (worklist.size === 0) this.busy.pop()
  }

  private imply(location: Location, time: unknown, delta: number): void {
    if (location.implications.update(time, delta)) this.sweep.add(location.index)
  }

  /** The arc was tried on one time only when the graph was built, so that it advances is checked on each. */
  private defer({ outward, to }: Step, worklist: Worklist, before: unknown, time: unknown, delta: number): void {
    const key = outer(time, outward)
    if (!(worklist.level.timestamp.compare(outer(before, outward), key) < 0)) {
      throw new SummaryError(this.at.index, before, time)
    }
    if (worklist.size === 0) {
      const busy = this.busy
      let at = busy.length
      for (; at > 0 && busy[at - 1].level.depth > worklist.level.depth; at--) busy[at] = busy[at - 1]
      busy[at] = worklist
    }
    worklist.push({ key, time, location: to.index, delta })
  }

  private readonly ownTimes: FrontierListener<unknown> = {
    frontierChanged: (time, delta) => {
      this.outstanding += delta
      this.imply(this.at, time, delta)
    }
  }

  private readonly reachingTimes: FrontierListener<unknown> = {
    frontierChanged: (time, delta) => {
      const location = this.at
      if (!location.moved) {
        location.moved = true
        this.moved.push(location)
      }
      for (let i = 0; i < location.steps.length; i++) {
        const step = location.steps[i]
        const result = step.summary === undefined ? time : step.summary(time)
        if (result === undefined) continue
        if (step.worklist === undefined) this.imply(step.to, result, delta)
        else this.defer(step, step.worklist, time, result, delta)
      }
    }
  }
}
