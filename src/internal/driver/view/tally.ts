import type { Order } from "effect/Order"
import type * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import { Counts, type Update } from "../../operators/collection/index.ts"
import type { Table } from "../../state/index.ts"
import type { Epoch } from "../epochs.ts"

/** The updates of one time. */
export type Changes = Epoch<Update<unknown>, unknown>

/** What numbers a tally's records: a table of its operator, or an index of its own. */
export type Numbering = Pick<Table<unknown, unknown>, "add" | "remove" | "keyAt" | "ids" | "size">

/** Hears of each change of a count, while the record still has its id. */
export interface Watcher {
  counted(id: number, before: number, after: number): void
}

/** The sum of some times' changes. It holds the records whose count is not zero. */
export class Tally {
  readonly watchers: Array<Watcher> = []
  /** The last time that was added. */
  time: unknown = undefined
  private readonly numbering: Numbering
  private readonly counts: Counts

  /** Removing a record from `numbering` must reset its count. */
  constructor(numbering: Numbering, counts: Counts) {
    this.numbering = numbering
    this.counts = counts
  }

  /** One that is no operator's state. */
  static make(schema: Schema.Schema<unknown>): Tally {
    const [index, counts] = [Key.index(schema), new Counts(schema)]
    const numbering: Numbering = {
      add(record) {
        const id = index.intern(record)
        counts.reserve(id + 1)
        return id
      },
      remove: (id) => counts.reset(index.remove(index.keyAt(id))),
      keyAt: (id) => index.keyAt(id),
      ids() {
        const ids: Array<number> = []
        index.forEach((_, id) => ids.push(id))
        return Int32Array.from(ids)
      },
      get size() {
        return index.size
      }
    }
    return new Tally(numbering, counts)
  }

  get size(): number {
    return this.numbering.size
  }

  add({ records, time }: Changes): void {
    const { counts, numbering, watchers } = this
    for (let i = 0; i < records.length; i++) {
      const update = records[i]
      const id = numbering.add(update[0])
      const after = counts.add(id, update[0], update[1])
      for (let w = 0; w < watchers.length; w++) watchers[w].counted(id, after - update[1], after)
      if (after === 0) numbering.remove(id)
    }
    this.time = time
  }

  ids(): Int32Array {
    return this.numbering.ids()
  }

  recordAt(id: number): unknown {
    return this.counts.recordAt(id, this.numbering.keyAt(id))
  }

  countAt(id: number): number {
    return this.counts.countAt(id)
  }

  entryAt(id: number): Update<unknown> {
    return [this.recordAt(id), this.countAt(id)]
  }

  entries(order: Order<unknown>): Array<Update<unknown>> {
    return Array.from(this.ids(), (id) => this.entryAt(id)).sort((a, b) => order(a[0], b[0]))
  }
}
