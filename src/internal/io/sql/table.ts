/** A user's table, and how records become its rows. They travel as one JSON parameter, so values never touch the SQL. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { type ConnectorError, fail, printer } from "../connector/index.ts"
import { columnsOfSchema, show } from "../formats/index.ts"
import { type Database, isName, quote } from "./database.ts"
import { type Type, type TypeId, typesIn } from "./types.ts"
import { rowPrinter } from "./values.ts"

export interface Table {
  /** As SQL. */
  readonly name: string
  /** The names of the columns that are written. */
  readonly columns: ReadonlyArray<string>
  /** Each record as a JSON object. */
  print(records: ReadonlyArray<unknown>): Effect.Effect<Array<string>, ConnectorError>
  /** A FROM item: the rows in `json`, an SQL expression for an array of printed records. */
  rows(json: string): string
  /** An INSERT that lacks only a FROM clause with `rows` in it. */
  readonly insert: string
}

/** Finds the table, and a column in it for each of the Schema's fields. */
export const describe = Effect.fnUntraced(function*(
  database: Database,
  path: ReadonlyArray<string>,
  schema: Schema.Codec<unknown, unknown>
): Effect.fn.Return<Table, ConnectorError> {
  const { query, target } = database
  const fields = columnsOfSchema(schema.ast)
  if (fields === undefined) {
    return yield* fail(target, "Invalid", "a table needs a Schema that is a struct, a class or a union of them")
  }
  if (!path.every(isName)) return yield* fail(target, "Invalid", "a name in PostgreSQL is 1 to 63 bytes of text")
  const table = path.map(quote).join(".")
  const found = yield* query<{ name: string; type: string; id: TypeId }>(
    `SELECT attname::text AS name, format_type(atttypid, atttypmod) AS type, atttypid || ' ' || atttypmod AS id
     FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped ORDER BY attnum`,
    table
  )
  if (found.length === 0) return yield* fail(target, "NotFound", "there is no such table")
  const byName = new Map(found.map((column) => [column.name, column]))
  const lacking = fields.filter(({ name }) => !byName.has(name)).map(({ name }) => show(name))
  if (lacking.length > 0) {
    const has = found.map(({ name }) => show(name)).join(", ")
    return yield* fail(target, "NotFound", `no column ${lacking.join(" or ")}; the table has ${has}`)
  }

  const [typeOf, types] = [typesIn(database), new Map<string, Type>()]
  for (const { name } of fields) types.set(name, yield* typeOf(byName.get(name)!.id))
  const columns = fields.map(({ name }) => quote(name))
  // The server has spelled the types itself, quotes included.
  const definitions = fields.map(({ name }) => `${quote(name)} ${byName.get(name)!.type}`).join(", ")
  return {
    name: table,
    columns: fields.map(({ name }) => name),
    print: printer(target, schema, rowPrinter(fields, types)),
    rows: (json) => `json_to_recordset(${json}::json) AS record(${definitions})`,
    insert: `INSERT INTO ${table} (${columns.join(", ")}) SELECT ${columns.map((name) => `record.${name}`).join(", ")}`
  }
})
