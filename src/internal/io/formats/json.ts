/** Decodes NDJSON, JSON arrays and single messages by a Schema. */
import type * as SchemaAST from "effect/SchemaAST"
import { encodedShapeOf } from "../../value/index.ts"
import { converterOf, jsonParserOf } from "./convert.ts"
import { expected, FileError, Problem } from "./errors.ts"
import { columnsOfSchema } from "./fields.ts"
import { folderValues } from "./folders.ts"
import { quickJson } from "./jsonQuick.ts"
import { type Split, splitArray, splitLines } from "./jsonSplit.ts"
import { assign, isObject, isPlainObject, parseJson } from "./jsonValue.ts"
import { KeyFinder, separateKeys } from "./names.ts"
import { type Rows, rowsOf, sampleOf } from "./rows.ts"
import { andThen } from "./scalars.ts"
import { type Spelling, spellingOf } from "./spelling.ts"
import { type DecodeOptions, HEAD_RECORDS, Progress, type Quick, type TextFormat } from "./text.ts"
import { decodeUtf8, lenient, notUtf8 } from "./utf8.ts"
import { type Convert, decoderOf } from "./validate.ts"

const structReader = (rows: Rows<unknown>, finder: KeyFinder): Convert => {
  const { fields } = rows
  const values: Array<unknown> = fields.map(() => undefined)
  return (raw) => {
    if (!isObject(raw)) return expected("an object", raw)
    for (let i = 0; i < fields.length; i++) {
      const value = fields[i].read(finder.find(raw, i))
      if (value instanceof Problem) return value.within(fields[i].name)
      values[i] = value
    }
    return rows.assemble(values)
  }
}

/** Adds to an object the fields that it lacks and its file's folders have. */
const completer = (names: Array<string>, given: ReadonlyArray<unknown>, siblings: Array<string>): Convert => {
  const finder = new KeyFinder(names, siblings)
  return (raw) => {
    if (!isObject(raw)) return raw
    given.forEach((value, i) =>
      value === undefined || finder.find(raw, i) !== undefined || assign(raw, names[i], value)
    )
    return raw
  }
}

/** The two readers of one Schema's JSON. */
export interface JsonReaders<A> {
  /** Reads any text. */
  readonly general: (text: string) => A | Problem
  /** Makes the reader of usual lines, if the Schema has one. */
  readonly quick: (progress: Progress<A>) => Quick | undefined
}

/** The readers of JSON that starts with these objects. */
export const jsonReaders = <A>(
  ast: SchemaAST.AST,
  spelling: Spelling,
  objects: ReadonlyArray<Record<string, unknown>>
): JsonReaders<A> => {
  const shape = encodedShapeOf(ast)
  const parse = jsonParserOf(shape) as Convert
  const names = columnsOfSchema(ast)?.map(({ name }) => name) ?? []
  const siblings = separateKeys(names, objects)
  if (shape._tag !== "Struct" || names.length === 0) {
    const given = folderValues(columnsOfSchema(ast) ?? [], spelling.folders)
    const convert = andThen(converterOf(shape, { spelling, siblings }), decoderOf(ast))
    const read = given.length === 0 ? convert : andThen(completer(names, given, siblings), convert)
    return { general: andThen(parse, read) as JsonReaders<A>["general"], quick: () => undefined }
  }
  const rows = rowsOf<A>(ast, spelling, "")
  const finder = new KeyFinder(names, siblings)
  return {
    general: andThen(parse, structReader(rows, finder)) as JsonReaders<A>["general"],
    quick: (progress) => quickJson({ ast, rows, spelling, finder, parse, first: objects[0] ?? {} }, progress)
  }
}

/** Decodes parts of `bytes`. ASCII is decoded all at once, since its offsets stay the same. */
const slicer = (bytes: Uint8Array): (start: number, end: number) => string | undefined => {
  let whole: string | undefined
  let parts = 0
  return (start, end) => {
    // That pays only where most records come this way.
    if (++parts === 16) whole = decodeUtf8(bytes)
    return whole?.length === bytes.length ? whole.slice(start, end) : decodeUtf8(bytes.subarray(start, end))
  }
}

const firstObjects = (split: Split, head: Uint8Array, final: boolean): Array<Record<string, unknown>> => {
  const progress = new Progress<unknown>("", {})
  const objects: Array<Record<string, unknown>> = []
  try {
    split(head, final, progress, (end) => {
      const raw = objects.length < HEAD_RECORDS && parseJson(decodeUtf8(head.subarray(progress.at, end)) ?? "")
      if (isPlainObject(raw)) objects.push(raw)
    })
  } catch (error) {
    // Decoding meets the same fault, once it has given the records before it.
    if (!(error instanceof FileError)) throw error
  }
  return objects
}

const formatOf = (name: string, split: Split) => <A>(ast: SchemaAST.AST, options: DecodeOptions): TextFormat<A> => ({
  name,
  lines: split === splitLines,
  open(head, end, progress) {
    const { path } = progress
    const fields = columnsOfSchema(ast) ?? []
    if (split === splitLines && fields.length > 0 && /^\s*\[\s*\{/.test(lenient.decode(head.subarray(0, 256)))) {
      const reason = "a JSON array, not a value on each line; read it with Files.json"
      throw new FileError({ path, kind: "Malformed", reason })
    }
    const objects = firstObjects(split, head, end === "final")
    const names = fields.map(({ name }) => name)
    const finder = new KeyFinder(names, separateKeys(names, objects))
    const sample = sampleOf(fields, head, objects, (object, i) => finder.find(object, i))
    const readers = jsonReaders<A>(ast, spellingOf(options, path, sample), objects)
    const quick = split === splitLines ? readers.quick(progress) : undefined
    return (bytes, final, progress) => {
      const textOf = slicer(bytes)
      const found = (end: number): void => {
        // Trimming also drops the byte order mark of a file that was joined to another.
        const text = textOf(progress.at, end)?.trim()
        if (text === "" && split === splitLines) return
        progress.add(text === undefined ? notUtf8 : readers.general(text), bytes, end)
      }
      split(bytes, final, progress, found, quick)
    }
  }
})

export const ndjsonFormat = formatOf("NDJSON", splitLines)

export const jsonFormat = formatOf("JSON", splitArray)
