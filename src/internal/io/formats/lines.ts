/** Decodes lines of text, such as those of a log, by the named groups of a pattern. */
import type * as SchemaAST from "effect/SchemaAST"
import { propertiesOf } from "./dataType.ts"
import { Problem } from "./errors.ts"
import { splitLines } from "./jsonSplit.ts"
import { candidatesOf, matchColumns, rowsOf } from "./rows.ts"
import { type Sample, spellingOf } from "./spelling.ts"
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

/** The text that each field has in the first whole lines. */
const samplesOf = (ast: SchemaAST.AST, pattern: RegExp, head: Uint8Array, final: boolean): Array<Sample> => {
  const lines = lenient.decode(head).split(/\r\n?|\n/, HEAD_RECORDS + 1).slice(0, final ? HEAD_RECORDS : -1)
  const matches = lines.map((line) => pattern.exec(line)?.groups)
  const properties = propertiesOf(ast) ?? []
  const groups = groupsOf(pattern)
  return candidatesOf(properties.map(({ name }) => name), groups).map(([group], i) => ({
    ast: properties[i].ast,
    texts: matches.flatMap((match) => match?.[groups[group]] ?? [])
  }))
}

export const linesFormat = <A>(ast: SchemaAST.AST, options: LineDecodeOptions): TextFormat<A> => ({
  name: "lines",
  lines: true,
  open(head, end, { path }) {
    // A global or sticky pattern would start each line where its last match ended.
    const pattern = new RegExp(options.pattern.source, options.pattern.flags.replace(/[gy]/g, ""))
    const rows = rowsOf<A>(ast, spellingOf(options, path, samplesOf(ast, pattern, head, end === "final")), path)
    const { fields } = rows
    const groups = groupsOf(pattern)
    const names = matchColumns(fields, groups, path, "the pattern").map((group) =>
      group < 0 ? undefined : groups[group]
    )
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
