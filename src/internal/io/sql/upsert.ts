/**
 * Keeps a table equal to a collection. Whole times are summed in memory, and their sum is applied by one statement.
 *
 * It travels as chunks of JSON: `{ "put": […], "remove": […] }`, with `"replace": true` in the first that a run ever
 * writes. Under checkpoints they are staged by `prepare`, so a commit has each key once and its chunks need no order.
 */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Writer } from "../../../Sink.ts"
import type { Update } from "../../operators/collection/index.ts"
import { hasField } from "../../value/index.ts"
import { type ConnectorError, fail } from "../connector/index.ts"
import { Problem, show } from "../formats/index.ts"
import { type Database, quote } from "./database.ts"
import { PendingUpdates } from "./difference.ts"
import { CHUNK_CHARACTERS, type Staging, type State, type Step, unstaged } from "./sink.ts"
import type { Table } from "./table.ts"

/** Without checkpoints a time is one parameter, and must fit in a string and in one of the server's values. */
const MAX_CHARACTERS = 2 ** 28

export interface KeyedTable {
  readonly database: Database
  readonly table: Table
  readonly pending: PendingUpdates
  /** The key's columns, as SQL. */
  readonly key: ReadonlyArray<string>
  /** Steps of a WITH clause, which apply the chunks in `taken (records)`. */
  readonly apply: string
}

const sameKey = (key: ReadonlyArray<string>, left: string, right: string): string =>
  key.map((name) => `${left}.${name} = ${right}.${name}`).join(" AND ")

/**
 * Keys that differ in the program may be equal in the table, as in `citext`, so a row that is put is never deleted too.
 * Counting the deleted rows makes them go first, which frees their values in other unique indexes.
 *
 * The planner expects few rows from JSON, so for an anti-join it could compare each removed key with each that is put.
 * EXCEPT always hashes or sorts.
 */
const applying = (table: Table, key: ReadonlyArray<string>): string => {
  const rowsIn = (part: string): string => `SELECT record.* FROM chunks, ${table.rows(`(chunks.body -> '${part}')`)}`
  const keyIn = (rows: string): string => key.map((name) => `${rows}.${name}`).join(", ")
  const assignments = table.columns.map(quote).map((name) => `${name} = excluded.${name}`)
  return `chunks AS (SELECT records::json AS body FROM taken),
    put AS (${rowsIn("put")}),
    gone AS (
      SELECT ${keyIn("kept")} FROM ${table.name} AS kept JOIN (${rowsIn("remove")}) AS old ON ${
        sameKey(key, "old", "kept")
      }
      EXCEPT SELECT ${keyIn("put")} FROM put
    ),
    removed AS (DELETE FROM ${table.name} AS kept USING gone WHERE ${sameKey(key, "gone", "kept")} RETURNING 1),
    replaced AS (
      DELETE FROM ${table.name} AS kept
      WHERE EXISTS (SELECT FROM chunks WHERE body -> 'replace' IS NOT NULL)
        AND NOT EXISTS (SELECT FROM put WHERE ${sameKey(key, "put", "kept")}) RETURNING 1
    ),
    written AS (
      ${table.insert} FROM put AS record WHERE (SELECT count(*) FROM removed) + (SELECT count(*) FROM replaced) >= 0
      ON CONFLICT (${key.join(", ")}) DO UPDATE SET ${assignments.join(", ")}
    )`
}

const UNIQUE_INDEX = `
  SELECT FROM pg_index WHERE indrelid = to_regclass($1) AND indisunique AND indimmediate AND indisvalid
    AND indpred IS NULL AND indexprs IS NULL
    AND ARRAY(SELECT attname::text FROM pg_attribute
      WHERE attrelid = indrelid AND attnum = ANY((indkey::int2[])[0:indnkeyatts - 1]) ORDER BY attname::text COLLATE "C")
    = ARRAY(SELECT name FROM json_array_elements_text($2::text::json) AS name ORDER BY name COLLATE "C")`

/** Checks the key, and that the role may do all that a commit does. */
export const keyedTable = Effect.fnUntraced(function*(
  database: Database,
  table: Table,
  schema: Schema.Schema<unknown>,
  names: ReadonlyArray<string>
): Effect.fn.Return<KeyedTable, ConnectorError> {
  const { query, target } = database
  if (names.length === 0) return yield* fail(target, "Invalid", "the key needs at least one field")
  const odd = names.find((name) => !table.columns.includes(name) || !hasField(schema, name))
  if (odd !== undefined) {
    return yield* fail(target, "Invalid", `the key ${show(odd)} must be a field, with a column of the same name`)
  }
  const key = names.map(quote)
  if ((yield* query(UNIQUE_INDEX, table.name, JSON.stringify(names))).length === 0) {
    const remedy = `ALTER TABLE ${table.name} ADD UNIQUE (${key.join(", ")})`
    return yield* fail(target, "NotFound", `the key needs a unique index that is not deferrable: ${remedy}`)
  }
  const apply = applying(table, key)
  yield* query(`EXPLAIN WITH taken AS (SELECT '{}' AS records), ${apply} SELECT`)
  return { database, table, pending: new PendingUpdates(schema, names), key, apply }
})

/** Printed records as JSON arrays of about a chunk's size. */
function* arraysOf(texts: ReadonlyArray<string>): Iterable<string> {
  for (let [from, to, size] = [0, 0, 0]; to < texts.length;) {
    size += texts[to++].length
    if (size < CHUNK_CHARACTERS && to < texts.length) continue
    yield `[${texts.slice(from, to).join(",")}]`
    from = to
    size = 0
  }
}

/**
 * Refuses new keys that an upsert would lose or repeat: a null, which conflicts with nothing, and one that the table has
 * already and is not about to lose, which is how a second record for an old key shows.
 */
const checkAdded = Effect.fnUntraced(function*(
  { database: { query, target }, key, table }: KeyedTable,
  added: string,
  removed: ReadonlyArray<string>,
  replace: boolean
): Effect.fn.Return<void, ConnectorError> {
  const columns = key.map((name) => `record.${name}`).join(", ")
  const isKept = `EXISTS (SELECT FROM ${table.name} AS kept WHERE ${sameKey(key, "record", "kept")})`
  let suspects = yield* query<{ key: string; absent: boolean }>(
    `SELECT ROW(${columns})::text AS key, num_nulls(${columns}) > 0 AS absent
     FROM ${table.rows("$1::text")} WHERE num_nulls(${columns}) > 0 OR ${replace ? "false" : isKept}`,
    added
  )
  for (const json of removed) {
    if (suspects.length === 0) return
    const freed = yield* query<{ key: string }>(
      `SELECT ROW(${columns})::text AS key FROM ${table.rows("$1::text")}
       WHERE (${columns}) IN (SELECT ${columns} FROM ${table.rows("$2::text")})`,
      added,
      json
    )
    const keys = new Set(freed.map(({ key }) => key))
    suspects = suspects.filter(({ key }) => !keys.has(key))
  }
  if (suspects.length === 0) return
  const [bad] = suspects
  const reason = bad.absent
    ? `a key cannot be null, but one is ${bad.key}; filter such records out`
    : `the key ${bad.key} is new, but the table has it: either the collection has several records with that key, `
      + "or something else has written the row, which must then be deleted"
  return yield* fail(target, "Invalid", reason)
})

/** The pending updates as chunks. */
const takeChunks = Effect.fnUntraced(function*(
  keyed: KeyedTable,
  replace: boolean
): Effect.fn.Return<Array<string>, ConnectorError> {
  const { database: { target }, pending, table } = keyed
  const difference = pending.take()
  if (difference instanceof Problem) return yield* fail(target, "Invalid", difference.reason)
  if (replace && difference.changed.length + difference.removed.length > 0) {
    return yield* fail(target, "Invalid", "the collection removes a record that it never had")
  }
  const [added, changed, removed] = yield* Effect.forEach(
    [difference.added, difference.changed, difference.removed],
    (records) => Effect.map(table.print(records), (texts) => [...arraysOf(texts)])
  )
  for (const json of added) yield* checkAdded(keyed, json, removed, replace)
  return [
    ...replace ? [`{"replace":true}`] : [],
    ...[...added, ...changed].map((json) => `{"put":${json}}`),
    ...removed.map((json) => `{"remove":${json}}`)
  ]
})

type Upserts = Writer<Update<unknown>, ConnectorError, State>

export const directUpserts = (keyed: KeyedTable): Upserts => {
  const { apply, database: { query, target }, pending } = keyed
  const statement = `WITH taken AS (SELECT json_array_elements($1::text::json) AS records), ${apply} SELECT`
  let isFirst = true
  return {
    ...unstaged,
    write: Effect.fnUntraced(function*(updates) {
      pending.add(updates)
      const chunks = yield* takeChunks(keyed, isFirst)
      isFirst = false
      if (chunks.reduce((sum, chunk) => sum + chunk.length, 0) > MAX_CHARACTERS) {
        return yield* fail(target, "Invalid", "without checkpoints, one time may change at most 256 MiB of rows")
      }
      if (chunks.length > 0) yield* query(statement, `[${chunks.join(",")}]`)
    })
  }
}

export const stagedUpserts = (staging: Staging, keyed: KeyedTable): Upserts => {
  const { apply, pending, table } = keyed
  const parse = table.rows("($4::text::json -> 'put')")
  let hasTimes = false
  const stage: Step = Effect.gen(function*() {
    if (!hasTimes) return
    hasTimes = false
    for (const chunk of yield* takeChunks(keyed, !staging.hasBegun())) yield* staging.add(chunk, parse)
  })
  return {
    write: (updates) =>
      Effect.sync(() => {
        hasTimes = true
        pending.add(updates)
      }),
    // A writer that has been fenced finds its successor's rows, and must blame the fence.
    prepare: Effect.andThen(Effect.tapError(stage, () => staging.prepare), staging.prepare),
    commit: (state) => staging.commit(state, apply),
    finish: Effect.void
  }
}
