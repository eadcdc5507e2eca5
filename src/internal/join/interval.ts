/**
 * The interval join. A record meets those of the other side that came before it, and then waits until the other
 * frontier is out of its reach. Both sides compare the same difference of times, so they round alike.
 */
import * as Schema from "effect/Schema"
import type { Context } from "../../Operator.ts"
import { isMissing } from "../aggregate/cells.ts"
import { Agenda } from "../keyed/agenda.ts"
import { type AnyStream, type Batch, inRows } from "../keyed/batch.ts"
import { type Emit, Pace, type Work } from "../keyed/drive.ts"
import { type Event, eventFields } from "../keyed/waiting.ts"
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
import { firstWithin, Timelines } from "./timelines.ts"

interface Entry extends Event {
  matched: boolean
}

interface Held {
  readonly lines: Timelines<Entry>
  byTime: Agenda<Entry>
  readonly arrived: Array<Batch>
}

const pair = (hand: Hand, time: number, own: unknown, other: unknown): unknown =>
  hand === "left" ? { time, left: own, right: other } : { time, left: other, right: own }

class Intervals implements Matcher {
  private readonly outer: Both<boolean>
  /** How much later than a record of each side its match may be. */
  private readonly reach: Both<number>
  private readonly held: Both<Held>
  private readonly pace: Pace = new Pace()

  constructor({ keySchema, outer, sides }: Joining, reach: Both<number>, context: Context<number>) {
    this.outer = outer
    this.reach = reach
    this.held = both(() => ({ lines: new Timelines(keySchema), byTime: new Agenda(), arrived: [] }))
    for (const hand of hands) {
      context.state<Entry>({
        name: `${hand}, reaching ${reach[hand]} ms`,
        schema: Schema.Struct({ ...eventFields(sides[hand]), matched: Schema.Boolean }),
        placement: { key: "key" },
        save: () => this.held[hand].byTime.all(),
        restore: (entries) => entries.forEach((entry) => this.keep(hand, entry))
      })
    }
  }

  size(): number {
    return this.held.left.byTime.size + this.held.right.byTime.size
  }

  add(hand: Hand, batch: Batch): void {
    this.held[hand].arrived.push(batch)
  }

  *run(frontiers: Both<number>, emit: Emit): Work {
    for (const hand of hands) {
      for (const batch of this.held[hand].arrived.splice(0)) {
        // The left goes first, so it may yet meet right records that came with it.
        const isLast = frontiers[otherHand(hand)] === Infinity && this.held[otherHand(hand)].arrived.length === 0
        for (let row = 0; row < batch.times.length; yield) row = this.match(hand, batch, row, isLast, emit)
        batch.release()
      }
    }
    for (const hand of hands) yield* this.expire(hand, frontiers[otherHand(hand)], emit)
    const unmatched = hands.map((hand) => this.outer[hand] ? this.held[hand].byTime.earliest : Infinity)
    return Math.min(frontiers.left, frontiers.right, ...unmatched)
  }

  private keep(hand: Hand, entry: Entry): void {
    this.held[hand].lines.insert(entry)
    this.held[hand].byTime.push(entry)
  }

  /** Stops early if there are many results, and gives the row to go on from. If `isLast`, no match can come later. */
  private match(hand: Hand, batch: Batch, from: number, isLast: boolean, emit: Emit): number {
    const [back, ahead, outer] = [this.reach[otherHand(hand)], this.reach[hand], this.outer[hand]]
    const others = this.held[otherHand(hand)].lines
    const [{ keys, times }, records] = [batch, batch.records()]
    for (let row = from; row < records.length; row++) {
      const key = keys[row]
      const record = records[row]
      // Adding zero turns -0 into 0.
      const time = times[row] + 0
      const line = isMissing(key) ? [] : others.of(key)
      const first = firstWithin(line, time, back)
      let at = first
      for (; at < line.length && line[at].time - time <= ahead; at++) {
        const later = Math.max(time, line[at].time)
        line[at].matched = true
        emit(later, pair(hand, later, record, line[at].record))
      }
      if (!isLast && !isMissing(key)) this.keep(hand, { key, time, record, matched: at > first })
      else if (outer && at === first) emit(time, pair(hand, time, record, null))
      if (this.pace.isDue(1 + at - first)) return row + 1
    }
    return records.length
  }

  private *expire(hand: Hand, frontier: number, emit: Emit): Generator<void> {
    const { byTime, lines } = this.held[hand]
    const reach = this.reach[hand]
    if (frontier === Infinity && !this.outer[hand]) {
      this.held[hand].byTime = new Agenda()
      return lines.clear()
    }
    const expired: Array<Entry> = []
    while (byTime.size > 0 && (frontier === Infinity || frontier - byTime.earliest > reach)) {
      const entry = byTime.pop()
      expired.push(entry)
      if (this.outer[hand] && !entry.matched) emit(entry.time, pair(hand, entry.time, entry.record, null))
      if (this.pace.isDue()) yield
    }
    for (const { key } of expired) lines.sweep(key, expired[expired.length - 1].time)
  }
}

export const intervalJoin = (joining: Joining, before: number, after: number): AnyStream =>
  joined(
    { ...joining, streams: both((hand) => inRows(joining.streams[hand])) },
    { schema: Schema.Struct({ time: Schema.Number, ...pairFields(joining) }), eventTime: "time" },
    (context) => new Intervals(joining, { left: after, right: before }, context)
  )
