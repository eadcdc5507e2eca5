/** Settles how a file spells numbers and dates: by option, or else by what its first rows prove. */
import type * as SchemaAST from "effect/SchemaAST"
import { readsDates, readsNumbers, type Spelling } from "./convert.ts"
import { dateOrderOf, zoneNamed } from "./dates.ts"
import { checkChoice, FileError, show } from "./errors.ts"
import { decimalMarkOf } from "./numbers.ts"

/** How numbers and dates are spelled, where a file holds them as text. */
export interface SpellingOptions {
  /** The decimal mark. By default, the one that the file's first rows prove. */
  readonly decimal?: "." | "," | undefined
  /** How to read `03/04/2001`. By default, the order that the file's first rows prove. */
  readonly dateOrder?: "DMY" | "MDY" | "YMD" | undefined
  /** What a bare number counts in a date field: time since the epoch, or a spreadsheet's days. */
  readonly numericDates?: "seconds" | "milliseconds" | "spreadsheet" | undefined
  /** The zone of times spelled without one, such as `Europe/Berlin` or `+02:00`. UTC by default. */
  readonly timeZone?: string | undefined
}

/** The texts that one field has in the first rows. */
export interface Sample {
  readonly ast: SchemaAST.AST
  readonly texts: ReadonlyArray<string>
}

const proven = <T>(samples: ReadonlyArray<Sample>, proof: (text: string) => T | undefined): T | undefined => {
  const found = new Set(
    samples.flatMap((sample) => [...new Set(sample.texts)].flatMap((text) => proof(text.trim()) ?? []))
  )
  return found.size === 1 ? [...found][0] : undefined
}

export const spellingOf = (
  options: SpellingOptions,
  path: string,
  samples: ReadonlyArray<Sample> = [],
  presumePoint: boolean = true
): Spelling => {
  checkChoice("decimal", options.decimal, [".", ","], path)
  checkChoice("dateOrder", options.dateOrder, ["DMY", "MDY", "YMD"], path)
  checkChoice("numericDates", options.numericDates, ["seconds", "milliseconds", "spreadsheet"], path)
  const zone = options.timeZone === undefined ? undefined : zoneNamed(options.timeZone)
  if (options.timeZone !== undefined && zone === undefined) {
    throw new FileError({ path, kind: "Invalid", reason: `the timeZone option ${show(options.timeZone)} is unknown` })
  }
  return {
    decimal: options.decimal ?? proven(samples.filter(({ ast }) => readsNumbers(ast)), decimalMarkOf),
    presumePoint,
    dateOrder: options.dateOrder ?? proven(samples.filter(({ ast }) => readsDates(ast)), dateOrderOf),
    numericDates: options.numericDates,
    zone
  }
}
