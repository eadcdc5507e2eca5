/**
 * The interval join. A record meets those of the other side that came before it, and then waits until the other
 * frontier is out of its reach. Both sides compare the same difference of times, so they round alike.
 */
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import { withRoom } from "../../state/index.ts"
import { type Emit, formerRecords, type TimedBatch, type TimedStream } from "../record/index.ts"
import { holdingOf, joined, type Joining, type Matcher, pairFields } from "./joining.ts"
import { idsOf } from "./keys.ts"
import { type Both, both, other, type Side, sides } from "./sides.ts"
import { noLine, Timelines } from "./timelines.ts"

const pair = (side: Side, time: number, own: unknown, other: unknown): unknown =>
  side === "left" ? { time, left: own, right: other } : { time, left: other, right: own }

/** A batch that is being matched. */
interface Probe {
  readonly side: Side
  readonly batch: TimedBatch
  readonly others: Timelines
  /** How much earlier and later than a row its matches may be. */
  readonly back: number
  readonly ahead: number
  /** By row, unless the batch can match nothing that is still to come. */
  readonly entries: Int32Array | undefined
  row: number
  /** Where the row has got to among its matches, if it was paused there. */
  cursor: Operator.Cursor<number> | undefined
}

class Intervals implements Matcher {
  private readonly outer: Both<boolean>
  /** How much later than a record of each side its match may be. */
  private readonly reach: Both<number>
  /** Of both sides, so that each record is looked up once. */
  private readonly keys: Key.Index<unknown>
  private readonly held: Both<Timelines>
  private readonly arrived: Both<Array<TimedBatch>> = both(() => [])
  private readonly pace: Operator.Pace
  /** For each row of the batch in hand, the id of its key or -1. */
  private ids: Int32Array = new Int32Array(0)

  constructor(joining: Joining, reach: Both<number>, context: Operator.Context<number>) {
    const { keySchema, outer } = joining
    this.outer = outer
    this.reach = reach
    this.keys = Key.index(keySchema)
    this.pace = Operator.pace(context)
    this.held = both((side) => {
      const holding = holdingOf(joining, side, { before: `${reach.right} ms`, after: `${reach.left} ms` })
      const former = { ...holding, name: `${side}, reaching ${reach[side]} ms` }
      formerRecords(
        context,
        former,
        { matched: Schema.Boolean },
        (batch, stored) =>
          this.restore(side, batch).forEach((entry, row) => entry >= 0 && stored[row].matched && lines.noteMatch(entry))
      )
      const options = { outer: outer[side], ages: reach[side] < Infinity }
      const lines: Timelines = new Timelines(context, holding, options, (batch) => this.restore(side, batch))
      return lines
    })
    context.onRestored(() => sides.forEach((side) => this.held[side].restoreMatches(this.keys)))
  }

  add(side: Side, batch: TimedBatch): void {
    this.arrived[side].push(batch)
  }

  *run(frontiers: Both<number>, emit: Emit): Operator.Work<number> {
    for (const side of sides) {
      const [others, back, ahead] = [this.held[other(side)], this.reach[other(side)], this.reach[side]]
      for (const batch of this.arrived[side].splice(0)) {
        // The left goes first, so it may yet meet right records that came with it.
        const isLast = frontiers[other(side)] === Infinity && this.arrived[other(side)].length === 0
        this.lookUp(batch, !isLast)
        const entries = isLast ? undefined : this.held[side].hold(batch, this.ids)
        const probe: Probe = { side, batch, others, back, ahead, entries, row: 0, cursor: undefined }
        while (!this.match(probe, emit)) yield
        if (isLast) batch.release()
      }
    }
    for (const side of sides) {
      while (!this.expire(side, frontiers[other(side)], emit)) yield
      this.held[side].records.pack()
    }
    const unmatched = sides.map((side) => this.outer[side] ? this.held[side].earliest : Infinity)
    return Math.min(frontiers.left, frontiers.right, ...unmatched)
  }

  private lookUp(batch: TimedBatch, keeps: boolean): void {
    idsOf(this.keys, batch.keys, keeps, this.ids = withRoom(this.ids, batch.times.length))
  }

  private restore(side: Side, batch: TimedBatch): Int32Array {
    this.lookUp(batch, true)
    const entries = this.held[side].hold(batch, this.ids)
    entries.forEach((entry, row) => this.ids[row] < 0 && this.held[side].records.remove(entry))
    return entries
  }

  /** False if it stopped to offer a pause. */
  private match(probe: Probe, emit: Emit): boolean {
    const [{ batch, entries, others, side }, { ids, pace }] = [probe, this]
    const own = this.held[side]
    while (probe.row < batch.times.length) {
      const { row } = probe
      const matched = others.lineOf(ids[row]) !== noLine && this.matchRow(probe, emit)
      if (probe.cursor !== undefined) return false
      if (entries === undefined || ids[row] < 0) {
        const time = batch.times[row] + 0
        if (!matched && this.outer[side]) emit(time, pair(side, time, batch.resultAt(row), null))
        if (entries !== undefined) own.records.remove(entries[row])
      } else if (matched) own.noteMatch(entries[row])
      probe.row++
      if (pace.isDue()) return false
    }
    return true
  }

  /** Whether the row matches any. It leaves the probe a cursor if it stops to offer a pause. */
  private matchRow(probe: Probe, emit: Emit): boolean {
    const { ahead, back, batch, others, row } = probe
    // Adding zero turns -0 into 0.
    const time = batch.times[row] + 0
    const line = others.lineOf(this.ids[row])
    if (typeof line === "number") {
      const matches = time - others.times[line] <= back && others.times[line] - time <= ahead
      if (matches) this.give(probe, time, batch.resultAt(row), line, emit)
      return matches
    }
    let matched = probe.cursor !== undefined
    // The search starts early by what subtracting may round away.
    const cursor = probe.cursor ?? line.from(time - back - (Math.abs(time) + Math.abs(back)) * 2 * Number.EPSILON)
    probe.cursor = undefined
    while (!cursor.done && time - cursor.time > back) cursor.next()
    for (
      let record: unknown;
      !cursor.done && cursor.time - time <= ahead && probe.cursor === undefined;
      cursor.next()
    ) {
      this.give(probe, time, record ??= batch.resultAt(row), cursor.value, emit)
      matched = true
      if (this.pace.isDue()) probe.cursor = cursor
    }
    return matched
  }

  private give({ others, side }: Probe, time: number, record: unknown, entry: number, emit: Emit): void {
    const later = Math.max(time, others.times[entry])
    others.noteMatch(entry)
    emit(later, pair(side, later, record, others.records.resultAt(entry)))
  }

  /** Lets go of the records that the other side's frontier is out of reach of. False if it stopped to offer a pause. */
  private expire(side: Side, frontier: number, emit: Emit): boolean {
    const [lines, others, { keys }] = [this.held[side], this.held[other(side)], this]
    if (frontier === Infinity && !this.outer[side]) {
      // Nothing more is held on this side, and the other has ended, so keys that are left over cannot pile up.
      if (lines.size > 0) lines.clear()
      if (others.size === 0 && keys.size > 0) keys.clear()
      return true
    }
    while (lines.earliest < Infinity && (frontier === Infinity || frontier - lines.earliest > this.reach[side])) {
      const entry = lines.shift()
      if (entry < 0) continue
      const time = lines.times[entry]
      const id = lines.keyIdAt(entry)
      if (this.outer[side] && !lines.hasMatched(entry)) {
        emit(time, pair(side, time, lines.records.resultAt(entry), null))
      }
      lines.records.remove(entry)
      if (lines.lineOf(id) === noLine && others.lineOf(id) === noLine) keys.remove(keys.keyAt(id))
      if (this.pace.isDue()) return false
    }
    return true
  }
}

export const intervalJoin = (joining: Joining, before: number, after: number): TimedStream =>
  joined(joining, {
    format: { schema: Schema.Struct({ time: Schema.Number, ...pairFields(joining) }), eventTime: "time" },
    exact: sides.every((side) => joining.inputs[side].timeOf === undefined),
    slack: { left: Math.max(before, 0), right: Math.max(after, 0) }
  }, (context) => new Intervals(joining, { left: after, right: before }, context))
