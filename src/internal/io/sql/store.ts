/**
 * Checkpoints in two tables, and a log in a third. Every change locks the lease's row for sharing and checks its epoch,
 * and taking the lease updates that row: so once it has been taken, each earlier change has either happened or never will.
 */
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { SqlClient } from "effect/sql/SqlClient"
import { CheckpointError } from "../../../DataflowError.ts"
import type { Contents, Lease, Log, Store } from "../../state/index.ts"
import { concat } from "../../value/index.ts"
import { type ConnectorError, fail } from "../connector/index.ts"
import { connect, type Database, ensure, isStorable } from "./database.ts"

const TABLES = `
  CREATE TABLE IF NOT EXISTS dataflow_leases (name text PRIMARY KEY, epoch integer NOT NULL, held_until timestamptz);
  CREATE TABLE IF NOT EXISTS dataflow_checkpoints (
    name text REFERENCES dataflow_leases ON DELETE CASCADE, id bigint, bytes bytea NOT NULL, PRIMARY KEY (name, id)
  );
  ALTER TABLE dataflow_checkpoints ALTER bytes SET STORAGE EXTERNAL;`

/** Made by the first write, so that a role which may not create tables needs it only for a dataflow with inputs. */
const LOG_TABLE = `
  CREATE TABLE IF NOT EXISTS dataflow_log (
    name text, part bigint, start bigint, bytes bytea NOT NULL, PRIMARY KEY (name, part, start),
    FOREIGN KEY (name) REFERENCES dataflow_leases ON DELETE CASCADE
  );
  ALTER TABLE dataflow_log ALTER bytes SET STORAGE EXTERNAL;`

/** A server may be set to answer before it has synced. */
const SYNCED =
  "CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END"

const HELD_UNTIL = "clock_timestamp() + interval '5 seconds'"
const HEARTBEAT = "1 second"
const WATCH = "250 millis"
const HOLDING = "lease AS (SELECT name FROM dataflow_leases WHERE name = $1 AND epoch = $2 FOR SHARE)"

/** Half of what PostgreSQL takes in one value. */
const MAX_BYTES = 2 ** 29
/** The client refuses rows past 16 MiB, so a checkpoint is read in slices. */
const SLICE_BYTES = 2 ** 22

const storageError = (location: string) => (cause: ConnectorError): CheckpointError =>
  new CheckpointError({
    location,
    kind: cause.kind === "Invalid" ? "Unsupported" : "Storage",
    reason: cause.reason,
    cause
  })

/** The new epoch, or `undefined` once the holder has shown that it is alive. */
const take = Effect.fnUntraced(function*(
  { query }: Database,
  name: string,
  takeOver: boolean
): Effect.fn.Return<number | undefined, ConnectorError> {
  let before: string | undefined = undefined
  while (true) {
    const [taken] = yield* query<{ epoch: number }>(
      `INSERT INTO dataflow_leases AS lease VALUES ($1, 1, ${HELD_UNTIL})
       ON CONFLICT (name) DO UPDATE SET epoch = lease.epoch + 1, held_until = ${HELD_UNTIL}
       WHERE $2 OR lease.held_until IS NULL OR lease.held_until < clock_timestamp() RETURNING epoch`,
      name,
      takeOver
    )
    if (taken !== undefined) return taken.epoch
    const [held] = yield* query<{ until: string }>(
      "SELECT extract(epoch FROM held_until)::text AS until FROM dataflow_leases WHERE name = $1 AND held_until IS NOT NULL",
      name
    )
    if (held !== undefined && (before ??= held.until) !== held.until) return undefined
    yield* Effect.sleep(WATCH)
  }
})

const leaseOf = (database: Database, name: string, epoch: number): Lease => {
  const { query, target: location } = database
  const stored = Effect.mapError(storageError(location))
  const refuse = (kind: CheckpointError["kind"], reason: string): Effect.Effect<never, CheckpointError> =>
    Effect.fail(new CheckpointError({ location, kind, reason }))
  const change = (statement: string, ...parameters: ReadonlyArray<unknown>): Effect.Effect<void, CheckpointError> =>
    Effect.flatMap(
      stored(
        query(`WITH ${HOLDING}, change AS (${statement}) SELECT ${SYNCED} FROM lease`, name, epoch, ...parameters)
      ),
      (held) => held.length > 0 ? Effect.void : refuse("Fenced", "another run has taken over")
    )
  const read = Effect.fnUntraced(function*(id: number): Effect.fn.Return<Uint8Array, CheckpointError> {
    let whole: Uint8Array | undefined = undefined
    for (let at = 0; whole === undefined || at < whole.length; at += SLICE_BYTES) {
      const [row] = yield* stored(query<{ size: number; slice: Uint8Array }>(
        `SELECT length(bytes) AS size, substring(bytes FROM $3 FOR ${SLICE_BYTES}) AS slice
         FROM dataflow_checkpoints WHERE name = $1 AND id = $2`,
        name,
        id,
        at + 1
      ))
      if (row === undefined) return yield* refuse("Storage", `there is no checkpoint ${id}`)
      whole ??= new Uint8Array(row.size)
      whole.set(row.slice, at)
    }
    return whole
  })
  const log: Log = {
    list: stored(Effect.gen(function*() {
      const [{ made }] = yield* query<{ made: boolean }>("SELECT to_regclass('dataflow_log') IS NOT NULL AS made")
      const parts = query<{ part: number }>("SELECT DISTINCT part::float8 FROM dataflow_log WHERE name = $1", name)
      return made ? (yield* parts).map(({ part }) => part) : []
    })),
    read: (part) =>
      stored(query<{ slice: Uint8Array }>(
        `SELECT substring(bytes FROM first FOR ${SLICE_BYTES}) AS slice
         FROM dataflow_log, generate_series(1, length(bytes), ${SLICE_BYTES}) AS first
         WHERE name = $1 AND part = $2 ORDER BY start, first`,
        name,
        part
      )).pipe(Effect.map((rows) => concat(rows.map(({ slice }) => slice)))),
    append: (part, offset, bytes) =>
      Effect.andThen(
        offset === 0 ? stored(ensure(database, "dataflow_log", LOG_TABLE)) : Effect.void,
        change("INSERT INTO dataflow_log SELECT name, $3, $4, $5 FROM lease", part, offset, bytes)
      ),
    remove: (part) => change("DELETE FROM dataflow_log WHERE name IN (SELECT name FROM lease) AND part = $3", part)
  }
  return {
    epoch,
    log,
    list: Effect.map(
      stored(query<{ id: number }>("SELECT id::float8 FROM dataflow_checkpoints WHERE name = $1", name)),
      (rows) => rows.map(({ id }) => id)
    ),
    read,
    write: (id, bytes) =>
      bytes.length > MAX_BYTES
        ? refuse("Unsupported", `checkpoint ${id} has ${bytes.length} bytes, and this store takes up to ${MAX_BYTES}`)
        : change("INSERT INTO dataflow_checkpoints SELECT name, $3, $4 FROM lease", id, bytes),
    remove: (id) => change("DELETE FROM dataflow_checkpoints WHERE name IN (SELECT name FROM lease) AND id = $3", id)
  }
}

const acquire = Effect.fnUntraced(function*(
  database: Database,
  name: string,
  takeOver: boolean
): Effect.fn.Return<Lease, CheckpointError, Scope.Scope> {
  const location = database.target
  const epoch = yield* ensure(database, "dataflow_checkpoints", TABLES).pipe(
    Effect.andThen(take(database, name, takeOver)),
    Effect.mapError(storageError(location))
  )
  if (epoch === undefined) {
    return yield* new CheckpointError({ location, kind: "Locked", reason: "another run is using them" })
  }
  // Neither a missed beat nor a missed release is a failure: at worst this run is fenced, or the next one waits.
  const hold = (until: string): Effect.Effect<void> =>
    Effect.ignore(
      database.query(`UPDATE dataflow_leases SET held_until = ${until} WHERE name = $1 AND epoch = $2`, name, epoch)
    )
  yield* Effect.addFinalizer(() => Effect.timeoutOption(hold("NULL"), HEARTBEAT))
  yield* Effect.forkScoped(Effect.forever(Effect.delay(hold(HELD_UNTIL), HEARTBEAT)))
  return leaseOf(database, name, epoch)
})

/** It makes no table, so a role that may only read can use it. No lease has its epoch. */
const peek = (database: Database, name: string): Effect.Effect<Contents, CheckpointError> =>
  database.query<{ made: boolean }>("SELECT to_regclass('dataflow_checkpoints') IS NOT NULL AS made").pipe(
    Effect.mapError(storageError(database.target)),
    Effect.map(([{ made }]) => ({ ...leaseOf(database, name, -1), ...!made && { list: Effect.succeed([]) } }))
  )

/** With `takeOver` it fences a run that is still alive, which is safe only if the sink fences too. */
export const sqlStore = (name: string, options: {
  readonly takeOver: boolean
  readonly statementTimeout?: Duration.Input | undefined
}): Store<SqlClient> => {
  const location = `PostgreSQL under ${JSON.stringify(name)}`
  const database = isStorable(name)
    ? connect(location, options.statementTimeout)
    : fail(location, "Invalid", "PostgreSQL cannot hold that name")
  const connected = Effect.mapError(database, storageError(location))
  return {
    location,
    acquire: Effect.flatMap(connected, (database) => acquire(database, name, options.takeOver)),
    peek: Effect.flatMap(connected, (database) => peek(database, name))
  }
}
