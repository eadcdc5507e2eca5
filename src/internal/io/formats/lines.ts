/** Decodes lines of text, such as those of a log, by the named groups of a pattern. */
import type * as SchemaAST from "effect/SchemaAST"
import { Problem } from "./errors.ts"
import { besidesFolders } from "./folders.ts"
import { splitLines } from "./jsonSplit.ts"
import { matchColumns } from "./names.ts"
import { columnsOf, rowsOf, sampleOf } from "./rows.ts"
import { spellingOf } from "./spelling.ts"
import { type DecodeOptions, HEAD_RECORDS, type TextFormat } from "./text.ts"
import { decodeUtf8, lenient, notUtf8 } from "./utf8.ts"

export interface LineDecodeOptions extends DecodeOptions {
  /** Each named group is the text of a field. A line that does not match is a bad row. */
  readonly pattern: RegExp
}

const unmatched = new Problem("the line does not match the pattern")

/** With an empty alternative a pattern matches anything, and a match lists every group. */
const groupsOf = ({ flags, source }: RegExp): Array<string> =>
  Object.keys(new RegExp(`${source}|`, flags).exec("")?.groups ?? {})

/** The groups of those of the first whole lines that match. */
const firstMatches = (pattern: RegExp, head: Uint8Array, final: boolean): Array<Record<string, string>> =>
  lenient.decode(head).split(/\r\n?|\n/, HEAD_RECORDS + 1).slice(0, final ? HEAD_RECORDS : -1)
    .map((line) => pattern.exec(line)?.groups).filter((groups) => groups !== undefined)

export const linesFormat = <A>(ast: SchemaAST.AST, options: LineDecodeOptions): TextFormat<A> => ({
  name: "lines",
  lines: true,
  open(head, end, { path }) {
    // A global or sticky pattern would start each line where its last match ended.
    const pattern = new RegExp(options.pattern.source, options.pattern.flags.replace(/[gy]/g, ""))
    const columns = besidesFolders(columnsOf(ast, path), path)
    const groups = groupsOf(pattern)
    const names = matchColumns(columns, groups, path, "the pattern").map((group): string | undefined => groups[group])
    const sample = sampleOf(columns, head, firstMatches(pattern, head, end === "final"), (match, i) => match[names[i]!])
    const rows = rowsOf<A>(ast, spellingOf(options, path, sample), path, true)
    const { fields } = rows
    const values: Array<unknown> = fields.map(() => undefined)
    const read = (line: string): A | Problem => {
      const match = pattern.exec(line)?.groups
      if (match === undefined) return unmatched
      for (let i = 0; i < fields.length; i++) {
        const name = names[i]
        const value = fields[i].read(name === undefined ? undefined : match[name] ?? null)
        if (value instanceof Problem) return value.within(fields[i].name)
        values[i] = value
      }
      return rows.assemble(values)
    }
    return (bytes, final, progress) =>
      splitLines(bytes, final, progress, (end) => {
        const line = decodeUtf8(bytes.subarray(progress.at, end))
        if (line?.trim() !== "") progress.add(line === undefined ? notUtf8 : read(line), bytes, end)
      })
  }
})
