import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Value from "../../../Value.ts"
import type { AnyStream } from "../../engine/graph/index.ts"
import { exactOrderOf, shapeOf, whyUnordered } from "../../value/index.ts"
import { type AnyKey, describeKey, rankOf } from "../aggregate/index.ts"
import { byTime, finishes, type MapOptions, ownTimeOf, type UnaryPorts, type Work } from "../record/index.ts"
import { type StateOptions, statesTable } from "./states.ts"

/** A state for each key, and how a record changes it. */
export interface StateMachineOptions<A, K, S, B, Old = never, Given = S> extends MapOptions<B>, StateOptions<S, Old> {
  readonly key: K
  readonly initial: (key: Key.Of<A, K>) => NoInfer<S>
  /** Gives the key's next state, or `undefined` to forget the key, and the records to send. It may change the state and give that. */
  readonly step: (state: NoInfer<Given>, record: A) => readonly [state: NoInfer<S> | undefined, records: Iterable<B>]
  /**
   * Orders the records of one time, which then wait until it is complete. Without it they are taken as they arrive,
   * which keeps only each worker's own order.
   */
  readonly by?: Key.Key<A> | undefined
}

export const stateMachine = (self: AnyStream, options: AnyOptions): AnyStream => {
  const name = options.name ?? "stateMachine"
  return Operator.checked(name, self, (): AnyStream => {
    const machine: Machine = {
      options,
      schema: self.schema ?? Value.Data,
      key: Key.resolve(options.key, self.schema),
      order: options.by === undefined ? undefined : orderBy(options.by, self),
      timeOf: ownTimeOf(self) ?? ((_, timestamp) => timestamp),
      meaning: { key: describeKey(options.key), by: describeKey(options.by), time: describeKey(self.eventTime) }
    }
    return Operator.unary(
      byTime(self),
      { name, contract: Exchange.byKey(options.key), output: { schema: options.schema } },
      (ports) => inTimeOrder(machine, ports)
    )
  })
}

type AnyOptions = StateMachineOptions<unknown, (record: unknown) => unknown, unknown, unknown, unknown>
type Order = (a: unknown, b: unknown) => number
type Ports = UnaryPorts<unknown, unknown, unknown, unknown, unknown>

interface Machine {
  readonly options: AnyOptions
  readonly schema: Schema.Schema<unknown>
  readonly key: Key.Resolved<unknown, unknown>
  readonly order: Order | undefined
  readonly timeOf: (record: unknown, timestamp: unknown) => unknown
  readonly meaning: Readonly<Record<string, string>>
}

const orderBy = (by: AnyKey, records: AnyStream): Order => {
  const { get, schema } = rankOf(by, records)
  const reason = whyUnordered(shapeOf(schema))
  if (reason !== undefined) throw new Error(`records cannot be sorted by ${describeKey(by)}: ${reason}`)
  const byRank = Value.order(schema)
  const byValue = exactOrderOf(shapeOf(records.schema))
  return (a, b) => byRank(get(a), get(b)) || byValue(a, b)
}

/** A record that waits, as it is stored. Its `position` keeps the order of arrival. */
interface Stored {
  readonly time: unknown
  readonly position: number
  readonly record: unknown
}

interface Waiting {
  readonly record: unknown
  readonly batch: Operator.HeldRows
  readonly row: number
}

/** The records of one time. */
interface Turn {
  records: Array<Waiting>
}

/** Steps the states through some records. */
const stepper = ({ key, meaning, options }: Machine, context: Ports["context"]) => {
  const { merge, migrate, state } = options
  const states = statesTable(
    context,
    { keySchema: key.schema, meaning, state, merge, migrate },
    { name: "states", fields: {} }
  )
  const pace = Operator.pace(context)
  return function*(records: ReadonlyArray<Waiting>, session: Operator.Session<unknown, unknown>): Work {
    for (const { batch, record, row } of records) {
      const known = states.size
      const id = states.add(key.get(record))
      const state = states.size > known ? options.initial(states.keyAt(id)) : states.get(id)
      const [next, results] = options.step(state, record)
      if (next === undefined) states.remove(id)
      else states.set(id, next)
      batch.remove(row)
      for (const result of results) {
        session.give(result)
        if (pace.isDue()) yield
      }
      if (pace.isDue()) yield
    }
  }
}

/** `timeAt` gives the time of the record at a position, and the same again later. */
type Hold = (
  records: ReadonlyArray<unknown>,
  timeAt: (row: number) => unknown,
  turnAt: (time: unknown) => Turn
) => void

/** Declares the records that wait, and gives the way to add to them. */
const holder = (machine: Machine, context: Ports["context"], restoredAt: (time: unknown) => Turn): Hold => {
  const { key, meaning, schema: record, timeOf } = machine
  const time = context.timestamp.schema
  const placement = { key: Key.make((entry: { readonly record: unknown }) => key.get(entry.record), key.schema) }
  let [arrivals, restored]: [number, Array<Stored>] = [0, []]
  const batches = context.batches<Stored>({
    name: "records",
    meaning,
    schema: Schema.Struct({ time, position: Schema.Int, record }),
    placement,
    restore: (rows) => rows.forEach((row) => restored.push(row))
  })
  const hold: Hold = (records, timeAt, turnAt) => {
    if (records.length === 0) return
    const first = arrivals
    const rowAt = (row: number): Stored => ({ time: timeAt(row), position: first + row, record: records[row] })
    const batch = batches.add({ length: records.length, rowAt })
    arrivals += records.length
    for (let row = 0; row < records.length;) {
      const time = timeAt(row)
      const waiting = turnAt(time).records
      do waiting.push({ record: records[row], batch, row })
      while (++row < records.length && timeAt(row) === time)
    }
  }
  context.formerState({
    name: "waiting",
    schema: Schema.Struct({ time, key: key.schema, record }),
    placement,
    restore: (entries) => {
      restored = entries.map(({ record, time }, position) => ({ time: timeOf(record, time), position, record }))
    }
  })
  context.onRestored(() => {
    const rows = restored.splice(0).sort((a, b) => a.position - b.position)
    hold(rows.map(({ record }) => record), (row) => rows[row].time, restoredAt)
  })
  return hold
}

const inTimeOrder = (machine: Machine, ports: Ports): Effect.Effect<Operator.Logic, never, Scope.Scope> => {
  const [{ order, timeOf }, { context, input, output }] = [machine, ports]
  const { timestamp } = context
  const pending = Operator.notificator(context, [input], output, (): Turn => ({ records: [] }))
  const step = stepper(machine, context)
  const hold = holder(machine, context, (time) => pending.restore(time))
  const isNext = (time: unknown): boolean =>
    order === undefined && timestamp.total &&
    input.frontier.elements.every((next) => timestamp.compare(next, time) === 0)

  let stepping: Work | undefined
  const drain = (capability: Operator.Capability<unknown>, turn: Turn): Work => {
    const { records } = turn
    turn.records = []
    if (order !== undefined) records.sort((a, b) => order(a.record, b.record))
    return stepping = step(records, output.session(capability))
  }

  let early: Work | undefined
  const logic = (): void => {
    if (early !== undefined && !finishes(context, early)) return
    early = undefined
    if (!pending.forEach(drain)) return
    input.forEach((message) => {
      const records = message.records.slice()
      const { time: timestamp } = message
      hold(records, (row) => timeOf(records[row], timestamp), (time) => pending.at(message, time))
    })
    // Nothing can come before the frontier's own time, so its records need not wait for it to end.
    const first = pending.first()
    if (first === undefined || !isNext(first.capability.time)) return
    early = drain(first.capability, first.state)
    if (finishes(context, early)) early = undefined
  }
  return Effect.as(Effect.addFinalizer(() => Effect.sync(() => stepping?.return())), logic)
}
