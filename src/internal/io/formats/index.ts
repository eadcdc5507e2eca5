/** Records to and from text and pages of columns. */
export { ABSENT } from "./absence.ts"
export type { ColumnOptions } from "./columnDialect.ts"
export { jsonParserOf } from "./convert.ts"
export { type Encoder, type Encoding, type Store, wellFormed } from "./encoding.ts"
export { checkChoice, expected, FileError, Problem, reasonOf, rowError, show } from "./errors.ts"
export * as Fields from "./fields.ts"
export { columnsOfSchema } from "./fields.ts"
export { jsonFormat, jsonReaders, ndjsonFormat } from "./json.ts"
export { jsonEncoding, ndjsonEncoding } from "./jsonEncode.ts"
export { toJsonText } from "./jsonPrint.ts"
export { type LineDecodeOptions, linesFormat } from "./lines.ts"
export { matchColumns } from "./names.ts"
export { PageDecoder } from "./pages.ts"
export { type Rows, rowsOf } from "./rows.ts"
export { spellingOf, type SpellingOptions } from "./spelling.ts"
export {
  type Collected,
  type Content,
  CR,
  type Decode,
  type DecodeOptions,
  HEAD_BYTES,
  type HeadEnd,
  LF,
  Progress,
  type ReadOptions,
  type TextFormat
} from "./text.ts"
export { decodeUtf8, invalidText, lenient } from "./utf8.ts"
export { decoderOf, encoderOf } from "./validate.ts"
