import { Effect, Logger, ManagedRuntime } from "effect"
import type { Checkpoint, Sink } from "effect-dataflow"
import { SqlClient } from "effect/sql/SqlClient"
import { buildSync } from "esbuild"
import { spawn } from "node:child_process"
import { randomUUID } from "node:crypto"
import { once } from "node:events"
import { mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { setTimeout } from "node:timers/promises"
import { inject, onTestFinished } from "vitest"
import type { Task } from "./child.ts"
import { postgresAt, type Total } from "./entry.ts"

export const unique = (): string => `t${randomUUID().replaceAll("-", "")}`

export const quietly = Effect.provide(Logger.layer([]))

export const scratch = (): string => {
  const folder = mkdtempSync(join(tmpdir(), "dataflow-test-"))
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))
  return folder
}

/** A new database with an empty table `totals`. */
export const makeDatabase = async (port: number = inject("postgres")) => {
  const name = unique()
  const create = Effect.flatMap(SqlClient, (sql) => sql.unsafe(`CREATE DATABASE ${name}`))
  await Effect.runPromise(Effect.provide(create, postgresAt(port)))
  const runtime = ManagedRuntime.make(postgresAt(port, name))
  onTestFinished(() => runtime.dispose())
  const run = <A, E>(effect: Effect.Effect<A, E, SqlClient>) => runtime.runPromise(quietly(effect))
  const query = <Row extends object>(text: string) => run(Effect.flatMap(SqlClient, (sql) => sql.unsafe<Row>(text)))
  await query("CREATE TABLE totals (n integer, key integer, total integer)")
  return {
    name,
    port,
    run,
    query,
    totals: () => query<Total>("SELECT * FROM totals ORDER BY n"),
    count: async () => (await query<{ count: number }>("SELECT count(*)::integer FROM totals"))[0].count
  }
}

export const until = async (what: () => string, holds: () => boolean | Promise<boolean>): Promise<void> => {
  for (const deadline = Date.now() + 60_000; !await holds(); await setTimeout(10)) {
    if (Date.now() > deadline) throw new Error(`waited in vain for ${what()}`)
  }
}

export const startChild = (task: Task) =>
  startNode("--import", "tsx", join(import.meta.dirname, "child.ts"), JSON.stringify(task))

/** A script as one file, which starts several times sooner than it does through a loader. */
export const bundled = (script: string): string => {
  const outfile = join(scratch(), "bundled.mjs")
  const js = `const require = process.getBuiltinModule("node:module").createRequire(import.meta.url)`
  const entryPoints = [join(import.meta.dirname, script)]
  buildSync({ entryPoints, outfile, bundle: true, platform: "node", format: "esm", banner: { js }, logLevel: "error" })
  return outfile
}

export const startNode = (...args: Array<string>) => {
  const child = spawn(process.execPath, args)
  const self = {
    output: "",
    code: undefined as number | null | undefined,
    exited: once(child, "close").then(([code]): number | null => self.code = code),
    signal: (signal: NodeJS.Signals) => void child.kill(signal)
  }
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (text) => self.output += text)
  onTestFinished(async () => {
    child.kill("SIGKILL")
    await self.exited
  })
  return self
}

export const crash = { _tag: "Crash" } as const

/** Makes an attempt crash just before or after a prepare, a store or a commit, once so many of those have gone well. */
export const sabotage = <A, E, R, R2>(sink: Sink.Sink<A, E, R>, store: Checkpoint.Store<R2>, fuse: number) => {
  const hazard = Effect.suspend(() => --fuse < 0 ? Effect.fail(crash as never) : Effect.void)
  const risky = <B, E>(step: Effect.Effect<B, E>) => Effect.andThen(hazard, Effect.tap(step, hazard))
  return {
    sink: {
      ...sink,
      open: (options) =>
        Effect.map(sink.open(options), (writer) => ({
          ...writer,
          prepare: risky(writer.prepare),
          commit: (state) => risky(writer.commit(state))
        }))
    } satisfies Sink.Sink<A, E, R>,
    store: {
      ...store,
      acquire: Effect.map(store.acquire, (lease) => ({ ...lease, write: (id, bytes) => risky(lease.write(id, bytes)) }))
    } satisfies Checkpoint.Store<R2>
  }
}

/** Whether an attempt ended well rather than by its crash. */
export const survives = <E, R>(attempt: Effect.Effect<unknown, E, R>) =>
  Effect.catch(Effect.as(attempt, true), (error) => error === crash ? Effect.succeed(false) : Effect.fail(error))
