/** What plain and sectioned tables share: the values by id, their changes, their size, and restoring them. */
import type * as Wire from "../../Wire.ts"
import type { Restoring } from "../engine/runtime/index.ts"
import { type Hasher, hasherOf, keyGroupOf, shapeOf } from "../value/index.ts"
import { type Columns, columnsOf, columnsOver } from "./columns.ts"
import { hasherOfKey, type Part, type Wrote } from "./entries.ts"
import { footprint, Sampler } from "./footprint.ts"
import { Segment } from "./segment.ts"
import { type Owner, Tracked } from "./tracked.ts"
import type { Entries, TableOptions } from "./types.ts"

/** A key's share of the hash index, which is between a quarter and half full. */
const indexBytes = 24

export abstract class KeyedEntries<K, V> extends Tracked implements Entries<K, V> {
  abstract readonly size: number
  abstract readonly limit: number
  protected readonly options: TableOptions<K, V>
  /** Of the key, or of the part of it that places it. */
  private readonly hash: Hasher
  protected readonly sampler: Sampler
  private readonly columns: Columns<V>
  private reserved: number = 0

  /** `before` are the parts of an entry that come before its key. */
  constructor(kind: string, before: ReadonlyArray<Part>, options: TableOptions<K, V>, owner: Owner) {
    const { accumulators, key, migrate, placement = "key", value } = options
    const hash = typeof placement === "string" ? hasherOf(shapeOf(key)) : hasherOfKey(placement.key, key) as Hasher
    const parts: Array<Part> = [...before, { role: "key", schema: key }, { role: "value", schema: value, migrate }]
    super({
      identity: options,
      kind,
      parts,
      placement: placement === "anywhere" || placement === "everywhere" ? placement : "key",
      replicated: options.replicated,
      hash: placement === "first" ? () => 0 : (entry) => hash(entry[before.length])
    }, owner)
    this.options = options
    this.hash = hash
    this.columns = accumulators === undefined ? columnsOf(value) : columnsOver(accumulators)
    this.sampler = new Sampler((id) =>
      this.has(id) ? footprint(this.keyAt(id)) + this.columns.heapBytesAt(id) : undefined
    )
  }

  abstract has(id: number): boolean
  abstract keyAt(id: number): K
  abstract remove(id: number): void
  /** The parts of the entry with this id. */
  protected abstract partsAt(id: number): ReadonlyArray<unknown>
  /** The id for the key in these parts, which is made if it is new. */
  protected abstract idFor(parts: ReadonlyArray<unknown>): number

  get bytes(): number {
    return this.size * (indexBytes + this.columns.width) + this.sampler.estimate(this.size, this.limit)
  }

  keyGroupAt(id: number): number {
    return keyGroupOf(this.hash(this.keyAt(id)))
  }

  get(id: number): V {
    return this.columns.get(id)
  }

  set(id: number, value: V): void {
    this.change(id)
    this.columns.set(id, value)
  }

  change(id: number): void {
    this.sampler.latest = id
    this.log?.change(id)
  }

  changeAll(ids: Int32Array, length: number): void {
    const { log } = this
    if (length > 0) this.sampler.latest = ids[length - 1]
    if (log !== undefined) { for (let i = 0; i < length; i++) if (ids[i] >= 0) log.change(ids[i]) }
  }

  write(id: number, writer: Wire.Writer, wrote: Wrote): void {
    this.writeEntry(writer, this.partsAt(id), wrote)
  }

  restore(restoring: Restoring): number {
    const { accumulators, merge } = this.options
    const units = new Int32Array(restoring.segment.count).fill(-1)
    const merged: Array<number> = []
    const taken = this.readEntries(restoring, (parts, entry) => {
      const [before, value] = [this.size, parts[parts.length - 1] as V]
      const id = this.idFor(parts)
      this.reserve(id + 1)
      this.change(id)
      if (this.size > before) units[entry] = id
      else merged.push(id)
      if (accumulators !== undefined) accumulators.mergePartial(id, value)
      else if (this.size > before) this.columns.set(id, value)
      else if (merge !== undefined) this.columns.set(id, merge(this.get(id), value))
      else throw new Error("two of its stored keys are equal; say with `merge` how their values become one")
    })
    if (taken > 0 && !this.replicated && restoring.segment.id !== 0 && this.isExact(restoring)) {
      const { count, firstGroup, id, lastGroup, length } = restoring.segment
      this.log!.adopt(Object.assign(new Segment(undefined), { count, firstGroup, id, lastGroup, length, units }))
      for (const id of merged) this.change(id)
    }
    return taken
  }

  /** Makes room for the values of the ids below `limit`. */
  reserve(limit: number): void {
    if (limit <= this.reserved) return
    this.reserved = limit + (limit >>> 3) + 16
    this.columns.reserve(this.reserved)
  }

  /** Gives a new id its first value, after `change`. */
  initialize(id: number): void {
    const { initial } = this.options
    if (initial !== undefined) this.columns.set(id, initial(this.keyAt(id)))
  }

  /** Must come while the id still has its key. */
  protected vacate(id: number): void {
    this.log?.remove(id)
    this.columns.clear(id)
  }
}
