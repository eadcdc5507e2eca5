/** Timed inputs: batches that arrive out of order, and the source that plays them. */
import * as Arbitrary from "effect/Arbitrary"
import * as Schema from "effect/Schema"
import { antichain } from "../../Frontier.ts"
import type { Stream } from "../engine/graph/stream.ts"
import { source } from "../operators/record/builder.ts"
import { capabilitySet } from "../operators/record/capabilitySet.ts"
import type { SourceOptions } from "../operators/record/sources.ts"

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

/**
 * Plays an input. The batches are dealt out to the workers in turn. Each sends one at a time, and then advances as far
 * as the rest of its share allows.
 */
export const fromTimedInput = <A, T = number, C = unknown>(
  input: TimedInput<A, NoInfer<T>>,
  { container, name = "fromTimedInput", schema, timestamp }: SourceOptions<A, T, C> = {}
): Stream<A, never, never, T, C> =>
  source({ name, timestamp, output: { schema, container } }, ({ context, output }) => {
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
