/** A view's indexes. They hold the ids of a tally's records, so no record is copied, and none is stored. */
import type { Order } from "effect/Order"
import * as Key from "../../../Key.ts"
import { SortedValues, withRoom } from "../../state/index.ts"
import type { Tally, Watcher } from "./tally.ts"

/** A stretch of a sorted index. Each test must hold for the records at one end only. */
export interface Stretch {
  readonly isBefore?: ((record: unknown) => boolean) | undefined
  readonly isAfter?: ((record: unknown) => boolean) | undefined
  readonly descending?: boolean | undefined
}

/** The records in a total order. */
export class SortedIndex implements Watcher {
  private readonly tally: Tally
  private readonly order: Order<unknown>
  private readonly ids: SortedValues<number> = new SortedValues()

  constructor(tally: Tally, order: Order<unknown>) {
    this.tally = tally
    this.order = order
    const rows = Array.from(tally.ids(), (id) => ({ id, record: tally.recordAt(id) }))
    for (const { id } of rows.sort((a, b) => order(a.record, b.record))) this.ids.insert(0, id)
  }

  counted(id: number, before: number, after: number): void {
    if ((before === 0) === (after === 0)) return
    const { ids, order, tally } = this
    const record = tally.recordAt(id)
    const isBefore = (other: number): boolean => order(tally.recordAt(other), record) < 0
    if (before === 0) return ids.place(id, isBefore)
    const cursor = ids.seek(isBefore)
    if (cursor.done || cursor.value !== id) throw new Error("a view's `order` and `key` must not change their answers")
    cursor.remove()
  }

  /** Visits the ids of a stretch for as long as `visit` gives true. */
  scan({ descending, isAfter, isBefore }: Stretch, visit: (id: number) => boolean): void {
    const { ids, tally } = this
    const cursor = ids.seek((id) => descending ? !isAfter?.(tally.recordAt(id)) : !!isBefore?.(tally.recordAt(id)))
    const isBeyond = descending ? isBefore : isAfter
    if (descending) cursor.previous()
    while (!cursor.done && !isBeyond?.(tally.recordAt(cursor.value)) && visit(cursor.value)) {
      if (descending) cursor.previous()
      else cursor.next()
    }
  }
}

/** Finds the record of a key that has one. A key with several is left to a sorted index. */
export class KeyedIndex implements Watcher {
  private readonly tally: Tally
  private readonly keyOf: (record: unknown) => unknown
  private readonly keys: Key.Index<unknown>
  /** For each key, how many records it has and the XOR of their ids, which is the id itself when there is one. */
  private groups: Int32Array = new Int32Array(0)
  /** For each key, its record if it has just one and the count of that is positive. */
  private readonly soles: Array<unknown> = []

  constructor(tally: Tally, key: Key.Resolved<unknown, unknown>) {
    this.tally = tally
    this.keyOf = key.get
    this.keys = Key.index(key.schema)
    for (const id of tally.ids()) this.counted(id, 0, tally.countAt(id))
  }

  counted(id: number, before: number, after: number): void {
    const { keys, tally } = this
    if (before === 0 && after === 0) return
    const key = this.keyOf(tally.recordAt(id))
    const group = keys.intern(key)
    if (2 * group >= this.groups.length) this.groups = withRoom(this.groups, 2 * group + 2)
    const { groups } = this
    if (before === 0 || after === 0) {
      groups[2 * group] += before === 0 ? 1 : -1
      groups[2 * group + 1] ^= id
    }
    const [size, only] = [groups[2 * group], groups[2 * group + 1]]
    this.soles[group] = size === 1 && tally.countAt(only) > 0 ? tally.recordAt(only) : undefined
    if (size === 0) keys.remove(key)
  }

  /** The number of a key's group, or -1 if it has no records. */
  find(key: unknown): number {
    return this.keys.find(key)
  }

  soleOf(group: number): unknown {
    return this.soles[group]
  }

  /** The id of the group's record, or -1 if it has several. */
  onlyIdOf(group: number): number {
    return this.groups[2 * group] === 1 ? this.groups[2 * group + 1] : -1
  }
}
