/** Aggregates of collections. Invertible ones keep an accumulator for each group, and the rest a tree of its values. */
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../../Aggregate.ts"
import type * as Operator from "../../../Operator.ts"
import * as Value from "../../../Value.ts"
import { type Boxing, boxingOf, type Grouping as Rows, grouping as describeRows, inWords } from "../aggregate/index.ts"
import type { Bag } from "./bag.ts"
import { orElse } from "./keepEmpty.ts"
import { type Ledger, noRows } from "./ledger.ts"
import { BagLedger } from "./ledgers.ts"
import type { Reducer } from "./reduce.ts"
import { groupBy, summarise } from "./summaries.ts"
import { type AnyCollection, type AnyKey, type AnyUpdate, checkDiff, recordSchema, updateSchema } from "./update.ts"

export interface Aggregating {
  readonly key?: AnyKey | undefined
  readonly aggregate: Aggregate.Fields<unknown>
  readonly keepEmpty?: boolean | undefined
}

export const aggregate = (self: AnyCollection, name: string, options: Aggregating): AnyCollection => {
  const { keepEmpty = false, key } = options
  if (keepEmpty && key !== undefined) throw new Error("`keepEmpty` is for an aggregate without a key")
  const record = recordSchema(self)
  const rows = describeRows(key, options.aggregate, { schema: record, mayBeEmpty: keepEmpty })
  const { aggregates, columns, invertible, partial } = rows.plan
  const grouping = groupBy(key, record)
  const shared = {
    name,
    // Where results are worked out from stored records, a new aggregate could not start empty.
    ...invertible && self.timestamp.total ? { aggregates } : { meaning: { "list of aggregates": inWords(rows.plan) } },
    grouping,
    output: rows.rowSchema,
    reducer: () => reducerOf(rows)
  }
  const values = Schema.Tuple(columns.map(({ schema }) => schema))
  const boxings = columns.map(boxingOf)
  const running: Schema.Schema<Running> = Schema.Tuple([Schema.Int, partial])
  const results = invertible
    ? summarise(self, {
      ...shared,
      formerState: running,
      ledger: (context, identity) =>
        new RunningLedger(
          rows,
          (accumulators) => context.table({ ...identity, key: grouping.schema, value: running, accumulators })
        )
    })
    : summarise(self, {
      ...shared,
      formerState: Schema.Array(updateSchema<unknown>(values)),
      ledger: (context, identity) =>
        new BagLedger(context, identity, {
          key: grouping.schema,
          project: (record) => columns.map(({ get }, at) => boxings[at].box(get(record))),
          value: values,
          order: Value.order<unknown>(values),
          rows: rowsOfTree(rows, boxings)
        })
    })
  return keepEmpty ? orElse(results, name, () => rows.row(null, new Tables(rows).table, 0)) : results
}

/** An aggregate's table, and the buffers through which updates are added to it. */
class Tables {
  readonly table: Aggregate.Table<unknown>
  private readonly batch: Array<Array<unknown>>
  private weights: Float64Array = new Float64Array(16)
  private zeros: Int32Array = new Int32Array(16)

  constructor({ plan }: Rows) {
    this.table = plan.table()
    this.table.reserve(1)
    this.batch = plan.columns.map(() => [])
  }

  /** Without `groups`, all go to group 0. */
  add(
    groups: Int32Array | undefined,
    updates: ReadonlyArray<AnyUpdate>,
    get: (column: number, record: unknown) => unknown
  ): void {
    const { batch } = this
    const { length } = updates
    if (this.weights.length < length) {
      this.weights = new Float64Array(2 * length)
      this.zeros = new Int32Array(2 * length)
    }
    const { weights } = this
    for (let i = 0; i < length; i++) weights[i] = updates[i][1]
    for (let c = 0; c < batch.length; c++) for (let i = 0; i < length; i++) batch[c][i] = get(c, updates[i][0])
    this.table.addWeighted(groups ?? this.zeros, batch, weights, length)
  }
}

/** For times that are only partially ordered, where a group is aggregated afresh. */
const reducerOf = (rows: Rows): Reducer => {
  const { columns, invertible } = rows.plan
  const tables = new Tables(rows)
  const get = (column: number, record: unknown): unknown => columns[column].get(record)
  return (key, records) => {
    const counted = invertible ? records : records.filter((update) => update[1] > 0)
    if (counted.reduce((sum, update) => checkDiff(sum + update[1]), 0) <= 0) return noRows
    tables.table.reset(0)
    tables.add(undefined, counted, get)
    return [[rows.row(key, tables.table, 0), 1]]
  }
}

/** A group's count, and the state of its aggregates. */
type Running = readonly [count: number, state: unknown]

/** For aggregates that can take a record away: one accumulator for each group. */
class RunningLedger implements Ledger<AnyUpdate, Running>, Operator.Accumulators<Running> {
  readonly groups: Operator.Table<unknown, Running>
  private readonly described: Rows
  private readonly tables: Tables
  private readonly isEmpty: (state: unknown) => boolean
  private readonly counts: Array<number> = []

  constructor(rows: Rows, declare: (accumulators: Operator.Accumulators<Running>) => Operator.Table<unknown, Running>) {
    this.described = rows
    this.tables = new Tables(rows)
    const [empty, same] = [this.tables.table.partial(0), Value.equivalence(rows.plan.partial)]
    this.isEmpty = (state) => same(state, empty)
    this.groups = declare(this)
  }

  get size(): number {
    return this.groups.size
  }

  add(groups: Int32Array, updates: ReadonlyArray<AnyUpdate>): void {
    const { counts } = this
    for (let i = 0; i < updates.length; i++) counts[groups[i]] = checkDiff(counts[groups[i]] + checkDiff(updates[i][1]))
    this.tables.add(groups, updates, this.columnOf)
  }

  rows(group: number): ReadonlyArray<AnyUpdate> {
    return this.counts[group] > 0
      ? [[this.described.row(this.groups.keyAt(group), this.tables.table, group), 1]]
      : noRows
  }

  release(group: number): void {
    // One record added and another removed also count to zero, and must not be forgotten.
    if (this.counts[group] === 0 && this.isEmpty(this.tables.table.partial(group))) this.groups.remove(group)
  }

  reserve(limit: number): void {
    this.tables.table.reserve(limit)
    while (this.counts.length < limit) this.counts.push(0)
  }

  partial(group: number): Running {
    return [this.counts[group], this.tables.table.partial(group)]
  }

  mergePartial(group: number, [count, state]: Running): void {
    this.counts[group] = checkDiff(this.counts[group] + count)
    this.tables.table.mergePartial(group, state)
  }

  reset(group: number): void {
    this.counts[group] = 0
    this.tables.table.reset(group)
  }

  bytesAt(group: number): number {
    return 8 + this.tables.table.bytesAt!(group)
  }

  private readonly columnOf = (column: number, record: unknown): unknown =>
    this.described.plan.columns[column].get(record)
}

/** For the rest: each group's values in a tree, with a partial result at each node. */
const rowsOfTree = (
  rows: Rows,
  boxings: ReadonlyArray<Boxing>
): (bag: Bag, key: unknown) => ReadonlyArray<AnyUpdate> => {
  const tables = new Tables(rows)
  const { table } = tables
  const element = (column: number, tuple: unknown): unknown =>
    boxings[column].unbox((tuple as ReadonlyArray<unknown>)[column])
  const partialOf = (bag: Bag): unknown => {
    if (bag.summary !== undefined) return bag.summary.value
    const partials = bag.children?.map(partialOf)
    table.reset(0)
    if (partials !== undefined) { for (const partial of partials) table.mergePartial(0, partial) }
    else tables.add(undefined, bag.entries().filter((entry) => entry[1] > 0), element)
    return (bag.summary = { value: table.partial(0) }).value
  }
  return (bag, key) => {
    if (bag.total === 0) return noRows
    const partial = partialOf(bag)
    table.reset(0)
    table.mergePartial(0, partial)
    return [[rows.row(key, table, 0), 1]]
  }
}
