/**
 * Tracks which units of a state have changed, and writes them to segments after a cut while the operator goes on.
 *
 * A unit is what changes as a whole: a table's entry, a leaf of an index, a stretch of a batch. A cut only turns the
 * changed units into owed ones, so it copies no values. An owed unit is then written either in its turn or just before it
 * next changes, whichever comes first. So every unit is written as it was at the cut.
 */
import type * as Wire from "../../Wire.ts"
import type { Declared, SegmentReference } from "../engine/runtime/index.ts"
import { Bits, Registry, withRoom } from "./ids.ts"
import { segmentsToMerge } from "./merging.ts"
import { fullCount, newSegment, type Segment } from "./segment.ts"

export interface Units {
  /** Writes each of the unit's entries, and calls `wrote` after each with its key group, or -1. */
  write(unit: number, writer: Wire.Writer, wrote: (group: number) => void): void
  /** A unit that was retired will not be written again. */
  onRetired?(unit: number): void
}

/** An operator that changes owed units faster than the store takes them is held up at this many full segments. */
const mostWaiting = 8

/** A segment of less than this share of a full one is kept in the manifest, so that a small checkpoint is a single write. */
const inlineShare = 256

export class SegmentLog {
  private readonly units: Units
  private readonly declared: Declared
  private changed: Bits = new Bits()
  private owed: Bits = new Bits()
  /** Owed units that have since left the state. */
  private readonly retired: Bits = new Bits()
  /** No unit below this is owed. */
  private nextOwed: number = 0
  /** By unit, two numbers: one more than the index of the segment that has it, or else 0, and its first entry there. */
  private places: Int32Array = new Int32Array(0)
  private readonly segments: Registry<Segment> = new Registry()
  private deaths: number = 0
  /** Of the last cut: the earlier segments that it keeps, and its own. */
  private kept: Array<SegmentReference> = []
  private fresh: Array<Segment> = []
  private open: { readonly segment: Segment; readonly index: number } | undefined = undefined
  private readonly waiting: Array<Segment> = []
  private writing: number = -1

  constructor(units: Units, declared: Declared) {
    this.units = units
    this.declared = declared
  }

  /** Must come before the unit changes. */
  change(unit: number): void {
    if (this.changed.has(unit)) return
    if (this.owed.has(unit)) {
      this.write(unit)
      if (this.waiting.length >= mostWaiting) this.declared.onBacklog()
    }
    this.changed.add(unit)
    this.forget(unit)
  }

  /** Must come before the unit is removed. Its number may then be used again. */
  remove(unit: number): void {
    this.change(unit)
    this.changed.delete(unit)
  }

  /** Removes a unit that can still be read, and whose number is taken, until `onRetired`. */
  retire(unit: number): void {
    if (this.owed.has(unit)) return this.retired.add(unit)
    this.remove(unit)
    this.units.onRetired?.(unit)
  }

  /**
   * If a unit is in a full segment, leaves it there for good, so that it will not be read again. Smaller segments must
   * stay free to merge.
   */
  pin(unit: number): boolean {
    const segment = this.segmentOf(unit)
    if (segment === undefined || segment.id === 0 || segment.length < this.declared.segmentBytes) return false
    segment.pinned++
    return true
  }

  /** Removes a unit that was pinned. */
  removePinned(unit: number): void {
    this.segmentOf(unit)!.pinned--
    this.remove(unit)
  }

  /** Whether a cut has taken the unit as it is now. */
  isCut(unit: number): boolean {
    return !this.changed.has(unit)
  }

  /** Whether the unit has yet to be written as it is now. */
  isOutstanding(unit: number): boolean {
    return this.changed.has(unit) || this.owed.has(unit)
  }

  /** Takes over a restored segment, so that it need not be written again. Its `units` are -1 where it is dead. */
  adopt(segment: Segment): void {
    const index = this.segments.add(segment)
    for (let entry = 0; entry < segment.count; entry++) {
      const unit = segment.units[entry]
      if (unit < 0) segment.kill(entry)
      else {
        this.changed.delete(unit)
        this.place(unit, index, entry)
      }
    }
  }

  /** Segments that were begun for the cut have no number, so the next one merges them. */
  abandonCut(): void {
    const { owed, retired } = this
    for (let unit = owed.least(this.nextOwed); unit >= 0; unit = owed.least(unit)) {
      owed.delete(unit)
      if (retired.has(unit)) this.release(unit)
      else this.changed.add(unit)
    }
    this.open = undefined
    this.waiting.length = 0
  }

  /** The cut before it must have been written out or abandoned. */
  cut(): void {
    ;[this.owed, this.changed] = [this.changed, this.owed]
    const { items } = this.segments
    const merged = segmentsToMerge(
      items.filter((segment) => segment !== undefined),
      this.deaths,
      this.declared.segmentBytes
    )
    items.forEach((segment, index) => {
      if (segment === undefined || !merged.has(segment)) return
      this.segments.remove(index)
      for (let entry = 0; entry < segment.count && segment.liveCount > 0; entry++) {
        const unit = segment.units[entry]
        if (unit < 0) continue
        this.owed.add(unit)
        this.places[2 * unit] = 0
      }
    })
    this.kept = items.flatMap((segment) => segment?.reference(false) ?? [])
    this.fresh = []
    this.nextOwed = this.deaths = 0
  }

  /** Adds a unit to the cut that has just been made. */
  writeNow(unit: number): void {
    this.write(unit)
  }

  /** Writes owed units, up to about this many bytes. False once none is left. */
  work(bytes: number): boolean {
    for (let left = bytes; left > 0 && this.waiting.length === 0;) {
      const unit = this.owed.least(this.nextOwed)
      if (unit < 0) {
        this.nextOwed = 32 * this.owed.words.length
        if (this.open !== undefined && inlineShare * this.open.segment.length >= this.declared.segmentBytes) {
          this.close()
        }
        return false
      }
      left -= 8 + this.write(this.nextOwed = unit)
    }
    return true
  }

  /** Hands over a closed segment, which is to be stored under this number. */
  take(id: number): Uint8Array | undefined {
    const segment = this.waiting.shift()
    if (segment === undefined) return undefined
    const bytes = segment.writer!.written()
    segment.id = id
    segment.writer = undefined
    return bytes
  }

  /** The segments that make up the state as it was at the cut, once all have been taken. */
  references(): Array<SegmentReference> {
    this.open = undefined
    const own = this.fresh.filter(({ count }) => count > 0).map((segment) => segment.reference(true))
    return [...this.kept.splice(0), ...own]
  }

  /** Gives the number of bytes. */
  private write(unit: number): number {
    const { index, segment } = this.open ?? this.begin()
    const [writer, first, before] = [segment.writer!, segment.count, segment.length]
    this.owed.delete(unit)
    this.units.write(this.writing = unit, writer, this.wrote)
    segment.length = writer.length
    if (segment.count > first) this.place(unit, index, first)
    if (segment.length >= this.declared.segmentBytes || segment.count >= fullCount) this.close()
    if (this.retired.has(unit)) this.release(unit)
    return segment.length - before
  }

  private release(unit: number): void {
    this.retired.delete(unit)
    this.retire(unit)
  }

  private readonly wrote = (group: number): void => this.open!.segment.append(this.writing, group)

  private begin(): NonNullable<SegmentLog["open"]> {
    const segment = newSegment()
    this.fresh.push(segment)
    return this.open = { segment, index: this.segments.add(segment) }
  }

  private close(): void {
    const { segment } = this.open!
    segment.units = Int32Array.from(segment.units)
    this.open = undefined
    this.waiting.push(segment)
  }

  private place(unit: number, index: number, entry: number): void {
    const places = this.places = withRoom(this.places, 2 * unit + 2)
    places[2 * unit] = index + 1
    places[2 * unit + 1] = entry
  }

  private segmentOf(unit: number): Segment | undefined {
    const { places } = this
    return 2 * unit < places.length && places[2 * unit] > 0 ? this.segments.items[places[2 * unit] - 1] : undefined
  }

  /** Marks what is stored of a unit as dead. */
  private forget(unit: number): void {
    const { places } = this
    const segment = this.segmentOf(unit)
    if (segment === undefined) return
    for (let entry = places[2 * unit + 1]; entry < segment.count && segment.units[entry] === unit; entry++) {
      segment.kill(entry)
      this.deaths++
    }
    places[2 * unit] = 0
  }
}
