/** Decodes NDJSON and JSON arrays by a Schema. */
import type * as SchemaAST from "effect/SchemaAST"
import { type Convert, converterOf, decoderOf, isObject, lookUp, type Spelling } from "./convert.ts"
import { membersOf, propertiesOf } from "./dataType.ts"
import { expected, FileError, Problem } from "./errors.ts"
import { type Split, splitArray, splitLines } from "./jsonSplit.ts"
import { parseJson, quoteLongIntegers } from "./jsonValue.ts"
import { rowsOf } from "./rows.ts"
import { type Sample, spellingOf } from "./spelling.ts"
import { type DecodeOptions, HEAD_RECORDS, Progress, type TextFormat } from "./text.ts"
import { decodeUtf8, lenient, notUtf8 } from "./utf8.ts"

const recordReader = (ast: SchemaAST.AST, spelling: Spelling, path: string): Convert => {
  if (membersOf(ast).length > 1 || propertiesOf(ast) === undefined) {
    const [convert, decode] = [converterOf(ast, spelling), decoderOf(ast)]
    return (raw) => {
      const value = convert(raw)
      return value instanceof Problem ? value : decode(value)
    }
  }
  const rows = rowsOf(ast, spelling, path)
  const { fields } = rows
  const names = new Set(fields.map((field) => field.name))
  const values: Array<unknown> = fields.map(() => undefined)
  return (raw) => {
    if (!isObject(raw)) return expected("an object", raw)
    for (let i = 0; i < fields.length; i++) {
      const value = fields[i].read(lookUp(raw, fields[i].name, names))
      if (value instanceof Problem) return value.within(fields[i].name)
      values[i] = value
    }
    return rows.assemble(values)
  }
}

const readText = (text: string, read: Convert): unknown => {
  const raw = parseJson(text)
  if (raw instanceof Problem) return raw
  const record = read(raw)
  // `JSON.parse` rounds long integers, which a bigint or a string field then refuses.
  return record instanceof Problem && /\d{16}/.test(text) ? read(parseJson(quoteLongIntegers(text))) : record
}

/** Decodes parts of `bytes`. ASCII is decoded all at once, since its offsets stay the same. */
const slicer = (bytes: Uint8Array): (start: number, end: number) => string | undefined => {
  let whole: string | undefined
  return (start, end) => {
    whole ??= decodeUtf8(bytes) ?? ""
    return whole.length === bytes.length ? whole.slice(start, end) : decodeUtf8(bytes.subarray(start, end))
  }
}

/** The strings that each field holds in the first records. */
const samplesOf = (ast: SchemaAST.AST, split: Split, head: Uint8Array, final: boolean): Array<Sample> => {
  const progress = new Progress<unknown>("", {})
  const objects: Array<Record<string, unknown>> = []
  try {
    split(head, final, progress, (end) => {
      const raw = objects.length < HEAD_RECORDS && parseJson(decodeUtf8(head.subarray(progress.at, end)) ?? "")
      if (isObject(raw) && !(raw instanceof Problem)) objects.push(raw)
    })
  } catch (error) {
    // Decoding meets the same fault, once it has given the records before it.
    if (!(error instanceof FileError)) throw error
  }
  const properties = propertiesOf(ast) ?? []
  const names = new Set(properties.map(({ name }) => name))
  return properties.map(({ ast, name }) => ({
    ast,
    texts: objects.map((object) => lookUp(object, name, names)).filter((value) => typeof value === "string")
  }))
}

const formatOf = (name: string, split: Split) => <A>(ast: SchemaAST.AST, options: DecodeOptions): TextFormat<A> => ({
  name,
  lines: split === splitLines,
  open(head, end, { path }) {
    if (
      split === splitLines && propertiesOf(ast) !== undefined &&
      /^\s*\[\s*\{/.test(lenient.decode(head.subarray(0, 256)))
    ) {
      throw new FileError({
        path,
        kind: "Malformed",
        reason: "a JSON array, not a value on each line; read it with Files.json"
      })
    }
    const read = recordReader(ast, spellingOf(options, path, samplesOf(ast, split, head, end === "final")), path)
    return (bytes, final, progress) => {
      const textOf = slicer(bytes)
      split(bytes, final, progress, (end) => {
        // Trimming also drops the byte order mark of a file that was joined to another.
        const text = textOf(progress.at, end)?.trim()
        if (text === "" && split === splitLines) return
        progress.add((text === undefined ? notUtf8 : readText(text, read)) as A | Problem, bytes, end)
      })
    }
  }
})

export const ndjsonFormat = formatOf("NDJSON", splitLines)

export const jsonFormat = formatOf("JSON", splitArray)
