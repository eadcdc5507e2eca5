/**
 * PostgreSQL, one statement at a time.
 *
 * Nothing here opens a transaction. Each atomic step is one statement, which the server finishes by itself, so a
 * process that freezes holds no lock for its successor to wait on.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { hasProperty } from "effect/Predicate"
import { SqlClient } from "effect/sql/SqlClient"
import type { SqlError } from "effect/sql/SqlError"
import { ConnectorError, fail, inTime, timeoutOf } from "../connector/index.ts"

export interface Database {
  /** What errors name. */
  readonly target: string
  query<Row extends object = object>(
    statement: string,
    ...parameters: ReadonlyArray<unknown>
  ): Effect.Effect<ReadonlyArray<Row>, ConnectorError>
}

/** PostgreSQL cuts a longer name short, and might then find another table. */
const MAX_NAME_BYTES = 63

/** Whether PostgreSQL can hold this text. */
export const isStorable = (text: string): boolean => !text.includes("\0") && !/\p{Surrogate}/u.test(text)

export const isName = (name: string): boolean =>
  name !== "" && isStorable(name) && new TextEncoder().encode(name).length <= MAX_NAME_BYTES

/** A name as SQL. Unlike effect/sql's identifiers, it takes a dot as part of the name. */
export const quote = (name: string): string => `"${name.replaceAll("\"", "\"\"")}"`

/** A table's name, after that of its schema if one is given. */
export const pathOf = (table: string, namespace: string | undefined): ReadonlyArray<string> =>
  namespace === undefined ? [table] : [namespace, table]

/** A table, as errors name it. */
export const nameOf = (path: ReadonlyArray<string>): string =>
  `table ${path.map((part) => JSON.stringify(part)).join(".")}`

const textAt = (value: unknown, key: string): string | undefined =>
  hasProperty(value, key) && typeof value[key] === "string" ? value[key] : undefined

/** By SQLSTATE: connection faults, a server that is stopping or full, and clashes that a later attempt will not have. */
const TRANSIENT = /^(08|57P0|53300|40)/

/** The kind of error that has this SQLSTATE. */
export const kindOf = (code: string): ConnectorError["kind"] =>
  TRANSIENT.test(code)
    ? "Unreachable"
    : code === "42P01" || code === "42703"
    ? "NotFound"
    : code.startsWith("22")
    ? "Invalid"
    : "Refused"

const errorOf = (target: string, error: SqlError): ConnectorError => {
  const { _tag, cause } = error.reason
  const kind = _tag === "ConnectionError" ? "Unreachable" : kindOf(textAt(cause, "code") ?? "")
  const said = [textAt(cause, "message") || error.message, textAt(cause, "detail")].filter(Boolean).join(": ")
  const reason = kind === "Unreachable" ? `PostgreSQL cannot be reached: ${said}` : said
  return new ConnectorError({ target, kind, reason, cause: error })
}

export const connect = Effect.fnUntraced(function*(
  target: string,
  timeout: Duration.Input = "1 minute"
): Effect.fn.Return<Database, ConnectorError, SqlClient> {
  const sql = (yield* SqlClient).withoutTransforms()
  const limit = inTime(target, yield* timeoutOf(target, timeout))
  if (!sql.onDialectOrElse({ pg: () => true, orElse: () => false })) {
    return yield* fail(target, "Invalid", "the SqlClient must be one for PostgreSQL")
  }
  return {
    target,
    query: <Row extends object>(statement: string, ...parameters: ReadonlyArray<unknown>) =>
      limit(Effect.mapError(sql.unsafe<Row>(statement, parameters), (error) => errorOf(target, error)))
  }
})

/** Runs `definition` unless `table` exists, so that a role which may not create tables can use those made for it. */
export const ensure = (database: Database, table: string, definition: string): Effect.Effect<unknown, ConnectorError> =>
  // Without the lock, two sessions that create a table at once collide, even with IF NOT EXISTS.
  database.query(`DO $$ BEGIN
    IF to_regclass('${table}') IS NULL THEN
      PERFORM pg_advisory_xact_lock(hashtext('effect-dataflow'));
      ${definition}
    END IF;
  END $$`)
