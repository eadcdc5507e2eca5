/**
 * Joins two arrangements. Each batch meets all that has been acknowledged on the other side and is then acknowledged
 * itself, so each pair of updates meets once. Their product takes effect at the least upper bound of their times.
 */
import * as Operator from "../../../Operator.ts"
import type { Lattice } from "../../../Timestamp.ts"
import { isAbsent } from "../aggregate/absence.ts"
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
        return new Scan(context, output, own, (batch, row, outbox) => matcher.visit(batch, row, outbox))
      })
      const seen: Array<unknown> = [undefined, undefined]
      let first = 1
      return Operator.pausable(context, function*() {
        // The sides take turns to go first, so that a busy one cannot starve the other.
        for (let turn = 0, side = first ^= 1; turn < 2; turn++, side ^= 1) {
          const input = inputs[side]
          const other = readers[side ^ 1]
          const { catchingUp } = readers[side]
          if (seen[side] !== (seen[side] = frontiers[side].elements)) other.trace.onUntidy()
          // An imported history costs nothing to take in while the other side has nothing to match it with.
          if (other.catchingUp && !catchingUp) continue
          for (let message = input.next(); message !== undefined; message = input.next()) {
            yield* scans[side].through(message)
          }
          if (catchingUp && !readers[side].catchingUp) context.activate()
        }
      })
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
