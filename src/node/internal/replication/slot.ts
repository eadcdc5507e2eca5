/** What a run keeps on the server: a publication, which lists its tables, and a slot, which holds the log back for it. */
import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { ConnectorError, fail } from "../../../internal/io/connector/index.ts"
import { type Database, quote } from "../../../internal/io/sql/index.ts"
import { type Catalog, START_OVER } from "./catalog.ts"

/** A position in the log is a count of bytes, which the server spells as two halves. */
export const printPosition = (position: number): string =>
  `${Math.floor(position / 2 ** 32).toString(16)}/${(position % 2 ** 32).toString(16)}`.toUpperCase()

export const parsePosition = (text: string): number =>
  text.split("/").reduce((position, half) => position * 2 ** 32 + Number.parseInt(half, 16), 0)

/** A position after every commit so far. Committing a message flushes the log, so the server's readers will get there. */
export const markNow = ({ query }: Database): Effect.Effect<number, ConnectorError> =>
  Effect.map(
    query<{ position: string }>("SELECT pg_logical_emit_message(true, 'effect-dataflow', '')::text AS position"),
    ([{ position }]) => parsePosition(position)
  )

export const slotTarget = (name: string): string => `replication slot ${JSON.stringify(name)}`

/** The server takes 63 characters, and a temporary slot's name needs the rest. */
export const nameFault = (name: string): string | undefined =>
  /^[a-z0-9_]{1,50}$/.test(name) ? undefined : "a slot's name is 1 to 50 lowercase letters, digits and underscores"

/** Refuses a server that cannot decode its log. */
export const checkServer = Effect.fnUntraced(function*(
  { query, target }: Database
): Effect.fn.Return<void, ConnectorError> {
  const [{ level, standby }] = yield* query<{ level: string; standby: boolean }>(
    "SELECT current_setting('wal_level') AS level, pg_is_in_recovery() AS standby"
  )
  if (standby) return yield* fail(target, "Refused", "this server is a standby; connect to the primary")
  if (level === "logical") return
  const remedy = "run ALTER SYSTEM SET wal_level = logical, and restart the server"
  return yield* fail(target, "Refused", `wal_level is ${level}; ${remedy}`)
})

/** Makes the publication, or adds the tables that it lacks. Gives whether there was anything to do. */
export const publish = Effect.fnUntraced(function*(
  { query, target }: Database,
  name: string,
  { families, publication }: Catalog
): Effect.fn.Return<boolean, ConnectorError> {
  if (publication?.suits === false) {
    const options = "publish = 'insert, update, delete, truncate', publish_via_partition_root = false"
    const remedy = `ALTER PUBLICATION ${quote(name)} SET (${options})`
    return yield* fail(target, "Invalid", `the publication of this name leaves out some changes; run ${remedy}`)
  }
  // A partitioned table brings its future partitions with it. Other descendants are listed one by one.
  const lacking = families.flatMap(({ leaves, root }) =>
    root.kind === "p"
      ? root.membership === null && (leaves.length === 0 || leaves.some(({ published }) => !published)) ? [root] : []
      : leaves.filter(({ published }) => !published)
  )
  if (lacking.length === 0 && publication !== undefined) return false
  const tables = [...new Set(lacking.map(({ name }) => `ONLY ${name}`))].join(", ")
  const statement = publication === undefined
    ? `CREATE PUBLICATION ${quote(name)} FOR TABLE ${tables}`
    : `ALTER PUBLICATION ${quote(name)} ADD TABLE ${tables}`
  yield* Effect.mapError(query(statement), (error) =>
    error.kind !== "Refused" ? error : new ConnectorError({
      target,
      kind: "Refused",
      reason: `${error.reason.split(";")[0]}; have the owner of the tables run ${statement}`
    }))
  return true
})

export interface Slot {
  /** The process that is reading it. */
  readonly reader: number | null
  /** It is of this database, and of the kind that a run makes. */
  readonly suits: boolean
  readonly lost: boolean
  readonly confirmed: number
  /** The end of the server's log. */
  readonly end: number
}

export const findSlot = ({ query }: Database, name: string): Effect.Effect<Slot | undefined, ConnectorError> =>
  Effect.map(
    query<Slot>(
      `SELECT active_pid AS reader, coalesce(plugin = 'pgoutput' AND database = current_database(), false) AS suits,
         wal_status = 'lost' AS lost, coalesce(confirmed_flush_lsn - '0/0', 0)::float8 AS confirmed,
         (pg_current_wal_lsn() - '0/0')::float8 AS "end"
       FROM pg_replication_slots WHERE slot_name = $1`,
      name
    ),
    (rows) => rows.at(0)
  )

/** The slot, once nothing reads it. The server takes a moment to notice that a reader has gone, or longer if it froze. */
export const awaitSlot = Effect.fnUntraced(function*(
  database: Database,
  name: string,
  timeout: Duration.Duration
): Effect.fn.Return<Slot | undefined, ConnectorError> {
  const deadline = (yield* Clock.currentTimeMillis) + Duration.toMillis(timeout)
  while (true) {
    const slot = yield* findSlot(database, name)
    if (slot?.suits === false) {
      return yield* fail(database.target, "Refused", "another database or program has that slot; choose another name")
    }
    if (slot === undefined || slot.reader === null) return slot
    if ((yield* Clock.currentTimeMillis) > deadline) {
      const remedy = `stop the program that reads it, or run SELECT pg_terminate_backend(${slot.reader})`
      return yield* fail(database.target, "Refused", `the slot is in use; ${remedy}`)
    }
    yield* Effect.sleep("100 millis")
  }
})

/** The server would quietly start from wherever the slot is, if that is later. */
export const checkSlot = (
  target: string,
  slot: Slot | undefined,
  position: number
): Effect.Effect<void, ConnectorError> => {
  const fault = slot === undefined
    ? "the slot is gone, as after a failover or a restore"
    : slot.lost
    ? "the server has removed log that the slot needed, because of max_slot_wal_keep_size or idle_replication_slot_timeout"
    : slot.confirmed > position
    ? `the slot is at ${printPosition(slot.confirmed)}, past the checkpoint's ${printPosition(position)}`
    : slot.end < position
    ? "the server's log ends before the checkpoint, as after a restore"
    : undefined
  return fault === undefined ? Effect.void : fail(target, "Changed", `${fault}, so changes are lost; ${START_OVER}`)
}

/** Makes a lasting slot where a temporary one is. */
export const keepSlot = (
  { query }: Database,
  temporary: string,
  name: string
): Effect.Effect<unknown, ConnectorError> =>
  query("SELECT pg_copy_logical_replication_slot($1, $2, false)", temporary, name)

export const dropSlot = Effect.fnUntraced(function*(
  database: Database,
  name: string,
  timeout: Duration.Duration
): Effect.fn.Return<void, ConnectorError> {
  if ((yield* awaitSlot(database, name, timeout)) === undefined) return
  yield* database.query("SELECT pg_drop_replication_slot($1)", name)
})
