/**
 * Incremental reachability: from counts of times at locations, the frontier of every location.
 *
 * Invariant: a location's `implications` count its own minimal times, plus the frontier of each location one arc
 * before it carried over that arc, less what the worklists still hold. With the worklists empty, that has one solution,
 * because every cycle advances time.
 *
 * Changes are applied earliest time first, so a retraction goes round a loop before the later times that it supported
 * can renew each other. Nested scopes share the one graph: the deepest scope with work goes first, so to its parent a
 * scope acts like a single operator.
 */
import type { Frontier } from "../../Frontier.ts"
import { advancingArcs } from "./cycles.ts"
import { formatTime } from "./format.ts"
import { type FrontierListener, Tally } from "./tally.ts"
import type { Arc, Level, Topology } from "./topology.ts"
import { Worklist } from "./worklist.ts"

/** A summary broke its contract at a time that was not tried when the graph was built. */
export class SummaryError extends Error {
  readonly location: number

  constructor(location: number, before: unknown, after: unknown) {
    super(`its summary must advance time, but turned ${formatTime(before)} into ${formatTime(after)}`)
    this.location = location
  }
}

/** A time with a count at a location. */
export interface Pointstamp {
  readonly location: number
  readonly time: unknown
}

interface Location {
  readonly index: number
  readonly pointstamps: Tally<unknown>
  readonly implications: Tally<unknown>
  readonly worklist: Worklist
  readonly arcs: Array<Arc & { readonly mustAdvance: boolean }>
  updated: boolean
  moved: boolean
}

export class Tracker {
  private readonly topology: Topology
  private readonly locations: ReadonlyArray<Location>
  private readonly updated: Array<Location> = []
  private readonly moved: Array<Location> = []
  private readonly busy: Array<Worklist> = []
  /** How many times are in the locations' own frontiers. */
  private outstanding: number = 0
  /** The location being refreshed, for the two listeners. */
  private at: Location

  /** The topology must have no stuck cycle. */
  constructor(topology: Topology) {
    const worklists = new Map<Level, Worklist>(topology.levels.map((level) => [level, new Worklist(level)]))
    this.topology = topology
    this.locations = topology.levels.map((level, index) => ({
      index,
      pointstamps: new Tally(level.timestamp),
      implications: new Tally(level.timestamp),
      worklist: worklists.get(level)!,
      arcs: [],
      updated: false,
      moved: false
    }))
    this.at = this.locations[0]
    const advancing = advancingArcs(topology)
    for (const arc of topology.arcs) {
      const { from, summary, to } = arc
      this.locations[from].arcs.push({ from, to, summary, mustAdvance: advancing.has(arc) })
    }
  }

  /** No time is held anywhere, as of the last `propagate`. */
  get isDrained(): boolean {
    return this.outstanding === 0
  }

  /** A live view, which changes only in `propagate`. */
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

  /** Applies the updates, and reports each location whose frontier may have moved. */
  propagate(onMoved: (location: number) => void): void {
    for (let location = this.updated.pop(); location !== undefined; location = this.updated.pop()) {
      location.updated = false
      this.at = location
      location.pointstamps.refresh(this.ownTimes)
    }
    while (this.busy.length > 0) this.applyNext()
    for (let location = this.moved.pop(); location !== undefined; location = this.moved.pop()) {
      location.moved = false
      onMoved(location.index)
    }
  }

  /** Every nonzero count. */
  *counts(): Iterable<Pointstamp & { readonly count: number }> {
    for (const { index, pointstamps } of this.locations) {
      for (const [time, count] of pointstamps.counts.entries()) yield { location: index, time, count }
    }
  }

  /** The pointstamps that a location's frontier comes from. */
  causes(location: number): Array<Pointstamp> {
    const arcsInto: Array<Array<Arc>> = this.locations.map(() => [])
    for (const arc of this.topology.arcs) arcsInto[arc.to].push(arc)
    const seen = this.locations.map(() => new Set<unknown>())
    const trail: Array<Pointstamp> = this.frontier(location).elements.map((time) => ({ location, time }))
    for (const { location, time } of trail) {
      const { timestamp } = this.topology.levels[location]
      for (const { from, summary } of arcsInto[location]) {
        for (const earlier of this.frontier(from).elements) {
          const result = summary === undefined ? earlier : summary(earlier)
          if (result === undefined || timestamp.compare(result, time) !== 0 || seen[from].has(earlier)) continue
          seen[from].add(earlier)
          trail.push({ location: from, time: earlier })
        }
      }
    }
    return trail.filter(({ location, time }) => this.locations[location].pointstamps.counts.get(time) > 0)
  }

  private applyNext(): void {
    const busy = this.busy
    const worklist = busy[busy.length - 1]
    const entry = worklist.pop()
    let delta = entry.delta
    while (worklist.repeats(entry)) delta += worklist.pop().delta
    if (worklist.size === 0) busy.pop()
    if (delta === 0) return
    const location = this.at = this.locations[entry.location]
    location.implications.update(entry.time, delta)
    location.implications.refresh(this.reachingTimes)
  }

  /** `busy` holds the worklists that are not empty, deepest last. */
  private enqueue(location: number, time: unknown, delta: number): void {
    const { worklist } = this.locations[location]
    if (worklist.size === 0) {
      const busy = this.busy
      let at = busy.length
      for (; at > 0 && busy[at - 1].level.depth > worklist.level.depth; at--) busy[at] = busy[at - 1]
      busy[at] = worklist
    }
    worklist.push({ time, location, delta })
  }

  private readonly ownTimes: FrontierListener<unknown> = {
    frontierChanged: (time, delta) => {
      this.outstanding += delta
      this.enqueue(this.at.index, time, delta)
    }
  }

  private readonly reachingTimes: FrontierListener<unknown> = {
    frontierChanged: (time, delta) => {
      const location = this.at
      if (!location.moved) {
        location.moved = true
        this.moved.push(location)
      }
      for (let i = 0; i < location.arcs.length; i++) {
        const { mustAdvance, summary, to } = location.arcs[i]
        const result = summary === undefined ? time : summary(time)
        if (result === undefined) continue
        if (mustAdvance && !(location.implications.timestamp.compare(time, result) < 0)) {
          throw new SummaryError(location.index, time, result)
        }
        this.enqueue(to, result, delta)
      }
    }
  }
}
