/** A sink for PostgreSQL, through effect/sql. */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { SqlClient } from "effect/sql/SqlClient"
import type { ConnectorError } from "./internal/io/connector/index.ts"
import { connect } from "./internal/io/sql/database.ts"
import { directWriter, stagedWriter, State } from "./internal/io/sql/sink.ts"
import { describe } from "./internal/io/sql/table.ts"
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
 */
export const sink = <A>(
  table: string,
  schema: Schema.Codec<A, unknown>,
  options: SinkOptions = {}
): Sink.Sink<A, ConnectorError, SqlClient> => {
  const path = options.namespace === undefined ? [table] : [options.namespace, table]
  const name = `table ${path.map((part) => JSON.stringify(part)).join(".")}`
  return Sink.make<A, State, ConnectorError, SqlClient>({
    name,
    state: State,
    fences: true,
    open: Effect.fnUntraced(function*({ checkpointed, epoch, from }) {
      const database = yield* connect(name, options.statementTimeout)
      const described = yield* describe(database, path, schema)
      return checkpointed
        ? yield* stagedWriter(database, described, epoch ?? 0, from)
        : directWriter(database, described)
    })
  })
}
