import { Effect } from "effect"
import * as Cluster from "effect-dataflow/node/Cluster"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { expect, it, onTestFinished } from "vitest"
import { freePort } from "../support/ports.ts"
import type { Extra } from "./child.ts"
import { expectedTotals, postgresAt } from "./entry.ts"
import { host, startPostgres } from "./servers.ts"
import { makeDatabase, scratch, startChild, until } from "./support.ts"

/** The job crawls until it is told to finish, so that every fault falls in the middle of it. */
const makeCluster = async (postgres?: number) => {
  const database = await makeDatabase(postgres)
  const args = { count: 30_000, pause: 100, hurry: join(scratch(), "hurry") }
  const all: Array<ReturnType<typeof startChild> & { address: string }> = []
  const logs = () => all.map(({ address, output }) => `--- ${address}\n${output}`).join("\n")
  const add = async (extra?: Extra & { port?: number }) => {
    const port = await freePort()
    const child = startChild({ mode: "runner", postgres: database.port, database: database.name, args, port, ...extra })
    all.push(Object.assign(child, { address: `${host}:${port}` }))
    return all.at(-1)!
  }
  const attempt = () =>
    database.query<{ session: string; runners: Array<string>; ports: object }>("SELECT * FROM dataflow_attempts")
      .then(([row]) => row, () => undefined)

  /** Waits until an attempt on just these runners commits output, and gives them with its leader first. */
  const runningOn = async (runners: typeof all) => {
    const wanted = runners.map(({ address }) => address).sort().join()
    let seen: { session: string; runners: Array<string>; count: number } | undefined
    await until(() => `output from ${wanted}\n${logs()}`, async () => {
      const now = await attempt()
      if (now?.runners.toSorted().join() !== wanted || Object.keys(now.ports).length < runners.length) return false
      const count = await database.count()
      if (seen?.session !== now.session) seen = { ...now, count }
      return count > seen.count + 60
    })
    return seen!.runners.map((address) => all.find((runner) => runner.address === address)!)
  }
  const finish = async (runners: typeof all) => {
    writeFileSync(args.hurry, "")
    await until(() => `the end\n${logs()}`, () => runners.every(({ code }) => code !== undefined))
    expect(runners.map(({ code }) => code), logs()).toEqual(runners.map(() => 0))
    expect(await database.totals()).toEqual(expectedTotals(args.count))
  }
  return { database, add, runningOn, finish, logs }
}

it("goes on from its checkpoint as runners join, a follower is killed, and the leader is killed", async () => {
  const { add, finish, logs, runningOn } = await makeCluster()
  const two = await runningOn([await add(), await add()])
  const [leader, killed, other] = await runningOn([...two, await add()])
  killed.signal("SIGKILL")
  await runningOn([leader, other])
  const [second, ...rest] = await runningOn([leader, other, await add()])
  second.signal("SIGKILL")
  const [third] = await runningOn(rest)
  await finish(rest)
  expect(third.output, logs()).toMatch("resumes from checkpoint")

  const late = await add()
  await finish([late])
  expect(late.output).toMatch("has already finished")
})

it("shows the workers of every runner in its leader's snapshots, and each attempt as a run", async () => {
  const { add, finish, logs, runningOn } = await makeCluster()
  const runners = [await add({ observed: true }), await add({ observed: true })]
  const [leader, follower] = await runningOn(runners)
  await until(logs, () => leader.output.includes("running, 2 workers reading, checkpoints: true"))
  const probes = [leader, follower].map(async ({ output }) => {
    const response = await fetch(`${/dashboard on (\S+)/.exec(output)![1]}/health`)
    return [response.status, ((await response.json()) as { status: string }).status]
  })
  expect(await Promise.all(probes)).toEqual([[200, "ready"], [200, "following"]])
  follower.signal("SIGKILL")
  await until(logs, () => /^(failed|stopped), 2 workers.*\n(.*\n)*running, 1 workers/m.test(leader.output))
  await finish([leader])
})

it("goes on without a frozen leader or follower, and takes each back when it wakes", async () => {
  const { add, finish, runningOn } = await makeCluster()
  let runners = await runningOn([await add(), await add(), await add()])
  for (const index of [0, 1]) {
    runners[index].signal("SIGSTOP")
    await runningOn(runners.toSpliced(index, 1))
    runners[index].signal("SIGCONT")
    runners = await runningOn(runners)
  }
  // A leader that sleeps through the end adds nothing either.
  runners[0].signal("SIGSTOP")
  await finish(runners.slice(1))
  runners[0].signal("SIGCONT")
  await finish(runners)
})

it("outlasts a restart of PostgreSQL and a leader's shutdown, with threads and fixed ports", async () => {
  const server = await startPostgres()
  onTestFinished(server.remove)
  const { add, finish, runningOn } = await makeCluster(server.port)
  const start = async () => add({ options: { threads: 2, dataPort: await freePort() } })
  const runners = await runningOn([await start(), await start()])
  await server.halt()
  // Longer than the cluster goes without refreshing its locks.
  await setTimeout(2_000)
  await server.resume()
  const [leader, follower] = await runningOn(runners)
  leader.signal("SIGTERM")
  await leader.exited
  await finish(await runningOn([follower]))
})

it("gives up when PostgreSQL stays away", async () => {
  const server = await startPostgres()
  onTestFinished(server.remove)
  const { add, logs, runningOn } = await makeCluster(server.port)
  const [runner] = await runningOn([await add({ options: { startTimeout: "5 seconds" } })])
  await server.halt()
  expect(await runner.exited, logs()).toBe(1)
  expect(runner.output).toMatch(`ConnectorError: job "totals": PostgreSQL cannot be reached`)
})

it("gives up on attempts that keep failing", async () => {
  const { add, logs } = await makeCluster()
  const runner = await add({ options: { threads: 2, entry: "missing.ts", maxRestarts: 1 } })
  expect(await runner.exited, logs()).toBe(1)
  expect(runner.output.match(/will restart, having failed/g)).toHaveLength(1)
  expect(runner.output).toMatch(/PeerError: .*could not load .*missing\.ts/)
})

it("fails on every runner when the job does, and runs again when they are started again", async () => {
  const { add, database, finish, logs, runningOn } = await makeCluster()
  const [leader, follower] = await runningOn([await add(), await add()])
  await database.query("ALTER TABLE totals RENAME TO elsewhere")
  expect(await Promise.all([leader.exited, follower.exited]), logs()).toEqual([1, 1])
  expect(leader.output).toMatch(`ConnectorError: table "totals": relation "totals" does not exist`)
  expect(follower.output).toMatch(`the job failed on ${leader.address}: table "totals"`)
  await database.query("ALTER TABLE elsewhere RENAME TO totals")
  await finish([await add()])
})

it("refuses a sink that cannot fence", async () => {
  const runner = await (await makeCluster()).add({ file: join(scratch(), "out.ndjson") })
  expect(await runner.exited).toBe(1)
  expect(runner.output).toMatch(/out\.ndjson" cannot fence a stale runner.*Postgres\.sink or Nats\.sink/)
})

it("names its address when it cannot listen there", async () => {
  const { add, database } = await makeCluster()
  const runner = await add({ port: database.port })
  expect(await runner.exited).toBe(1)
  expect(runner.output).toMatch(
    `this runner cannot listen: listen EADDRINUSE: address already in use ${host}:${database.port}`
  )
})

it("fails when PostgreSQL is not there", async () => {
  const starting = Effect.void.pipe(Effect.provide(Cluster.layer()), Effect.provide(postgresAt(await freePort())))
  expect(await Effect.runPromise(Effect.flip(starting))).toMatchObject({ _tag: "ConnectorError", kind: "Unreachable" })
})
