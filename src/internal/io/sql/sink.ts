/**
 * Writes to a table. Under checkpoints, rows wait in `dataflow_staged` in numbered chunks, a checkpoint holds the number
 * of the last, and a commit moves the chunks up to it into the table. Moving is one statement, and a repeat finds none.
 *
 * A run has a row in `dataflow_sinks`, under an id that its checkpoints pass on. Every change locks that row and checks
 * its epoch. Attempts that share no checkpoint share no id, and need no fence: the store lets only one of them commit.
 */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import type { Writer } from "../../../Sink.ts"
import { type ConnectorError, fail, fenced, uniqueId } from "../connector/index.ts"
import { type Database, ensure } from "./database.ts"
import type { Table } from "./table.ts"

export const State = Schema.Struct({ version: Schema.Literal(1), run: Schema.String, chunks: Schema.Int })
export type State = typeof State.Type

const TABLES = `
  CREATE TABLE IF NOT EXISTS dataflow_sinks (
    run text PRIMARY KEY, target text NOT NULL, epoch integer NOT NULL, committed bigint NOT NULL, expires timestamptz
  );
  CREATE TABLE IF NOT EXISTS dataflow_staged (
    run text REFERENCES dataflow_sinks ON DELETE CASCADE, chunk bigint, records text NOT NULL, PRIMARY KEY (run, chunk)
  );`

const HOLDING = "held AS (SELECT run FROM dataflow_sinks WHERE run = $1 AND epoch = $2 FOR SHARE)"
export const CHUNK_CHARACTERS = 2 ** 20

export type Step<A = void> = Effect.Effect<A, ConnectorError>

/** Gathers printed records into JSON arrays of about a chunk's size. */
const chunker = (
  table: Table,
  send: (json: string) => Step<unknown>
): { readonly add: (records: ReadonlyArray<unknown>) => Step; readonly flush: Step } => {
  let held: Array<string> = []
  let size = 0
  const flush: Step = Effect.suspend(() => {
    if (held.length === 0) return Effect.void
    const json = `[${held.join(",")}]`
    held = []
    size = 0
    return Effect.asVoid(send(json))
  })
  const add = Effect.fnUntraced(function*(records: ReadonlyArray<unknown>): Effect.fn.Return<void, ConnectorError> {
    for (const text of yield* table.print(records)) {
      held.push(text)
      if ((size += text.length) >= CHUNK_CHARACTERS) yield* flush
    }
  })
  return { add, flush }
}

/** Without checkpoints there is nothing to wait for. */
export const unstaged: Omit<Writer<unknown, never, State>, "write"> = {
  prepare: Effect.succeed({ version: 1, run: "", chunks: 0 }),
  commit: () => Effect.void,
  finish: Effect.void
}

export const directWriter = ({ query }: Database, table: Table): Writer<unknown, ConnectorError, State> => {
  const { add, flush } = chunker(table, (json) => query(`${table.insert} FROM ${table.rows("$1")}`, json))
  return {
    write: (records) => Effect.andThen(add(records), flush),
    ...unstaged
  }
}

/** A run expires until its first `prepare`, since no checkpoint can lead back to it. Later runs clear it away. */
const begin = ({ query, target }: Database, epoch: number): Step<State> =>
  Effect.suspend(() => {
    const run = uniqueId()
    const register = query(
      `WITH abandoned AS (DELETE FROM dataflow_sinks WHERE expires < now())
       INSERT INTO dataflow_sinks VALUES ($1, $2, $3, 0, now() + interval '7 days')`,
      run,
      target,
      epoch
    )
    return Effect.as(register, { version: 1, run, chunks: 0 })
  })

/** Fences earlier attempts, and drops what they staged after the checkpoint. */
const resume = Effect.fnUntraced(function*(
  { query, target }: Database,
  epoch: number,
  from: State
): Effect.fn.Return<State, ConnectorError> {
  const { chunks, run } = from
  const [found] = yield* query<{ epoch: number; committed: number }>(
    "UPDATE dataflow_sinks SET epoch = greatest(epoch, $2) WHERE run = $1 RETURNING epoch, committed::float8",
    run,
    epoch
  )
  if (found !== undefined && found.epoch > epoch) return yield* fenced(target)
  const [kept] = yield* query<{ staged: number }>(
    `WITH held AS (UPDATE dataflow_sinks SET committed = least(committed, $3) WHERE run = $1 AND epoch = $2 RETURNING run),
       dropped AS (DELETE FROM dataflow_staged WHERE run IN (SELECT run FROM held) AND chunk > $3)
     SELECT (SELECT count(*) FROM dataflow_staged WHERE run = $1 AND chunk <= $3)::float8 AS staged FROM held`,
    run,
    epoch,
    chunks
  )
  if (found !== undefined && kept === undefined) return yield* fenced(target)
  if (found === undefined || found.committed + kept.staged < chunks) {
    return yield* fail(target, "Changed", "the checkpoint counts on rows that this database has not got")
  }
  if (found.committed > chunks) {
    yield* Effect.logWarning(`${target} has rows from after the checkpoint, which will be written again`)
  }
  return from
})

/** A run's chunks, which wait for their commit. */
export interface Staging {
  /** Whether this run, or one that it resumes, has staged anything. */
  readonly hasBegun: () => boolean
  /** Adds a chunk. `parse` is a FROM item that reads it from `$4::text`, so a bad value fails before any checkpoint has it. */
  readonly add: (json: string, parse: string) => Step
  readonly prepare: Step<State>
  /** `apply` is some steps of a WITH clause, which read `taken (chunk, records)`. */
  readonly commit: (state: State, apply: string) => Step
}

export const openStaging = Effect.fnUntraced(function*(
  database: Database,
  epoch: number,
  from: State | undefined
): Effect.fn.Return<Staging, ConnectorError> {
  yield* ensure(database, "dataflow_staged", TABLES)
  const start = yield* from === undefined ? begin(database, epoch) : resume(database, epoch, from)
  const { run } = start
  let { chunks } = start
  const change = (steps: string, ...parameters: ReadonlyArray<unknown>): Step =>
    Effect.flatMap(
      database.query(`WITH ${steps} SELECT FROM held`, run, epoch, ...parameters),
      (held) => held.length > 0 ? Effect.void : fenced(database.target)
    )
  const stage = (parse: string): string => `${HOLDING}, staged AS (
      INSERT INTO dataflow_staged SELECT run, $3, $4::text FROM held WHERE (SELECT count(*) FROM ${parse}) >= 0
    )`
  const keep = "held AS (UPDATE dataflow_sinks SET expires = NULL WHERE run = $1 AND epoch = $2 RETURNING run)"
  const take = `held AS (
      UPDATE dataflow_sinks SET committed = greatest(committed, $3) WHERE run = $1 AND epoch = $2 RETURNING run
    ),
    taken AS (DELETE FROM dataflow_staged WHERE run IN (SELECT run FROM held) AND chunk <= $3 RETURNING chunk, records)`
  return {
    hasBegun: () => chunks > 0,
    add: (json, parse) => change(stage(parse), ++chunks, json),
    prepare: Effect.map(change(keep), (): State => ({ version: 1, run, chunks })),
    commit: (state, apply) => change(`${take}, ${apply}`, state.chunks)
  }
})

export const stagedWriter = (staging: Staging, table: Table): Writer<unknown, ConnectorError, State> => {
  const rows = table.rows("chunks.records")
  const move = `moved AS (${table.insert} FROM (SELECT records FROM taken ORDER BY chunk) AS chunks, ${rows})`
  const { add, flush } = chunker(table, (json) => staging.add(json, table.rows("$4::text")))
  return {
    write: add,
    prepare: Effect.andThen(flush, staging.prepare),
    commit: (state) => staging.commit(state, move),
    finish: Effect.void
  }
}
