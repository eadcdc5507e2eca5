/** The mock lists no aborted transactions, so these logs are made up, and cut into fetches as a broker would. */
import { createRecordsBatch, type RecordsBatch } from "@platformatic/kafka"
import { batchesOf, endOf, messagesOf } from "effect-dataflow/node/internal/kafka/batches"
import { expect, it } from "vitest"
import { sealed } from "../fuzz/kafka.ts"
import { random } from "../support/random.ts"

it("reads Snappy in the frames that Java's producers write, and leaves out a batch that is cut short", () => {
  const values = ["first", "second", "third"]
  const plain = createRecordsBatch(values.map((value) => ({ topic: "t", value: Buffer.from(value) }))).buffer
  // A block of one literal is its length, a tag and the bytes.
  const block = (bytes: Buffer) => Buffer.of(0, 0, 0, bytes.length + 2, bytes.length, (bytes.length - 1) << 2, ...bytes)
  const header = Buffer.from("82534e41505059000000000100000001", "hex")
  const framed = Buffer.concat([
    plain.subarray(0, 61),
    header,
    block(plain.subarray(61, 70)),
    block(plain.subarray(70))
  ])
  framed.writeInt16BE(2, 21)
  sealed(framed)
  plain.writeBigInt64BE(BigInt(values.length))
  for (let cut = 0; cut < framed.length; cut++) {
    const batches = batchesOf(Buffer.concat([framed, plain, framed.subarray(0, cut)]))
    expect(batches.map(({ records }) => records.map(({ value }) => String(value)))).toEqual([values, values])
  }
})

it("leaves out aborted transactions and markers, wherever fetches end", () => {
  for (let seed = 0; seed < 200; seed++) {
    const rng = random(seed)
    const [log, kept]: [Array<RecordsBatch>, Array<number>] = [[], []]
    const aborted: Array<{ producerId: bigint; firstOffset: bigint; marker: number }> = []
    const open = new Map<number, Array<number>>()
    let end = 0
    const append = (producer: number, attributes: number, length: number, key: Buffer | null = null) => {
      const records = Array.from({ length }, (_, offsetDelta) => ({ offsetDelta, key, timestampDelta: 0n }))
      const head = { firstOffset: BigInt(end), lastOffsetDelta: length - 1, firstTimestamp: 0n, attributes }
      log.push({ ...head, producerId: BigInt(producer), records } as RecordsBatch)
      return records.map(() => end++)
    }
    const close = (producer: number) => {
      const [offsets, commits] = [open.get(producer) ?? [], rng.below(2)]
      const [marker] = append(producer, 0x30, 1, Buffer.of(0, 0, 0, commits))
      open.delete(producer)
      if (commits) kept.push(...offsets)
      else if (offsets.length > 0) {
        aborted.push({ producerId: BigInt(producer), firstOffset: BigInt(offsets[0]), marker })
      }
    }
    for (let step = 0; step < 40; step++) {
      const producer = rng.below(4) - 1
      if (producer < 0) kept.push(...append(producer, 0, 1 + rng.below(3)))
      else if (rng.below(3) === 0) close(producer)
      else open.set(producer, [...open.get(producer) ?? [], ...append(producer, 0x10, 1 + rng.below(3))])
    }
    for (const producer of open.keys()) close(producer)

    const found: Array<number> = []
    for (let from = 0; from < end;) {
      const batches = log.filter((batch) => endOf(batch) > from).slice(0, 1 + rng.below(12))
      const last = endOf(batches.at(-1)!)
      const listed = aborted.filter(({ firstOffset, marker }) => marker >= from && firstOffset < last)
      const to = Math.max(from + 1, last - rng.below(2))
      found.push(...messagesOf(batches, listed, from, to).map(({ offset }) => offset))
      from = to
    }
    expect(found, `seed ${seed}`).toEqual(kept.sort((a, b) => a - b))
  }
})
