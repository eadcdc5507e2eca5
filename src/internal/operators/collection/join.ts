/**
 * Joins two arrangements. Each batch meets all that has been acknowledged on the other side and is then acknowledged
 * itself, so each pair of updates meets once. Their product takes effect at the least upper bound of their times.
 */
import * as Operator from "../../../Operator.ts"
import type { Lattice } from "../../../Timestamp.ts"
import { isAbsent } from "../aggregate/index.ts"
import { inSlices } from "../record/index.ts"
import type { Arranged } from "./arrange.ts"
import { type Pairing, pairingOf } from "./loops.ts"
import type { Reader } from "./reader.ts"
import { type Outbox, Scan, visitSize } from "./scan.ts"
import { KeyRows } from "./trace.ts"
import { type AnyCollection, type AnySchema, type AnyUpdate, checkDiff, formatOf } from "./update.ts"
import type { UpdateBatch } from "./updateBatch.ts"

export type Select = (left: unknown, right: unknown) => unknown

export interface JoinArrangedOptions {
  readonly name: string
  readonly schema: AnySchema | undefined
  readonly select: Select
  /** Confirms a match, where the two sides' keys have different Schemas. */
  readonly sameKey: ((a: unknown, b: unknown) => boolean) | undefined
}

/** How a join finds and pairs rows. */
interface Rules extends Pick<JoinArrangedOptions, "sameKey"> {
  readonly pair: Pairing
  readonly matchesNothing: (key: unknown) => boolean
}

export const joinArranged = (lefts: Arranged, rights: Arranged, options: JoinArrangedOptions): AnyCollection => {
  const { name, sameKey, schema, select } = options
  const pair = pairingOf(lefts.origin.layout, rights.origin.layout, select)
  const inParts = [lefts, rights].some(({ origin }) => (origin.grouping.fields?.length ?? 0) > 1)
  const rules: Rules = { pair, sameKey, matchesNothing: inParts ? lacksPart : isAbsent }
  return Operator.binary(
    lefts.stream,
    rights.stream,
    // Checkpoints are taken between messages, when all that it knows is in the arrangements.
    { name, stateless: true, output: formatOf(schema) },
    ({ context, left, output, right }) => {
      const inputs = [left, right]
      const frontiers = inputs.map((input) => input.frontier)
      /** The times of the updates that a side has yet to look up in the other. */
      const toCome = (side: number): ReadonlyArray<unknown> => {
        const { unfinished } = scans[side]
        return unfinished === undefined ? frontiers[side].elements : [...frontiers[side].elements, unfinished.time]
      }
      const readers = [lefts.reader(context, () => toCome(1)), rights.reader(context, () => toCome(0))]
      const scans: ReadonlyArray<Scan> = readers.map((own, side) => {
        const matcher = new Matcher(context.timestamp.lattice!, own, readers[side ^ 1], rules, side === 0)
        return new Scan(context, inputs[side], output, own, (batch, row, outbox) => matcher.visit(batch, row, outbox))
      })
      const seen: Array<unknown> = [undefined, undefined]
      /** A side that has stopped in the middle of a delivery goes first, as the other must not move meanwhile. */
      let first = 0
      const slice = (): boolean => {
        for (let turn = 0; turn < 2; turn++, first ^= 1) {
          const other = readers[first ^ 1]
          const { catchingUp } = readers[first]
          if (seen[first] !== (seen[first] = frontiers[first].elements)) other.trace.onUntidy()
          // An imported history costs nothing to take in while the other side has nothing to match it with.
          if (other.catchingUp && !catchingUp) continue
          const isDone = scans[first].slice()
          if (catchingUp && !readers[first].catchingUp) context.activate()
          if (!isDone) return false
        }
        // Otherwise they take turns, so that a busy side cannot starve the other.
        first ^= 1
        return true
      }
      return Operator.pausable(context, () => inSlices(slice))
    }
  )
}

const lacksPart = (key: unknown): boolean => Array.isArray(key) ? key.some(isAbsent) : isAbsent(key)

/** Looks the rows of one side up in the other. It can stop among the matches of one row, as those may be very many. */
class Matcher {
  private readonly lattice: Lattice<unknown>
  private readonly own: Reader
  private readonly other: Reader
  private readonly rules: Rules
  private readonly isLeft: boolean
  /** The other side's rows for `key`, which is an id on this side. */
  private readonly matches: KeyRows = new KeyRows()
  private key: number = -1
  /** Where it stopped among the matches: in which range, and after how many rows of that. */
  private range: number = 0
  private offset: number = 0

  constructor(
    lattice: Lattice<unknown>,
    own: Reader,
    other: Reader,
    rules: Rules,
    isLeft: boolean
  ) {
    this.lattice = lattice
    this.own = own
    this.other = other
    this.rules = rules
    this.isLeft = isLeft
  }

  visit(batch: UpdateBatch, start: number, outbox: Outbox): number {
    const row = this.key < 0 && this.other.isEmpty ? batch.length : this.match(batch, start, outbox)
    if (row < batch.length) return row
    this.key = -1
    this.matches.clear()
    return row
  }

  private match(batch: UpdateBatch, start: number, outbox: Outbox): number {
    const { isLeft, lattice, matches, other, own, rules: { pair } } = this
    let { offset, range } = this
    // Where results go depends on the two rows' times, which seldom change from one pair to the next.
    let stamp = -1
    let time: unknown = undefined
    let otherTime: unknown = undefined
    let updates: Array<AnyUpdate> | undefined = undefined
    let row = start
    rows: for (let budget = visitSize; row < batch.length && budget > 0; row++, budget--, range = 0) {
      if (batch.keys[row] !== this.key) this.lookUp(batch.keys[row])
      if (matches.count === 0) continue
      if (batch.stampAt(row) !== stamp) {
        time = own.lift(batch.times[stamp = batch.stampAt(row)])
        updates = undefined
      }
      for (; range < matches.count; range++, offset = 0) {
        const hit = matches.batches[range]!
        for (let at = matches.starts[range] + offset, end = matches.ends[range]; at < end; at++, offset++) {
          if (budget-- <= 0) break rows
          if (updates === undefined || hit.timeAt(at) !== otherTime) {
            updates = outbox.at(lattice.join(time, other.lift(otherTime = hit.timeAt(at))))
          }
          const result = isLeft ? pair(batch, row, hit, at) : pair(hit, at, batch, row)
          updates.push([result, checkDiff(batch.numbers[row] * hit.numbers[at])])
        }
      }
    }
    this.range = range
    this.offset = offset
    return row
  }

  private lookUp(id: number): void {
    const { other, own, rules: { matchesNothing, sameKey } } = this
    const { keys } = other.trace
    const key = own.trace.keys.index.keyAt(this.key = id)
    const found = matchesNothing(key) ? -1 : keys.find(key)
    other.find(found < 0 || sameKey === undefined || sameKey(key, keys.index.keyAt(found)) ? found : -1, this.matches)
  }
}
