/**
 * Where one field's values are gathered until they become columns.
 *
 * A generated reader writes usual values straight into a store's arrays, and gives it the bounds of any other. Every
 * write is to a row that it names, so a row that is given up half way leaves nothing behind.
 */
import type * as BigDecimal from "effect/BigDecimal"
import type * as DateTime from "effect/DateTime"
import type * as Option from "effect/Option"
import type { Column, Lease } from "../../../container/index.ts"
import { ABSENT } from "../absence.ts"
import { Problem } from "../errors.ts"
import type { Form } from "./usual.ts"

/** Gives a field's value from the bytes of its cell, or a `Problem`. */
export type Parse = (bytes: Uint8Array, start: number, end: number) => unknown

export const resized = <T extends Float64Array | Int32Array | Uint32Array | Uint8Array>(
  array: T,
  length: number
): T => {
  const larger = new (array.constructor as new(length: number) => T)(length)
  larger.set(array)
  return larger
}

/** The first `length` values, in a buffer of the lease's if there is one. */
export const copyOf = <T extends Float64Array | Uint32Array>(array: T, length: number, lease: Lease | undefined): T => {
  if (lease === undefined) return array.slice(0, length) as T
  const copy = lease.take(array.constructor as typeof Float64Array, length)
  copy.set(array.subarray(0, length))
  return copy.subarray(0, length) as T
}

export abstract class Store {
  private readonly parse: Parse

  constructor(parse: Parse) {
    this.parse = parse
  }

  /** Stores the value of a cell. False if it has none. */
  read(bytes: Uint8Array, start: number, end: number, row: number): boolean {
    return this.offer(row, this.parse(bytes, start, end))
  }

  /** Stores a value, unless it is a `Problem`. */
  offer(row: number, value: unknown): boolean {
    if (value instanceof Problem) return false
    this.put(row, value)
    return true
  }

  /** Stores a value, or `ABSENT`. */
  abstract put(row: number, value: unknown): void
  abstract resize(rows: number): void
  /** The first `length` rows, after which the store starts again. */
  abstract take(length: number, lease: Lease | undefined): ReadonlyArray<Column>
}

/** For a field of any shape. */
export class ValueStore extends Store {
  private values: Array<unknown> = []
  private readonly columnsOf: (values: Array<unknown>) => ReadonlyArray<Column>

  constructor(parse: Parse, columnsOf: (values: Array<unknown>) => ReadonlyArray<Column>) {
    super(parse)
    this.columnsOf = columnsOf
  }

  put(row: number, value: unknown): void {
    this.values[row] = value
  }

  resize(): void {}

  take(length: number): ReadonlyArray<Column> {
    const { values } = this
    this.values = []
    values.length = length
    return this.columnsOf(values)
  }
}

/** For a field that nothing reads. */
export class UnreadStore extends Store {
  private readonly blank: (length: number) => ReadonlyArray<Column>

  constructor(parse: Parse, blank: (length: number) => ReadonlyArray<Column>) {
    super(parse)
    this.blank = blank
  }

  put(): void {}

  resize(): void {}

  take(length: number): ReadonlyArray<Column> {
    return this.blank(length)
  }
}

/** For a field that has a `Form`. */
export abstract class FormStore extends Store {
  /** For each row, how many of the form's flags are set. */
  levels: Uint8Array = new Uint8Array(0)
  readonly form: Form

  constructor(parse: Parse, form: Form) {
    super(parse)
    this.form = form
  }

  put(row: number, value: unknown): void {
    const { blank, depth } = this.form
    const content = value === ABSENT
      ? undefined
      : blank?._tag === "Option"
      ? (value as Option.Some<unknown>).value
      : value ?? undefined
    this.levels[row] = content !== undefined ? depth : value === ABSENT ? 0 : depth - 1
    this.putContent(row, content)
  }

  resize(rows: number): void {
    this.levels = resized(this.levels, rows)
  }

  /** `undefined` is no value. */
  protected abstract putContent(row: number, content: unknown): void

  protected flags(length: number): Array<Column> {
    const { form: { depth }, levels } = this
    return Array.from({ length: depth }, (_, level): Column => {
      const values = levels.slice(0, length)
      if (depth > 1) { for (let row = 0; row < length; row++) values[row] = values[row] > level ? 1 : 0 }
      return { _tag: "Flags", values }
    })
  }
}

/** For numbers and instants. */
export class NumberStore extends FormStore {
  values: Float64Array = new Float64Array(0)

  protected putContent(row: number, content: unknown): void {
    this.values[row] = typeof content === "object" && !(content instanceof Date)
      ? (content as DateTime.Utc).epochMilliseconds
      : Number(content ?? 0)
  }

  override resize(rows: number): void {
    super.resize(rows)
    this.values = resized(this.values, rows)
  }

  take(length: number, lease: Lease | undefined): ReadonlyArray<Column> {
    return [...this.flags(length), { _tag: "Numbers", values: copyOf(this.values, length, lease) }]
  }
}

export class DecimalStore extends NumberStore {
  scales: Float64Array = new Float64Array(0)
  private overflow: Array<unknown> = []

  protected override putContent(row: number, content: unknown): void {
    const { scale = 0, value = 0n } = content as BigDecimal.BigDecimal | undefined ?? {}
    const fits = Number.isSafeInteger(Number(value))
    this.values[row] = fits ? Number(value) : NaN
    this.scales[row] = scale
    if (!fits) this.overflow[row] = value
  }

  override resize(rows: number): void {
    super.resize(rows)
    this.scales = resized(this.scales, rows)
  }

  override take(length: number, lease: Lease | undefined): ReadonlyArray<Column> {
    const { overflow, scales } = this
    this.overflow = []
    return [
      ...super.take(length, lease),
      { _tag: "Values", values: overflow },
      { _tag: "Numbers", values: copyOf(scales, length, lease) }
    ]
  }
}
