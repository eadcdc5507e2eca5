/**
 * Reachability where times are plain numbers and every arc leads to a later location, as in any dataflow without a loop.
 *
 * A frontier is then one number: the least of the location's own times and of the frontiers one arc before it. No time
 * can support itself, so nothing needs counting along the way, and one ascending pass settles every location.
 */
import type { Frontier } from "../../../Frontier.ts"
import * as Timestamp from "../../../Timestamp.ts"
import { Counts } from "./counts.ts"
import type { Pointstamp, Reachability } from "./reachability.ts"
import { Sweep } from "./sweep.ts"
import type { Topology } from "./topology.ts"

interface Step {
  readonly from: Location
  readonly summary: Timestamp.Summary<number> | undefined
}

const nothing: ReadonlyArray<number> = []

class Location implements Frontier<number> {
  readonly counts: Counts<number> = new Counts(Timestamp.number)
  readonly before: Array<Step> = []
  readonly after: Array<number> = []
  /** Whether it had a time of its own at the last `propagate`. */
  holds: boolean = false
  /** `NaN` if the frontier is empty, as that is at or before no time. */
  least: number = NaN
  snapshot: ReadonlyArray<number> | undefined = undefined

  get elements(): ReadonlyArray<number> {
    return this.snapshot ??= this.isEmpty ? nothing : [this.least]
  }

  get isEmpty(): boolean {
    return this.least !== this.least
  }

  hasPassed(time: number): boolean {
    return !(this.least <= time)
  }
}

export class ForwardTracker implements Reachability {
  private readonly locations: ReadonlyArray<Location>
  /** The locations whose frontiers may have moved. */
  private readonly sweep: Sweep
  /** How many locations hold a time. */
  private holding: number = 0

  static suits({ arcs, levels }: Topology): boolean {
    return levels.every(({ timestamp }) => timestamp === Timestamp.number) && arcs.every(({ from, to }) => from < to)
  }

  constructor({ arcs, levels }: Topology) {
    const locations = this.locations = levels.map(() => new Location())
    this.sweep = new Sweep(levels.length)
    for (const { from, summary, to } of arcs) {
      locations[from].after.push(to)
      locations[to].before.push({ from: locations[from], summary: summary as Step["summary"] })
    }
  }

  get isDrained(): boolean {
    return this.holding === 0
  }

  frontier(location: number): Frontier<unknown> {
    return this.locations[location]
  }

  update(location: number, time: unknown, delta: number): void {
    this.locations[location].counts.update(time as number, delta)
    this.sweep.add(location)
  }

  propagate(onMoved: (location: number) => void): void {
    const { locations, sweep } = this
    for (let index = sweep.take(); index >= 0; index = sweep.take()) {
      const location = locations[index]
      const { after, before } = location
      let least = location.counts.firstPositive() ?? NaN
      const holds = least === least
      this.holding += +holds - +location.holds
      location.holds = holds
      for (let i = 0; i < before.length; i++) {
        const { from, summary } = before[i]
        const time = summary === undefined || from.isEmpty ? from.least : summary(from.least) ?? NaN
        if (time < least || least !== least) least = time
      }
      if (least === location.least || (least !== least && location.isEmpty)) continue
      location.least = least
      location.snapshot = undefined
      for (let i = 0; i < after.length; i++) sweep.add(after[i])
      onMoved(index)
    }
  }

  *counts(): Iterable<Pointstamp & { readonly count: number }> {
    for (const [location, { counts }] of this.locations.entries()) {
      for (const [time, count] of counts.entries()) yield { location, time, count }
    }
  }

  countAt(location: number, time: unknown): number {
    return this.locations[location].counts.get(time as number)
  }
}
