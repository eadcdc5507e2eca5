/**
 * The interval join. A record meets those of the other side that came before it, and then waits until the other
 * frontier is out of its reach. Both sides compare the same difference of times, so they round alike.
 */
import * as Schema from "effect/Schema"
import type { Context } from "../../Operator.ts"
import { isMissing } from "../aggregate/cells.ts"
import type { AnyStream, Batch } from "../keyed/batch.ts"
import { type Emit, Pace, type Work } from "../keyed/drive.ts"
import { type Event, eventFields, forEachEvent } from "../keyed/waiting.ts"
import { Heap } from "../window/heap.ts"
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
  readonly byTime: Heap<Entry>
  arrived: Array<Entry>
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
    this.held = both(() => ({ lines: new Timelines(keySchema), byTime: new Heap(), arrived: [] }))
    for (const hand of hands) {
      context.state<Entry>({
        name: `${hand}, reaching ${reach[hand]} ms`,
        schema: Schema.Struct({ ...eventFields(sides[hand]), matched: Schema.Boolean }),
        placement: { key: "key" },
        save: () => this.held[hand].byTime.all,
        restore: (entries) => entries.forEach((entry) => this.keep(hand, entry))
      })
    }
  }

  add(hand: Hand, batch: Batch): void {
    const { arrived } = this.held[hand]
    forEachEvent(batch, ({ key, record, time }) => arrived.push({ key, time, record, matched: false }))
  }

  *run(frontiers: Both<number>, emit: Emit): Work {
    for (const hand of hands) yield* this.match(hand, emit)
    for (const hand of hands) yield* this.expire(hand, frontiers[otherHand(hand)], emit)
    const unmatched = hands.map((hand) => this.outer[hand] ? this.held[hand].byTime.earliest : Infinity)
    return Math.min(frontiers.left, frontiers.right, ...unmatched)
  }

  private keep(hand: Hand, entry: Entry): void {
    this.held[hand].lines.insert(entry)
    this.held[hand].byTime.push(entry.time, entry)
  }

  private *match(hand: Hand, emit: Emit): Generator<void> {
    const [back, ahead] = [this.reach[otherHand(hand)], this.reach[hand]]
    const others = this.held[otherHand(hand)].lines
    const { arrived } = this.held[hand]
    this.held[hand].arrived = []
    for (const entry of arrived) {
      if (isMissing(entry.key)) {
        if (this.outer[hand]) emit(entry.time, pair(hand, entry.time, entry.record, null))
        continue
      }
      const line = others.of(entry.key)
      const first = firstWithin(line, entry.time, back)
      let at = first
      for (; at < line.length && line[at].time - entry.time <= ahead; at++) {
        const time = Math.max(entry.time, line[at].time)
        entry.matched = line[at].matched = true
        emit(time, pair(hand, time, entry.record, line[at].record))
      }
      this.keep(hand, entry)
      if (this.pace.isDue(1 + at - first)) yield
    }
  }

  private *expire(hand: Hand, frontier: number, emit: Emit): Generator<void> {
    const { byTime, lines } = this.held[hand]
    const reach = this.reach[hand]
    const expired: Array<Entry> = []
    while (byTime.all.length > 0 && (frontier === Infinity || frontier - byTime.earliest > reach)) {
      const entry = byTime.pop()
      expired.push(entry)
      if (this.outer[hand] && !entry.matched) emit(entry.time, pair(hand, entry.time, entry.record, null))
      if (this.pace.isDue()) yield
    }
    for (const { key } of expired) lines.sweep(key, expired[expired.length - 1].time, always)
  }
}

const always = (): boolean => true

export const intervalJoin = (joining: Joining, before: number, after: number): AnyStream =>
  joined(
    joining,
    { schema: Schema.Struct({ time: Schema.Number, ...pairFields(joining) }), eventTime: "time" },
    (context) => new Intervals(joining, { left: after, right: before }, context)
  )
