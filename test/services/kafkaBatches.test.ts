/** The mock lists no aborted transactions, so these logs are made up, and cut into fetches as a broker would. */
import type { RecordsBatch } from "@platformatic/kafka"
import { expect, it } from "vitest"
import { endOf, messagesOf } from "../../src/node/internal/kafka/batches.ts"
import { random } from "../support/random.ts"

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
