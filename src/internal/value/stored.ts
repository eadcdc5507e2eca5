/** Reads values that were stored with an earlier Schema, or by version 1 of the stored formats. */
import type * as Schema from "effect/Schema"
import type * as AST from "effect/SchemaAST"
import { ValueError } from "../../DataflowError.ts"
import type * as Wire from "../../Wire.ts"
import { builtIn, nameOf } from "./ast.ts"
import { codecOf, decoding } from "./codec.ts"
import { storedTextOf } from "./describe.ts"
import { reachableFrom } from "./parts.ts"
import { shapeOf } from "./shape.ts"
import type { Shape } from "./shapeTypes.ts"
import { type Gaps, parseStored } from "./storedText.ts"
import { Upgrade } from "./upgrade.ts"
import { describeVersion1, version1CodecOf } from "./version1/shape.ts"

/** Text to store beside values. It says all that is needed to read their bytes. */
export const storedShapeOf = (schema: Schema.Top | undefined): string => storedTextOf(shapeOf(schema))

/** Reads values by their stored shape alone, with stand-ins for classes and declared types. Throws `ValueError`. */
export const ownReaderOf = (
  { shape, version }: { readonly version: 1 | 2; readonly shape: string }
): StoredReader["read"] => {
  const schema = parseStored(shape, version, { declarations: new Map(), references: new Map() })
  return (version === 1 ? version1CodecOf : codecOf)(schema).read
}

export interface StoredReader {
  /** Gives a value of the present Schema. Throws `DecodeError`. */
  read(reader: Wire.Reader): unknown
  /** Whether the bytes are those that the present Schema's codec writes. */
  readonly exact: boolean
  /** Whether the Schema has not changed. */
  readonly same: boolean
  /** Whether a stored field is left out, which can make values equal that were not. */
  readonly drops: boolean
}

/**
 * These changes are read, at any depth: a new field that is optional, is an `Option` or has a default; a dropped field;
 * fields in another order; `Int` to `Number`; a wider union. Any other is a `difference`, which names its path.
 */
export const storedReaderOf = (
  { shape: text, version }: { readonly version: 1 | 2; readonly shape: string },
  schema: Schema.Top | undefined
): StoredReader | { readonly difference: string } => {
  const [present, codecFor] = [storedShapeOf(schema), version === 1 ? version1CodecOf : codecOf]
  if (text === (version === 1 ? describeVersion1(schema) : present)) {
    const exact = version === 2 || text.replaceAll("Opaque<data>", "unknown") === present
    return { read: codecFor(schema).read, exact, same: true, drops: false }
  }
  const shape = shapeOf(schema)
  const gaps: Gaps = { declarations: declarationsIn(shape), references: new Map() }
  try {
    const [old, upgrade] = [parseStored(text, version, gaps), new Upgrade(gaps)]
    const convert = upgrade.between(shapeOf(old), shape)
    const { read } = codecFor(old)
    return { read: decoding((reader) => convert(read(reader))), exact: false, same: false, drops: upgrade.drops }
  } catch (error) {
    if (error instanceof ValueError) return { difference: error.message }
    throw error
  }
}

/** The declared types of a shape, by name. A class, and a name that two types share, are only known to be names. */
const declarationsIn = (shape: Shape): Gaps["declarations"] => {
  const found = new Map<string, AST.Declaration | undefined>()
  for (const { _tag, node } of reachableFrom(shape).keys()) {
    if (node._tag !== "Declaration" || (_tag !== "Opaque" && _tag !== "Data" && _tag !== "Class")) continue
    const name = nameOf(node)
    const shared = found.has(name) && builtIn(node) === undefined && found.get(name)?.run !== node.run
    found.set(name, _tag === "Class" || shared ? undefined : node)
  }
  return found
}
