/** Runs `totals` in a process of its own, which a test can kill or freeze. */
import { Console, Effect, Layer, Option, Schema, Stream as EffectStream } from "effect"
import { Checkpoint, Diagnostics, Stream, Worker } from "effect-dataflow"
import * as CheckpointSql from "effect-dataflow/CheckpointSql"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Cluster from "effect-dataflow/node/Cluster"
import * as Dashboard from "effect-dataflow/node/Dashboard"
import * as Files from "effect-dataflow/node/Files"
import * as Nats from "effect-dataflow/node/Nats"
import * as Postgres from "effect-dataflow/Postgres"
import { RunnerAddress } from "effect/cluster"
import { Revenue } from "../../examples/revenue/dataflow.ts"
import { type Args, postgresAt, Total, totals } from "./entry.ts"
import { followed, revenue } from "./revenueEntry.ts"
import { host } from "./servers.ts"

export type Extra = { file?: string; observed?: boolean; options?: Partial<Cluster.Options> }

export type Task =
  | { mode: "postgres"; postgres: number; database: string; args: typeof Args.Type; workers: number }
  | { mode: "nats"; nats: number; from: string; to: string; folder: string; workers: number }
  | { mode: "runner"; postgres: number; database: string; args: typeof Args.Type; port: number } & Extra
  | { mode: "revenue"; postgres: number; database: string; port: number }

const task: Task = JSON.parse(process.argv[2])
const checkpoints: Checkpoint.Options = { every: "40 millis" }

const clusterAt = (port: number) =>
  Cluster.layer({
    runnerAddress: Option.some(RunnerAddress.make(host, port)),
    shardsPerGroup: 12,
    shardLockExpiration: "4 seconds",
    shardLockRefreshInterval: "1300 millis",
    refreshAssignmentsInterval: "200 millis"
  })

const program = (): Effect.Effect<void, unknown> => {
  if (task.mode === "nats") {
    const slowly = Stream.mapEffect(
      Stream.fromSource(Nats.source(task.from, Schema.Int, { follow: false })),
      (n) => Effect.as(n % 50 === 0 ? Effect.sleep(10) : Effect.void, n),
      { schema: Schema.Int }
    )
    return Effect.provide(Stream.runInto(slowly, Nats.sink(task.to, Schema.Int)), [
      Worker.layerFibers(task.workers),
      CheckpointDirectory.layer(task.folder, checkpoints),
      Nats.layer({ servers: `${host}:${task.nats}` })
    ])
  }
  const database = postgresAt(task.postgres, task.database)
  if (task.mode === "revenue") {
    const keeping = Stream.runInto(revenue(task.database), Postgres.upsertSink("revenue", Revenue, { key: "region" }))
    const entry = new URL("./revenueEntry.ts", import.meta.url)
    return Cluster.run(keeping, { name: "revenue", entry, checkpoints }).pipe(
      Effect.provide([Layer.provideMerge(clusterAt(task.port), database), followed])
    )
  }
  const run = Stream.runInto(totals(task.args), Postgres.sink("totals", Total))
  if (task.mode === "postgres") {
    const layers = Layer.merge(Worker.layerFibers(task.workers), CheckpointSql.layer("totals", checkpoints))
    return Effect.provide(run, Layer.provideMerge(layers, database))
  }
  const chosen: Effect.Effect<void, unknown, Effect.Services<typeof run>> = task.file === undefined
    ? run
    : Stream.runInto(totals(task.args), Files.ndjsonSink(task.file, Total))
  const entry = new URL("./entry.ts", import.meta.url)
  const running = Cluster.run(chosen, { name: "totals", entry, checkpoints, ...task.options }).pipe(
    Effect.provide(Layer.provideMerge(clusterAt(task.port), database))
  )
  if (!task.observed) return running
  const report = ({ checkpoints, operators, status }: Diagnostics.Snapshot) => {
    const reading = Math.max(0, ...operators.map(({ workers }) => workers.filter((one) => one.recordsIn > 0).length))
    return Console.log(`${status}, ${reading} workers reading, checkpoints: ${checkpoints!.count > 0}`)
  }
  const reports = EffectStream.runForEach(Diagnostics.snapshots("200 millis"), Effect.forEach(report))
  return Effect.provide(Effect.raceFirst(running, Effect.asVoid(reports)), Dashboard.layer({ port: 0 }))
}

// It must not outlive the test, which holds the other end.
process.stdin.on("close", () => process.exit(2)).resume().unref()
const stop = new AbortController()
process.once("SIGTERM", () => stop.abort())
await Effect.runPromise(program(), { signal: stop.signal }).catch((error) => {
  console.log(String(error))
  process.exitCode = 1
})
