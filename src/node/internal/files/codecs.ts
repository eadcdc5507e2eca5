/** The decompressors of Parquet and Arrow. Each library is loaded only when a file needs it. */
import * as zlib from "node:zlib"

/** Gives `length` bytes, or throws, or gives some other number of them. */
export type Decompress = (input: Uint8Array, length: number) => Uint8Array

const lz4 = () => import("../../../internal/io/formats/lz4.ts")

type NodeCodec = (input: Uint8Array, options: { readonly maxOutputLength: number }) => Uint8Array

const bounded = (codec: NodeCodec): Decompress => (input, length) =>
  codec(input, { maxOutputLength: Math.max(length, 1) })

/** Node has its own from version 22.15, which is several times faster than WebAssembly. */
const { zstdDecompressSync } = zlib as { readonly zstdDecompressSync?: NodeCodec }

/**
 * zstddec would decode its own bytes by fetching a `data:` URL, which loads Node's whole HTTP client and meets any mock
 * of it. Nothing else can run while `fetch` is away.
 */
const withoutFetch = <A>(run: () => A): A => {
  const fetch = Object.getOwnPropertyDescriptor(globalThis, "fetch")
  Reflect.deleteProperty(globalThis, "fetch")
  try {
    return run()
  } finally {
    if (fetch !== undefined) Object.defineProperty(globalThis, "fetch", fetch)
  }
}

const LOADERS = {
  SNAPPY: async () => (await import("hyparquet-compressors")).compressors.SNAPPY as Decompress,
  GZIP: async () => bounded(zlib.gunzipSync),
  BROTLI: async () => bounded(zlib.brotliDecompressSync),
  LZ4: async () => (await lz4()).decodeHadoop,
  LZ4_RAW: async () => (await lz4()).decodeBlock,
  LZ4_FRAME: async () => (await lz4()).decodeFrame,
  ZSTD: async () => {
    if (zstdDecompressSync !== undefined) return bounded(zstdDecompressSync)
    const decoder = new (await import("zstddec")).ZSTDDecoder()
    await withoutFetch(() => decoder.init())
    return (input, length) => decoder.decode(input, length)
  }
} satisfies Record<string, () => Promise<Decompress>>

export type Codec = keyof typeof LOADERS

export const isCodec = (name: string): name is Codec => Object.hasOwn(LOADERS, name)

export const decompressorOf = (codec: Codec): Promise<Decompress> => LOADERS[codec]()
