/**
 * The container of an edge that only fused loops read. They take arrays and columns alike, so a batch goes to them in
 * the form that it came in: objects are not made into columns only to be read back, nor columns into objects.
 */
import type * as Schema from "effect/Schema"
import { array, arraySchemas } from "./array.ts"
import { columnar } from "./columnar.ts"
import type { Layout } from "./layout.ts"
import type { Options } from "./options.ts"
import { ColumnBatch } from "./table.ts"
import type { Container } from "./types.ts"

/**
 * Records that have not been held against their Schema yet. A loop does that as it takes their fields, which spares a
 * pass over them, and the search for fields that the Schema does not name.
 */
export class Unchecked {
  readonly layout: Layout
  readonly records: ReadonlyArray<unknown>

  constructor(layout: Layout, records: ReadonlyArray<unknown>) {
    this.layout = layout
    this.records = records
  }
}

const made = new WeakSet<object>()

/** Whether a container type carries both arrays and batches of columns, and `Unchecked` records. */
export const takesBothForms = (type: object): boolean => made.has(type)

/** It has the name of the Layer's container, which it stands in for. Records that are built into it stay objects. */
export const asGiven = <A>(name: string, schema: Schema.Schema<A>, options: Options): Container<A, unknown> => {
  const [rows, columns]: ReadonlyArray<Container<A, unknown>> = [array(schema, options), columnar(schema, options)]
  const typeOf = (batch: unknown): Container<A, unknown> => batch instanceof ColumnBatch ? columns : rows
  const type: Container<A, unknown> = {
    ...rows,
    name,
    count: (batch) => batch instanceof Unchecked ? batch.records.length : typeOf(batch).count(batch),
    read: (batch) => typeOf(batch).read(batch),
    partition: (batch, targets, parts) => typeOf(batch).partition(batch, targets, parts),
    encode: (batch, writer) => typeOf(batch).encode(batch, writer),
    retain: (batch) => typeOf(batch).retain(batch),
    release: (batch) => typeOf(batch).release(batch)
  }
  made.add(type)
  arraySchemas.set(type, schema)
  return type
}
