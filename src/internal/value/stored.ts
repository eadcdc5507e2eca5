/** Reads values that were stored with an earlier Schema. */
import type * as Schema from "effect/Schema"
import type * as Wire from "../../Wire.ts"
import { codecOf } from "./codec.ts"
import { describeShape, shapeOf } from "./shape.ts"
import { describeVersion1, version1CodecOf } from "./version1/shape.ts"

export const storedShapeOf = (schema: Schema.Top | undefined): string => describeShape(shapeOf(schema))

export const storedReaderOf = (
  stored: { readonly version: 1 | 2; readonly shape: string },
  schema: Schema.Top | undefined
):
  | { read(reader: Wire.Reader): unknown; readonly exact: boolean; readonly same: boolean; readonly drops: boolean }
  | { readonly difference: string } =>
  stored.version === 1 && stored.shape === describeVersion1(schema)
    ? { read: version1CodecOf(schema).read, exact: false, same: true, drops: false }
    : stored.shape === storedShapeOf(schema)
    ? { read: codecOf(schema).read, exact: true, same: true, drops: false }
    : { difference: `it was ${stored.shape}, and is now ${storedShapeOf(schema)}` }
