/** CSV. */
export { type CsvDecodeOptions, csvFormat } from "./decode.ts"
export { type CsvEncodeOptions, csvEncoding } from "./encode.ts"
