/**
 * Checkpoints in PostgreSQL, through effect/sql, where every machine can find them.
 *
 * @module
 */
import type * as Duration from "effect/Duration"
import type * as Layer from "effect/Layer"
import type { SqlClient } from "effect/sql/SqlClient"
import * as Checkpoint from "./Checkpoint.ts"
import { sqlStore } from "./internal/io/sql/index.ts"

/** How long to wait for the server. */
export interface StoreOptions {
  /** How long it may take over one statement. One minute by default. */
  readonly statementTimeout?: Duration.Input | undefined
}

/**
 * The checkpoints of this name in the tables `dataflow_leases` and `dataflow_checkpoints`, and the log of its inputs
 * in `dataflow_log`. They are made if need be. One run uses a name at a time. A run that was killed gives way after five seconds.
 */
export const store = (name: string, options?: StoreOptions): Checkpoint.Store<SqlClient> =>
  sqlStore(name, { takeOver: false, statementTimeout: options?.statementTimeout })

/**
 * `Checkpoint.layer` with PostgreSQL as its store.
 *
 * @example
 * ```ts
 * import { PgClient } from "@effect/sql-pg"
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as CheckpointSql from "effect-dataflow/CheckpointSql"
 *
 * const job = Stream.runDrain(Stream.fromIterable([1, 2], { schema: Schema.Int }))
 * export const program = job.pipe(
 *   Effect.provide(CheckpointSql.layer("numbers", { every: "5 seconds" })),
 *   Effect.provide(PgClient.layer({ host: "localhost", database: "shop" }))
 * )
 * ```
 */
export const layer = (
  name: string,
  options?: Checkpoint.Options & StoreOptions
): Layer.Layer<never, never, SqlClient> => Checkpoint.layer(store(name, options), options)
