/** Node's own Zstandard, which it has from version 22.15. */
import * as zlib from "node:zlib"

type Decompress = (input: Uint8Array, options: { readonly maxOutputLength: number }) => Uint8Array

const native = (zlib as { readonly zstdDecompressSync?: Decompress }).zstdDecompressSync

/** Decompresses to `length` bytes, if this Node can. */
export const nativeZstd: ((input: Uint8Array, length: number) => Uint8Array) | undefined = native &&
  ((input, length) => native(input, { maxOutputLength: Math.max(length, 1) }))
