/** A user's table, and how records become its rows. They travel as one JSON parameter, so values never touch the SQL. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import { encodedShapeOf } from "../../value/shape.ts"
import { type ConnectorError, fail } from "../connector/error.ts"
import { printer } from "../connector/json.ts"
import { type DataType, dataTypeOf, propertiesOf } from "../formats/dataType.ts"
import { eachField, eachItem, type Store } from "../formats/encoding.ts"
import { expected, Problem, show } from "../formats/errors.ts"
import { toJsonText } from "../formats/jsonPrint.ts"
import { type Database, isName, isStorable, quote } from "./database.ts"

export interface Table {
  /** Each record as a JSON object. */
  print(records: ReadonlyArray<unknown>): Effect.Effect<Array<string>, ConnectorError>
  /** A FROM item: the rows in `json`, an SQL expression for an array of printed records. */
  rows(json: string): string
  /** An INSERT that lacks only a FROM clause with `rows` in it. */
  readonly insert: string
}

/** JSON would hold bytes as base64, and `bytea` would keep those letters. */
const printBytes = (type: DataType): Store => {
  if (type.kind === "List") {
    const items = eachItem(printBytes(type.item))
    return (list) => {
      const texts = Array.isArray(list) ? items(list) : undefined
      return Array.isArray(texts) ? `[${texts.join(",")}]` : texts ?? "null"
    }
  }
  return (value) =>
    value instanceof Uint8Array
      ? `"\\\\x${Array.from(value, (byte) => byte.toString(16).padStart(2, "0")).join("")}"`
      : value === null || value === undefined
      ? "null"
      : expected("bytes, for a bytea column", value)
}

const printValue = (type: DataType): Store => {
  const print = toJsonText(encodedShapeOf(type.ast))
  if (type.kind !== "String") return (value) => value === undefined ? value : print(value)
  return (value) =>
    typeof value !== "string" || isStorable(value)
      ? print(value)
      : expected("text without a NUL or a lone surrogate", value)
}

/** Finds the table, and a column in it for each of the Schema's fields. */
export const describe = Effect.fnUntraced(function*(
  { query, target }: Database,
  path: ReadonlyArray<string>,
  schema: Schema.Codec<unknown, unknown>
): Effect.fn.Return<Table, ConnectorError> {
  const properties = propertiesOf(SchemaAST.toEncoded(schema.ast))
  if (properties === undefined) {
    return yield* fail(target, "Invalid", "a table needs a Schema that is a struct, a class or a union of them")
  }
  if (!path.every(isName)) return yield* fail(target, "Invalid", "a name in PostgreSQL is 1 to 63 bytes of text")
  const table = path.map(quote).join(".")
  const found = yield* query<{ name: string; type: string }>(
    `SELECT attname::text AS name, format_type(atttypid, atttypmod) AS type FROM pg_attribute
     WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
    table
  )
  if (found.length === 0) return yield* fail(target, "NotFound", "there is no such table")
  const types = new Map(found.map(({ name, type }) => [name, type]))
  const lacking = properties.filter(({ name }) => !types.has(name)).map(({ name }) => show(name))
  if (lacking.length > 0) {
    const has = found.map(({ name }) => show(name)).join(", ")
    return yield* fail(target, "NotFound", `no column ${lacking.join(" or ")}; the table has ${has}`)
  }

  const fields = properties.map(({ ast, name }) => ({ name, type: dataTypeOf(ast) }))
  const binary = new Set(fields.filter(({ name }) => /^bytea(\[\])?$/.test(types.get(name)!)).map(({ type }) => type))
  const values = eachField(fields, (type) => binary.has(type) ? printBytes(type) : printValue(type))
  const keys = fields.map(({ name }) => JSON.stringify(name))
  const columns = fields.map(({ name }) => quote(name))
  // The server has spelled the types itself, quotes included.
  const definitions = fields.map(({ name }) => `${quote(name)} ${types.get(name)}`).join(", ")
  return {
    print: printer(target, schema, (record) => {
      const texts = values(record)
      if (texts instanceof Problem) return texts
      return `{${texts.map((text, i) => `${keys[i]}:${text as string | undefined ?? "null"}`).join(",")}}`
    }),
    rows: (json) => `json_to_recordset(${json}::json) AS record(${definitions})`,
    insert: `INSERT INTO ${table} (${columns.join(", ")}) SELECT ${columns.map((name) => `record.${name}`).join(", ")}`
  }
})
