/**
 * Apache Arrow record batches as containers, on the optional peer `@uwdata/flechette`.
 *
 * A record batch has two faces: an Arrow table, and the columns that fused loops read. One that came from Arrow keeps
 * its table and shares with it what it can. One that a dataflow built makes its table when first asked.
 *
 * @example
 * ```ts
 * import { tableFromArrays } from "@uwdata/flechette"
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Arrow from "effect-dataflow/Arrow"
 *
 * const Sale = Schema.Struct({ cents: Schema.Number })
 * const container = Arrow.fromTable(Sale, tableFromArrays({ cents: Float64Array.of(5, 7) }))[0]
 * const sales = Stream.fromBatches(() => [{ time: 0, container }], { schema: Sale, container: Arrow.arrow })
 * console.log(await Stream.runCollect(sales).pipe(Effect.provide(Arrow.layer), Effect.runPromise))
 * // => [ { cents: 5 }, { cents: 7 } ]
 * ```
 *
 * @module
 */
import * as Flechette from "@uwdata/flechette"
import type * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import { exportTable } from "./internal/container/arrow/export.ts"
import { importerOf } from "./internal/container/arrow/import.ts"
import { whyNotScale } from "./internal/container/arrow/types.ts"
import { columnar, ColumnsBuilder, conform } from "./internal/container/columnar.ts"
import { layoutOfSchema } from "./internal/container/layout.ts"
import { layer as layerOf, type Options } from "./internal/container/provider.ts"
import { open } from "./internal/container/table.ts"
import type { Columns, Container } from "./internal/container/types.ts"

/** A batch of records of type `A` in Arrow's format. */
export interface RecordBatch<out A> {
  /** A table of this one record batch, which is safe to keep. Throws `ValueError` for a value that Arrow cannot hold. */
  readonly table: Flechette.Table
  /** The same records, for the functions of `Columnar`. */
  readonly columns: Columns<A>
}

class LazyBatch<A> implements RecordBatch<A> {
  readonly columns: Columns<A>
  private made: Flechette.Table | undefined

  constructor(columns: Columns<A>, table?: Flechette.Table) {
    this.columns = columns
    this.made = table
  }

  get table(): Flechette.Table {
    const batch = open(this.columns)
    return this.made ??= exportTable(batch.layout, [batch])
  }
}

const wrap = <A>(columns: Columns<A>): RecordBatch<A> => new LazyBatch(columns)

/** The Arrow container type, for a stream to pin. */
export const arrow = <A>(schema: Schema.Schema<A> | undefined, options: Options): Container<A, RecordBatch<A>> => {
  if (schema === undefined) throw new TypeError("Arrow needs the Schema of its records: give the stream one")
  const inner = columnar(schema, options)
  const release = (batch: RecordBatch<A>): void => inner.release(batch.columns)
  return {
    name: "arrow",
    count: (batch) => inner.count(batch.columns),
    read: (batch) => inner.read(batch.columns),
    view: (batch) => batch.columns,
    builder: () => new ColumnsBuilder<A, RecordBatch<A>>(layoutOfSchema(schema), options, wrap, release),
    partition: (batch, targets, parts) =>
      inner.partition(batch.columns, targets, parts).map((part) => part === batch.columns ? batch : part && wrap(part)),
    encode: (batch, writer) => inner.encode(batch.columns, writer),
    decode: (reader) => wrap(inner.decode(reader)),
    retain: (batch) => inner.retain(batch.columns),
    release
  }
}

/** Carries records in Arrow record batches. */
export const layer: Layer.Layer<never> = layerOf("arrow", arrow)

/**
 * The record batches of a table, or of its rows from `start` up to `end`. Columns are found by name, and others are
 * ignored. Throws `ValueError` for a missing column or a value that does not fit the Schema's decoded side.
 */
export const fromTable = <A>(
  schema: Schema.Schema<A>,
  table: Flechette.Table,
  range?: { readonly start?: number | undefined; readonly end?: number | undefined }
): Array<RecordBatch<A>> => {
  const layout = layoutOfSchema(schema)
  const { end = table.numRows, start = 0 } = range ?? {}
  if (!Number.isInteger(start) || !Number.isInteger(end) || start < 0 || start > end || end > table.numRows) {
    throw new RangeError(`rows ${start} to ${end} are not within a table of ${table.numRows}`)
  }
  const importRows = importerOf(layout, table)
  let offset = 0
  return (table.children[0]?.data ?? []).flatMap(({ length }, index) => {
    const [from, to] = [Math.max(start - offset, 0), Math.min(end - offset, length)]
    offset += length
    if (from >= to) return []
    const whole = to - from === length
      ? new Flechette.Table(
        table.schema,
        table.children.map(({ data, type }) => new Flechette.Column([data[index]], type))
      )
      : undefined
    return [new LazyBatch<A>(importRows(index, from, to), whole)]
  })
}

/** Which column types `toTable` gives the values that have more than one. */
export interface TableOptions {
  /**
   * Makes each `BigDecimal` a decimal column of 38 digits, this many of them after the point. One that would be rounded
   * is refused. By default it is text, which holds any.
   */
  readonly decimalScale?: number | undefined
}

/** One table of all these batches, typed by the Schema. Throws `ValueError` for a value that Arrow cannot hold. */
export const toTable = <A>(
  schema: Schema.Schema<A>,
  batches: Iterable<RecordBatch<A>>,
  options?: TableOptions
): Flechette.Table => {
  const [layout, refusal] = [layoutOfSchema(schema), whyNotScale(options?.decimalScale)]
  if (refusal !== undefined) throw new RangeError(refusal)
  return exportTable(
    layout,
    Array.from(batches, (batch) => conform(open(batch.columns), layout)),
    options?.decimalScale
  )
}
