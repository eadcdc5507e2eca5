/**
 * What the typed columns of Arrow and Parquet hold, before any Schema is applied. Nothing here is rounded, at any depth.
 *
 * A cell is `null`, a boolean, a number, a bigint, a string, bytes, a `BigDecimal`, one of the classes below, or an
 * array, a `Map` or a plain object of cells.
 */
import * as BigDecimal from "effect/BigDecimal"
import { decodeTextAt, setField } from "../../value/index.ts"

/** A timestamp or a date. */
export class Instant {
  /** The millisecond in which it falls. */
  readonly millis: number
  /** How far into that millisecond it is. */
  readonly nanos: number
  readonly zone: string | undefined

  constructor(millis: number, nanos: number, zone: string | undefined) {
    this.millis = millis
    this.nanos = nanos
    this.zone = zone
  }
}

/** A duration or a time of day, as a count of its column's unit. */
export class Span {
  readonly count: bigint
  readonly unitNanos: number

  constructor(count: bigint, unitNanos: number) {
    this.count = count
    this.unitNanos = unitNanos
  }
}

/** Text in a column that is marked as JSON. */
export class JsonText {
  readonly text: string

  constructor(text: string) {
    this.text = text
  }
}

/** Stands for a value that cannot be read, so that only its own row is refused. */
export class BadCell {
  readonly reason: string

  constructor(reason: string) {
    this.reason = reason
  }
}

/** A map of Parquet, which is an object where the Schema does not say what it is. */
export class ObjectMap extends Map<unknown, unknown> {}

/** The cells of a page, or of a dictionary. */
export interface Cells {
  readonly length: number
  at(index: number): unknown
  /** All of them at once, where they can be had without making each. */
  readonly bulk?: Bulk | undefined
}

export interface Bulk {
  /** An `Instant` is given as its millisecond, and a `Decimal` as its unscaled integer. */
  readonly kind: "Float" | "Integer" | "Instant" | "Decimal"
  readonly scale?: number
  /** `undefined` if some integer has more than 53 bits, or some instant is past what a `Date` holds. */
  numbers(): Float64Array | undefined
  /** Instants as their microsecond, where that is quick and each fits 53 bits. */
  micros?(): Float64Array | undefined
}

/** Some consecutive rows of one column. */
export interface Page {
  readonly length: number
  readonly cells: Cells
  /** The cell of each row, if they do not simply correspond. A row that is not valid has the index 0. */
  readonly indices?: Uint32Array | undefined
  /** The cells are a dictionary: rows, and often pages, share them. */
  readonly coded?: boolean | undefined
  /** 0 for each row that is null, if any may be. */
  readonly valid?: Uint8Array | undefined
}

/** The nanoseconds in each of Arrow's time units, from seconds down. */
export const UNIT_NANOS: ReadonlyArray<number> = [1e9, 1e6, 1e3, 1]

/** The most milliseconds from the epoch that a `Date` holds. */
export const MAX_MILLIS = 8.64e15

export const cellAt = ({ cells, indices, valid }: Page, row: number): unknown =>
  valid?.[row] === 0 ? null : cells.at(indices === undefined ? row : indices[row])

/** `Array.from({ length }, make)`, which is several times slower. */
export const tabulate = <T>(length: number, make: (index: number) => T): Array<T> => {
  const items: Array<T> = []
  for (let index = 0; index < length; index++) items.push(make(index))
  return items
}

export const cellsOf = (values: ArrayLike<unknown>): Cells => ({ length: values.length, at: (index) => values[index] })

/** A page of `length` rows that all hold `cell`. */
export const constantPage = (cell: unknown, length: number): Page => ({
  length,
  cells: cellsOf([cell]),
  indices: new Uint32Array(length),
  coded: true
})

const invalidText = new BadCell("the text is not UTF-8")

export const hasLoneSurrogate = (text: string): boolean => /\p{Surrogate}/u.test(text)

/** Text is never repaired. */
export const textCell = (bytes: Uint8Array, start: number, end: number): string | BadCell => {
  const text = decodeTextAt(bytes, start, end)
  return text === undefined || (text.length < end - start && hasLoneSurrogate(text)) ? invalidText : text
}

export const jsonCell = (cell: unknown): unknown => typeof cell === "string" ? new JsonText(cell) : cell

export const isStructCell = (cell: unknown): cell is Record<string, unknown> =>
  typeof cell === "object" && cell !== null && Object.getPrototypeOf(cell) === Object.prototype

/** A cell as a value that no Schema has described. `scalar` says what those without cells inside become. */
export const untyped = (cell: unknown, scalar: (cell: unknown) => unknown): unknown => {
  if (Array.isArray(cell)) return cell.map((item) => untyped(item, scalar))
  if (!(cell instanceof Map) && !isStructCell(cell)) return scalar(cell)
  const entries = Array.from(
    cell instanceof Map ? cell : Object.entries(cell),
    ([key, value]) => [untyped(key, scalar), untyped(value, scalar)] as const
  )
  const keyed = cell instanceof ObjectMap ? entries.every(([key]) => typeof key !== "object") : !(cell instanceof Map)
  if (!keyed) return new Map(entries)
  const object = {}
  for (const [key, value] of entries) setField(object, String(key), value)
  return object
}

/** Integers of `stride` little-endian words of 64 bits, as numbers and without a bigint for each. */
export const safeIntegers = (words: BigInt64Array | BigUint64Array, stride: number): Float64Array | undefined => {
  const halves = new Int32Array(words.buffer, words.byteOffset, 2 * words.length)
  const numbers = new Float64Array(words.length / stride)
  for (let i = 0, at = 0; i < numbers.length; i++, at += 2 * stride) {
    const value = halves[at + 1] * 2 ** 32 + (halves[at] >>> 0)
    if (Math.abs(value) > Number.MAX_SAFE_INTEGER) return undefined
    for (let high = 2; high < 2 * stride; high++) if (halves[at + high] !== halves[at + 1] >> 31) return undefined
    numbers[i] = value
  }
  return numbers
}

/** The cells of a typed array of any integers or floats. */
export const numberCells = (values: ArrayLike<number> | BigInt64Array | BigUint64Array): Cells => {
  const numbers = (): Float64Array | undefined => {
    if (values instanceof BigInt64Array) return safeIntegers(values, 1)
    if (!(values instanceof BigUint64Array)) return values instanceof Float64Array ? values : new Float64Array(values)
    const signed = safeIntegers(values, 1)
    return signed?.every((value) => value >= 0) ? signed : undefined
  }
  const kind = values instanceof Float64Array || values instanceof Float32Array ? "Float" : "Integer"
  return { ...cellsOf(values), bulk: { kind, numbers } }
}

export const instantOf = (nanos: bigint, zone: string | undefined): Instant => {
  const rest = (nanos % 1_000_000n + 1_000_000n) % 1_000_000n
  return new Instant(Number((nanos - rest) / 1_000_000n), Number(rest), zone)
}

/** Instants as milliseconds. Past 53 bits it is a long division in two steps of 32, each of which a double does exactly. */
const floorDivide = (counts: BigInt64Array, divisor: number): Float64Array | undefined => {
  const halves = new Int32Array(counts.buffer, counts.byteOffset, 2 * counts.length)
  const quotients = new Float64Array(counts.length)
  for (let i = 0; i < quotients.length; i++) {
    const upper = halves[2 * i + 1]
    const high = Math.abs(upper) < 2 ** 20 ? 0 : Math.floor(upper / divisor)
    quotients[i] = high * 2 ** 32 + Math.floor(((upper - high * divisor) * 2 ** 32 + (halves[2 * i] >>> 0)) / divisor)
    if (high !== 0 && Math.abs(quotients[i]) > MAX_MILLIS) return undefined
  }
  return quotients
}

/** Instants, from counts of a unit since the epoch. */
export const instantCells = (counts: BigInt64Array | Int32Array, unitNanos: number, zone?: string): Cells => {
  const [unit, millis] = [BigInt(unitNanos), unitNanos / 1e6]
  const numbers = (): Float64Array | undefined => {
    if (counts instanceof BigInt64Array && millis < 1) return floorDivide(counts, 1e6 / unitNanos)
    const values = counts instanceof Int32Array ? new Float64Array(counts) : safeIntegers(counts, 1)
    for (let i = 0; values !== undefined && i < values.length; i++) {
      if (Math.abs(values[i] *= millis) > MAX_MILLIS) return undefined
    }
    return values
  }
  const at = (index: number): Instant =>
    millis < 1 ? instantOf(BigInt(counts[index]) * unit, zone) : new Instant(Number(counts[index]) * millis, 0, zone)
  const micros = (): Float64Array | undefined => {
    if (counts instanceof Int32Array) return undefined
    if (unitNanos <= 1000) return unitNanos === 1000 ? safeIntegers(counts, 1) : floorDivide(counts, 1000 / unitNanos)
    const values = numbers()?.map((time) => time * 1000)
    return values?.every(Number.isSafeInteger) ? values : undefined
  }
  return { length: counts.length, at, bulk: { kind: "Instant", numbers, micros } }
}

export const DAY_NANOS: number = 86_400e9

export const spanCells = (counts: BigInt64Array | Int32Array, unitNanos: number): Cells => ({
  ...numberCells(counts),
  at: (index) => new Span(BigInt(counts[index]), unitNanos)
})

/** Decimals, from cells of their unscaled integers. */
export const decimalCells = (unscaled: Cells, scale: number): Cells => ({
  length: unscaled.length,
  at: (index) => BigDecimal.make(BigInt(unscaled.at(index) as bigint | number), scale),
  bulk: { kind: "Decimal", scale, numbers: () => unscaled.bulk?.numbers() }
})
