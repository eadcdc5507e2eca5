/** The ledgers of counts, of latest records and of sorted groups. */
import type { Order } from "effect/Order"
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import type * as Operator from "../../../Operator.ts"
import { Bag } from "./bag.ts"
import { Counts } from "./counts.ts"
import { type Ledger, type LedgerOptions, noRows, type Pair } from "./ledger.ts"
import type { AnySchema, AnyUpdate } from "./update.ts"

type Maker<I, S> = LedgerOptions<I, S>["ledger"]

/** Each record is a group. `row` gives the output for one whose count is not zero. */
export const countLedger =
  (record: AnySchema, row: (record: unknown, count: number) => AnyUpdate): Maker<AnyUpdate, number> =>
  (context, identity) => {
    const counts = new Counts(record)
    const groups = context.table({ ...identity, key: record, value: counts.schema, accumulators: counts })
    return {
      groups,
      get size() {
        return groups.size
      },
      add(ids, updates) {
        for (let i = 0; i < updates.length; i++) counts.add(ids[i], updates[i][0], updates[i][1])
      },
      rows: (id) =>
        counts.countAt(id) === 0 ? noRows : [row(counts.recordAt(id, groups.keyAt(id)), counts.countAt(id))],
      release: (id) => counts.countAt(id) === 0 ? groups.remove(id) : undefined,
      mergePartial: (id, count) => counts.add(id, groups.keyAt(id), count),
      reset: (id) => counts.reset(id)
    }
  }

/** The latest record of each key, which is `undefined` if it has none. */
export const latestLedger = (key: AnySchema, value: AnySchema): Maker<Pair, unknown> => (context, identity) => {
  const groups = context.table({ ...identity, key, value: Schema.UndefinedOr(value), initial: () => undefined })
  return {
    groups,
    get size() {
      return groups.size
    },
    add(ids, upserts) {
      for (let i = 0; i < upserts.length; i++) groups.set(ids[i], upserts[i][1])
    },
    rows: (id) => groups.get(id) === undefined ? noRows : [[groups.get(id), 1]],
    release: (id) => groups.get(id) === undefined ? groups.remove(id) : undefined,
    mergePartial: (id, record) => groups.set(id, record),
    reset: (id) => groups.set(id, undefined)
  }
}

export interface BagOptions {
  readonly key: AnySchema
  /** What a bag keeps of each record, with the Schema and the order of that. */
  readonly project: (record: unknown) => unknown
  readonly value: AnySchema
  readonly order: Order<unknown>
  readonly rows: (bag: Bag, key: unknown) => ReadonlyArray<AnyUpdate>
}

/** A bag for each group. The state is a count for each group and value, so a change to a large bag writes little. */
export class BagLedger implements Ledger<AnyUpdate, ReadonlyArray<AnyUpdate>> {
  readonly groups: Ledger<AnyUpdate, unknown>["groups"]
  private readonly options: BagOptions
  private readonly keys: Key.Index<unknown>
  private readonly counts: Counts
  private readonly entries: Operator.Table<Pair, unknown>
  private readonly bags: Array<Bag> = []

  constructor(context: Operator.Context<unknown>, identity: Operator.Identity, options: BagOptions) {
    const { key, value } = options
    const keys = this.keys = Key.index(key)
    const counts = this.counts = new Counts(value)
    this.options = options
    this.groups = {
      add: (key) => keys.intern(key),
      addAll: (all, length, out) => keys.internAll(all, length, out),
      keyAt: (group) => keys.keyAt(group)
    }
    const entries = this.entries = context.table({
      ...identity,
      key: Schema.Tuple([key, value]) as Schema.Schema<Pair>,
      value: counts.schema,
      placement: { key: Key.make((entry: Pair) => entry[0], key) },
      accumulators: counts
    })
    context.onRestored(() => {
      for (const id of entries.ids()) {
        const [key, value] = entries.keyAt(id)
        this.bagOf(keys.intern(key)).add(counts.recordAt(id, value), counts.countAt(id), options.order)
      }
    })
  }

  get size(): number {
    return this.keys.size + this.entries.size
  }

  add(groups: Int32Array, updates: ReadonlyArray<AnyUpdate>): void {
    const { project } = this.options
    for (let i = 0; i < updates.length; i++) this.addValue(groups[i], project(updates[i][0]), updates[i][1])
  }

  rows(group: number): ReadonlyArray<AnyUpdate> {
    return this.options.rows(this.bagOf(group), this.keys.keyAt(group))
  }

  release(group: number): void {
    if (this.bagOf(group).records.length === 0) this.keys.remove(this.keys.keyAt(group))
  }

  mergePartial(group: number, values: ReadonlyArray<AnyUpdate>): void {
    for (const [value, count] of values) this.addValue(group, value, count)
  }

  reset(group: number): void {
    for (const [value, count] of this.bagOf(group).entries()) this.addValue(group, value, -count)
  }

  private addValue(group: number, value: unknown, diff: number): void {
    const { counts, entries } = this
    const id = entries.add([this.keys.keyAt(group), value])
    const count = counts.add(id, value, diff)
    this.bagOf(group).add(counts.recordAt(id, entries.keyAt(id)[1]), diff, this.options.order)
    if (count === 0) entries.remove(id)
  }

  private bagOf(group: number): Bag {
    while (this.bags.length <= group) this.bags.push(new Bag())
    return this.bags[group]
  }
}
