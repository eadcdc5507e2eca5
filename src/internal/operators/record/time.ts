/** Operators that change records' times, or show them. */
import { dual } from "effect/Function"
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import type { Capability, Session } from "../../engine/graph/handles.ts"
import type { Format } from "../../engine/graph/node.ts"
import { type AnyStream, formatOf, isStream, type Stream } from "../../engine/graph/stream.ts"
import { checkTime } from "../../engine/progress/checkTime.ts"
import { binary, unary } from "./builder.ts"
import { notificator } from "./notificator.ts"
import { isDataFirst, type Named } from "./record.ts"

/** A record's event time may be before the later time that it is given. */
const retimed = (self: AnyStream): Format<unknown> => ({ ...formatOf(self), eventTime: undefined })

/** A record with its time. */
export interface Timed<A, T = number> {
  readonly time: T
  readonly record: A
}

/** Pairs each record with its time. */
export const withTime = <A, E, R, T>(self: Stream<A, E, R, T>): Stream<Timed<A, T>, E, R, T> => {
  const schema = self.schema && Schema.Struct({ time: self.timestamp.schema, record: self.schema })
  const output = { schema } as Format<Timed<A, T>>
  return unary(
    self,
    { name: "withTime", output, stateless: true },
    ({ input, output }) => () =>
      input.forEach((message) => {
        const { records, time } = message
        output.session(message).giveAll(records.map((record) => ({ time, record })))
      })
  )
}

/** Moves each record to the time that `f` gives, which must not be before its own. */
export const delay: {
  <A, T>(
    f: (record: NoInfer<A>, time: NoInfer<T>) => NoInfer<T>,
    options?: Named
  ): <E, R, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    f: (record: A, time: T) => NoInfer<T>,
    options?: Named
  ): Stream<A, E, R, T, C>
} = dual(
  isDataFirst,
  (self: AnyStream, f: (record: unknown, time: unknown) => unknown, options?: Named): AnyStream =>
    unary(
      self,
      { name: options?.name ?? "delay", output: retimed(self), stateless: true },
      ({ context, input, output }) => () =>
        input.forEach((message) => {
          // Sorted, so that each time gets one batch.
          const timed = message.records.map((record) => ({
            time: checkTime(context.timestamp, f(record, message.time)),
            record
          }))
          timed.sort((a, b) => context.timestamp.compare(a.time, b.time))
          for (const { record, time } of timed) output.session(message, time).give(record)
        })
    )
)

/** Moves each batch to the time that `f` gives, which must not be before its own. */
export const delayBatch: {
  <T>(
    f: (time: NoInfer<T>) => NoInfer<T>,
    options?: Named
  ): <A, E, R, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(self: Stream<A, E, R, T, C>, f: (time: T) => NoInfer<T>, options?: Named): Stream<A, E, R, T, C>
} = dual(
  isDataFirst,
  (self: AnyStream, f: (time: unknown) => unknown, options?: Named): AnyStream =>
    unary(
      self,
      { name: options?.name ?? "delayBatch", output: retimed(self), stateless: true },
      ({ context, input, output }) => () =>
        input.forEach((message) =>
          output.session(message, checkTime(context.timestamp, f(message.time))).giveContainer(message.container)
        )
    )
)

/** A batch that waits for a tick. */
interface Held {
  readonly capability: Capability<unknown>
  records(): ReadonlyArray<unknown>
  /** Sends it, and lets go of it. */
  send(session: Session<unknown, unknown>): void
}

/**
 * Holds each batch until `clock` has a record, on any worker, at its time or later, and moves it to the first such time.
 * A batch that no tick follows keeps its own time, and goes when the clock ends.
 */
export const reclock: {
  <E2, R2, T>(
    clock: Stream<unknown, E2, R2, T>,
    options?: Named
  ): <A, E, R, C>(self: Stream<A, E, R, T, C>) => Stream<A, E | E2, R | R2, T, C>
  <A, E, R, T, C, E2, R2>(
    self: Stream<A, E, R, T, C>,
    clock: Stream<unknown, E2, R2, NoInfer<T>>,
    options?: Named
  ): Stream<A, E | E2, R | R2, T, C>
} = dual((args) => isStream(args[1]), (self: AnyStream, clock: AnyStream, options?: Named): AnyStream => {
  const name = options?.name ?? "reclock"
  const ticks = unary(
    clock,
    { name: `${name} ticks`, output: { schema: Schema.Null }, stateless: true },
    ({ input, output }) => () => input.forEach((message) => output.session(message).give(null))
  )
  return binary(
    self,
    ticks,
    { name, contracts: { right: Exchange.broadcast }, output: retimed(self) },
    ({ context, left, output, right }) => {
      const { timestamp } = context
      const waiting = notificator(context, [left, right], output)
      let held: Array<Held> = []
      const send = (ready: (batch: Held) => boolean, time: unknown): void => {
        const batches = held.filter(ready)
        held = held.filter((batch) => !ready(batch))
        for (const { capability, send } of batches) {
          send(output.session(capability, time))
          capability.drop()
        }
      }
      if (self.schema !== undefined) {
        context.state({
          name: "batches",
          schema: Schema.Struct({ time: timestamp.schema, records: Schema.Array(self.schema) }),
          placement: "anywhere",
          save: () => held.map(({ capability, records }) => ({ time: capability.time, records: records() })),
          restore: (entries) =>
            held = entries.map(({ records, time }): Held => ({
              capability: output.initial(time),
              records: () => records,
              send: (session) => session.giveAll(records)
            }))
        })
        context.state({
          name: "ticks",
          schema: timestamp.schema,
          placement: "everywhere",
          save: () => [...waiting.entries()].map(([time]) => time),
          restore: (times) => times.forEach((time) => waiting.restore(time))
        })
      }
      return () => {
        left.forEach((message) => {
          const [container, release] = [message.container, message.keep()]
          held.push({
            capability: output.retain(message),
            records: () => left.containerType.read!(container),
            send(session) {
              session.giveContainer(container)
              release()
            }
          })
        })
        right.forEach((message) => waiting.at(message))
        waiting.forEach(({ time }) => send((batch) => timestamp.lessEqual(batch.capability.time, time), time))
        if (right.frontier.isEmpty && waiting.size === 0) send(() => true, undefined)
      }
    }
  )
})
