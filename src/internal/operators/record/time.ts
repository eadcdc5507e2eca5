/** Operators that change records' times, or show them. */
import * as Schema from "effect/Schema"
import { type AnyStream, type Format, formatOf, type Stream } from "../../engine/graph/index.ts"
import { checkTime } from "../../engine/progress/index.ts"
import { unary } from "./builder.ts"
import { ownTimeOf } from "./eventTimes.ts"
import { retimedBeforeLosses } from "./lostTime.ts"
import { type Named } from "./record.ts"

/** A record's event time may be before the later time that it is given. */
export const retimed = (self: AnyStream): Format<unknown> => ({ ...formatOf(self), eventTime: undefined })

/** A record with its time. */
export interface Timed<A, T = number> {
  readonly time: T
  readonly record: A
}

export const withTime = <A, E, R, T>(self: Stream<A, E, R, T>): Stream<Timed<A, T>, E, R, T> => {
  const schema = self.schema && Schema.Struct({ time: self.timestamp.schema, record: self.schema })
  const ownTime = ownTimeOf(self)
  const output = { schema, eventTime: ownTime && "time" } as Format<Timed<A, T>>
  return unary(
    byTime(self),
    { name: "withTime", output, stateless: true },
    ({ input, output }) => () =>
      input.forEach((message) => {
        const { records, time } = message
        output.session(message).giveAll(
          records.map((record) => ({ time: ownTime?.(record, time) as T ?? time, record }))
        )
      })
  )
}

export const delay = (self: AnyStream, f: (record: unknown, time: unknown) => unknown, options?: Named): AnyStream => {
  const ownTime = ownTimeOf(self)
  return unary(
    // A function of the record alone may give a time before a lost event time, which only a lower bound allows.
    f.length > 1 ? byTime(self) : self,
    { name: options?.name ?? "delay", output: retimed(self), stateless: true },
    ({ context, input, output }) => () =>
      input.forEach((message) => {
        // Sorted, so that each time gets one batch.
        const timed = message.records.map((record) => ({
          time: checkTime(context.timestamp, f(record, ownTime?.(record, message.time) ?? message.time)),
          record
        }))
        timed.sort((a, b) => context.timestamp.compare(a.time, b.time))
        for (const { record, time } of timed) output.session(message, time).give(record)
      })
  )
}

/** The same records, each with its event time as its timestamp if it has one. */
export const atOwnTimes = <A, E, R, T, C>(self: Stream<A, E, R, T, C>): Stream<A, E, R, T, C> =>
  self.eventTime === undefined
    ? byTime(self)
    : delay(self, (_, time) => time, { name: "event time" }) as Stream<A, E, R, T, C>

/** The input of an operator that goes by time: each record has its event time, or had it made its timestamp in time. */
export const byTime = <S extends AnyStream>(self: S): S => retimedBeforeLosses(self, atOwnTimes)

export const delayBatch = (self: AnyStream, f: (time: unknown) => unknown, options?: Named): AnyStream => {
  const name = options?.name ?? "delayBatch"
  if (self.eventTime !== undefined) return delay(self, (_, time) => f(time), { name })
  return unary(
    byTime(self),
    { name, output: retimed(self), stateless: true },
    ({ context, input, output }) => () =>
      input.forEach((message) =>
        output.session(message, checkTime(context.timestamp, f(message.time))).giveContainer(message.container)
      )
  )
}
