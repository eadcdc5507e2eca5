import { Effect } from "effect"
import { Checkpoint, Stream } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import * as Postgres from "effect-dataflow/Postgres"
import { expect, it, onTestFinished, vi } from "vitest"
import { QUERY, Revenue } from "../../examples/revenue/dataflow.ts"
import { TABLES } from "../../examples/revenue/demo.ts"
import { freePort } from "../support/ports.ts"
import { makeSource } from "./following.ts"
import { revenue } from "./revenueEntry.ts"
import { host } from "./servers.ts"
import { startChild, until } from "./support.ts"

const CHANGES = [
  "UPDATE customers SET region = 'r' || id % 3; DELETE FROM orders WHERE id % 7 = 0",
  "UPDATE orders SET id = -id, customer = customer + 1, amount = amount * 1.5"
]

const makeShop = async () => {
  const source = await makeSource(`${TABLES.join(";")};
    INSERT INTO customers SELECT n, 'r' || n % 5 FROM generate_series(1, 50) n;
    INSERT INTO orders SELECT n, n % 60, n * 0.01 FROM generate_series(1, 3000) n`)
  vi.stubEnv("FOLLOWED", JSON.stringify({ host, port: source.port, database: source.name, username: "postgres" }))
  onTestFinished(() => void vi.unstubAllEnvs())
  const differences = () => source.sql(`(TABLE revenue EXCEPT (${QUERY})) UNION ALL ((${QUERY}) EXCEPT TABLE revenue)`)
  return { ...source, differences }
}

it("follows tables on threads, and resumes on another number of them", async () => {
  const { differences, name, run, sql, warnings } = await makeShop()
  const entry = new URL("./revenueEntry.ts", import.meta.url)
  const job = Stream.runInto(revenue(name), Postgres.upsertSink("revenue", Revenue, { key: "region" }))
  const checkpoints = Checkpoint.layer(Checkpoint.memoryStore(), { atEnd: "suspend" })
  for (const [step, workers] of [["SELECT", 2], [CHANGES.join(";"), 3]] as const) {
    await sql(step)
    await run(Effect.provide(job, [Threads.layer({ entry, workers }), checkpoints]))
    expect(await differences(), step).toEqual([])
  }
  expect(warnings).toEqual([])
})

it("follows tables in a cluster, whose next leader takes over the slot", async () => {
  const { differences, name, port: postgres, sql } = await makeShop()
  const runners = [await freePort(), await freePort()].map((port) => ({
    address: `${host}:${port}`,
    child: startChild({ mode: "revenue", postgres, database: name, port })
  }))
  const logs = () => runners.map(({ child }) => child.output).join("\n")
  const agrees = () => until(logs, async () => (await differences()).length === 0)
  const members = async (): Promise<Array<string>> => (await sql("SELECT runners FROM dataflow_attempts"))[0].runners
  await agrees()
  await until(logs, async () => (await members()).length === 2)
  await sql(CHANGES[0])
  await agrees()
  const [leader] = await members()
  const { child } = runners.find(({ address }) => address === leader)!
  child.signal("SIGKILL")
  await child.exited
  await sql(CHANGES[1])
  await agrees()
  expect(logs()).not.toContain("new snapshot")
})
