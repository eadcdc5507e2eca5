/** What one worker knows about its own share of a dataflow, as plain data. */
import { antichain } from "../../../Frontier.ts"
import { Counts, formatTime } from "../progress/index.ts"
import type { Instance } from "./instance.ts"
import type { Operator } from "./operator.ts"
import { clock } from "./pacing.ts"
import type { Details, Holding, OperatorStatistics, Statistics } from "./statistics.ts"

/** An operator that is only held for a checkpoint is not waiting for a reader. */
const waitingOf = ({ slot }: Operator, paused: boolean): Holding["waiting"] =>
  slot.pressure.running > 0 ? "backpressure" : paused ? "paused" : undefined

const holdingsOf = ({ plan }: Instance, operator: Operator): Array<Holding> => {
  const { inputs, outputs } = operator
  const list = (location: number, counts: Counts<unknown>, paused: boolean): Array<Holding> =>
    antichain(counts.timestamp, Array.from(counts.entries(), ([time]) => time)).map((time) => ({
      location,
      time: formatTime(time),
      count: counts.get(time),
      waiting: waitingOf(operator, paused)
    }))
  const queued = inputs.flatMap(({ channel: { edge, queue }, paused }) => {
    const counts = new Counts(plan.topology.levels[edge.location].timestamp)
    for (let i = 0; i < queue.size; i++) counts.update(queue.at(i).time, queue.at(i).count)
    return list(edge.location, counts, paused)
  })
  return [...queued, ...outputs.flatMap(({ held, location }) => list(location, held, false))]
}

export const details = (instance: Instance): Details => ({
  holdings: instance.operators.flatMap((operator) => holdingsOf(instance, operator)),
  sources: instance.operators.flatMap(({ slot }) => slot.source?.details() ?? [])
})

const statisticsOf = (operator: Operator): OperatorStatistics => {
  const { declared: { measured }, inputs, slot } = operator
  return {
    recordsIn: slot.recordsIn,
    recordsOut: slot.recordsOut,
    busyMillis: slot.busyMillis + slot.effects.millis,
    blockedMillis: slot.pressure.millis,
    queued: inputs.reduce((sum, { channel }) => sum + channel.queue.size, 0),
    stateSize: slot.stateSize?.() ?? measured.reduce((sum, { size }) => sum + size, 0),
    stateBytes: measured.reduce((sum, { bytes }) => sum + bytes, 0),
    underWay: slot.effects.running,
    done: slot.effects.done,
    waiting: waitingOf(operator, inputs.length > 0 && inputs.every(({ paused }) => paused))
  }
}

export const statistics = ({ builtAt, inputs, operators }: Instance): Statistics => ({
  operators: operators.map(statisticsOf),
  edges: inputs.map(({ channel: { queue }, records }) => ({ records, queued: queue.size })),
  sources: operators.flatMap(({ slot }) => slot.source?.statistics() ?? []),
  failed: operators.findIndex(({ slot }) => slot.hasFailed),
  elapsedMillis: clock.now() - builtAt
})
