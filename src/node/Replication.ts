/**
 * PostgreSQL's tables as collections, which logical replication keeps up to date. Needs `pg`.
 *
 * @module
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Record from "effect/Record"
import type * as Schema from "effect/Schema"
import { type ConnectorError, fail } from "../internal/io/connector/index.ts"
import { quote } from "../internal/io/sql/index.ts"
import { type Collection, updateSchema } from "../internal/operators/collection/index.ts"
import * as Operator from "../Operator.ts"
import { type Client, makeClient, type ServerOptions } from "./internal/replication/client.ts"
import { follow, type Ports } from "./internal/replication/operator.ts"
import { dropSlot, markNow, nameFault, slotTarget } from "./internal/replication/slot.ts"
import { FollowedTable, type TableOptions } from "./internal/replication/table.ts"

export { ConnectorError } from "../internal/io/connector/index.ts"
export type { ServerOptions, TableOptions }

/** The database whose tables are followed. `layer` makes it, and its members are not for use. */
export class Server extends Context.Service<Server, object>()("effect-dataflow/Replication/Server") {}

const client: Effect.Effect<Client, never, Server> = Effect.map(Effect.service(Server), (server) => server as Client)

/** Says where the database is. It connects when a run starts, and only from worker 0. */
export const layer = (options: ServerOptions): Layer.Layer<Server, ConnectorError> =>
  Layer.effect(Server, makeClient(options))

/** Tables by name, each with the Schema of the columns to read. */
export type Tables = Readonly<Record<string, Schema.Codec<unknown, unknown> | TableOptions<unknown>>>

/** A collection for each table. */
export type Collections<T extends Tables> = {
  readonly [K in keyof T]: Collection<
    T[K] extends { readonly Type: infer A } ? A : T[K] extends TableOptions<infer A> ? A : never,
    ConnectorError,
    Server
  >
}

/** How transactions get their times. */
export interface Options {
  /** Gives each transaction a time of its own. By default those that arrive together share one, which is much faster. */
  readonly timePerTransaction?: boolean | undefined
}

/**
 * Follows some tables: a snapshot at time 0, and then their changes. A transaction is at one time in all of them, so no
 * result shows half of one. `name` is that of the publication and of the slot, which are made if need be. The slot is
 * temporary without checkpoints. Under them it holds the server's log back until it is dropped.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Aggregate, Collection, Stream } from "effect-dataflow"
 * import * as Replication from "effect-dataflow/node/Replication"
 *
 * const { orders } = Replication.tables("revenue", { orders: Schema.Struct({ id: Schema.Int, cents: Schema.Int }) })
 * export const program = orders.pipe(
 *   Collection.aggregate({ aggregate: { cents: Aggregate.sum("cents") } }),
 *   Stream.runForEach(([total, diff]) => Effect.log(diff > 0 ? "now" : "was", total)),
 *   Effect.provide(Replication.layer({ host: "localhost", database: "shop", username: "shop" }))
 * )
 * ```
 */
export const tables = <const T extends Tables>(name: string, tables: T, options: Options = {}): Collections<T> => {
  const operator = `replication ${name}`
  const described = Operator.checked(operator, undefined, () => {
    const fault = nameFault(name) ?? (Object.keys(tables).length === 0 ? "it needs a table" : undefined)
    if (fault !== undefined) throw new Error(fault)
    const followed = Record.map(tables as Tables, (table, key) => new FollowedTable(key, table))
    const following = { name, tables: followed, timePerTransaction: options.timePerTransaction === true }
    const outputs = Operator.make(
      { name: operator, inputs: {}, outputs: Record.map(followed, ({ schema }) => ({ schema: updateSchema(schema) })) },
      (ports) => follow(following, ports as unknown as Ports, client)
    )
    return Object.assign(Object.values(outputs)[0], { outputs })
  })
  // What was refused leaves one stream, which fails to start.
  return (described.outputs ?? Record.map(tables as Tables, () => described)) as Collections<T>
}

/**
 * A time that comes after every transaction that has committed, so `view.awaitPast(yield* Replication.now)` waits until
 * a view has the program's own writes. It commits an empty message to the server's log.
 */
export const now: Effect.Effect<number, ConnectorError, Server> = Effect.flatMap(
  client,
  (server) => markNow(server.database("PostgreSQL"))
)

/**
 * Drops the slot and the publication of this name, if they exist, so that the server can remove its old log. Checkpoints
 * that count on the slot can no longer be resumed. It fails while a run is reading the slot.
 */
export const drop = (name: string): Effect.Effect<void, ConnectorError, Server> =>
  Effect.gen(function*() {
    const [server, fault] = [yield* client, nameFault(name)]
    const database = server.database(slotTarget(name))
    if (fault !== undefined) return yield* fail(database.target, "Invalid", fault)
    yield* dropSlot(database, name, server.timeout)
    yield* database.query(`DROP PUBLICATION IF EXISTS ${quote(name)}`)
  })
