/**
 * Immutable batches of rows. A batch is tracked in stretches, so that taking out a row rewrites only its stretch.
 *
 * A merged batch may inherit the stretches of its parts, so that merging writes nothing. An inherited stretch lets go of
 * its rows as soon as it can: it is pinned if it lies in a full segment, and otherwise keeps its bytes for when that is merged.
 */
import * as Wire from "../../Wire.ts"
import type { Restoring } from "../engine/runtime/index.ts"
import { formatOf, type Wrote } from "./entries.ts"
import { footprint } from "./footprint.ts"
import { Bits, Registry } from "./ids.ts"
import { type Owner, Tracked } from "./tracked.ts"
import type { Batches, BatchesOptions, HeldRows, Rows } from "./types.ts"

const stretchRows = 128

/** Of batches that do not give their bytes, a row is sampled after this many, and sooner if they are large. */
const sampledEvery = 64

/** It has its batch, or else its bytes, or else it is pinned. */
interface Stretch<A> {
  batch: HeldBatch<A> | undefined
  readonly from: number
  encoded: { readonly bytes: Uint8Array; readonly groups: ReadonlyArray<number> } | undefined
}

class HeldBatch<A> implements HeldRows {
  declare readonly rows: Rows<A>
  declare private readonly state: BatchSet<A>
  declare private readonly bytes: number
  declare left: number
  removed: Bits | undefined = undefined
  /** In a checkpointed run, the unit of each stretch that stands for it. */
  units: Array<number> | undefined = undefined
  /** How many rows those have if they are inherited, and otherwise 0. */
  inherited: number = 0
  /** The operator, and each stretch that may still be written from its rows. */
  readers: number = 1
  private dropped: boolean = false

  constructor(state: BatchSet<A>, rows: Rows<A>, bytes: number) {
    this.state = state
    this.rows = rows
    this.bytes = bytes
    state.size += this.left = rows.length
    state.bytes += bytes
  }

  remove(row: number): void {
    const { state } = this
    const removed = this.removed ??= new Bits()
    if (this.dropped || removed.has(row)) return
    if (this.left === 1) return this.drop()
    if (this.inherited > 0) state.track(this)
    state.log?.change(this.units![Math.floor(row / stretchRows)])
    removed.add(row)
    this.left--
    state.size--
  }

  drop(): void {
    if (this.dropped) return
    this.dropped = true
    this.state.size -= this.left
    this.state.bytes -= this.bytes
    if (this.units !== undefined) this.state.untrack(this)
    this.release()
  }

  release(): void {
    if (--this.readers === 0) this.rows.release?.()
  }
}

export class BatchSet<A> extends Tracked implements Batches<A> {
  size: number = 0
  bytes: number = 0
  private readonly options: BatchesOptions<A>
  private readonly stretches: Registry<Stretch<A>> = new Registry()
  /** The inherited stretches that are not pinned. */
  private readonly loose: Set<number> = new Set()
  private untilSample: number = 0
  private rowBytes: number = 0

  constructor(options: BatchesOptions<A>, owner: Owner) {
    super(formatOf("batches", options, options.schema), owner)
    this.options = options
  }

  add(rows: Rows<A>): HeldRows {
    const batch = this.hold(rows)
    if (this.log !== undefined) this.track(batch)
    return batch
  }

  replace(held: ReadonlyArray<HeldRows>, rows: Rows<A>): HeldRows {
    const parts = held as ReadonlyArray<HeldBatch<A>>
    const batch = this.hold(rows)
    if (this.log !== undefined) {
      if (this.isWorthInheriting(parts, rows.length)) this.inherit(batch, parts)
      else this.track(batch)
    }
    for (let i = 0; i < parts.length; i++) parts[i].drop()
    return batch
  }

  override cut(): void {
    for (const unit of this.loose) this.detach(unit)
    super.cut()
  }

  write(unit: number, writer: Wire.Writer, wrote: Wrote): void {
    const { batch, encoded, from } = this.stretches.items[unit]!
    if (batch === undefined) {
      writer.bytes(encoded!.bytes)
      return encoded!.groups.forEach((group) => wrote(group))
    }
    const { removed, rows } = batch
    for (let row = from, to = Math.min(rows.length, from + stretchRows); row < to; row++) {
      if (removed?.has(row) !== true) this.writeEntry(writer, [rows.rowAt(row)], wrote)
    }
  }

  onRetired(unit: number): void {
    this.stretches.items[unit]!.batch?.release()
    this.stretches.remove(unit)
  }

  restore(segment: Restoring): number {
    const rows: Array<A> = []
    const owned = this.readEntries(segment, ([row]) => rows.push(row as A))
    if (rows.length > 0) this.options.restore(rows)
    return owned
  }

  /** Gives a batch stretches of its own, in place of any that it has. */
  track(batch: HeldBatch<A>): void {
    if (batch.units !== undefined) this.untrack(batch)
    batch.units = []
    batch.inherited = 0
    for (let from = 0; from < batch.rows.length; from += stretchRows) {
      const unit = this.stretches.add({ batch, from, encoded: undefined })
      batch.units.push(unit)
      batch.readers++
      this.log!.change(unit)
    }
  }

  untrack(batch: HeldBatch<A>): void {
    const { log } = this
    for (const unit of batch.units!) {
      const isPinned = batch.inherited > 0 && !this.loose.delete(unit)
      if (log !== undefined && !isPinned) log.retire(unit)
      else {
        log?.removePinned(unit)
        this.onRetired(unit)
      }
    }
    batch.units = undefined
  }

  private hold(rows: Rows<A>): HeldBatch<A> {
    const { bytes, length } = rows
    if (bytes === undefined && length > 0 && (this.untilSample -= length < stretchRows ? 1 : 8) <= 0) {
      this.untilSample = sampledEvery
      this.rowBytes = Math.round(footprint(rows.rowAt(0)))
    }
    return new HeldBatch(this, rows, bytes ?? length * this.rowBytes)
  }

  /** It must save at least half of the writing, and at most double what is stored. */
  private isWorthInheriting(parts: ReadonlyArray<HeldBatch<A>>, length: number): boolean {
    let [total, unwritten] = [0, 0]
    for (const { inherited, left, units = [] } of parts) {
      total += inherited > 0 ? inherited : left
      if (inherited === 0 && !units.some((unit) => this.log!.isCut(unit))) unwritten += left
    }
    return length > 2 * unwritten && total <= 2 * length && length >= stretchRows
  }

  private inherit(batch: HeldBatch<A>, parts: ReadonlyArray<HeldBatch<A>>): void {
    let all: Array<number> = []
    for (const part of parts) {
      const units = part.units ?? []
      if (part.inherited === 0) {
        for (const unit of units) {
          this.loose.add(unit)
          this.detach(unit)
        }
      }
      batch.inherited += part.inherited > 0 ? part.inherited : part.left
      part.units = undefined
      const [longer, shorter] = units.length > all.length ? [units, all] : [all, units]
      for (const unit of shorter) longer.push(unit)
      all = longer
    }
    batch.units = all
  }

  /** Lets an inherited stretch go of its rows, if it has been written. */
  private detach(unit: number): void {
    const [log, stretch] = [this.log!, this.stretches.items[unit]!]
    if (log.pin(unit)) {
      this.loose.delete(unit)
      stretch.encoded = undefined
    } else if (stretch.batch !== undefined && !log.isOutstanding(unit)) {
      const [writer, groups] = [new Wire.Writer(), [] as Array<number>]
      this.write(unit, writer, (group) => groups.push(group))
      stretch.encoded = { bytes: writer.written().slice(), groups }
    } else return
    stretch.batch?.release()
    stretch.batch = undefined
  }
}
