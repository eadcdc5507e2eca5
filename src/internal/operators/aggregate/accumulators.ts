import type * as Aggregate from "../../../Aggregate.ts"

/** One table for all of an operator's windows, so that a batch is added in one pass however many it spans. */
export class Accumulators {
  readonly table: Aggregate.Table<unknown>
  /** Whether any group has changed since `forgetChanges`. Changes are noted only for early results. */
  hasChanges: boolean = false
  private changed: Uint8Array | undefined
  private readonly free: Array<number> = []
  private used: number = 0
  private reserved: number = 0
  private buffer: Int32Array = new Int32Array(0)

  constructor(plan: Aggregate.Plan<unknown, unknown>, notesChanges: boolean) {
    this.table = plan.table()
    this.changed = notesChanges ? new Uint8Array(0) : undefined
  }

  /** An empty group. */
  acquire(): number {
    if (this.free.length > 0) return this.free.pop()!
    if (this.used === this.reserved) this.grow()
    return this.used++
  }

  release(group: number): void {
    this.table.reset(group)
    this.free.push(group)
    if (this.changed !== undefined) this.changed[group] = 0
  }

  /** Room for the group of each record of a batch. */
  groupsFor(length: number): Int32Array {
    return this.buffer.length >= length ? this.buffer : this.buffer = new Int32Array(length)
  }

  add(groups: Int32Array, batch: Aggregate.Batch, length: number): void {
    this.table.add(groups, batch, length)
    if (this.changed !== undefined) { for (let i = 0; i < length; i++) this.noteChange(groups[i]) }
  }

  addTo(group: number, batch: Aggregate.Batch, length: number): void {
    this.table.addTo(group, batch, length)
    this.noteChange(group)
  }

  mergePartial(group: number, partial: unknown): void {
    this.table.mergePartial(group, partial)
    this.noteChange(group)
  }

  noteChange(group: number): void {
    if (this.changed === undefined) return
    this.changed[group] = 1
    this.hasChanges = true
  }

  hasChanged(group: number): boolean {
    return this.changed?.[group] === 1
  }

  forgetChanges(): void {
    this.changed?.fill(0)
    this.hasChanges = false
  }

  private grow(): void {
    this.reserved = 2 * this.reserved + 16
    this.table.reserve(this.reserved)
    if (this.changed === undefined) return
    const grown = new Uint8Array(this.reserved)
    grown.set(this.changed)
    this.changed = grown
  }
}
