/**
 * Joins two arrangements. Each batch meets all that has been acknowledged on the other side and is then acknowledged
 * itself, so each pair of updates meets once. Their product takes effect at the least upper bound of their times.
 */
import * as Operator from "../../../Operator.ts"
import type { Arranged } from "./arrange.ts"
import type { Batch } from "./batch.ts"
import { layoutOf } from "./layout.ts"
import { type Pairing, pairingOf } from "./loops.ts"
import type { Reader } from "./reader.ts"
import { Scan, type Visit, visitSize } from "./scan.ts"
import { type AnyCollection, type AnySchema, type AnyUpdate, checkDiff, formatOf } from "./update.ts"

export type Select = (left: unknown, right: unknown) => unknown

export const joinArranged = (
  lefts: Arranged,
  rights: Arranged,
  { name, schema, select }: { readonly name: string; readonly schema: AnySchema | undefined; readonly select: Select }
): AnyCollection => {
  const pair = pairingOf(layoutOf(lefts.origin.record), layoutOf(rights.origin.record), select)
  const inParts = [lefts, rights].some(({ origin }) => (origin.grouping.fields?.length ?? 0) > 1)
  return Operator.binary(
    lefts.stream,
    rights.stream,
    // Checkpoints are taken between messages, when all that it knows is in the arrangements.
    { name, stateless: true, output: formatOf(schema) },
    ({ context, left, output, right }) => {
      const toCome = (input: typeof left, { unfinished }: Scan): ReadonlyArray<unknown> =>
        unfinished === undefined ? input.frontier.elements : [...input.frontier.elements, unfinished.time]
      const leftReader: Reader = lefts.reader(context, () => toCome(right, rightScan))
      const rightReader: Reader = rights.reader(context, () => toCome(left, leftScan))
      const leftScan = new Scan(
        context,
        left,
        output,
        leftReader,
        match(context, leftReader, rightReader, pair, inParts, true)
      )
      const rightScan = new Scan(
        context,
        right,
        output,
        rightReader,
        match(context, rightReader, leftReader, pair, inParts, false)
      )
      const frontiers = [left.frontier, right.frontier]
      const seen: Array<unknown> = [undefined, undefined]
      const readers = [leftReader, rightReader]
      const scans = [leftScan, rightScan]
      let side = 0
      return () => {
        for (let turn = 0; turn < 2; turn++, side ^= 1) {
          if (seen[side] !== (seen[side] = frontiers[side].elements)) readers[side ^ 1].trace.onUntidy()
          // An imported history costs nothing to take in while the other side has nothing to match it with.
          const waits = readers[side ^ 1].catchingUp && !readers[side].catchingUp
          const { catchingUp } = readers[side]
          // A side that stops part way goes first next time, as the other must not move meanwhile.
          if (!waits && !scans[side].run()) return
          if (catchingUp && !readers[side].catchingUp) context.activate()
        }
      }
    }
  )
}

const isMissing = (value: unknown): boolean => value === null || value === undefined

const lacksPart = (key: unknown): boolean => Array.isArray(key) && key.some(isMissing)

const match = (
  context: Operator.Context<unknown>,
  own: Reader,
  other: Reader,
  pair: Pairing,
  inParts: boolean,
  isLeft: boolean
): Visit => {
  const { timestamp } = context
  const [ownKeys, otherKeys] = [own.trace.keys, other.trace.keys]
  // For the key in hand, the other side's batches that have it, and where it starts in each.
  const starts: Array<number> = []
  return (batch, start, outbox) => {
    const { batches } = other
    if (batches.length === 0) return batch.length
    const hits: Array<Batch> = []
    let key = -1
    let otherKey = -1
    let found = 0
    // Where results go depends on the two rows' times, which seldom change from one pair to the next.
    let stamp = -1
    let time: unknown = undefined
    let lastTime: unknown = undefined
    let updates: Array<AnyUpdate> | undefined = undefined
    let row = start
    for (let budget = visitSize; row < batch.length && budget > 0; row++, budget--) {
      if (batch.keys[row] !== key) {
        key = batch.keys[row]
        const value = ownKeys.index.keyAt(key)
        otherKey = isMissing(value) || (inParts && lacksPart(value)) ? -1 : otherKeys.find(value)
        found = 0
        for (let i = 0; otherKey >= 0 && i < batches.length; i++) {
          const at = batches[i].seek(otherKey)
          if (at === batches[i].length || batches[i].keys[at] !== otherKey) continue
          hits[found] = batches[i]
          starts[found++] = at
        }
      }
      if (found === 0) continue
      if (batch.stamps[row] !== stamp) {
        time = own.lift(batch.times[stamp = batch.stamps[row]])
        updates = undefined
      }
      for (let i = 0; i < found; i++) {
        const hit = hits[i]
        for (let at = starts[i]; at < hit.length && hit.keys[at] === otherKey; at++, budget--) {
          const otherTime = hit.times[hit.stamps[at]]
          if (updates === undefined || otherTime !== lastTime) {
            updates = outbox.at(timestamp.lattice!.join(time, other.lift(lastTime = otherTime)))
          }
          const result = isLeft ? pair(batch, row, hit, at) : pair(hit, at, batch, row)
          updates.push([result, checkDiff(batch.numbers[row] * hit.numbers[at])])
        }
      }
    }
    return row
  }
}
