/** A table that the program follows, and how the values of its columns become records. */
import * as Schema from "effect/Schema"
import { ABSENT, type Rows, rowsOf, spellingOf } from "../../../internal/io/formats/index.ts"
import { isName, nameOf, pathOf } from "../../../internal/io/sql/index.ts"
import { encodedShapeOf, setField } from "../../../internal/value/index.ts"

/** A table whose name differs from its key among the tables, or which is not on the search path. */
export interface TableOptions<A> {
  readonly schema: Schema.Codec<A, unknown>
  readonly table?: string | undefined
  /** What PostgreSQL calls the table's schema. */
  readonly namespace?: string | undefined
}

/**
 * An update may leave a large value out, so a row is kept in a form that has a value for each column. That is the record
 * itself, unless the Schema transforms it as a whole.
 */
export class FollowedTable {
  readonly path: ReadonlyArray<string>
  /** What errors name. */
  readonly target: string
  readonly schema: Schema.Codec<unknown, unknown>
  readonly keptSchema: Schema.Schema<unknown>
  readonly fields: Rows<unknown>["fields"]
  private readonly rows: Rows<unknown>

  constructor(key: string, given: Schema.Codec<unknown, unknown> | TableOptions<unknown>) {
    const { namespace, schema, table = key }: TableOptions<unknown> = Schema.isSchema(given)
      ? { schema: given as Schema.Codec<unknown, unknown> }
      : given
    this.path = pathOf(table, namespace)
    this.target = nameOf(this.path)
    if (!this.path.every(isName)) throw new Error(`${this.target}: a name in PostgreSQL is 1 to 63 bytes of text`)
    const shape = encodedShapeOf(schema.ast)
    if (shape._tag !== "Struct" || shape.fields.length === 0) {
      throw new Error(`${this.target} needs a Schema that is a struct or a class, with a field for each column to read`)
    }
    this.schema = schema
    this.rows = rowsOf(schema.ast, spellingOf({ decimal: ".", timeZone: "UTC" }, this.target), this.target)
    this.fields = this.rows.fields
    this.keptSchema = this.rows.fieldwise ? schema : Schema.toEncoded(schema)
  }

  /** The row to keep for these values, or a `Problem`. */
  keep(values: ReadonlyArray<unknown>): unknown {
    if (this.rows.fieldwise) return this.rows.assemble(values)
    const kept: Record<string, unknown> = {}
    this.fields.forEach(({ name }, i) => values[i] !== ABSENT && setField(kept, name, values[i]))
    return kept
  }

  valueIn(kept: unknown, field: number): unknown {
    const { name } = this.fields[field]
    return Object.hasOwn(kept as object, name) ? (kept as Record<string, unknown>)[name] : ABSENT
  }

  /** The record of a kept row, or a `Problem`. */
  recordOf(kept: unknown): unknown {
    return this.rows.fieldwise ? kept : this.rows.assemble(this.fields.map((_, field) => this.valueIn(kept, field)))
  }
}
