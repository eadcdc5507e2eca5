/** Gathers the records of a struct or a class as columns, from a generated reader and from the general one. */
import * as SchemaAST from "effect/SchemaAST"
import {
  type Allocator,
  batchOfRecords,
  blankColumns,
  ColumnBatch,
  type Layout,
  layoutOf,
  Lease
} from "../../../container/index.ts"
import {
  canGenerate,
  type Field as ShapeField,
  generateOnce,
  type Shape,
  shapeOfAst,
  type Struct
} from "../../../value/index.ts"
import { ABSENT } from "../absence.ts"
import { asksOnlyType, type Field, type Rows } from "../rows.ts"
import * as Scan from "../scan.ts"
import { markOf, type Spelling } from "../spelling.ts"
import { type Collected, type Collector, LF, type Progress, type Quick, type ReadOptions } from "../text.ts"
import { isUtf8 } from "../utf8.ts"
import { copyOf, DecimalStore, NumberStore, type Parse, type Store, UnreadStore, ValueStore } from "./stores.ts"
import { TextStore, WordStore } from "./textStores.ts"
import { type Content, formOf } from "./usual.ts"

/** A function of more fields than this is too large for V8 to optimize. */
const MOST_FIELDS = 200

/**
 * How generated code fills a store. `AnyText` is a `String` that takes any valid text, `Unread` is the same when nothing
 * reads it, and `Value` is anything else.
 */
export type Method = Content | "AnyText" | "Unread" | "Value"

/** One field's store, and what generated code must know of it. */
export interface Slot {
  readonly name: string
  readonly method: Method
  /** The number of its columns of flags that generated code sets. */
  readonly depth: number
  readonly store: Store
}

/** Whether the records of a Schema can have a generated reader. */
export const hasQuickReader = ({ fields, fieldwise }: Rows<unknown>, options: ReadOptions): boolean =>
  canGenerate && fieldwise && fields.length <= MOST_FIELDS && options.generalOnly !== true

const slotOf = (encoded: Field, field: ShapeField, root: Shape, parse: Parse, options: ReadOptions): Slot => {
  const { name, optional, shape } = field
  const struct: Struct = { _tag: "Struct", fields: [field], ast: root.ast, node: root.node }
  const layout = layoutOf(optional ? struct : shape)
  const columnsOf = (values: Array<unknown>) =>
    batchOfRecords(layout, optional ? values.map((value) => value === ABSENT ? {} : { [name]: value }) : values).columns
  const slot = (method: Method, store: Store, depth = 0): Slot => ({ name, method, depth, store })
  const form = formOf(field)
  const typed = asksOnlyType(encoded.ast, true)
  // A transformation need not give the same value twice.
  const repeatable = SchemaAST.toType(encoded.ast) === encoded.ast
  const isAnyText = form?.content === "String" && typed && form.blank?._tag !== "Option"
  if (isAnyText && options.fieldsRead?.has(name) === false) {
    return slot("Unread", new UnreadStore(parse, (length) => blankColumns(layout, length)))
  }
  if (form?.content === "String" && repeatable) {
    return slot(isAnyText ? "AnyText" : "String", new TextStore(parse, form, options.sharers ?? (() => 1)))
  }
  if (form?.content === "Word" && repeatable) return slot("Word", new WordStore(parse, columnsOf))
  if (form === undefined || !typed) return slot("Value", new ValueStore(parse, columnsOf))
  return slot(form.content, new (form.content === "Decimal" ? DecimalStore : NumberStore)(parse, form), form.depth)
}

export class ColumnCollector<A> implements Collector<A> {
  length: number = 0
  /** It has room for as many rows as the stores have. */
  lines: Float64Array = new Float64Array(0)
  /** In the order of the Schema's fields. */
  readonly slots: ReadonlyArray<Slot>
  private readonly layout: Layout
  private readonly allocator: Allocator | undefined

  constructor(ast: SchemaAST.AST, rows: Rows<A>, parserOf: (field: number) => Parse, options: ReadOptions) {
    const shape = shapeOfAst(ast) as Struct
    this.layout = layoutOf(shape)
    this.allocator = options.allocator
    this.slots = shape.fields.map((field, i) => slotOf(rows.fields[i], field, shape, parserOf(i), options))
  }

  /** Makes room for one more row. */
  reserve(): void {
    if (this.length < this.lines.length) return
    const lines = new Float64Array(Math.max(64, 4 * this.length))
    lines.set(this.lines)
    this.lines = lines
    for (const { store } of this.slots) store.resize(lines.length)
  }

  push(record: A, line: number): void {
    this.reserve()
    for (const { name, store } of this.slots) {
      store.put(this.length, Object.hasOwn(record as object, name) ? record[name as keyof A] : ABSENT)
    }
    this.lines[this.length++] = line
  }

  take(): Collected<A> {
    const { length } = this
    this.length = 0
    const lease = this.allocator && new Lease(this.allocator)
    const columns = this.slots.flatMap(({ store }) => store.take(length, lease))
    return {
      columns: new ColumnBatch(this.layout, { length, columns }, lease),
      lines: copyOf(this.lines, length, lease)
    }
  }
}

/**
 * Source that scans the usual value of the slot `i` from `from`, and gives where it ends, or -1. `mark` is source too.
 * `undefined` if the slot has no usual values.
 */
export const emitScan = ({ method }: Slot, i: number, from: string, mark: string): string | undefined => {
  switch (method) {
    case "Int":
      return `scanInteger(bytes, ${from}, values${i}, row)`
    case "Number":
      return `scanNumber(bytes, ${from}, ${mark}, values${i}, row)`
    case "Decimal":
      return `scanDecimal(bytes, ${from}, ${mark}, values${i}, store${i}.scales, row)`
    case "Time":
      return `times${i}.scan(bytes, view, ${from}, values${i}, row)`
    case "Micros":
      return `times${i}.scanMicros(bytes, view, ${from}, values${i}, row)`
    default:
      return undefined
  }
}

/**
 * Source that gives the slot `i` the bytes from `at` to `end`, and says whether they are a value. `isText` is source too,
 * which is true only of valid text whose meaning does not depend on its row.
 */
export const emitRead = ({ method }: Slot, i: number, isText: string): string => {
  const [read, intern] = [`store${i}.read(bytes, at, end, row)`, `store${i}.intern(bytes, view, at, end, row)`]
  if (method === "Unread") return `(${isText} || ${read})`
  if (method === "AnyText") return `(${isText} ? store${i}.defer(at, end, row) : ${intern})`
  return method === "String" || method === "Word" ? intern : read
}

/** Source that marks a scanned value as present. */
export const emitPresent = ({ depth }: Slot, i: number): string =>
  depth === 0 ? "" : `store${i}.levels[row] = ${depth};`

/** What the source of a row can count on. */
export const constantsOf = (spelling: Spelling): { readonly mark: number; readonly epochs: boolean } => ({
  mark: markOf(spelling),
  epochs: (spelling.numericDates ?? "milliseconds") === "milliseconds"
})

/** The part of a generated reader that is particular to its format. */
export interface RowSource {
  /**
   * Reads the row at `at` into `row` of the stores, and leaves `at` where its text ends, or does `break rows`. It may
   * add to `cursor.breaks` the line ends inside the row. A line feed before `limit` stops any loop over one line.
   */
  readonly source: string
  /** Declares the functions that `source` calls. */
  readonly helpers: string
  readonly cursor: { breaks: number }
}

type Loop = (bytes: Uint8Array, view: DataView, limit: number, scope: object) => void

/** The reader that runs a row's source over whole lines, and makes `collector` that of `progress`. */
export const quickReader = <A>(
  collector: ColumnCollector<A>,
  rows: Rows<A>,
  { cursor, helpers, source }: RowSource,
  spelling: Spelling,
  progress: Progress<A>
): Quick => {
  const { slots } = collector
  const locals = slots.map((slot, i) =>
    `const store${i} = collector.slots[${i}].store;` +
    (emitScan(slot, i, "", "") === undefined ? "" : `const values${i} = store${i}.values, times${i} = times[${i}];`)
  )
  const loop = generateOnce<Loop>(`${helpers} return function readRows(bytes, view, limit, scope) {
    const { collector, cursor, fields, progress, times, isUtf8, scanDecimal, scanEpoch, scanInteger, scanNumber } = scope;
    const lines = collector.lines, longest = progress.limit;
    ${locals.join("\n")}
    let start = progress.at, line = progress.line, row = collector.length;
    rows: while (start < limit && row < lines.length) {
      let at = start, end = 0;
      cursor.breaks = 0;
      ${source}
      if (at - start > longest) break;
      if (bytes[at] === 13) at++;
      if (bytes[at] !== 10) break;
      lines[row++] = line;
      line += 1 + cursor.breaks;
      start = at + 1;
    }
    ${
      slots.map(({ method }, i) => method === "AnyText" ? `store${i}.settle(bytes, view, collector.length, row);` : "")
        .join("")
    }
    progress.at = start, progress.line = line, collector.length = row;
  }`)
  const times = slots.map(() => new Scan.TimeScanner(spelling.zone))
  const scope = { ...Scan, collector, cursor, fields: rows.fields, progress, times, isUtf8 }
  let known: { readonly bytes: Uint8Array; readonly view: DataView; readonly limit: number } | undefined
  progress.records = collector
  return (bytes) => {
    if (known?.bytes !== bytes) {
      known = {
        bytes,
        view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length),
        limit: bytes.lastIndexOf(LF) + 1
      }
    }
    do {
      collector.reserve()
      loop(bytes, known.view, known.limit, scope)
    } while (collector.length === collector.lines.length)
  }
}
