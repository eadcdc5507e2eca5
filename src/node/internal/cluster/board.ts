/**
 * The row by which a job's leader tells the other runners of its latest attempt, and they answer with their ports. It
 * decides nothing about who leads or who is there, and exactly-once output does not depend on it.
 */
import * as Effect from "effect/Effect"
import { type ConnectorError, uniqueId } from "../../../internal/io/connector/index.ts"
import { type Database, ensure } from "../../../internal/io/sql/index.ts"

export interface Attempt {
  readonly session: string
  /** The runners' addresses, the leader's first. */
  readonly runners: ReadonlyArray<string>
  /** Where those that have answered listen for data, by index. */
  readonly ports: Readonly<Record<number, number>>
  readonly ended: boolean
  /** Why the job ended, unless it finished. */
  readonly failure: string | null
}

const TABLE = `CREATE TABLE IF NOT EXISTS dataflow_attempts (
  name text PRIMARY KEY, session text NOT NULL, runners jsonb NOT NULL, ports jsonb NOT NULL, ended boolean NOT NULL,
  failure text
);`

export const ensureBoard = (database: Database): Effect.Effect<unknown, ConnectorError> =>
  ensure(database, "dataflow_attempts", TABLE)

export class Board {
  private readonly database: Database
  private readonly name: string

  constructor(database: Database, name: string) {
    this.database = database
    this.name = name
  }

  read(): Effect.Effect<Attempt | undefined, ConnectorError> {
    return Effect.map(
      this.database.query<{ attempt: string }>(
        "SELECT to_json(a)::text AS attempt FROM dataflow_attempts AS a WHERE name = $1",
        this.name
      ),
      ([row]) => row && JSON.parse(row.attempt) as Attempt
    )
  }

  /** Replaces the attempt, unless the job has ended with another session than `bygone`. */
  propose(
    runners: ReadonlyArray<string>,
    bygone: string | undefined
  ): Effect.Effect<Attempt | undefined, ConnectorError> {
    return Effect.suspend(() => {
      const attempt: Attempt = { session: uniqueId(), runners, ports: {}, ended: false, failure: null }
      const proposed = this.database.query(
        `INSERT INTO dataflow_attempts AS a VALUES ($1, $2, $3::text::jsonb, '{}', false, NULL) ON CONFLICT (name) DO UPDATE
         SET session = excluded.session, runners = excluded.runners, ports = '{}', ended = false, failure = NULL
         WHERE NOT a.ended OR a.session = $4 RETURNING name`,
        this.name,
        attempt.session,
        JSON.stringify(runners),
        bygone ?? ""
      )
      return Effect.map(proposed, (rows) => rows.length > 0 ? attempt : undefined)
    })
  }

  answer({ session }: Attempt, index: number, port: number): Effect.Effect<boolean, ConnectorError> {
    return this.update(session, "ports = ports || $3::text::jsonb", JSON.stringify({ [index]: port }))
  }

  /** Says whether this was still the latest attempt. */
  end({ session }: Attempt, failure: string | null): Effect.Effect<boolean, ConnectorError> {
    return this.update(session, "ended = true, failure = $3", failure?.replaceAll("\0", "") ?? null)
  }

  private update(session: string, change: string, value: string | null): Effect.Effect<boolean, ConnectorError> {
    const statement = `UPDATE dataflow_attempts SET ${change} WHERE name = $1 AND session = $2 RETURNING name`
    return Effect.map(this.database.query(statement, this.name, session, value), (rows) => rows.length > 0)
  }
}
