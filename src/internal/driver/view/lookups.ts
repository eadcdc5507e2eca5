/** One view's ways into the contents. A sorted index is built by the first read that needs it, and then kept up to date. */
import * as Option from "effect/Option"
import type { Order } from "effect/Order"
import * as Key from "../../../Key.ts"
import * as Value from "../../../Value.ts"
import type { PageOptions, RangeOptions } from "../../../View.ts"
import type { Update } from "../../operators/collection/index.ts"
import type { Contents } from "./contents.ts"
import { KeyedIndex, SortedIndex, type Stretch } from "./indexes.ts"
import type { Tally, Watcher } from "./tally.ts"

export const checkCount = (what: string, count: number): number => {
  if (count >= 0 && Math.floor(count) === count) return count
  throw new RangeError(`a view's ${what} must be a whole number or Infinity, not ${count}`)
}

const noKey = (): Error => new Error("this view has no key; give View.make the option `key`")

export interface ViewKey extends Key.Resolved<unknown, unknown> {
  readonly order: Order<unknown>
}

export class Lookups implements Watcher {
  readonly order: Order<unknown>
  private readonly tally: Tally
  private readonly resolved: ViewKey | undefined
  private readonly keyed: KeyedIndex | undefined
  private byOrder: SortedIndex | undefined = undefined
  private byKey: SortedIndex | undefined = undefined
  /** Hears what the program's `order` or `key` throws, which must not fail the dataflow or its other views. */
  private readonly onThrow: (error: unknown) => void
  private watches: boolean = false

  constructor(
    { schema, tally }: Contents,
    { key, order }: { readonly key?: Key.Key<never> | undefined; readonly order?: Order<unknown> | undefined },
    onThrow: Lookups["onThrow"]
  ) {
    const byValue = Value.order(schema)
    const resolved = key === undefined ? undefined : Key.resolve(key as (record: unknown) => unknown, schema)
    this.order = order === undefined ? byValue : (a, b) => order(a, b) || byValue(a, b)
    this.tally = tally
    this.onThrow = onThrow
    this.resolved = resolved && { ...resolved, order: Value.order(resolved.schema) }
    this.keyed = resolved && this.watching(new KeyedIndex(tally, resolved))
  }

  get key(): ViewKey {
    if (this.resolved === undefined) throw noKey()
    return this.resolved
  }

  counted(id: number, before: number, after: number): void {
    if (!this.watches) return
    try {
      this.keyed?.counted(id, before, after)
      this.byOrder?.counted(id, before, after)
      this.byKey?.counted(id, before, after)
    } catch (error) {
      this.watches = false
      this.onThrow(error)
    }
  }

  /** The contents will not change again, or will not be read again. */
  close(): void {
    const { watchers } = this.tally
    if (watchers.includes(this)) watchers.splice(watchers.indexOf(this), 1)
  }

  get(key: unknown): Option.Option<unknown> {
    const group = this.groupOf(key)
    if (group < 0) return Option.none()
    const sole = this.keyed!.soleOf(group)
    if (sole !== undefined) return Option.some(sole)
    let first: Option.Option<unknown> = Option.none()
    this.scanKey(key, (id) => {
      if (this.tally.countAt(id) > 0) first = Option.some(this.tally.recordAt(id))
      return Option.isNone(first)
    })
    return first
  }

  entriesOf(key: unknown): Array<Update<unknown>> {
    const entries: Array<Update<unknown>> = []
    this.scanKey(key, (id) => entries.push(this.tally.entryAt(id)) > 0)
    return entries
  }

  page(options: PageOptions<unknown>): Array<Update<unknown>> {
    this.byOrder ??= this.watching(new SortedIndex(this.tally, this.order))
    return this.paged(this.byOrder, this.order, {}, options)
  }

  range(options: RangeOptions<unknown, unknown>): Array<Update<unknown>> {
    const [{ get, order }, { from, to }] = [this.key, options]
    const stretch: Stretch = {
      isBefore: from === undefined ? undefined : (record) => order(get(record), from) < 0,
      isAfter: to === undefined ? undefined : (record) => order(get(record), to) >= 0
    }
    return this.paged(this.sortedByKey(), this.keyOrder, stretch, options)
  }

  private readonly keyOrder: Order<unknown> = (a, b) => {
    const { get, order } = this.key
    return order(get(a), get(b)) || this.order(a, b)
  }

  private watching<I>(index: I): I {
    if (!this.watches) this.tally.watchers.push(this)
    this.watches = true
    return index
  }

  private sortedByKey(): SortedIndex {
    return this.byKey ??= this.watching(new SortedIndex(this.tally, this.keyOrder))
  }

  private groupOf(key: unknown): number {
    if (this.keyed === undefined) throw noKey()
    return this.keyed.find(key)
  }

  private scanKey(key: unknown, visit: (id: number) => boolean): void {
    const group = this.groupOf(key)
    if (group < 0) return
    const only = this.keyed!.onlyIdOf(group)
    if (only >= 0) return void visit(only)
    const { get, order } = this.key
    const isBefore = (record: unknown): boolean => order(get(record), key) < 0
    this.sortedByKey().scan({ isBefore, isAfter: (record) => order(get(record), key) > 0 }, visit)
  }

  private paged(
    index: SortedIndex,
    order: Order<unknown>,
    { isAfter, isBefore }: Stretch,
    { after, descending, limit = Infinity, offset = 0 }: PageOptions<unknown>
  ): Array<Update<unknown>> {
    const entries: Array<Update<unknown>> = []
    let skip = checkCount("offset", offset)
    if (checkCount("limit", limit) === 0) return entries
    const stretch: Stretch = after === undefined
      ? { isBefore, isAfter, descending }
      : descending
      ? { isBefore, isAfter: (record) => order(record, after) >= 0 || isAfter?.(record) === true, descending }
      : { isBefore: (record) => order(record, after) <= 0 || isBefore?.(record) === true, isAfter }
    index.scan(stretch, (id) => {
      if (this.tally.countAt(id) > 0 && skip-- <= 0) entries.push(this.tally.entryAt(id))
      return entries.length < limit
    })
    return entries
  }
}
