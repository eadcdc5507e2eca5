/** The damage that is done to valid inputs. */
import { crc32 } from "node:zlib"
import type { Random } from "../support/random.ts"

export const counts = [
  0,
  1,
  255,
  256,
  65_535,
  2 ** 20,
  2 ** 24,
  2 ** 27,
  2 ** 28 - 1,
  2 ** 31 - 1,
  2 ** 31,
  2 ** 32 - 1
]
const floats = [NaN, Infinity, -Infinity, -1, -0, 0.5, 2 ** 31, 2 ** 53, -(2 ** 53), 8.64e15 + 1, 1e308]

export const varint = (value: number): Array<number> =>
  value < 128 ? [value] : [value % 128 | 128, ...varint(Math.floor(value / 128))]

const bytesOf = ({ buffer }: ArrayBufferView): Buffer => Buffer.from(buffer)

/** A length, a count or a time at an extreme, in one of the ways that formats spell them. */
const extreme = ({ pick }: Random): Uint8Array =>
  pick([
    () => bytesOf(Uint32Array.of(pick(counts))),
    () => bytesOf(Uint32Array.of(pick(counts))),
    () => bytesOf(Uint32Array.of(pick(counts))).reverse(),
    () => bytesOf(BigInt64Array.of(pick([-1n, 2n ** 53n, 2n ** 63n - 1n, BigInt(pick(counts))]))),
    () => bytesOf(Float64Array.of(pick(floats))),
    () => Uint8Array.from(varint(pick(counts))),
    () => Uint8Array.from(varint(2 * pick(counts)))
  ])()

/** Changes a few bytes in place, so that all that follows stays where its offsets say. */
export const overwrite = (bytes: Uint8Array, random: Random): void => {
  const { below, pick } = random
  for (let left = pick([1, 1, 1, 2, 4]); left > 0; left--) {
    const [at, from] = [below(bytes.length), below(bytes.length)]
    const put = (others: Uint8Array, start = at) => bytes.set(others.subarray(0, bytes.length - start), start)
    pick<() => unknown>([
      () => bytes[at] ^= 1 << below(8),
      () => bytes[at] += pick([1, -1]),
      () => bytes[at] = pick([0, 1, 127, 128, 255, below(256)]),
      () => put(extreme(random)),
      () => put(extreme(random), at & ~3),
      () => put(bytes.slice(from, from + 1 + below(16)))
    ])()
  }
}

/** A damaged copy, of any length. `tokens` are pieces of the format's own syntax, to be put in once or many times over. */
export const mutate = (valid: Uint8Array, random: Random, tokens: ReadonlyArray<string> = []): Uint8Array => {
  const { below, pick } = random
  const [at, from] = [below(valid.length), below(valid.length)]
  const splice = (dropped: number, ...added: Array<Uint8Array>) =>
    new Uint8Array(Buffer.concat([valid.subarray(0, at), ...added, valid.subarray(at + dropped)]))
  const many = (piece: Uint8Array) => Buffer.alloc(piece.length * pick([130, 130, 2000, 20_000]), piece)
  const token = () => Buffer.from(pick(tokens))
  const inPlace = () => {
    const copy = Uint8Array.from(valid)
    overwrite(copy, random)
    return copy
  }
  const damaged = pick([
    ...Array.from({ length: 6 }, () => inPlace),
    () => splice(valid.length),
    () => splice(1 + below(8)),
    () => splice(below(8), valid.subarray(from, from + below(64))),
    () => splice(below(3), extreme(random)),
    // Whatever opens a list, a struct or a union nests deeply when it is repeated.
    () => splice(0, many(valid.subarray(at, at + 1 + below(9)))),
    ...tokens.length === 0 ? [] : [() => splice(0, many(token())), ...Array(8).fill(() => splice(below(2), token()))]
  ])()
  return below(5) === 0 ? mutate(damaged, random) : damaged
}

/** Mends a checksum in the last four bytes, so that the parser behind it is reached. */
export const resealed = (bytes: Uint8Array): Uint8Array => {
  const body = bytes.subarray(0, -4)
  return new Uint8Array(Buffer.concat([body, bytesOf(Uint32Array.of(crc32(body)))]))
}
