import { Timestamp } from "effect-dataflow"
import { findStuckCycle } from "effect-dataflow/internal/engine/progress/cycles"
import { ForwardTracker } from "effect-dataflow/internal/engine/progress/forwardTracker"
import type { Arc, Level, Topology } from "effect-dataflow/internal/engine/progress/topology"
import { trackerOf } from "effect-dataflow/internal/engine/progress/tracker"
import { expect, it } from "vitest"
import { type Random, random } from "../../support/random.ts"
import { flatten } from "./graph.ts"

const nest = (coordinates: Array<number>) =>
  coordinates.reduce<unknown>((outer, inner, i) => i === 0 ? inner : [outer, inner], 0)
const before = (a: Array<number>, b: Array<number>) => a.every((coordinate, i) => coordinate <= b[i])

const root: Level = { timestamp: Timestamp.round, parent: undefined, depth: 0 }
const inside = (parent: Level): Level => ({
  timestamp: Timestamp.product(parent.timestamp, Timestamp.round),
  parent,
  depth: parent.depth + 1
})
const [left, right] = [inside(root), inside(root)]
const scopes = [root, left, right, inside(left)]

/** Any arcs at all within and between nested scopes, so some of the cycles are stuck. */
const generate = ({ below, list, pick }: Random): Topology => {
  const levels = Array.from({ length: 2 + below(9) }, () => pick(scopes))
  const arcs = list(30, () => [below(levels.length), below(levels.length)]).flatMap(([from, to]): Array<Arc> => {
    if (from === to) return []
    if (levels[to].parent === levels[from]) return [{ from, to, summary: (time) => [time, 0] }]
    if (levels[from].parent === levels[to]) return [{ from, to, summary: (time) => (time as Array<unknown>)[0] }]
    if (levels[from] !== levels[to]) return []
    const step = Array.from({ length: levels[from].depth + 1 }, () => below(3) === 0 ? 1 + below(2) : 0)
    return [{ from, to, summary: (time) => nest(flatten(time).map((coordinate, i) => coordinate + step[i])) }]
  })
  return { levels, arcs }
}

const plain: Level = { ...root, timestamp: Timestamp.number }

/** Numbered times and no loop. Some arcs delay, and some let nothing late through. */
const generateForward = ({ below, list }: Random): Topology => {
  const levels = Array.from({ length: 2 + below(40) }, () => plain)
  const arcs = list(60, () => [below(levels.length), below(levels.length)]).flatMap(([from, to]): Array<Arc> => {
    const [step, last] = [below(3), 2 + below(9)]
    const summary = (time: unknown) => (time as number) > last ? undefined : time as number + step
    return from < to ? [{ from, to, summary: step === 0 ? undefined : summary }] : []
  })
  return { levels, arcs }
}

/** Every time that can be had at each location, leaving out those after one that is already there. */
const bruteForce = ({ arcs, levels }: Topology, held: Array<[number, Array<number>]>) => {
  const reached = levels.map((): Array<Array<number>> => [])
  const visit = (location: number, time: Array<number>) => {
    if (reached[location].some((other) => before(other, time))) return
    reached[location] = [...reached[location].filter((other) => !before(time, other)), time]
    for (const { from, summary, to } of arcs) {
      const result = from !== location ? undefined : summary === undefined ? nest(time) : summary(nest(time))
      if (result !== undefined) visit(to, flatten(result))
    }
  }
  for (const [location, time] of held) visit(location, time)
  return reached.map((times) => times.map(String).sort())
}

/** A cycle is stuck when the zero time can come back to where it started unchanged. */
const hasStuckCycle = (topology: Topology) =>
  topology.levels.some((level, location) => {
    const zero = flatten(level.timestamp.initial)
    const next = topology.arcs.filter((arc) => arc.from === location)
      .map((arc): [number, Array<number>] => [arc.to, flatten(arc.summary!(nest(zero)))])
    return bruteForce(topology, next)[location].includes(String(zero))
  })

it("agrees with brute force on cycles and frontiers, across nested scopes and negative counts", () => {
  const seen = { stuck: 0, tracked: 0 }
  for (let seed = 0; seed < 1500; seed++) {
    const rng = random(seed)
    const isForward = seed % 10 === 0
    const topology = isForward ? generateForward(rng) : generate(rng)
    const stuck = !isForward && hasStuckCycle(topology)
    expect(findStuckCycle(topology) !== undefined, `seed ${seed}`).toBe(stuck)
    seen[stuck ? "stuck" : "tracked"]++
    if (stuck) continue

    const tracker = trackerOf(topology)
    expect(tracker instanceof ForwardTracker).toBe(isForward)
    const counts = new Map<string, number>()
    let last = bruteForce(topology, [])
    for (let step = 0; step < 12; step++) {
      rng.list(4, () => {
        const location = rng.below(topology.levels.length)
        const fresh = JSON.stringify([
          location,
          Array.from({ length: topology.levels[location].depth + 1 }, () => rng.below(4))
        ])
        const key = counts.size > 0 && rng.below(2) === 0 ? rng.pick([...counts.keys()]) : fresh
        const delta = rng.pick([-1, 1, 2, -(counts.get(key) ?? 0), -(counts.get(key) ?? 0)])
        counts.set(key, (counts.get(key) ?? 0) + delta)
        tracker.update(JSON.parse(key)[0], nest(JSON.parse(key)[1]), delta)
      })
      const moved = new Set<number>()
      tracker.propagate((location) => moved.add(location))
      const held = [...counts].filter(([, count]) => count > 0).map(([key]) => JSON.parse(key))
      const expected = bruteForce(topology, held)
      const actual = topology.levels.map((_, at) =>
        tracker.frontier(at).elements.map((time) => String(flatten(time))).sort()
      )
      expect(actual, `seed ${seed}, step ${step}`).toEqual(expected)
      expect(tracker.isDrained).toBe(held.length === 0)
      expect(expected.filter((times, at) => times.join(" ") !== last[at].join(" ") && !moved.has(at))).toEqual([])
      last = expected
    }
  }
  expect(Math.min(seen.stuck, seen.tracked)).toBeGreaterThan(300)
})
