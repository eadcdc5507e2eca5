/**
 * Connections through `pg`. Its errors can lead back to the client and its password, so only their words are kept.
 */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Redacted from "effect/Redacted"
import type * as Scope from "effect/Scope"
import type { ConnectionOptions } from "node:tls"
import pg from "pg"
import { DecodeError } from "../../../DataflowError.ts"
import { ConnectorError, fail, inTime, timeoutOf } from "../../../internal/io/connector/index.ts"
import { type Database, kindOf } from "../../../internal/io/sql/index.ts"

/** Where the server is. The names are those of `PgClient.layer`, and what is left out comes from `PGHOST` and its like. */
export interface ServerOptions {
  /** `postgres://…`. Give it or the parts below, though `password` and `ssl` may go with a URL that lacks them. */
  readonly url?: Redacted.Redacted | undefined
  readonly host?: string | undefined
  readonly port?: number | undefined
  readonly database?: string | undefined
  readonly username?: string | undefined
  readonly password?: Redacted.Redacted | undefined
  readonly ssl?: boolean | ConnectionOptions | undefined
  /** How long the server may be silent, or the slot in use by an earlier run, before a run fails. One minute by default. */
  readonly timeout?: Duration.Input | undefined
}

/** A replication connection. It takes no parameters, and a command has no time limit. */
export interface Walsender {
  command<Row extends object>(text: string): Effect.Effect<ReadonlyArray<Row>, ConnectorError>
  /** Runs a command that copies out. `receive` borrows each message. `onStart` hears when the server takes messages too. */
  copy(text: string, receive: (message: Buffer) => void, onStart?: () => void): Effect.Effect<void, ConnectorError>
  send(message: Buffer): void
  pause(): void
  resume(): void
}

export interface Client {
  readonly timeout: Duration.Duration
  /** Ordinary statements, whose errors name `target`. */
  database(target: string): Database
  walsender(target: string): Effect.Effect<Walsender, ConnectorError, Scope.Scope>
}

const REMEDIES: ReadonlyArray<readonly [code: string, message: RegExp, remedy: string]> = [
  ["42501", /walsender|WAL sender|replication/, "run ALTER ROLE … REPLICATION for this role"],
  ["42501", /row-level security/, "changes ignore policies, so the role needs BYPASSRLS"],
  ["42501", /^permission denied for (table|schema)/, "GRANT the role SELECT on the table, and USAGE on its schema"],
  ["53300", /max_wal_senders/, "raise max_wal_senders"]
]

const errorOf = (target: string) => (cause: unknown): ConnectorError => {
  if (!(cause instanceof pg.DatabaseError)) {
    const { code, message } = cause as NodeJS.ErrnoException
    // What is said about a password or a certificate will be said again at the next attempt.
    return /password|certificate|SSL/.test(message)
      ? new ConnectorError({ target, kind: "Refused", reason: message })
      : new ConnectorError({ target, kind: "Unreachable", reason: `PostgreSQL cannot be reached: ${message || code}` })
  }
  const { code = "", detail, hint, message } = cause
  const kind = kindOf(code)
  const remedy = REMEDIES.find((entry) => entry[0] === code && entry[1].test(message))?.[2] ?? hint
  const said = [[message, detail].filter(Boolean).join(": "), remedy].filter(Boolean).join("; ")
  return new ConnectorError({
    target,
    kind,
    reason: kind === "Unreachable" ? `PostgreSQL cannot be reached: ${said}` : said
  })
}

/** A password with a bare `/`, `?` or `#` would be taken for a host or a database, which errors then name. */
const isUrl = (text: string): boolean => {
  if (!URL.canParse(text)) return false
  const { hash, pathname, protocol, searchParams } = new URL(text)
  return /^postgres(ql)?:$/.test(protocol) && !`${pathname}${hash}${[...searchParams.keys()].join()}`.includes("@")
}

const configOf = ({ database, host, password, port, ssl, url, username }: ServerOptions): pg.ClientConfig => {
  const secret = password && Redacted.value(password)
  if (url === undefined) return { host, port, database, user: username, password: secret, ssl }
  const parsed = new URL(Redacted.value(url))
  if (secret !== undefined) parsed.searchParams.set("password", secret)
  return { connectionString: parsed.href, ssl }
}

/**
 * Whatever the settings of the role and the database, the snapshot and the changes must spell a value alike, and a snapshot
 * may take as long as it needs. Which timeouts there are depends on the server's version.
 */
const SETTINGS = `SET datestyle = 'ISO, YMD'; SET intervalstyle = iso_8601; SET timezone = UTC; SET bytea_output = hex;
  SET extra_float_digits = 3; SET row_security = off;
  SELECT set_config(name, '0', false) FROM pg_settings
  WHERE name ~ '^(statement|lock|transaction|idle_session|idle_in_transaction_session)_timeout$'`

const ignore = (): void => {}

const openWalsender = Effect.fnUntraced(function*(
  config: pg.ClientConfig,
  target: string
): Effect.fn.Return<Walsender, ConnectorError, Scope.Scope> {
  const attempt = <A>(run: () => Promise<A>) => Effect.tryPromise({ try: run, catch: errorOf(target) })
  const client = yield* Effect.acquireRelease(
    // The command that is running fails too, or else the next one does.
    attempt(async () => new pg.Client({ ...config, replication: "database" } as pg.ClientConfig).on("error", ignore)),
    (client) => Effect.sync(() => void client.end().catch(ignore))
  )
  yield* attempt(() => client.connect())
  const connection = client.connection as pg.Connection & { sendCopyFromChunk(chunk: Buffer): void }
  const command = <Row extends object>(text: string) =>
    Effect.map(attempt(() => client.query(text)), ({ rows }) => rows as Array<Row>)
  yield* command(SETTINGS)
  return {
    command,
    copy: (text, receive, onStart = ignore) =>
      Effect.callback<void, ConnectorError>((resume) => {
        const listener = ({ chunk }: { readonly chunk: Buffer }): void => {
          try {
            receive(chunk)
          } catch (error) {
            if (!(error instanceof DecodeError)) return end(Effect.die(error))
            end(fail(target, "Unreachable", `what the server sent cannot be read: ${error.message}`))
          }
        }
        const stop = (): void => void connection.off("copyData", listener).off("replicationStart", onStart)
        const end = (outcome: Effect.Effect<void, ConnectorError>): void => {
          stop()
          resume(outcome)
        }
        connection.on("copyData", listener).on("replicationStart", onStart)
        client.query(text).then(() => end(Effect.void), (cause) => end(Effect.fail(errorOf(target)(cause))))
        return Effect.sync(stop)
      }),
    send: (message) => connection.sendCopyFromChunk(message),
    pause: () => void connection.stream.pause(),
    resume: () => void connection.stream.resume()
  }
})

/** Nothing connects until it is used, so a worker that does not read costs the server nothing. */
export const makeClient = Effect.fnUntraced(function*(
  options: ServerOptions
): Effect.fn.Return<Client, ConnectorError, Scope.Scope> {
  const timeout = yield* timeoutOf("PostgreSQL", options.timeout ?? "1 minute")
  if (options.url !== undefined && !isUrl(Redacted.value(options.url))) {
    const form = "postgres://user:password@host:port/database, with special characters percent-encoded"
    return yield* fail("PostgreSQL", "Invalid", `the URL must have the form ${form}`)
  }
  const config: pg.ClientConfig = {
    ...configOf(options),
    fallback_application_name: "effect-dataflow",
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000
  }
  // The catalog is read each second, and the planner may take that for work worth a quarter of a second's compiling.
  const onConnect = (client: pg.ClientBase): unknown => client.query("SET jit = off")
  const pool = yield* Effect.acquireRelease(
    Effect.sync(() => new pg.Pool({ ...config, max: 4, onConnect }).on("error", ignore)),
    (pool) => Effect.sync(() => void pool.end().catch(ignore))
  )
  return {
    timeout,
    database: (target) => ({
      target,
      query: <Row extends object>(text: string, ...values: Array<unknown>) =>
        inTime(target, timeout)(Effect.tryPromise({
          try: async () => (await pool.query(text, values)).rows as Array<Row>,
          catch: errorOf(target)
        }))
    }),
    walsender: (target) => inTime(target, timeout)(openWalsender(config, target))
  }
})
