/** The record batches of a fetch, up to the messages and the position that a partition's reader gives. */
import { compressionsAlgorithms, jsCRC32C } from "@platformatic/kafka"
import { Schema } from "effect"
import type { RawMessage } from "effect-dataflow/node/internal/kafka/batches"
import { Position } from "effect-dataflow/node/internal/kafka/partition"
import { deepStrictEqual, ok } from "node:assert"
import { recordsOf } from "../../io/files/support.ts"
import { batch, readFetch, record, sealed } from "../kafka.ts"
import { mutate, overwrite } from "../mutate.ts"
import { judgeEffect, type Target } from "../target.ts"

const { gzip, lz4, none, snappy, zstd } = compressionsAlgorithms
const FRAMED = Buffer.from("82534e41505059000000000100000001", "hex")

const framed = (bytes: Buffer): Buffer => {
  const blocks = [bytes.subarray(0, 9), bytes.subarray(9)].filter(({ length }) => length > 0).map((part) =>
    snappy.compressSync(part)
  )
  return Buffer.concat([
    FRAMED,
    ...blocks.flatMap((block) => [Buffer.from(Uint32Array.of(block.length).buffer).swap32(), block])
  ])
}
const codecs = [
  none,
  none,
  gzip,
  snappy,
  lz4,
  { bitmask: snappy.bitmask, compressSync: framed },
  ...zstd.available ? [zstd] : []
]

const data = [record(0, "k", "first", ["h", "i"]), record(1, null, "again ".repeat(12)), record(9, "k", null)]
/** Plain, stamped by the broker, aborted, the marker of that, and committed. */
const log = [[0, data], [0x08, data], [0x10, data], [0x30, [record(0, "\0\0\0\0", "")]], [0x10, data]] as const

const cursorOf = (bytes: Buffer) => {
  let at = 0
  const take = (length: number): Buffer => {
    ok(length >= 0 && at + length <= bytes.length, "bytes were read that are not there")
    return bytes.subarray(at, at += length)
  }
  const number = (): number => {
    const digits = [take(1)[0]]
    while (digits.at(-1)! >= 128) digits.push(take(1)[0])
    const value = digits.reduceRight((sum, digit) => 128n * sum + BigInt(digit % 128), 0n)
    return Number(value % 2n === 0n ? value / 2n : -(value + 1n) / 2n)
  }
  const part = (length = number()) => length === -1 ? null : take(length)
  return { take, number, part, isDone: () => at === bytes.length }
}

const decompressed = (codec: number, bytes: Buffer): Buffer => {
  if (codec !== 2 || !bytes.subarray(0, 8).equals(FRAMED.subarray(0, 8))) {
    return [none, gzip, snappy, lz4, zstd][codec].decompressSync(bytes)
  }
  const [{ isDone, take }, blocks] = [cursorOf(bytes.subarray(16)), [] as Array<Buffer>]
  while (!isDone()) blocks.push(snappy.decompressSync(take(take(4).readUInt32BE())))
  return Buffer.concat(blocks)
}

const messagesIn = (whole: Buffer): Array<RawMessage> => {
  ok(whole.readUInt32BE(17) === jsCRC32C(whole.subarray(21)), "a batch was read that fails its checksum")
  const [records, messages] = [cursorOf(decompressed(whole[22] & 7, whole.subarray(61))), [] as Array<RawMessage>]
  while (!records.isDone()) {
    const { isDone, number, part, take } = cursorOf(records.part()!)
    const [, later, delta, key, value] = [take(1), number(), number(), part(), part()]
    const headers = Array.from({ length: number() }, () => [part(), part()] as const)
    ok(isDone(), "a record was read that is not of its stated length")
    const timestamp = Number(whole[22] & 8 ? whole.readBigInt64BE(35) : whole.readBigInt64BE(27) + BigInt(later))
    messages.push({ offset: Number(whole.readBigInt64BE(0)) + delta, timestamp, key, value, headers })
  }
  deepStrictEqual(messages.length, whole.readInt32BE(57), "a batch was read that has not its stated number of records")
  return messages
}

/** It throws unless the batches are valid. */
const naive = (bytes: Buffer): Array<RawMessage> => {
  const messages: Array<RawMessage> = []
  for (let rest = bytes, isAborted = true; rest.length > 16 && 12 + rest.readUInt32BE(8) <= rest.length;) {
    const whole = rest.subarray(0, 12 + rest.readUInt32BE(8))
    const found = messagesIn(whole)
    const isListed = whole.readBigInt64BE(43) === 9n && Number(whole.readBigInt64BE(0)) + whole.readInt32BE(23) >= 20
    if (whole[22] & 0x20) isAborted &&= !(isListed && found[0]?.key?.readInt16BE(2) === 0)
    else if (!(whole[22] & 0x10 && isListed && isAborted)) messages.push(...found)
    rest = rest.subarray(whole.length)
  }
  ok(messages.every(({ offset }, i) => offset > (messages[i - 1]?.offset ?? -1)), "offsets were read that do not rise")
  return messages
}

export default (async (random) => {
  const { bitmask, compressSync } = random.pick(codecs)
  const [at, damage] = [
    random.below(log.length),
    random.pick(["records", "records", "stored", "head", "fetch", "none"])
  ]
  const damaged = (place: string, bytes: Buffer) => place === damage ? Buffer.from(mutate(bytes, random)) : bytes
  const batches = log.map(([attributes, records], i) => {
    const maybe = (place: string, bytes: Buffer) => i === at ? damaged(place, bytes) : bytes
    const plain = maybe("records", Buffer.concat(records))
    const stored = maybe("stored", plain.length === 0 ? plain : compressSync(plain))
    const whole = batch(10 * i, attributes | bitmask, records.length, stored)
    if (i === at && damage === "head") overwrite(whole.subarray(0, 61), random)
    return sealed(whole)
  })
  const bytes = damaged("fetch", Buffer.concat(batches))
  const outcome = await judgeEffect(["ConnectorError"], readFetch(bytes), (chunks) => {
    ok(chunks.every(({ position }) => Schema.is(Position)(position)), "a position cannot be stored")
    deepStrictEqual(chunks.flatMap(recordsOf), naive(bytes))
  })
  ok(damage !== "none" || outcome === "read", "valid batches were refused")
  return outcome
}) satisfies Target
