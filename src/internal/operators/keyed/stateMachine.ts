import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Value from "../../../Value.ts"
import type { AnyStream, Stream } from "../../engine/graph/stream.ts"
import { type AnyKey, rankOf } from "../aggregate/column.ts"
import type { UnaryPorts } from "../record/builder.ts"
import type { MapOptions } from "../record/record.ts"
import { finishes, type Work } from "../record/work.ts"

/** A state for each key, and how a record changes it. */
export interface StateMachineOptions<A, K, S, B> extends MapOptions<B> {
  readonly key: K
  readonly state: Schema.Schema<S>
  readonly initial: (key: Key.Of<A, K>) => NoInfer<S>
  /** Gives the key's next state, or `undefined` to forget the key, and the records to send. */
  readonly step: (state: NoInfer<S>, record: A) => readonly [state: NoInfer<S> | undefined, records: Iterable<B>]
  /**
   * Orders the records of one time, which then wait until it is complete. Without it they are taken as they arrive,
   * which keeps only each worker's own order.
   */
  readonly by?: Key.Key<A> | undefined
}

/** Keeps a state for each key, and steps it through that key's records in order of time. */
export const stateMachine: {
  <A, const K extends Key.Key<A>, S, B>(
    options: StateMachineOptions<NoInfer<A>, K, S, B>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E, R, T>
  <A, E, R, T, const K extends Key.Key<A>, S, B>(
    self: Stream<A, E, R, T>,
    options: StateMachineOptions<NoInfer<A>, K, S, B>
  ): Stream<B, E, R, T>
} = dual(2, (self: AnyStream, options: AnyOptions): AnyStream => {
  const name = options.name ?? "stateMachine"
  return Operator.checked(name, self, (): AnyStream => {
    const key = Key.resolve(options.key, self.schema)
    const order = options.by === undefined ? undefined : orderBy(options.by, self)
    return Operator.unary(
      self,
      { name, contract: Exchange.byKey(options.key), output: { schema: options.schema } },
      (ports) => inTimeOrder(ports, self.schema ?? Value.Data, key, order, machines(options, key, ports.context))
    )
  })
})

type AnyOptions = StateMachineOptions<unknown, (record: unknown) => unknown, unknown, unknown>
type ResolvedKey = Key.Resolved<unknown, unknown>
type Order = (a: unknown, b: unknown) => number
type Apply = (records: ReadonlyArray<unknown>, session: Operator.Session<unknown, unknown>) => Work

const orderBy = (by: AnyKey, records: AnyStream): Order => {
  const { get, schema } = rankOf(by, records)
  const byRank = Value.order(schema)
  const byValue = Value.order(records.schema)
  return (a, b) => byRank(get(a), get(b)) || byValue(a, b)
}

const machines = (options: AnyOptions, key: ResolvedKey, context: Operator.Context<unknown>): Apply => {
  const keys = Key.index(key.schema)
  const states: Array<unknown> = []
  context.state({
    name: "states",
    schema: Schema.Struct({ key: key.schema, state: options.state }),
    placement: { key: "key" },
    save: () => {
      const entries: Array<{ key: unknown; state: unknown }> = []
      keys.forEach((key, id) => entries.push({ key, state: states[id] }))
      return entries
    },
    restore: (entries) => entries.forEach(({ key, state }) => states[keys.intern(key)] = state)
  })
  return function*(records, session) {
    let steps = 0
    for (const record of records) {
      const id = keys.intern(key.get(record))
      const [next, results] = options.step(
        states[id] === undefined ? options.initial(keys.keyAt(id)) : states[id],
        record
      )
      states[id] = next
      if (next === undefined) keys.remove(keys.keyAt(id))
      for (const result of results) {
        session.give(result)
        if (++steps % context.batchSize === 0) yield
      }
      if (++steps % context.batchSize === 0) yield
    }
  }
}

interface Waiting {
  records: Array<unknown>
  capability: Operator.Capability<unknown> | undefined
}

const inTimeOrder = (
  { context, input, output }: UnaryPorts<unknown, unknown, unknown, unknown, unknown>,
  record: Schema.Schema<unknown>,
  key: ResolvedKey,
  order: Order | undefined,
  apply: Apply
): Effect.Effect<Operator.Logic, never, Scope.Scope> => {
  const { timestamp } = context
  const pending = Operator.notificator(context, [input], output, (): Waiting => ({
    records: [],
    capability: undefined
  }))
  const isNext = (time: unknown): boolean =>
    order === undefined && timestamp.total &&
    input.frontier.elements.every((next) => timestamp.compare(next, time) === 0)

  context.state({
    name: "waiting",
    schema: Schema.Struct({ time: timestamp.schema, key: key.schema, record }),
    placement: { key: "key" },
    save: () =>
      Array.from(pending.entries()).flatMap(([time, { records }]) =>
        records.map((record) => ({ time, key: key.get(record), record }))
      ),
    restore: (entries) => {
      for (const { record, time } of entries) {
        const waiting = pending.restore(time)
        waiting.capability ??= output.initial(time)
        waiting.records.push(record)
      }
    }
  })

  let applying: Work | undefined
  function* drain(waiting: Waiting): Work {
    const { capability, records } = waiting
    if (capability === undefined) return
    applying = apply(order === undefined ? records : records.sort(order), output.session(capability))
    yield* applying
    capability.drop()
    waiting.records = []
    waiting.capability = undefined
  }

  let early: Work | undefined
  const logic = (): void => {
    if (early !== undefined && !finishes(context, early)) return
    early = undefined
    if (!pending.forEach((_, waiting) => drain(waiting))) return
    input.forEach((message) => {
      const waiting = pending.at(message)
      waiting.capability ??= output.retain(message)
      for (const record of message.records) waiting.records.push(record)
    })
    // Nothing can come before the frontier's own time, so its records need not wait for it to end.
    const [first] = pending.entries()
    if (first === undefined || !isNext(first[0])) return
    early = drain(first[1])
    if (finishes(context, early)) early = undefined
  }
  return Effect.as(Effect.addFinalizer(() => Effect.sync(() => applying?.return())), logic)
}
