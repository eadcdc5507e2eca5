/** The logic of the per-time operators that see whole records: `accumulate` and `distinct`. */
import * as Schema from "effect/Schema"
import * as Operator from "../../../Operator.ts"
import type { AnyStream } from "../../engine/graph/index.ts"
import { hashInt32, keyGroups, workerOf } from "../../value/index.ts"
import { ownTimeOf } from "../record/index.ts"

type Time = unknown

type Ports = Operator.UnaryPorts<unknown, unknown, unknown, unknown, Time>

/** A key of the first key group, which worker 0 owns however many there are. */
const firstWorkersKey = (): number => {
  let key = 0
  while (workerOf(hashInt32(key), keyGroups) > 0) key++
  return key
}

/** A user's states, kept as they are, since they may be changed in place and be of any size. */
const accumulatorsOver = (states: Array<unknown>): Operator.Accumulators<unknown> => ({
  reserve(limit) {
    while (states.length < limit) states.push(undefined)
  },
  partial: (id) => states[id],
  mergePartial: (id, state) => void (states[id] = state),
  reset: (id) => void (states[id] = undefined)
})

interface Folding {
  readonly schema: Schema.Schema<unknown>
  readonly initial: () => unknown
  readonly add: (state: unknown, record: unknown) => unknown
}

/** All records are on worker 0. Each time is a section with one entry, under a key that brings it back there. */
export const folding = (self: AnyStream, { add, initial, schema }: Folding, ports: Ports): Operator.Logic => {
  const { context, input, output } = ports
  const [ownTime, key, label] = [ownTimeOf(self), firstWorkersKey(), context.timestamp.schema]
  const states: Array<unknown> = []
  const accumulators = accumulatorsOver(states)
  const folds = context.sectionedTable({ name: "folds", label, key: Schema.Int, value: schema, accumulators })
  const pending = Operator.notificator(context, [input], output, (time) => {
    const isNew = folds.findSection(time) === undefined
    const id = folds.section(time).add(key)
    if (isNew) states[id] = initial()
    return id
  })
  context.formerState({
    name: "folds",
    schema: Schema.Struct({ time: label, state: schema }),
    placement: "everywhere",
    restore: (entries) => {
      if (context.worker === 0) { for (const { state, time } of entries) states[folds.section(time).add(key)] = state }
    }
  })
  context.onRestored(() => folds.sections().forEach(({ label }) => pending.restore(label)))

  const emit = (capability: Operator.Capability<Time>, id: number): void => {
    const state = states[id]
    folds.sectionAt(id).drop()
    output.session(capability).give(state)
  }
  return () => {
    if (!pending.forEach(emit)) return
    input.forEach((message) => {
      const only = ownTime === undefined ? pending.at(message) : undefined
      for (const record of message.records) {
        const id = only ?? pending.at(message, ownTime!(record, message.time))
        folds.change(id)
        states[id] = add(states[id], record)
      }
    })
  }
}

/** Equal records are on one worker. Each time is a section, whose keys are the records that it has had. */
export const deduplicating = (self: AnyStream, schema: Schema.Schema<unknown>, ports: Ports): Operator.Logic => {
  const { context, input, output } = ports
  const [ownTime, label] = [ownTimeOf(self), context.timestamp.schema]
  const seen = context.sectionedTable({ name: "seen", label, key: schema, value: Schema.Null, initial: () => null })
  const pending = Operator.notificator(context, [input], output, (time) => seen.section(time))
  context.formerState({
    name: "seen",
    schema: Schema.Struct({ time: label, record: schema }),
    placement: { key: "record" },
    restore: (entries) =>
      entries.forEach(({ record, time }) => seen.section(ownTime?.(record, time) ?? time).add(record))
  })
  context.onRestored(() => seen.sections().forEach(({ label }) => pending.restore(label)))
  return () => {
    if (!pending.forEach((_, section) => section.drop())) return
    input.forEach((message) => {
      const session = output.session(message)
      const only = ownTime === undefined ? pending.at(message) : undefined
      for (const record of message.records) {
        const section = only ?? pending.at(message, ownTime!(record, message.time))
        const known = section.size
        const id = section.add(record)
        if (section.size > known) session.give(seen.keyAt(id))
      }
    })
  }
}
