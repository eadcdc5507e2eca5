/** The types of columns, from the catalog. A domain is read and written as the type beneath it. */
import * as Effect from "effect/Effect"
import type { ConnectorError } from "../connector/index.ts"
import type { Database } from "./database.ts"

/** `name` is as the server spells it, such as `numeric(9,2)` or `timestamp with time zone`. */
export type Type =
  | { readonly _tag: "Scalar"; readonly name: string }
  | { readonly _tag: "Array"; readonly name: string; readonly item: Type; readonly delimiter: string }
  | { readonly _tag: "Composite"; readonly name: string; readonly fields: ReadonlyMap<string, Type> }

/** A type as a column has it: its oid and its modifier, with a space between them. */
export type TypeId = string

interface Described {
  readonly name: string
  readonly base: TypeId | null
  readonly item: TypeId | null
  readonly delimiter: string | null
  /** JSON: each field's name and type. */
  readonly fields: string | null
}

const DESCRIBE = `
  SELECT format_type(t.oid, $2::text::integer) AS name,
    CASE WHEN t.typtype = 'd' THEN t.typbasetype || ' ' || t.typtypmod END AS base,
    CASE WHEN t.typinput = 'array_in'::regproc THEN t.typelem || ' ' || $2::text END AS item,
    (SELECT typdelim::text FROM pg_type WHERE oid = t.typelem) AS delimiter,
    (SELECT json_agg(json_build_array(attname, atttypid || ' ' || atttypmod) ORDER BY attnum)::text
     FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped) AS fields
  FROM pg_type t WHERE t.oid = $1::text::oid`

/** Looks types up, each of them once. */
export const typesIn = ({ query }: Database): (id: TypeId) => Effect.Effect<Type, ConnectorError> => {
  const known = new Map<TypeId, Type>()
  const describe = Effect.fnUntraced(function*(id: TypeId): Effect.fn.Return<Type, ConnectorError> {
    const [{ base, delimiter, fields, item, name }] = yield* query<Described>(DESCRIBE, ...id.split(" "))
    if (base !== null) return yield* typeOf(base)
    if (item !== null) return { _tag: "Array", name, item: yield* typeOf(item), delimiter: delimiter! }
    if (fields === null) return { _tag: "Scalar", name }
    const types = new Map<string, Type>()
    for (const [field, type] of JSON.parse(fields) as Array<[string, TypeId]>) types.set(field, yield* typeOf(type))
    return { _tag: "Composite", name, fields: types }
  })
  const typeOf = Effect.fnUntraced(function*(id: TypeId): Effect.fn.Return<Type, ConnectorError> {
    if (!known.has(id)) known.set(id, yield* describe(id))
    return known.get(id)!
  })
  return typeOf
}

export const isJson = ({ name }: Type): boolean => name === "json" || name === "jsonb"
