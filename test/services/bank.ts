/** Follows a bank's tables in a process of its own, which a test can kill. */
import { BigDecimal, Effect, Layer, Schema } from "effect"
import { Aggregate, Collection, Dataflow, Stream, Worker } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Replication from "effect-dataflow/node/Replication"
import * as Postgres from "effect-dataflow/Postgres"
import { postgresAt } from "./entry.ts"
import { host } from "./servers.ts"

export interface Task {
  readonly port: number
  readonly database: string
  readonly folder: string
  readonly workers: number
  /** Makes a snapshot last long enough to be killed in. */
  readonly slow: boolean
}

const { database, folder, port, slow, workers }: Task = JSON.parse(process.argv[2])

const Account = Schema.Struct({ id: Schema.Int, branch: Schema.Int, balance: Schema.BigDecimal })
const Branch = Schema.Struct({ branch: Schema.Int, accounts: Schema.Int, balance: Schema.BigDecimal })
const Total = Schema.Struct({ one: Schema.Int, balance: Schema.BigDecimal })

const { current, savings } = Replication.tables("bank", { current: Account, savings: Account })
const accounts = Stream.tap(
  Collection.concat(current, savings),
  ([{ id }]) => slow && id % 100 === 0 ? Effect.sleep(20) : Effect.void
)
const balance = Aggregate.sum<typeof Account.Type, "balance">("balance")
const branches = Collection.aggregate(accounts, { key: "branch", aggregate: { accounts: Aggregate.count, balance } })
const total = Collection.map(
  Collection.aggregate(accounts, { aggregate: { balance } }),
  (sum) => ({ one: 1, ...sum }),
  {
    schema: Total
  }
)
// Every time passes through here, and not only those that a checkpoint ends on.
const audited = Stream.inspect(Collection.consolidate(total), ([{ balance }]) => {
  if (!BigDecimal.isZero(balance)) console.log(`unbalanced by ${BigDecimal.format(balance)}`)
})

// It must not outlive the test, which holds the other end.
process.stdin.on("close", () => process.exit(2)).resume().unref()
await Dataflow.run(Dataflow.make({
  sinks: {
    branches: Stream.writeTo(branches, Postgres.upsertSink("branches", Branch, { key: "branch" })),
    total: Stream.writeTo(audited, Postgres.upsertSink("total", Total, { key: "one" }))
  }
})).pipe(
  Effect.provide(Layer.mergeAll(
    Worker.layerFibers(workers),
    CheckpointDirectory.layer(folder, { every: "30 millis" }),
    Replication.layer({ host, port, database, username: "postgres" }),
    postgresAt(port, database)
  )),
  Effect.runPromise
).catch((error) => {
  console.log(String(error))
  process.exit(1)
})
