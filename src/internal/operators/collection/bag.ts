/**
 * A sorted multiset, as a B-tree whose nodes can each keep a summary of their records. A change clears the summaries on
 * one path, so a summary of the whole costs a logarithm to bring up to date. Nodes go when they empty, and are not merged.
 */
import type { Order } from "effect/Order"
import { partitionPoint } from "../../value/index.ts"
import { type AnyUpdate, checkDiff } from "./update.ts"

const fanOut = 32

export class Bag {
  /** In a leaf, the records. Otherwise a lower bound for each child, of which the first is never looked at. */
  records: Array<unknown> = []
  /** In a leaf, how many copies each record has, which is never zero. Otherwise each child's `total`. */
  counts: Array<number> = []
  children: Array<Bag> | undefined = undefined
  /** The sum of the positive counts. */
  total: number = 0
  /** For the owner's use. Every change below this node clears it. */
  summary: { readonly value: unknown } | undefined = undefined

  /** The record takes the place of an equal one. */
  add(record: unknown, diff: number, order: Order<unknown>): void {
    this.descend(record, diff, order)
    if (this.records.length > fanOut) {
      const lower = this.splitAt(0)
      const upper = lower.splitAt(fanOut / 2)
      this.children = [lower, upper]
      this.records = [lower.records[0], upper.records[0]]
      this.counts = [lower.total, upper.total]
      this.total = lower.total + upper.total
    }
    while (this.children?.length === 1) Object.assign(this, this.children[0])
    if (this.children?.length === 0) this.children = undefined
  }

  /** Adds to `into` the copies from position `from` up to `to`, counting only records with a positive count. */
  slice(from: number, to: number, into: Array<AnyUpdate>): void {
    const { children, counts, records } = this
    for (let i = 0, at = 0; i < counts.length && at < to; i++) {
      if (counts[i] <= 0) continue
      const end = at + counts[i]
      if (end > from) {
        if (children !== undefined) children[i].slice(from - at, to - at, into)
        else into.push([records[i], Math.min(end, to) - Math.max(at, from)])
      }
      at = end
    }
  }

  entries(): Array<AnyUpdate> {
    return this.children?.flatMap((child) => child.entries())
      ?? this.records.map((record, i) => [record, this.counts[i]])
  }

  private descend(record: unknown, diff: number, order: Order<unknown>): void {
    const { children, counts, records } = this
    this.summary = undefined
    // The position after the last record that is not greater.
    const after = partitionPoint(children === undefined ? 0 : 1, records.length, (i) => order(records[i], record) <= 0)
    if (children === undefined) return this.addToLeaf(after, record, diff, order)
    const at = after - 1
    const child = children[at]
    child.descend(record, diff, order)
    this.total = checkDiff(this.total + (child.total - counts[at]))
    if (child.records.length > fanOut) {
      const upper = child.splitAt(fanOut / 2)
      children.splice(after, 0, upper)
      records.splice(after, 0, upper.records[0])
      counts.splice(after, 0, upper.total)
    }
    counts[at] = child.total
    if (child.records.length === 0) { for (const column of [children, records, counts]) column.splice(at, 1) }
  }

  private addToLeaf(after: number, record: unknown, diff: number, order: Order<unknown>): void {
    const { counts, records } = this
    const before = after > 0 && order(records[after - 1], record) === 0 ? counts[after - 1] : 0
    const count = checkDiff(before + checkDiff(diff))
    this.total = checkDiff(this.total + (Math.max(count, 0) - Math.max(before, 0)))
    if (before === 0) {
      if (count === 0) return
      records.splice(after, 0, record)
      counts.splice(after, 0, count)
      return
    }
    records[after - 1] = record
    counts[after - 1] = count
    if (count !== 0) return
    records.splice(after - 1, 1)
    counts.splice(after - 1, 1)
  }

  /** Moves all from this position on to a new node. */
  private splitAt(position: number): Bag {
    const upper = new Bag()
    upper.records = this.records.splice(position)
    upper.counts = this.counts.splice(position)
    upper.children = this.children?.splice(position)
    upper.total = upper.counts.reduce((sum, count) => sum + Math.max(count, 0), 0)
    this.total -= upper.total
    return upper
  }
}
