/** Timed inputs: batches that arrive out of order, and the source that plays them. */
import * as Arbitrary from "effect/Arbitrary"
import * as Schema from "effect/Schema"
import { antichain } from "../../Frontier.ts"
import type { Stream } from "../engine/graph/index.ts"
import { capabilitySet, isTime, millisOf, source, type SourceOptions } from "../operators/record/index.ts"

/** Batches in the order in which they arrive. Their times may repeat, and go back. */
export type TimedInput<A, T = number> = ReadonlyArray<{ readonly time: T; readonly records: ReadonlyArray<A> }>

/** The shape of generated inputs. */
export interface TimedInputOptions<A> {
  /** Where records come from, instead of the Schema. */
  readonly records?: Arbitrary.Arbitrary<A> | undefined
  /** How far a batch's time may be behind the latest so far. The default is 3, and 0 keeps them in order. */
  readonly disorder?: number | undefined
}

export const between = (minimum: number, maximum: number): Arbitrary.Arbitrary<number> =>
  Arbitrary.schema(Schema.Int.check(Schema.isBetween({ minimum, maximum })))

/**
 * Inputs at small times from 0, split into batches anywhere, empty ones included. Some records are repeated in later
 * batches, so that keys meet even where the Schema allows very many.
 */
export const timedInput = <A>(
  schema: Schema.Schema<A>,
  { disorder = 3, records }: TimedInputOptions<A> = {}
): Arbitrary.Arbitrary<TimedInput<A>> => {
  const batch = Arbitrary.all({
    advance: between(0, 2),
    lateness: between(0, disorder),
    fresh: Arbitrary.array(records ?? Arbitrary.schema(schema) as Arbitrary.Arbitrary<A>),
    repeats: Arbitrary.array(between(0, 99), { maxLength: 3 })
  })
  return Arbitrary.map(Arbitrary.array(batch), (batches) => {
    const seen: Array<A> = []
    let latest = 0
    return batches.map(({ advance, fresh, lateness, repeats }) => {
      seen.push(...fresh)
      latest += advance
      const repeated = seen.length === 0 ? [] : repeats.map((index) => seen[index % seen.length])
      return { time: Math.max(0, latest - lateness), records: [...fresh, ...repeated] }
    })
  })
}

/** Each record at its own event time. One that has no valid time is left out, as a source would reject it. */
export const byEventTime = <A>(input: TimedInput<A>, timeOf: (record: A) => unknown): TimedInput<A> =>
  input.flatMap(({ records }) => records.map((record) => ({ time: millisOf(timeOf(record)), records: [record] })))
    .filter(({ time }) => isTime(time))

/**
 * The same batches, each at the least event time that it holds. With `nearlySorted`, the records are first dealt out
 * again, earlier ones to the batches of earlier times, so that event time advances while the input is played.
 */
export const stamped = <A>(
  input: TimedInput<A>,
  timeOf: (record: A) => unknown,
  nearlySorted: boolean
): TimedInput<A> => {
  const batches = input.map((batch) => byEventTime([batch], timeOf))
  if (nearlySorted) {
    const sorted = batches.flat().sort((a, b) => a.time - b.time)
    for (const at of [...input.keys()].sort((a, b) => input[a].time - input[b].time)) {
      batches[at] = sorted.splice(0, batches[at].length)
    }
  }
  return batches.filter((batch) => batch.length > 0).map((batch) => ({
    time: batch.reduce((least, { time }) => Math.min(least, time), Infinity),
    records: batch.flatMap(({ records }) => records)
  }))
}

/**
 * Plays an input. The batches are dealt out to the workers in turn. Each sends one at a time, and then advances as far
 * as the rest of its share allows.
 */
export const fromTimedInput = <A, T = number, C = unknown>(
  input: TimedInput<A, NoInfer<T>>,
  { container, eventTime, name = "fromTimedInput", schema, timestamp }: SourceOptions<A, T, C> & {
    /** The field that holds each record's event time, which must not be before the time of its batch. */
    readonly eventTime?: keyof NoInfer<A> & string | undefined
  } = {}
): Stream<A, never, never, T, C> =>
  source({ name, timestamp, output: { schema, container, eventTime } }, ({ context, output }) => {
    const capabilities = capabilitySet(context, output)
    let left: Array<number> = []
    const take = (indexes: Iterable<number>): void => {
      left = [...indexes].sort((a, b) => a - b)
      capabilities.downgrade([])
      for (const time of antichain(context.timestamp, left.map((index) => input[index].time))) {
        const capability = output.initial(time)
        capabilities.insert(capability)
        capability.drop()
      }
    }
    take([...input.keys()].filter((index) => index % context.peers === context.worker))
    context.state({ name: "remaining", schema: Schema.Int, placement: "anywhere", save: () => left, restore: take })
    return () => {
      if (left.length === 0) return
      const { records, time } = input[left.shift()!]
      output.session(capabilities.covering(time), time).giveAll(records)
      capabilities.downgrade(left.map((index) => input[index].time))
      context.activate()
    }
  })
