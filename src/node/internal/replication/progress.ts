/** How far the operator has got. A checkpoint holds this, beside the rows. */
import * as Schema from "effect/Schema"

export const Progress = Schema.Struct({
  version: Schema.Literal(1),
  /** The system identifier of the server, to which positions belong. */
  server: Schema.String,
  /** Every transaction that committed up to here has been sent. It is 0 until the first snapshot is complete. */
  position: Schema.Int,
  /** How many changes of the next transaction have been sent too. */
  ahead: Schema.Int,
  /** The time that changes are being sent at. */
  time: Schema.Int,
  /** The version of the catalog that the rows were read under. It is empty while only a new snapshot will do. */
  catalog: Schema.String,
  types: Schema.Array(Schema.Tuple([Schema.String, Schema.String, Schema.String]))
})

export type Progress = typeof Progress.Type

export const START: Progress = { version: 1, server: "", position: 0, ahead: 0, time: 0, catalog: "", types: [] }
