/** Kept apart from the reader, which loads Arrow's library. */
import * as Schema from "effect/Schema"

/** `row` rows are read. The checksum covers every message up to the one that holds the last of them. */
export const ArrowPosition = Schema.Struct({
  version: Schema.Literal(1),
  row: Schema.Int,
  checksum: Schema.Int,
  stamp: Schema.optionalKey(Schema.String)
})
export type ArrowPosition = typeof ArrowPosition.Type
