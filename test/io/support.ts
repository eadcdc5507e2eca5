import type { Scope } from "effect"
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Source } from "effect-dataflow"
import { Event } from "../operators/window/oracle.ts"
import { at } from "../operators/window/support.ts"
import { deployment } from "../support/deployments.ts"

/** Every container, on one worker and on three. */
export const onOneAndThree = async <E>(
  check: (workers: number) => Effect.Effect<unknown, E, Scope.Scope>
) => {
  for (const container of ["array", "columnar"] as const) {
    for (const workers of [1, 3]) {
      await Effect.runPromise(Effect.provide(Effect.scoped(check(workers)), deployment(container, workers)))
        .catch((error) => {
          throw new Error(`${container}, ${workers} workers: ${error?.message ?? error}`, { cause: error })
        })
    }
  }
}

export const range = (length: number, from = 0, step = 1) => Array.from({ length }, (_, i) => from + i * step)

/** The partitions are lists of times, which a test may change. A record's user is its partition. */
export const logs = (partitions: Map<string, ReadonlyArray<number>>, chunkSize = 2) =>
  Source.make<Event, number>({
    name: "logs",
    schema: Event,
    position: Schema.Int,
    partitions: Effect.sync(() => [...partitions.keys()]),
    read: (name, { from = 0 }) =>
      EffectStream.suspend(() => {
        const times = partitions.get(name)!
        return EffectStream.fromIterable(range(Math.ceil((times.length - from) / chunkSize), from, chunkSize), {
          chunkSize: 1
        }).pipe(EffectStream.map((start) => {
          const records = times.slice(start, start + chunkSize).map((time) => at(time, name))
          return { records, position: start + records.length }
        }))
      })
  })
