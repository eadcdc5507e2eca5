/** CSV. */
export { type CsvDecodeOptions, csvFormat } from "./decode.ts"
export { csvEncoding, type CsvSinkOptions } from "./encode.ts"
