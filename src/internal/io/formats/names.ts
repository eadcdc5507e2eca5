/**
 * Finds fields among a file's columns and keys: by their very names, or else by names that differ only in how they are
 * written. Such a loose match is never made to something that may be another field.
 */
import { FileError, Problem, show } from "./errors.ts"

/**
 * A name without its case, accents' composition, spaces and punctuation: `Flight No.` is `flight_no`. What tells fields
 * apart is kept: a leading underscore (`_id`), a mark between digits (`p9.9`), a sign (`t -1`), a raised digit (`m²`).
 */
const looseName = (name: string): string => {
  if (name.length > 100) return loosened(name)
  if (looseNames.size === 1 << 12) looseNames.clear()
  if (!looseNames.has(name)) looseNames.set(name, loosened(name))
  return looseNames.get(name)!
}

/** The files of a folder have the same few names, and each file asks for them several times. */
const looseNames: Map<string, string> = new Map()

const loosened = (name: string): string =>
  name.replace(/[^\p{No}]+/gu, (part) => part.normalize("NFKC")).toLowerCase().replace(/['"\u200b]/g, "").trim()
    .replace(/[\s_.-]+/g, (marks, at: number, all: string) => {
      const beforeDigit = /\d/.test(all[at + marks.length] ?? "")
      if (beforeDigit && marks.endsWith("-") && (at === 0 || marks.length > 1)) return "-"
      if (at === 0) return /^_*/.exec(marks)![0]
      return beforeDigit && /\d/.test(all[at - 1]) ? "." : ""
    })

const grouped = (names: Iterable<string>, keyOf: (name: string) => string): Map<string, Array<number>> => {
  const groups = new Map<string, Array<number>>()
  Array.from(names, keyOf).forEach((key, index) => groups.get(key)?.push(index) ?? groups.set(key, [index]))
  return groups
}

/** What a file is asked for. */
export interface Wanted {
  readonly name: string
  /** The file may lack it. */
  readonly optional: boolean
}

/** Finds the fields of a struct in objects. */
export class KeyFinder {
  /** Keys that are known to be fields of their own. */
  private readonly taken: ReadonlySet<string>
  private readonly names: ReadonlyArray<string>
  private readonly byLooseName: ReadonlyMap<string, ReadonlyArray<number>>
  private readonly known: Map<string, ReadonlyArray<number>> = new Map()

  constructor(names: ReadonlyArray<string>, others: Iterable<string> = []) {
    this.names = names
    this.taken = new Set([...names, ...others])
    this.byLooseName = grouped(names, looseName)
  }

  /** The positions of the fields that a key could be, though it is not their very name. */
  resembled(key: string): ReadonlyArray<number> {
    let fields = this.known.get(key)
    if (fields === undefined) {
      const loose = this.taken.has(key) ? "" : looseName(key)
      fields = (loose === "" ? undefined : this.byLooseName.get(loose)) ?? []
      if (this.known.size < 1 << 10 && key.length < 1 << 8) this.known.set(key, fields)
    }
    return fields
  }

  /** The value of the field at a position, `undefined` if the object lacks it, or a `Problem`. */
  find(object: Record<string, unknown>, field: number): unknown {
    const { names } = this
    if (Object.hasOwn(object, names[field])) return object[names[field]]
    const keys = Object.keys(object).filter((key) => this.resembled(key).includes(field))
    if (keys.length === 0) return undefined
    if (keys.length > 1) return new Problem(`both ${show(keys[0])} and ${show(keys[1])} could be this field`)
    const rival = this.resembled(keys[0]).find((other) => other !== field && !Object.hasOwn(object, names[other]))
    return rival === undefined
      ? object[keys[0]]
      : new Problem(`${show(keys[0])} could be this field or ${show(names[rival])}; see Schema.encodeKeys`)
  }
}

/** The keys that resemble a field, but that some object has beside the field itself and with another value. */
export const separateKeys = (
  names: ReadonlyArray<string>,
  objects: ReadonlyArray<Record<string, unknown>>
): Array<string> => {
  const finder = new KeyFinder(names)
  const differs = (object: Record<string, unknown>, key: string, name: string): boolean =>
    Object.hasOwn(object, name) && JSON.stringify(object[name]) !== JSON.stringify(object[key])
  return objects.flatMap((object) =>
    Object.keys(object).filter((key) =>
      finder.resembled(key).length > 0 && finder.resembled(key).every((field) => differs(object, key, names[field]))
    )
  )
}

/**
 * The columns that could be each field. A header lists all that a file has, so a field that no record can do without may
 * also differ in a leading underscore from a column that nothing else resembles.
 */
export const candidatesOf = (
  fields: ReadonlyArray<Wanted>,
  columns: ReadonlyArray<string>
): Array<ReadonlyArray<number>> => {
  const exact = grouped(columns, (column) => column)
  if (fields.every(({ name }) => exact.has(name))) return fields.map(({ name }) => exact.get(name)!)
  const names = new Set(fields.map(({ name }) => name))
  const claimed = new Set(fields.filter(({ name }) => !exact.has(name)).map(({ name }) => looseName(name)))
  const bare = (name: string): string => looseName(name).replace(/^_+/, "")
  const loose = grouped(columns, (column) => names.has(column) ? "" : looseName(column))
  const looser = grouped(columns, (column) => names.has(column) || claimed.has(looseName(column)) ? "" : bare(column))
  loose.delete("")
  looser.delete("")
  return fields.map(({ name, optional }) =>
    exact.get(name) ?? loose.get(looseName(name)) ?? (optional ? undefined : looser.get(bare(name))) ?? []
  )
}

/** Each field's column, or -1 for an optional field that has none. */
export const matchColumns = (
  fields: ReadonlyArray<Wanted>,
  columns: ReadonlyArray<string>,
  path: string,
  holder: string = "the file"
): Array<number> => {
  const candidates = candidatesOf(fields, columns)
  const none = candidates.every((found) => found.length === 0)
  const lacking = fields.filter((field, i) => (none || !field.optional) && candidates[i].length === 0)
  if (lacking.length > 0) {
    const has = columns.slice(0, 20).map(show).join(", ") + (columns.length > 20 ? ", ..." : "")
    const reason = `no column ${lacking.map((field) => show(field.name)).join(" or ")}; ${holder} has ${has || "none"}`
    throw new FileError({ path, kind: "MissingColumn", reason })
  }
  const takenBy = new Map<number, string>()
  return candidates.map(([column = -1, ...more], i) => {
    const { name } = fields[i]
    const rival = column < 0 ? undefined : takenBy.get(column)
    takenBy.set(column, name)
    if (more.length === 0 && rival === undefined) return column
    const reason = rival === undefined
      ? `columns ${candidates[i].map((index) => index + 1).join(" and ")} are both ${show(name)}`
      : `the column ${show(columns[column])} could be ${show(rival)} or ${show(name)}; see Schema.encodeKeys`
    throw new FileError({ path, kind: "Malformed", reason })
  })
}
