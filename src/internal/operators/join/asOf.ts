/** The as-of join. Both sides are taken in order of time, the right first, so each key needs only its latest version. */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import type { Context } from "../../../Operator.ts"
import * as Value from "../../../Value.ts"
import { isMissing } from "../aggregate/cells.ts"
import { type AnyStream, type Batch, inRows } from "../keyed/batch.ts"
import { type Emit, Pace, type Work } from "../keyed/drive.ts"
import { type Event, eventFields, Waiting } from "../keyed/waiting.ts"
import { Heap } from "../record/heap.ts"
import { type Both, both, type Hand, joined, type Joining, type Matcher, pairFields } from "./sides.ts"

class Versions implements Matcher {
  private readonly outer: boolean
  private readonly within: number
  private readonly order: (a: unknown, b: unknown) => number
  private readonly waiting: Both<Waiting>
  private readonly keys: Key.Index<unknown>
  private readonly latest: Array<Event | undefined> = []
  /** The id of each key, once, at the time of a version that it has had. */
  private readonly aging: Heap<number> = new Heap()

  constructor({ keySchema, outer, sides }: Joining, within: number, context: Context<number>) {
    this.outer = outer.left
    this.within = within
    this.order = Value.order(sides.right.schema)
    this.waiting = both((hand) => new Waiting(context, hand, sides[hand]))
    this.keys = Key.index(keySchema)
    context.state<Event>({
      name: `versions within ${within} ms`,
      schema: Schema.Struct(eventFields(sides.right)),
      placement: { key: "key" },
      save: () => this.latest.filter((version) => version !== undefined),
      restore: (versions) => versions.forEach((version) => this.update(version))
    })
  }

  size(): number {
    return this.keys.size + this.waiting.left.size + this.waiting.right.size
  }

  add(hand: Hand, batch: Batch): void {
    this.waiting[hand].push(batch)
  }

  *run(frontiers: Both<number>, emit: Emit): Work {
    const { left, right } = this.waiting
    const frontier = Math.min(frontiers.left, frontiers.right)
    const pace = new Pace()
    while (Math.min(left.earliest, right.earliest) < frontier) {
      if (right.earliest <= left.earliest) this.update(right.take())
      else this.enrich(left.take(), emit)
      if (pace.isDue()) yield
    }
    this.expire(frontier)
    return Math.min(frontiers.left, left.earliest)
  }

  private update(version: Event): void {
    if (isMissing(version.key)) return
    const id = this.keys.intern(version.key)
    const known = this.latest[id]
    if (known === undefined && this.within < Infinity) this.aging.push(version.time, id)
    if (known?.time !== version.time || this.order(version.record, known.record) > 0) this.latest[id] = version
  }

  private enrich({ key, record, time }: Event, emit: Emit): void {
    const id = isMissing(key) ? -1 : this.keys.find(key)
    const version = id < 0 ? undefined : this.latest[id]
    const matches = version !== undefined && time - version.time <= this.within
    if (matches || this.outer) emit(time, { time, left: record, right: matches ? version.record : null })
  }

  private expire(frontier: number): void {
    while (frontier - this.aging.earliest > this.within) {
      const id = this.aging.pop()
      const { key, time } = this.latest[id]!
      if (frontier - time > this.within) this.latest[this.keys.remove(key)] = undefined
      else this.aging.push(time, id)
    }
  }
}

export const asOfJoin = (joining: Joining, within: number): AnyStream =>
  joined(
    { ...joining, streams: both((hand) => inRows(joining.streams[hand])) },
    { schema: Schema.Struct({ time: Schema.Number, ...pairFields(joining) }), eventTime: "time" },
    (context) => new Versions(joining, within, context),
    joining.sides.left.timeOf === undefined
  )
