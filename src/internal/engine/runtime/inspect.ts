/** What one worker knows about its own share of a dataflow, as plain data. */
import { Counts, formatTime } from "../progress/index.ts"
import type { Holding, Statistics } from "./control.ts"
import type { Instance } from "./instance.ts"

export const holdings = ({ operators }: Instance): Array<Holding> =>
  operators.flatMap(({ inputs, node, outputs, slot }) => {
    const list = (location: number, counts: Counts<unknown>, paused: boolean): Array<Holding> =>
      [...counts.entries()].map(([time, count]) => ({
        location,
        time: formatTime(time),
        count,
        waiting: slot.blocked > 0 ? "backpressure" : paused ? "paused" : undefined
      }))
    const queued = inputs.flatMap(({ channel: { edge, queue }, paused }) => {
      const counts = new Counts(node.level.timestamp)
      for (let i = 0; i < queue.size; i++) counts.update(queue.at(i).time, queue.at(i).count)
      return list(edge.location, counts, paused)
    })
    return [...queued, ...outputs.flatMap(({ held, location }) => list(location, held, false))]
  })

/** By operator. */
export const statistics = ({ operators }: Instance): Array<Statistics> =>
  operators.map(({ declared: { measured }, inputs, slot: { busyMillis, recordsIn, recordsOut, stateSize } }) => ({
    recordsIn,
    recordsOut,
    busyMillis,
    stateSize: stateSize?.() ?? measured.reduce((sum, { size }) => sum + size, 0),
    stateBytes: measured.reduce((sum, { bytes }) => sum + bytes, 0),
    queued: inputs.reduce((sum, { channel }) => sum + channel.queue.size, 0)
  }))
