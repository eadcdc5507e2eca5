/** What a worker asks of progress tracking: from counts of times at locations, the frontier of every location. */
import type { Frontier } from "../../../Frontier.ts"
import type { Arc, Topology } from "./topology.ts"

/** A time with a count at a location. */
export interface Pointstamp {
  readonly location: number
  readonly time: unknown
}

export interface Reachability {
  /** No time is held anywhere, as of the last `propagate`. */
  readonly isDrained: boolean
  /** A live view, which changes only in `propagate`. */
  frontier(location: number): Frontier<unknown>
  update(location: number, time: unknown, delta: number): void
  /** Applies the updates, and reports each location whose frontier may have moved. */
  propagate(onMoved: (location: number) => void): void
  /** Every nonzero count. */
  counts(): Iterable<Pointstamp & { readonly count: number }>
  countAt(location: number, time: unknown): number
}

/** A pointstamp that holds a frontier back, and the next that it leads to on a shortest way there. */
export interface Trail extends Pointstamp {
  readonly next?: Trail
}

/** The pointstamps that a location's frontier comes from. */
export const causesOf = ({ arcs, levels }: Topology, tracker: Reachability, location: number): Array<Trail> => {
  const arcsInto: Array<Array<Arc>> = levels.map(() => [])
  for (const arc of arcs) arcsInto[arc.to].push(arc)
  const seen = levels.map(() => new Set<unknown>())
  const trails: Array<Trail> = tracker.frontier(location).elements.map((time) => ({ location, time }))
  for (const next of trails) {
    const { timestamp } = levels[next.location]
    for (const { from, summary } of arcsInto[next.location]) {
      for (const earlier of tracker.frontier(from).elements) {
        const result = summary === undefined ? earlier : summary(earlier)
        if (result === undefined || timestamp.compare(result, next.time) !== 0 || seen[from].has(earlier)) continue
        seen[from].add(earlier)
        trails.push({ location: from, time: earlier, next })
      }
    }
  }
  return trails.filter(({ location, time }) => tracker.countAt(location, time) > 0)
}
