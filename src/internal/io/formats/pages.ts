/** Decodes the columns of Parquet and Arrow by a Schema, into batches of columns and without making rows. */
import type * as Schema from "effect/Schema"
import type { RowError } from "../../../Source.ts"
import { batchOfRecords } from "../../container/columnar.ts"
import { type Layout, layoutOf, layoutOfSchema } from "../../container/layout.ts"
import { type Column, ColumnBatch } from "../../container/table.ts"
import type { Columns } from "../../container/types.ts"
import type { Shape } from "../../value/shapeTypes.ts"
import { MAX_MILLIS } from "./dates.ts"
import { print, Problem } from "./errors.ts"
import type { Field, Rows } from "./rows.ts"

/** Some consecutive rows of one column. */
export interface Page {
  readonly length: number
  /** One for each row, or with `indices` a dictionary that pages may share. An empty value is `null`. */
  readonly values: ArrayLike<unknown>
  readonly indices?: Uint32Array | undefined
  /** The numbers in `values` are milliseconds since the epoch. */
  readonly temporal?: boolean | undefined
}

/** Decoded rows, and the number of the last of them. */
export type Slice<A> = ({ readonly records: ReadonlyArray<A> } | { readonly columns: Columns<A> }) & {
  readonly end: number
  readonly rejected?: ReadonlyArray<RowError>
  readonly locate: (index: number) => Pick<RowError, "source" | "line">
}

/** Few enough that a slice stays in the processor's cache while operators run over it. */
const SLICE_ROWS = 8192

/** `Array.from({ length }, make)`, which is several times slower. */
export const tabulate = <T>(length: number, make: (index: number) => T): Array<T> => {
  const items: Array<T> = []
  for (let index = 0; index < length; index++) items.push(make(index))
  return items
}

/** A page of `length` rows that all hold `value`. */
export const constantPage = (value: unknown, length: number): Page => ({
  length,
  values: [value],
  indices: new Uint32Array(length)
})

const isNumbers = (values: ArrayLike<unknown>): values is ArrayLike<number> =>
  ArrayBuffer.isView(values) && typeof values[0] === "number"

/** 64-bit integers as numbers, without a bigint for each. `undefined` if one of them would be rounded. */
const exactNumbers = (values: BigInt64Array): Float64Array | undefined => {
  const halves = new Int32Array(values.buffer, values.byteOffset, 2 * values.length)
  const numbers = new Float64Array(values.length)
  for (let i = 0; i < numbers.length; i++) {
    const value = halves[2 * i + 1] * 2 ** 32 + (halves[2 * i] >>> 0)
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER) return undefined
    numbers[i] = value
  }
  return numbers
}

/** The millisecond in which an instant falls, from a count of which `perMilli` make one. */
export const floorMillis = (count: bigint, perMilli: bigint): number =>
  Number(count / perMilli) - (count % perMilli < 0n ? 1 : 0)

/** `floorMillis` of each count. */
export const millisOf = (counts: BigInt64Array, perMilli: number): Float64Array => {
  const numbers = exactNumbers(counts)
  if (numbers === undefined) return Float64Array.from(counts, (count) => floorMillis(count, BigInt(perMilli)))
  for (let i = 0; i < numbers.length; i++) numbers[i] = Math.floor(numbers[i] / perMilli)
  return numbers
}

const allIntegers = (values: Float64Array, limit: number): boolean => {
  for (let i = 0; i < values.length; i++) {
    if (!(Math.abs(values[i]) <= limit) || Math.floor(values[i]) !== values[i]) return false
  }
  return true
}

const gather = (dictionary: Float64Array, indices: Uint32Array, start: number, count: number): Float64Array => {
  const values = new Float64Array(count)
  for (let i = 0; i < count; i++) values[i] = dictionary[indices[start + i]]
  return values
}

/** Follows one field through its column's pages. A dictionary is decoded once, however many rows use it. */
class Cursor {
  readonly field: Field
  private readonly pages: Iterator<Page>
  private readonly shape: Shape | undefined
  private page: Page = { length: 0, values: [] }
  private at: number = 0
  /** The page's values as the field's column stores them, when they need no decoding one by one. */
  private numbers: Float64Array | undefined = undefined
  private decoded: ReadonlyArray<unknown> | undefined = undefined
  /** Whether some value of the page is a `Problem`. */
  faulty: boolean = false

  constructor(field: Field, pages: Iterable<Page>, shape: Shape | undefined) {
    this.field = field
    this.pages = pages[Symbol.iterator]()
    this.shape = shape
  }

  /** Passes `count` rows, and gives the number left in the page that it then stands in: 0 at the column's end. */
  advance(count: number): number {
    this.at += count
    const before = this.page.values
    while (this.at >= this.page.length) {
      const next = this.pages.next()
      if (next.done === true) return 0
      this.at -= this.page.length
      this.page = next.value
    }
    if (this.page.values !== before) {
      this.decoded = undefined
      this.numbers = this.plainNumbers()
      this.faulty = this.numbers === undefined && this.values().some((value) => value instanceof Problem)
    }
    return this.page.length - this.at
  }

  private plainNumbers(): Float64Array | undefined {
    const { plain, scalar } = this.field
    const { temporal, values } = this.page
    const dated = scalar === "Date" || scalar === "Millis"
    if (!plain || (this.shape?._tag !== "Number" && this.shape?._tag !== "Date") || (dated && !temporal)) {
      return undefined
    }
    const numbers = values instanceof BigInt64Array
      ? exactNumbers(values)
      : values instanceof Float64Array
      ? values
      : isNumbers(values)
      ? new Float64Array(values)
      : undefined
    if (numbers === undefined || scalar === "Number") return numbers
    return allIntegers(numbers, dated ? MAX_MILLIS : Number.MAX_SAFE_INTEGER) ? numbers : undefined
  }

  private values(): ReadonlyArray<unknown> {
    const { field, page: { values } } = this
    const verbatim = field.plain && field.scalar === "String"
    return this.decoded ??= tabulate(
      values.length,
      (i) => verbatim && typeof values[i] === "string" ? values[i] : field.read(this.typed(values[i]))
    )
  }

  private typed(value: unknown): unknown {
    return this.page.temporal === true && typeof value === "number" ? new Date(value) : value
  }

  private index(row: number): number {
    return this.page.indices === undefined ? this.at + row : this.page.indices[this.at + row]
  }

  raw(row: number): unknown {
    return this.typed(this.page.values[this.index(row)])
  }

  value(row: number): unknown {
    return (this.decoded ?? this.values())[this.index(row)]
  }

  /** The next `count` rows, as the columns that the field's shape has. */
  columns(count: number): ReadonlyArray<Column> {
    const { at, numbers, page: { indices } } = this
    const shape = this.shape as Shape
    if (numbers !== undefined) {
      const values = indices === undefined ? numbers.subarray(at, at + count) : gather(numbers, indices, at, count)
      return [{ _tag: "Numbers", values }]
    }
    if (shape._tag === "String" && indices !== undefined) {
      return [{ _tag: "Coded", codes: indices.subarray(at, at + count), dictionary: this.values() }]
    }
    const values = this.values()
    const slice = indices === undefined
      ? values.slice(at, at + count)
      : tabulate(count, (row) => values[indices[at + row]])
    return batchOfRecords(layoutOf(shape), slice).columns
  }
}

/** Decodes the pages of one file. */
export class PageDecoder<A> {
  private readonly rows: Rows<A>
  private readonly path: string
  private readonly layout: Layout | undefined

  constructor(schema: Schema.Schema<A>, rows: Rows<A>, path: string) {
    const layout = rows.columnwise ? layoutOfSchema(schema) : undefined
    this.rows = rows
    this.path = path
    this.layout = layout?.shape._tag === "Struct" ? layout : undefined
  }

  /** Decodes rows `first + skip` up to `first + length`, given each field's pages from row `first` on. */
  *decode(pages: ReadonlyArray<Iterable<Page>>, first: number, length: number, skip: number): Generator<Slice<A>> {
    const shapes = this.layout?.shape._tag === "Struct" ? this.layout.shape.fields : []
    const cursors = this.rows.fields.map((field, i) =>
      new Cursor(field, pages[i], shapes.find(({ name }) => name === field.name)?.shape)
    )
    const laidOut = shapes.flatMap(({ name }) => cursors.filter(({ field }) => field.name === name))
    for (let count = skip, done = skip; done < length; done += count) {
      count = Math.min(SLICE_ROWS, length - done, ...cursors.map((cursor) => cursor.advance(count)))
      if (count === 0) throw new Error(`a column ends after ${done} of its ${length} rows`)
      if (this.layout === undefined || cursors.some((cursor) => cursor.faulty)) {
        yield this.rowByRow(cursors, first + done, count)
      } else {
        const table = { length: count, columns: laidOut.flatMap((cursor) => cursor.columns(count)) }
        const start = first + done
        yield {
          columns: new ColumnBatch(this.layout, table, undefined),
          end: start + count,
          locate: (index) => ({ source: this.path, line: start + index + 1 })
        }
      }
    }
  }

  private rowByRow(cursors: ReadonlyArray<Cursor>, first: number, count: number): Slice<A> {
    const records: Array<A> = []
    const lines: Array<number> = []
    const rejected: Array<RowError> = []
    for (let row = 0; row < count; row++) {
      const values = cursors.map((cursor) => cursor.value(row))
      const bad = values.findIndex((value) => value instanceof Problem)
      const record = bad < 0 ? this.rows.assemble(values) : (values[bad] as Problem).within(cursors[bad].field.name)
      if (!(record instanceof Problem)) {
        records.push(record)
        lines.push(first + row + 1)
      } else {
        const text = print(Object.fromEntries(cursors.map((cursor) => [cursor.field.name, cursor.raw(row)])))
        rejected.push(record.at(this.path, first + row + 1, text))
      }
    }
    return { records, rejected, end: first + count, locate: (index) => ({ source: this.path, line: lines[index] }) }
  }
}
