/**
 * The invariants of progress tracking, checked against what no real worker can see: the capabilities and queues of all
 * of them at once. Each check gives the first violation, in words.
 */
import { hasPassed } from "../../Frontier.ts"
import { Counts, formatTime } from "../engine/progress/index.ts"
import { details, type Instance } from "../engine/runtime/index.ts"

const formatFrontier = (times: ReadonlyArray<unknown>): string => `[${times.map(formatTime).join(", ")}]`

const place = ({ plan }: Instance, location: number): string => {
  const { node, outputs } = plan.operators[plan.owners[location]]
  return `${outputs.includes(location) ? "an output" : "an input"} of "${node.name}"`
}

/** Visits the capabilities, or the unread batches, that a worker has at a location. */
const eachHeld = (instance: Instance, location: number, visit: (time: unknown, count: number) => void): void => {
  const { inputs, outputs } = instance.operators[instance.plan.owners[location]]
  for (const { held, location: own } of outputs) {
    if (own === location) { for (const [time, count] of held.entries()) visit(time, count) }
  }
  for (const { channel: { edge, queue } } of inputs) {
    if (edge.location === location) { for (let i = 0; i < queue.size; i++) visit(queue.at(i).time, queue.at(i).count) }
  }
}

/** One dataflow, on all the workers that have started it. */
export class Audit {
  private readonly instances: Array<Instance> = []
  /** By location, each worker's frontiers as they were last seen. */
  private readonly seen: Map<Instance, Array<ReadonlyArray<unknown>>> = new Map()
  private readonly hasEnded: Set<Instance> = new Set()

  add(instance: Instance): void {
    this.instances.push(instance)
    this.seen.set(instance, instance.plan.owners.map((_, location) => instance.tracker.frontier(location).elements))
  }

  /** A run that has failed or been dropped owes nothing. */
  private get isAbandoned(): boolean {
    return this.instances.some(({ closed, tracker }) => closed && !tracker.isDrained)
  }

  /** A worker's frontiers only advance, and never past anything that any worker holds. */
  frontiers(instance: Instance): string | undefined {
    if (this.isAbandoned) return undefined
    const seen = this.seen.get(instance)!
    for (let location = 0; location < seen.length; location++) {
      const [before, now] = [seen[location], instance.tracker.frontier(location).elements]
      if (before === now) continue
      seen[location] = now
      const { timestamp } = instance.plan.topology.levels[location]
      let problem = now.some((time) => hasPassed(timestamp, before, time))
        ? `went back from ${formatFrontier(before)} to ${formatFrontier(now)}`
        : undefined
      for (const peer of this.instances) {
        eachHeld(peer, location, (time) => {
          if (!hasPassed(timestamp, now, time)) return
          problem ??= `is ${formatFrontier(now)}, but worker ${peer.worker} still has time ${formatTime(time)} there`
        })
      }
      if (problem !== undefined) {
        return `the frontier of ${place(instance, location)} on worker ${instance.worker} ${problem}`
      }
    }
    return undefined
  }

  /** When all is idle nothing is on its way, so every worker's counts are the true ones. */
  counts(): string | undefined {
    const { instances } = this
    if (this.isAbandoned || instances.length < instances[0].peers) return undefined
    // A worker tells the others of its first counts only once it has begun.
    if (instances.some(({ building }) => building)) return undefined
    for (const instance of instances) {
      const excess = instance.plan.topology.levels.map(({ timestamp }) => new Counts(timestamp))
      for (const { count, location, time } of instance.tracker.counts()) excess[location].update(time, count)
      for (const [location, counts] of excess.entries()) {
        for (const peer of instances) eachHeld(peer, location, (time, count) => counts.update(time, -count))
        if (counts.isEmpty) continue
        const [[time, count]] = counts.entries()
        return `counts do not balance: at ${place(instance, location)}, worker ${instance.worker}'s count for time `
          + `${formatTime(time)} is out by ${count}`
      }
    }
    return undefined
  }

  /** A worker that finds the dataflow drained is right: no worker has a capability or a record left. */
  ending(instance: Instance): string | undefined {
    if (this.hasEnded.has(instance) || !instance.tracker.isDrained || this.isAbandoned) return undefined
    const isFirst = this.hasEnded.add(instance).size === 1
    const [leak] = isFirst ? this.holders() : []
    if (leak !== undefined) return `worker ${instance.worker} ended the dataflow, but ${leak}`
    const [left] = instance.tracker.counts()
    return left && `counts do not balance: worker ${instance.worker} ended with a count of ${left.count} for time `
        + `${formatTime(left.time)} at ${place(instance, left.location)}`
  }

  /** Who holds what, a line each. */
  holders(): Array<string> {
    return this.instances.flatMap((instance) =>
      details(instance).holdings.map(({ count, location, time, waiting }) =>
        `${place(instance, location)} on worker ${instance.worker} holds ${count} at time ${time}`
        + (waiting === undefined ? "" : ` (${waiting})`)
      )
    )
  }
}
