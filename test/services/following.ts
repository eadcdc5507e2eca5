/** What the tests of replication share. */
import { Effect, Exit, Layer, Logger, Scope } from "effect"
import { type Collection, Dataflow, View } from "effect-dataflow"
import * as Replication from "effect-dataflow/node/Replication"
import type { SqlClient } from "effect/sql/SqlClient"
import pg from "pg"
import { inject, onTestFinished } from "vitest"
import { postgresAt } from "./entry.ts"
import { host } from "./servers.ts"
import { unique } from "./support.ts"

type Services = Replication.Server | SqlClient | Scope.Scope

/** A connection of its own, which takes several statements at once. */
export const connect = async (port: number, database: string) => {
  const client = new pg.Client({ host, port, database, user: "postgres" }).on("error", () => {})
  await client.connect()
  onTestFinished(() => client.end())
  return async (text: string): Promise<Array<pg.QueryResultRow>> => [await client.query(text)].flat().at(-1)!.rows
}

/** The server's major version. */
export const versionOf = async (sql: Awaited<ReturnType<typeof connect>>): Promise<number> =>
  Number.parseInt((await sql("SHOW server_version"))[0].server_version)

/** A new database, whose name serves for its slot too. `warnings` has all that its runs have logged as one. */
export const makeSource = async (definitions: string, port: number = inject("postgres")) => {
  const name = unique()
  await (await connect(port, "postgres"))(`CREATE DATABASE ${name}`)
  const sql = await connect(port, name)
  await sql(definitions)
  const warnings: Array<string> = []
  const logger = Logger.make(({ logLevel, message }) => logLevel === "Warn" && warnings.push(String(message)))
  const server = { host, port, database: name, username: "postgres", timeout: "10 seconds" } as const
  const layerAs = (options: Replication.ServerOptions = {}) =>
    Layer.mergeAll(Replication.layer({ ...server, ...options }), postgresAt(port, name), Logger.layer([logger]))
  const run = <A, E>(effect: Effect.Effect<A, E, Services>, options?: Replication.ServerOptions): Promise<A> =>
    Effect.runPromise(Effect.provide(Effect.scoped(effect), layerAs(options)))
  // The shared server has only ten slots.
  if (port === inject("postgres")) onTestFinished(() => run(Replication.drop(name)))

  /** Starts a view, which lasts until `stop` or the end of the test. */
  const watch = async <A>(
    collection: Collection.Collection<A, unknown, Services>,
    layer: Layer.Layer<never, unknown> = Layer.empty
  ) => {
    const scope = Scope.makeUnsafe()
    const stop = () => Effect.runPromise(Scope.close(scope, Exit.void))
    onTestFinished(stop)
    const all = Layer.provideMerge(layer, layerAs())
    const services = await Effect.runPromise(Layer.buildWithScope(all, scope))
    const within = <B>(effect: Effect.Effect<B, unknown, Services>): Promise<B> =>
      Effect.runPromise(Effect.provideContext(Scope.provide(effect, scope), services))
    const app = await within(Dataflow.start(Dataflow.make({ outputs: { collection } })))
    const view = await within(View.make(app.outputs.collection))
    const current = Effect.andThen(Effect.flatMap(Replication.now, (now) => view.awaitPast(now)), view.records)
    return { view, within, stop, records: () => within(current), failure: () => within(Effect.flip(app.await)) }
  }
  return { name, port, sql, warnings, run, watch }
}
