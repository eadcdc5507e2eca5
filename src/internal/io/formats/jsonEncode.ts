/** Writes NDJSON and JSON arrays. */
import type * as Schema from "effect/Schema"
import { encodedShapeOf } from "../../value/index.ts"
import type { Dialect } from "./columns/printer.ts"
import { type Encoding, recordEncoder } from "./encoding.ts"
import { toJsonText } from "./jsonPrint.ts"
import { printNumber } from "./numbers.ts"
import { textEncoder } from "./textEncoder.ts"

const LINES: Dialect = {
  open: "{",
  separator: ",",
  close: "}\n",
  label: (name) => `${JSON.stringify(name)}:`,
  none: "null",
  quote: `"`,
  mark: 0x2e,
  doubtsThousandths: false,
  safety: Uint8Array.from({ length: 0x80 }, (_, code) => code < 0x20 || code === 0x22 || code === 0x5c ? 0 : 2),
  text: (value) => JSON.stringify(value),
  number: printNumber
}

const textOf = (schema: Schema.Codec<unknown, unknown>, path: string): (record: unknown) => string => {
  const print = toJsonText(encodedShapeOf(schema.ast))
  return recordEncoder(schema, (value) => print(value) ?? "null", path)
}

export const ndjsonEncoding = <A>(schema: Schema.Codec<A, unknown>): Encoding<A> => (path) => {
  const text = textOf(schema, path)
  return textEncoder(schema, "", (record) => `${text(record)}\n`, LINES)
}

export const jsonEncoding = <A>(schema: Schema.Codec<A, unknown>): Encoding<A> => (path, state) => {
  const text = textOf(schema, path)
  const elements = textEncoder(schema, "[", (record) => `,\n${text(record)}`, { ...LINES, open: ",\n{", close: "}" })
  let separator = state ?? ""
  /** The first element has no comma before it. */
  function* separated(pieces: Uint8Array | Iterable<Uint8Array>): Iterable<Uint8Array> {
    for (const piece of pieces as Iterable<Uint8Array>) {
      yield piece.subarray(separator === "" ? 1 : 0)
      separator = ","
    }
  }
  return {
    ...elements,
    write: (records) => separated(elements.write(records)),
    writeColumns: (columns) => separated(elements.writeColumns!(columns)),
    state: () => separator,
    footer: () => new TextEncoder().encode("\n]\n")
  }
}
