/**
 * Settles how a file spells numbers and dates: by option, or else by what its first rows prove.
 *
 * One odd row decides nothing. It cannot prove a spelling for several others, overturn one that several others prove, or
 * give another meaning to a number that has one by itself.
 */
import { dateOrdersOf, type DateSpelling, NUMERIC_DATES } from "./dates.ts"
import { checkChoice, FileError, show } from "./errors.ts"
import { type Folders, foldersOf } from "./folders.ts"
import { decimalMarksOf, type NumberSpelling } from "./numbers.ts"
import { zoneNamed } from "./zones.ts"

/** How one file spells its values. */
export interface Spelling extends NumberSpelling, DateSpelling {
  /** The values that its path spells. */
  readonly folders?: Folders
}

/** How numbers and dates are spelled, where a file holds them as text. */
export interface SpellingOptions {
  /** The decimal mark. By default, the one that the file's first rows prove. */
  readonly decimal?: "." | "," | undefined
  /** How to read `03/04/2001`. By default, the order that the file's first rows prove. */
  readonly dateOrder?: "DMY" | "MDY" | "YMD" | undefined
  /** What a bare number counts in a date field: time since the epoch, or a spreadsheet's days. */
  readonly numericDates?: "seconds" | "milliseconds" | "microseconds" | "nanoseconds" | "spreadsheet" | undefined
  /** The zone of times spelled without one, such as `Europe/Berlin` or `+02:00`. UTC by default. */
  readonly timeZone?: string | undefined
}

/** For each of a file's first rows, the text of its fields that are numbers and of those that are dates. */
export interface Sample {
  readonly numbers: ReadonlyArray<ReadonlyArray<string>>
  readonly dates: ReadonlyArray<ReadonlyArray<string>>
  /** The file has no other rows, for now. */
  readonly whole: boolean
}

interface Proof<T> {
  readonly value: T
  /** How many rows prove it. */
  readonly witnesses: number
  /** Several rows prove it and none contradicts it, so a later row that does is a bad one. */
  readonly binding: boolean
}

const proofOf = <T>(
  rows: Sample["numbers"],
  whole: boolean,
  readingsOf: (text: string) => ReadonlyArray<T>
): Proof<T> | undefined => {
  const witnesses = new Map<T, number>()
  let unsettled = 0
  for (const row of rows) {
    const readings = row.map(readingsOf)
    const proven = new Set(readings.flatMap((values) => values.length === 1 ? values : []))
    for (const value of proven) witnesses.set(value, (witnesses.get(value) ?? 0) + 1)
    if (proven.size === 0 && readings.some((values) => values.length > 1)) unsettled++
  }
  const ranked = [...witnesses].sort((a, b) => b[1] - a[1])
  if (ranked.length === 0) return undefined
  const [[value, most], ...others] = ranked
  const against = others.reduce((sum, [, count]) => sum + count, 0)
  const holds = most > 1 ? against <= 1 : against === 0 && whole && unsettled <= 1
  return holds ? { value, witnesses: most, binding: most > 1 && against === 0 } : undefined
}

const numberSpelling = ({ numbers, whole }: Sample, presumePoint: boolean): NumberSpelling => {
  const proof = proofOf(numbers, whole, decimalMarksOf)
  if (proof === undefined) return { decimal: undefined, presumePoint }
  const { binding, value, witnesses } = proof
  const overturns = presumePoint && value === ","
  const atFaceValue = (text: string): boolean => text.includes(".") && decimalMarksOf(text).length > 1
  // Where the numbers that the comma would change are not outnumbered, either reading could be wrong.
  if (overturns && numbers.filter((row) => row.some(atFaceValue)).length >= witnesses) {
    return { decimal: undefined, presumePoint: false }
  }
  return binding
    ? { decimal: value, presumePoint }
    : { decimal: undefined, likelyDecimal: value, presumePoint: presumePoint && !(overturns && witnesses > 1) }
}

const NO_ROWS: Sample = { numbers: [], dates: [], whole: false }

export const spellingOf = (
  options: SpellingOptions,
  path: string,
  sample: Sample = NO_ROWS,
  presumePoint: boolean = true
): Spelling => {
  checkChoice("decimal", options.decimal, [".", ","], path)
  checkChoice("dateOrder", options.dateOrder, ["DMY", "MDY", "YMD"], path)
  checkChoice("numericDates", options.numericDates, NUMERIC_DATES, path)
  const zone = options.timeZone === undefined ? undefined : zoneNamed(options.timeZone)
  if (options.timeZone !== undefined && zone === undefined) {
    throw new FileError({ path, kind: "Invalid", reason: `the timeZone option ${show(options.timeZone)} is unknown` })
  }
  const { dateOrder, decimal, numericDates } = options
  const order = dateOrder === undefined ? proofOf(sample.dates, sample.whole, dateOrdersOf) : undefined
  return {
    ...decimal === undefined ? numberSpelling(sample, presumePoint) : { decimal, presumePoint },
    dateOrder: order?.binding === true ? order.value : dateOrder,
    likelyOrder: order?.value,
    numericDates,
    zone,
    folders: foldersOf(path)
  }
}

/** The byte of the decimal mark, if one may be taken without a second look, and otherwise -1. */
export const markOf = ({ decimal, presumePoint }: Spelling): number =>
  decimal?.charCodeAt(0) ?? (presumePoint ? 0x2e : -1)
