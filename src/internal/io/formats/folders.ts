/** Fields in the names of a file's folders, as Hive and Spark write them: `year=2001/city=New%20York/part-0.csv`. */
import { candidatesOf, type Wanted } from "./names.ts"

/** The keys and values of a path's folders, innermost first. `null` is no value. */
export type Folders = ReadonlyArray<readonly [key: string, value: string | null]>

const NO_VALUE = "__HIVE_DEFAULT_PARTITION__"

/** A percent sign that escapes nothing stands for itself. */
const unescape = (text: string): string =>
  text.replace(/(?:%[\da-f]{2})+/gi, (escapes) => {
    try {
      return decodeURIComponent(escapes)
    } catch {
      return escapes
    }
  })

export const foldersOf = (path: string): Folders =>
  !path.includes("=") ? [] : path.split(/[/\\]/).slice(0, -1).reverse().flatMap((name) => {
    const at = name.indexOf("=")
    const value = name.slice(at + 1)
    return at > 0 ? [[unescape(name.slice(0, at)), value === NO_VALUE ? null : unescape(value)] as const] : []
  })

/** The text that the folders have for each field, found as a column would be, or `undefined`. */
export const folderValues = (fields: ReadonlyArray<Wanted>, folders: Folders = []): Array<string | null | undefined> =>
  folders.length === 0
    ? []
    : candidatesOf(fields, folders.map(([key]) => key)).map(([first]) => folders[first]?.[1])

/** The same fields, of which the file itself may lack those that its folders give. */
export const besidesFolders = <F extends Wanted>(fields: ReadonlyArray<F>, path: string): ReadonlyArray<F> => {
  const values = folderValues(fields, foldersOf(path))
  return fields.map((field, i) => values[i] === undefined ? field : { ...field, optional: true })
}
