/**
 * Pages as the columns of a container, without making rows. Numbers, instants and decimals are taken in bulk, a
 * dictionary is read once however many rows use it, and anything else is read a cell at a time.
 */
import { ValueError } from "../../../DataflowError.ts"
import { cached, type Field } from "../../value/index.ts"
import { type Allocator, Lease } from "../allocator.ts"
import { blankColumns } from "../blank.ts"
import { batchOfRecords } from "../columnar.ts"
import { firstNonInteger } from "../columnCodec.ts"
import { gather, gatherF64 } from "../gather.ts"
import { fieldNode, type Layout, layoutOf, type Node } from "../layout.ts"
import { makeOptions } from "../options.ts"
import type { Column, Flags, Table } from "../table.ts"
import { type Bulk, type Cells, type Page, tabulate } from "./cells.ts"
import { LEFT_OUT } from "./mapping.ts"

/** What `read` gives for a cell that the field does not take. */
export const REFUSED: unique symbol = Symbol("refused")

/** Some rows of a page. */
export class Selection {
  readonly cells: Cells
  readonly coded: boolean
  readonly length: number
  /** Left out if no row is null. */
  readonly valid: Uint8Array | undefined
  /** Where the columns that are made of it may have their memory. */
  readonly lease: Lease | undefined
  private readonly page: Page
  private readonly start: number
  private readonly span: number
  private readonly rows: Uint32Array | undefined
  private taken: Uint32Array | undefined

  /** The `span` rows from `start` on, or those among them that `rows` lists. */
  constructor(page: Page, start: number, span: number, lease?: Lease, rows?: Uint32Array) {
    const flags = page.valid?.subarray(start, start + span)
    const valid = flags && rows ? pickFlags(flags, rows) : flags
    this.lease = lease
    this.page = page
    this.cells = page.cells
    this.coded = page.coded === true
    this.start = start
    this.span = span
    this.rows = rows
    this.length = rows?.length ?? span
    this.valid = valid?.includes(0) ? valid : undefined
  }

  /** Each row's cell, counted from `base`, unless they follow in order. Parquet unpacks them only when asked. */
  get indices(): Uint32Array | undefined {
    if (this.taken !== undefined) return this.taken
    const [all, rows] = [this.page.indices?.subarray(this.start, this.start + this.span), this.rows]
    return this.taken = all && rows ? pickIndices(all, rows) : all ?? rows
  }

  /** 0 in a dictionary. */
  get base(): number {
    return this.page.indices === undefined ? this.start : 0
  }

  only(rows: Uint32Array): Selection {
    return new Selection(this.page, this.start, this.span, this.lease, rows)
  }

  cell(row: number): unknown {
    return this.valid?.[row] === 0 ? null : this.cells.at(this.base + (this.indices?.[row] ?? row))
  }
}

const pickFlags = (flags: Uint8Array, rows: Uint32Array): Uint8Array => {
  const picked = new Uint8Array(rows.length)
  for (let i = 0; i < picked.length; i++) picked[i] = flags[rows[i]]
  return picked
}

const pickIndices = (indices: Uint32Array, rows: Uint32Array): Uint32Array => {
  const picked = new Uint32Array(rows.length)
  for (let i = 0; i < picked.length; i++) picked[i] = indices[rows[i]]
  return picked
}

/** The kind of leaf or quantity inside any number of ways to be absent. */
const kindOf = (node: Node): string =>
  node._tag === "Optional" ? kindOf(node.inner) : node._tag === "Built" ? node.shape._tag : node._tag

/** The members of a union read the same cells, and share what is made of them. */
const bulkNumbers = cached((bulk: Bulk) => ({ numbers: bulk.numbers() }))

const stringsOf = cached((cells: Cells) => {
  const entries = tabulate(cells.length, (index) => cells.at(index))
  return { strings: entries.every((entry) => typeof entry === "string") ? entries : undefined }
})

/** The cells as the numbers of a column of this kind, if each is just that. */
const numbersOf = (kind: string, { bulk }: Cells, millis: Millis): Float64Array | undefined => {
  if (millis === "micros") return kind === "Number" ? bulk?.micros?.() : undefined
  const isNumber = (kind === "Number" || kind === "Int") && millis !== "only"
  const takes: Record<Bulk["kind"], boolean> = {
    Float: isNumber,
    Integer: isNumber,
    Instant: isNumber ? millis === "also" : ["Number", "Date", "DateTimeUtc"].includes(kind),
    Decimal: kind === "Decimal"
  }
  const numbers = bulk !== undefined && takes[bulk.kind] ? bulkNumbers(bulk).numbers : undefined
  if (numbers === undefined) return undefined
  return bulk?.kind !== "Float" || kind !== "Int" || firstNonInteger(numbers, numbers.length) < 0 ? numbers : undefined
}

const takeNumbers = (numbers: Float64Array, { base, indices, lease, length, valid }: Selection): Float64Array => {
  if (indices === undefined && valid === undefined) return numbers.subarray(base, base + length)
  const values = indices === undefined
    ? numbers.slice(base, base + length)
    : gatherF64(
      numbers.subarray(base),
      indices,
      0,
      length,
      lease?.take(Float64Array, length) ?? new Float64Array(length)
    )
  for (let i = 0; valid !== undefined && i < length; i++) if (valid[i] === 0) values[i] = 0
  return values
}

/** Whether a number is taken in bulk from instants, as their whole milliseconds, or only as microseconds. */
export type Millis = "never" | "also" | "only" | "micros"

export interface ReaderOptions {
  /** The value of a cell, `LEFT_OUT` or `REFUSED`. */
  readonly read: (cell: unknown) => unknown
  /** `read` neither checks nor transforms what the field's shape holds, so it need not be called. */
  readonly plain: boolean
  readonly millis: Millis
}

/** What has been worked out from one page's cells, or one dictionary's. */
interface Known {
  readonly cells: Cells
  readonly numbers: Float64Array | undefined
  readonly strings: ReadonlyArray<unknown> | undefined
  /** A row for each entry of a dictionary and then for null, unless the field refuses an entry. */
  entries?: Table | undefined
}

/** Reads one field. Nothing is guessed from a page: where bulk fails for one cell, each is read as it would be alone. */
export class ColumnReader {
  private readonly field: Field
  private readonly options: ReaderOptions
  private readonly layout: Layout
  private readonly kind: string
  /** The row that null is read as, if the field takes it. */
  private readonly blank: Table | undefined
  private readonly allocator: Allocator = makeOptions().allocator
  private known: Known | undefined

  constructor(field: Field, options: ReaderOptions) {
    const { ast, node } = field.shape
    this.field = field
    this.options = options
    this.layout = layoutOf(
      field.optional ? { _tag: "Struct", ast, node, fields: [{ ...field, name: "value" }] } : field.shape
    )
    this.kind = kindOf(field.optional ? fieldNode(this.layout.root, "value")! : this.layout.root)
    this.blank = this.tableOf([options.read(null)])
  }

  /** The field's columns for some rows, or `undefined` if it refuses one of them. Unless `needed`, they may be blank. */
  columns(rows: Selection, needed: boolean = true): ReadonlyArray<Column> | undefined {
    if (rows.valid !== undefined && this.blank === undefined) return undefined
    const known = this.known = this.known?.cells === rows.cells ? this.known : this.study(rows)
    if (!needed && (known.numbers ?? known.strings) !== undefined) return blankColumns(this.layout, rows.length)
    const values = this.inBulk(known, rows)
    if (values !== undefined) return [...this.flags(this.layout.leaves.length - values.length, rows), ...values]
    if (rows.coded && !("entries" in known)) known.entries = this.entriesOf(rows.cells)
    const { entries } = known
    if (entries === undefined || rows.indices === undefined) {
      return this.tableOf(tabulate(rows.length, (row) => this.options.read(rows.cell(row))))?.columns
    }
    const { indices, valid } = rows
    const chosen = valid === undefined ? indices : indices.map((index, i) => valid[i] === 0 ? rows.cells.length : index)
    return gather(entries, chosen, 0, rows.length, new Lease(this.allocator)).columns
  }

  private study({ cells, coded }: Selection): Known {
    const usable = this.options.plain && cells.length > 0
    return {
      cells,
      numbers: usable ? numbersOf(this.kind, cells, this.options.millis) : undefined,
      strings: usable && coded && this.kind === "String" ? stringsOf(cells).strings : undefined
    }
  }

  private inBulk({ cells, numbers, strings }: Known, rows: Selection): Array<Column> | undefined {
    if (strings !== undefined) return rows.indices && [{ _tag: "Coded", codes: rows.indices, dictionary: strings }]
    if (numbers === undefined) return undefined
    const values: Column = { _tag: "Numbers", values: takeNumbers(numbers, rows) }
    if (this.kind !== "Decimal") return [values]
    const scales = new Float64Array(rows.length).fill(cells.bulk?.scale ?? 0)
    return [values, { _tag: "Values", values: [] }, { _tag: "Numbers", values: scales }]
  }

  /** The flags of each way to be absent. A null row has those of `blank`. */
  private flags(count: number, { length, valid }: Selection): Array<Column> {
    return tabulate(count, (level): Column => {
      const cleared = valid !== undefined && (this.blank!.columns[level] as Flags).values[0] === 0
      return { _tag: "Flags", values: cleared ? valid : new Uint8Array(length).fill(1) }
    })
  }

  private entriesOf(cells: Cells): Table | undefined {
    const { read } = this.options
    const values = tabulate(cells.length, (index) => read(cells.at(index)))
    return this.tableOf(this.blank === undefined ? values : [...values, read(null)])
  }

  private tableOf(values: ReadonlyArray<unknown>): Table | undefined {
    if (values.includes(REFUSED)) return undefined
    try {
      const records = this.field.optional ? values.map((value) => value === LEFT_OUT ? {} : { value }) : values
      return batchOfRecords(this.layout, records)
    } catch (error) {
      if (error instanceof ValueError) return undefined
      throw error
    }
  }
}
