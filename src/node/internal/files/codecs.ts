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

/** The decoder goes by the length that the data starts with, and would make up the difference from an earlier page. */
const checkedSnappy = (decompress: Decompress): Decompress => (input, length) => {
  let [declared, at] = [0, 0]
  do declared += (input[at] & 0x7f) * 128 ** at
  while (input[at++] >= 0x80 && at < 5)
  if (declared !== length) throw new Error("its Snappy data is corrupt")
  return decompress(input, length)
}

const LOADERS = {
  SNAPPY: async () => checkedSnappy((await import("hyparquet-compressors")).compressors.SNAPPY as Decompress),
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

/** The most that one byte can stand for, in the codecs whose decoders allocate all that is claimed before they start. */
const GREATEST_RATIOS: Partial<Record<Codec, number>> = {
  SNAPPY: 22,
  LZ4: 255,
  LZ4_RAW: 255,
  LZ4_FRAME: 255,
  ZSTD: 2 ** 15
}

export const decompressorOf = async (codec: Codec): Promise<Decompress> => {
  const [decompress, ratio = Infinity] = [await LOADERS[codec](), GREATEST_RATIOS[codec]]
  return (input, length) => {
    if (length < 0 || length > ratio * input.length) {
      throw new Error(`${input.length} bytes of ${codec} cannot hold the ${length} that are claimed`)
    }
    return decompress(input, length)
  }
}
