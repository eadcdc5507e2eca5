/**
 * Sinks for PostgreSQL, through effect/sql. `node/Replication` reads its tables.
 *
 * @module
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { SqlClient } from "effect/sql/SqlClient"
import type { ConnectorError } from "./internal/io/connector/index.ts"
import { connect, nameOf, pathOf } from "./internal/io/sql/database.ts"
import { directWriter, openStaging, stagedWriter, State } from "./internal/io/sql/sink.ts"
import { describe } from "./internal/io/sql/table.ts"
import { directUpserts, keyedTable, stagedUpserts } from "./internal/io/sql/upsert.ts"
import type { Update } from "./internal/operators/collection/index.ts"
import * as Sink from "./Sink.ts"

export { ConnectorError } from "./internal/io/connector/index.ts"

/** Where the table is, and how long to wait for it. */
export interface SinkOptions {
  /** What PostgreSQL calls the table's schema. By default the connection's search path decides. */
  readonly namespace?: string | undefined
  /** How long the server may take over one statement. One minute by default. */
  readonly statementTimeout?: Duration.Input | undefined
}

/**
 * Adds a row for each record to an existing table, which has a column for each of the Schema's encoded fields. Names are
 * taken exactly as given. Under checkpoints each record is added once, and those of one checkpoint appear together.
 *
 * @example
 * ```ts
 * import { PgClient } from "@effect/sql-pg"
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Postgres from "effect-dataflow/Postgres"
 *
 * const User = Schema.Struct({ id: Schema.Int, name: Schema.String })
 * export const program = Stream.fromIterable([{ id: 1, name: "Ada" }], { schema: User }).pipe(
 *   Stream.runInto(Postgres.sink("users", User)),
 *   Effect.provide(PgClient.layer({ host: "localhost", database: "shop" }))
 * )
 * ```
 */
export const sink = <A>(
  table: string,
  schema: Schema.Codec<A, unknown>,
  options: SinkOptions = {}
): Sink.Sink<A, ConnectorError, SqlClient> => {
  const path = pathOf(table, options.namespace)
  const name = nameOf(path)
  return Sink.make<A, State, ConnectorError, SqlClient>({
    name,
    state: State,
    fences: true,
    open: Effect.fnUntraced(function*({ checkpointed, epoch, from }) {
      const database = yield* connect(name, options.statementTimeout)
      const described = yield* describe(database, path, schema)
      return checkpointed
        ? stagedWriter(yield* openStaging(database, epoch ?? 0, from), described)
        : directWriter(database, described)
    })
  })
}

/** Which columns tell a table's rows apart. */
export interface UpsertOptions<A> extends SinkOptions {
  /** The fields of the table's primary key, or of another unique index. */
  readonly key: (keyof A & string) | ReadonlyArray<keyof A & string>
}

/**
 * Keeps an existing table equal to a collection that has at most one record for each key. The first complete time
 * replaces what the table held. Readers see only whole times, and under checkpoints each change is made once.
 *
 * @example
 * ```ts
 * import { Schema } from "effect"
 * import { Collection, Stream } from "effect-dataflow"
 * import * as Postgres from "effect-dataflow/Postgres"
 *
 * const Revenue = Schema.Struct({ region: Schema.String, cents: Schema.Int })
 * const revenue = Collection.fromIterable([{ region: "eu", cents: 5 }], { schema: Revenue })
 * export const program = Stream.runInto(revenue, Postgres.upsertSink("revenue", Revenue, { key: "region" }))
 * ```
 */
export const upsertSink = <A>(
  table: string,
  schema: Schema.Codec<A, unknown>,
  options: UpsertOptions<NoInfer<A>>
): Sink.Sink<Update<A>, ConnectorError, SqlClient> => {
  const path = pathOf(table, options.namespace)
  const key: ReadonlyArray<string> = [options.key].flat()
  return Sink.make<Update<A>, State, ConnectorError, SqlClient>({
    name: `${nameOf(path)} by ${key.join(", ")}`,
    state: State,
    fences: true,
    wholeTimes: true,
    open: Effect.fnUntraced(function*({ checkpointed, epoch, from }) {
      const database = yield* connect(nameOf(path), options.statementTimeout)
      const keyed = yield* keyedTable(database, yield* describe(database, path, schema), schema, key)
      return checkpointed ? stagedUpserts(yield* openStaging(database, epoch ?? 0, from), keyed) : directUpserts(keyed)
    })
  })
}
