/**
 * The interval join. A record meets those of the other side that came before it, and then waits until the other
 * frontier is out of its reach. Both sides compare the same difference of times, so they round alike.
 */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import type { Context } from "../../../Operator.ts"
import { isMissing } from "../aggregate/cells.ts"
import { type AnyStream, type Batch, batchesOf, type Side } from "../keyed/batch.ts"
import { type Emit, Pace, type Work } from "../keyed/drive.ts"
import { type Event, eventAt, eventFields } from "../keyed/waiting.ts"
import {
  type Both,
  both,
  type Hand,
  hands,
  joined,
  type Joining,
  type Matcher,
  otherHand,
  pairFields
} from "./sides.ts"
import { entryOf, type Held, lengthOf, noLine, Timelines } from "./timelines.ts"

interface Saved extends Event {
  readonly matched: boolean
}

const pair = (hand: Hand, time: number, own: unknown, other: unknown): unknown =>
  hand === "left" ? { time, left: own, right: other } : { time, left: other, right: own }

class Intervals implements Matcher {
  private readonly outer: Both<boolean>
  private readonly sides: Both<Side>
  /** How much later than a record of each side its match may be. */
  private readonly reach: Both<number>
  /** Of both sides, so that each record is looked up once. */
  private readonly keys: Key.Index<unknown>
  private readonly held: Both<Timelines> = both(() => new Timelines())
  private readonly arrived: Both<Array<Batch>> = both(() => [])
  private readonly pace: Pace = new Pace()
  /** For each row of the batch in hand, the id of its key or -1. */
  private ids: Int32Array = new Int32Array(0)

  constructor({ keySchema, outer, sides }: Joining, reach: Both<number>, context: Context<number>) {
    this.outer = outer
    this.sides = sides
    this.reach = reach
    this.keys = Key.index(keySchema)
    for (const hand of hands) {
      context.state<Saved>({
        name: `${hand}, reaching ${reach[hand]} ms`,
        schema: Schema.Struct({ ...eventFields(sides[hand]), matched: Schema.Boolean }),
        placement: { key: "key" },
        save: () => this.save(this.held[hand]),
        restore: (entries) => this.restore(this.held[hand], sides[hand], entries)
      })
    }
  }

  size(): number {
    return this.held.left.size + this.held.right.size
  }

  add(hand: Hand, batch: Batch): void {
    this.arrived[hand].push(batch)
  }

  *run(frontiers: Both<number>, emit: Emit): Work {
    for (const hand of hands) {
      for (const batch of this.arrived[hand].splice(0)) {
        // The left goes first, so it may yet meet right records that came with it.
        const isLast = frontiers[otherHand(hand)] === Infinity && this.arrived[otherHand(hand)].length === 0
        const held = isLast ? undefined : this.held[hand].hold(batch)
        this.lookUp(batch, !isLast)
        for (let row = 0; row < batch.times.length; yield) row = this.match(hand, batch, held, row, emit)
        if (isLast) batch.release()
      }
    }
    for (const hand of hands) yield* this.expire(hand, frontiers[otherHand(hand)], emit)
    for (const hand of hands) this.held[hand].compact(this.sides[hand])
    const unmatched = hands.map((hand) => this.outer[hand] ? this.held[hand].backlog.earliest : Infinity)
    return Math.min(frontiers.left, frontiers.right, ...unmatched)
  }

  private lookUp({ keys }: Batch, keeps: boolean): void {
    const ids = this.ids.length < keys.length ? this.ids = new Int32Array(keys.length) : this.ids
    if (!(keys instanceof Float64Array)) {
      for (let row = 0; row < keys.length; row++) {
        ids[row] = isMissing(keys[row]) ? -1 : keeps ? this.keys.intern(keys[row]) : this.keys.find(keys[row])
      }
    } else if (keeps) this.keys.internAll(keys, keys.length, ids)
    else this.keys.findAll(keys, keys.length, ids)
  }

  /** Stops early if there are many results, and gives the row to go on from. What is not `held` can match no more. */
  private match(hand: Hand, batch: Batch, held: Held | undefined, from: number, emit: Emit): number {
    const [back, ahead, outer] = [this.reach[otherHand(hand)], this.reach[hand], this.outer[hand]]
    const [own, others] = [this.held[hand], this.held[otherHand(hand)]]
    const [{ times }, { ids }] = [batch, this]
    for (let row = from; row < times.length; row++) {
      // Adding zero turns -0 into 0.
      const time = times[row] + 0
      const line = others.lineOf(ids[row])
      const first = others.firstWithin(line, time, back)
      let at = first
      let record: unknown
      for (; at < lengthOf(line) && others.times[entryOf(line, at)] - time <= ahead; at++) {
        const later = Math.max(time, others.times[entryOf(line, at)] + 0)
        emit(later, pair(hand, later, record ??= batch.recordAt(row), others.match(entryOf(line, at))))
      }
      if (held !== undefined && ids[row] >= 0) own.insert(ids[row], held, row, at > first)
      else if (outer && at === first) emit(time, pair(hand, time, batch.recordAt(row), null))
      if (this.pace.isDue(1 + at - first)) return row + 1
    }
    return times.length
  }

  private *expire(hand: Hand, frontier: number, emit: Emit): Generator<void> {
    const lines = this.held[hand]
    const { backlog } = lines
    if (frontier === Infinity && !this.outer[hand]) return this.clear(hand)
    const expired: Array<number> = []
    let until = -Infinity
    while (backlog.size > 0 && (frontier === Infinity || frontier - backlog.earliest > this.reach[hand])) {
      until = backlog.earliest + 0
      const row = backlog.pop()
      const { batch, entries } = backlog.run
      if (entries[row] >= 0) {
        expired.push(this.keys.find(batch.keys[row]))
        if (this.outer[hand] && !lines.hasMatched(entries[row])) {
          emit(until, pair(hand, until, batch.recordAt(row), null))
        }
      }
      if (backlog.remaining === 0) batch.release()
      if (this.pace.isDue()) yield
    }
    for (const id of expired) {
      if (lines.lineOf(id) === noLine) continue
      lines.sweep(id, until)
      this.forgetIfUnused(id)
    }
  }

  /** Nothing more is held on this side, and the other has ended, so keys that are left over cannot pile up. */
  private clear(hand: Hand): void {
    if (this.held[hand].backlog.size > 0) this.held[hand].clear()
    if (this.size() === 0 && this.keys.size > 0) this.keys.clear()
  }

  private forgetIfUnused(id: number): void {
    if (this.held.left.lineOf(id) === noLine && this.held.right.lineOf(id) === noLine) {
      this.keys.remove(this.keys.keyAt(id))
    }
  }

  private save(lines: Timelines): Array<Saved> {
    return lines.backlog.map(({ batch, entries }, row) =>
      entries[row] < 0 ? [] : [{ ...eventAt(batch, row), matched: lines.hasMatched(entries[row]) }]
    ).flat()
  }

  private restore(lines: Timelines, side: Side, saved: ReadonlyArray<Saved>): void {
    for (const [batch, entries] of batchesOf(side, saved)) {
      const held = lines.hold(batch)
      entries.forEach(({ key, matched }, row) => lines.insert(this.keys.intern(key), held, row, matched))
    }
  }
}

export const intervalJoin = (joining: Joining, before: number, after: number): AnyStream =>
  joined(
    joining,
    { schema: Schema.Struct({ time: Schema.Number, ...pairFields(joining) }), eventTime: "time" },
    (context) => new Intervals(joining, { left: after, right: before }, context)
  )
