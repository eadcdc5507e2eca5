/** A job whose output is wrong if a record or a piece of state is lost or counted twice. */
import { PgClient } from "@effect/sql-pg"
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Job, Source, Stream, Worker } from "effect-dataflow"
import { existsSync } from "node:fs"
import { host } from "./servers.ts"

export const Total = Schema.Struct({ n: Schema.Int, key: Schema.Int, total: Schema.Int })
export type Total = typeof Total.Type

const Event = Schema.Struct({ n: Schema.Int, key: Schema.Int })
const KEYS = 7
const PARTITIONS = 3
const CHUNK = 5

export const Args = Schema.Struct({
  count: Schema.Int,
  /** Milliseconds between chunks, unless the file `hurry` exists. */
  pause: Schema.Int,
  hurry: Schema.String
})

const numbers = ({ count, hurry, pause }: typeof Args.Type) =>
  Source.make({
    name: "numbers",
    schema: Event,
    position: Schema.Int,
    partitions: Effect.succeed(Array.from({ length: PARTITIONS }, (_, i) => `${i}`)),
    read: (partition, { from = Number(partition) }: { readonly from: number | undefined }) =>
      EffectStream.unfold(from, (start) => {
        if (start >= count) return Effect.undefined
        const records = Array.from({ length: CHUNK }, (_, i) => start + i * PARTITIONS).filter((n) => n < count)
          .map((n) => ({ n, key: n % KEYS }))
        const position = start + CHUNK * PARTITIONS
        return Effect.as(
          existsSync(hurry) ? Effect.void : Effect.sleep(pause),
          [{ records, position }, position] as const
        )
      })
  })

export const totals = Job.make("totals", {
  args: Args,
  dataflow: (args) =>
    Stream.fromSource(numbers(args), { eventTime: "n" }).pipe(
      Stream.delay(({ n }) => n),
      Stream.stateMachine({
        key: "key",
        state: Schema.Int,
        initial: () => 0,
        step: (sum, { key, n }) => [sum + n, [{ n, key, total: sum + n }]],
        schema: Total
      })
    )
})

export const expectedTotals = (count: number): Array<Total> => {
  const sums = Array.from({ length: KEYS }, () => 0)
  return Array.from({ length: count }, (_, n) => ({ n, key: n % KEYS, total: sums[n % KEYS] += n }))
}

export const postgresAt = (port: number, database: string = "postgres") =>
  PgClient.layer({ host, port, database, username: "postgres" })

export default Worker.entry({ jobs: [totals] })
