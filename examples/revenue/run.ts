/** Keeps the table `revenue` up to date, with checkpoints in the same database. */
import { PgClient } from "@effect/sql-pg"
import { Console, Effect, Layer, Redacted, Schedule } from "effect"
import { Stream } from "effect-dataflow"
import * as CheckpointSql from "effect-dataflow/CheckpointSql"
import * as Replication from "effect-dataflow/node/Replication"
import * as Postgres from "effect-dataflow/Postgres"
import { SqlClient } from "effect/sql/SqlClient"
import { randomUUID } from "node:crypto"
import { host, startPostgres } from "../servers.ts"
import { Revenue, revenueOf } from "./dataflow.ts"
import { makeShop, runShop } from "./demo.ts"

/** A server's databases share one list of slots, so the name has the database's number in it. */
const slotName = Effect.gen(function*() {
  const [{ name }] = yield* (yield* SqlClient)<{ name: string }>`
    SELECT 'revenue_' || oid AS name FROM pg_database WHERE datname = current_database()`
  return name
})

const isAway = (error: { readonly kind?: string; readonly cause?: unknown }): boolean =>
  error.kind === "Unreachable" || (error.kind === "Storage" && isAway(error.cause ?? {}))

/** While the server is away it tries again, each time from the last checkpoint. */
const keepUpToDate = (slot: string) =>
  Stream.runInto(revenueOf(slot), Postgres.upsertSink("revenue", Revenue, { key: "region" })).pipe(
    Effect.provide(CheckpointSql.layer("revenue", { every: "250 millis" })),
    Effect.tapError((error) => isAway(error) ? Console.error(`${error.message}; trying again`) : Effect.void),
    Effect.retry({ while: isAway, schedule: Schedule.spaced("1 second") })
  )

const dropAll = Effect.fnUntraced(function*(slot: string) {
  const sql = yield* SqlClient
  yield* Replication.drop(slot)
  const leases = yield* sql`SELECT WHERE to_regclass('dataflow_leases') IS NOT NULL`
  if (leases.length > 0) yield* sql`DELETE FROM dataflow_leases WHERE name = 'revenue'`
  yield* Console.error("The slot, the publication and the checkpoints are gone.")
})

const throwaway = Effect.gen(function*() {
  const password = randomUUID()
  const { port } = yield* Effect.acquireRelease(
    Effect.tryPromise({
      try: () => startPostgres({ password, settings: { wal_level: "logical" } }),
      catch: (error) => new Error(`${(error as Error).message}, or give --url`)
    }),
    (server) => Effect.promise(() => server.remove())
  )
  yield* Console.error(`A throwaway PostgreSQL is on port ${port}. Ctrl-C stops and removes it.`)
  return Redacted.make(`postgres://postgres:${password}@${host}:${port}/postgres`)
})

export const run = Effect.fnUntraced(
  function*(options: { url: Redacted.Redacted | undefined; demo: boolean; drop: boolean }) {
    const secret = options.url === undefined ? undefined : process.env.PGPASSWORD
    const url = options.url ?? (yield* throwaway)
    const server = {
      url,
      password: secret && URL.parse(Redacted.value(url))?.password === "" ? Redacted.make(secret) : undefined
    }
    const program = Effect.gen(function*() {
      const slot = yield* slotName
      if (options.drop) return yield* dropAll(slot)
      const demo = options.demo || options.url === undefined
      if (demo) yield* makeShop
      if (options.url !== undefined) {
        yield* Console.error(
          `Following the tables through the slot ${slot}. It holds the server's log between runs, until you run with --drop.`
        )
      }
      yield* demo ? Effect.raceFirst(keepUpToDate(slot), runShop) : keepUpToDate(slot)
    })
    yield* program.pipe(
      Effect.provide(Layer.provideMerge(PgClient.layer(server), Replication.layer(server))),
      // The client's own message says only which step failed.
      Effect.catchTag(
        "SqlError",
        ({ message, reason: { cause } }) =>
          Effect.fail(
            new Error(cause instanceof Error && cause.message !== "" ? `${message}: ${cause.message}` : message)
          )
      )
    )
  },
  Effect.scoped
)
