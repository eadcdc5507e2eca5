/** LZ4 and Snappy, which have no checksum and so rely on their decoders' bounds. */
import { decompressorOf } from "effect-dataflow/node/internal/files/codecs"
import { snappyCompress } from "hyparquet-writer/src/snappy.js"
import { snappyUncompress } from "hyparquet/src/snappy.js"
import lz4 from "lz4js"
import { deepStrictEqual, ok } from "node:assert"
import { mutate } from "../mutate.ts"
import { judge, type Target } from "../target.ts"

const text = Buffer.from(
  `${"abcdefgh".repeat(50)} the rest of it has less that repeats, or less of it${"z".repeat(300)}. The end`
)
const frame = Uint8Array.from(lz4.compress(text))
const block = frame.subarray(11, -4)

/** As the format's description has it, or nothing if the block breaks a rule. */
const lz4Naively = (bytes: Uint8Array, most: number): Array<number> | undefined => {
  const [input, output] = [bytes.values(), [] as Array<number>]
  const next = (): number => input.next().value ?? NaN
  const lengthOf = (length: number) => {
    for (let more = length === 15 ? 255 : 0; more === 255; length += more) more = next()
    return length
  }
  for (let token = next(); token >= 0; token = next()) {
    const literals = lengthOf(token >> 4)
    if (!(literals <= most)) return undefined
    output.push(...Array.from({ length: literals }, next))
    const low = next()
    if (Number.isNaN(low)) break
    const [distance, length] = [low + 256 * next(), 4 + lengthOf(token & 15)]
    if (!(distance > 0 && distance <= output.length && output.length + length <= most)) return undefined
    for (let i = 0; i < length; i++) output.push(output[output.length - distance])
  }
  return output.includes(NaN) ? undefined : output
}

const snappyNaively = (bytes: Uint8Array, length: number) => {
  const output = new Uint8Array(length)
  snappyUncompress(bytes, output)
  return [...output]
}

const lengths = Buffer.from(Uint32Array.of(text.length, block.length).buffer).swap32()
const cases = [
  [await decompressorOf("LZ4_RAW"), block, lz4Naively],
  [await decompressorOf("LZ4"), Buffer.concat([lengths, block])],
  [await decompressorOf("LZ4_FRAME"), frame],
  [await decompressorOf("SNAPPY"), snappyCompress(text), snappyNaively]
] as const

export default ((random) => {
  const [decompress, valid, naively] = random.pick(cases)
  const isClaim = random.below(8) === 0
  const [bytes, length] = isClaim
    ? [valid, random.pick([1, text.length + 1, 2 ** 28])]
    : [mutate(valid, random), text.length]
  // Their callers turn any error into a `FileError`.
  const outcome = judge(Error, () => decompress(bytes, length), (output) => {
    ok(!isClaim || output.length !== length, "it made up bytes")
    if (naively !== undefined) deepStrictEqual([...output], naively(bytes, length))
  })
  deepStrictEqual(Buffer.from(decompress(valid, text.length)), text, "damage to one input spoilt the next")
  return outcome
}) satisfies Target
