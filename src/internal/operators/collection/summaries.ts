/** Threshold, top-k and aggregates. Each keeps a ledger where times are totally ordered, and is a reduction elsewhere. */
import type { Order } from "effect/Order"
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../../Aggregate.ts"
import * as Key from "../../../Key.ts"
import * as Value from "../../../Value.ts"
import { type Grouping as Rows, grouping as describeRows } from "../aggregate/groups.ts"
import { arrange } from "./arrange.ts"
import { Bag, bagLedger } from "./bag.ts"
import { keyed, type KeyedOptions, type Ledger, noRows } from "./keyed.ts"
import { reduceArranged, type Reducer } from "./reduce.ts"
import {
  type AnyCollection,
  type AnyKey,
  type AnySchema,
  type AnyUpdate,
  byRecord,
  checkDiff,
  described,
  type Grouping,
  recordSchema,
  together,
  updateSchema
} from "./update.ts"

const summarise = <S>(
  self: AnyCollection,
  options: KeyedOptions<AnyUpdate, S> & { readonly reducer: () => Reducer }
): AnyCollection => {
  const { grouping, name, output, reducer } = options
  return self.timestamp.total
    ? keyed(described(self), options)
    : reduceArranged(arrange(self, `${name} (input)`, () => grouping), name, output, reducer)
}

const groupBy = (key: AnyKey | undefined, record: AnySchema): Grouping =>
  key === undefined ? together : { ...byRecord(record), ...Key.resolve(key as (record: unknown) => unknown, record) }

/** `row` gives the output for a record whose count is not zero. */
export const byCount = (
  self: AnyCollection,
  name: string,
  output: AnySchema,
  row: (record: unknown, count: number) => AnyUpdate
): AnyCollection =>
  summarise(self, {
    name,
    grouping: byRecord(recordSchema(self)),
    output,
    state: Schema.Int,
    reducer: () => (record, [[, count]]) => [row(record, count)],
    ledger: (): Ledger<AnyUpdate, number> => {
      const counts: Array<number> = []
      return {
        extra: 0,
        reserve(limit) {
          while (counts.length < limit) counts.push(0)
        },
        add: (groups, updates) => addCounts(counts, groups, updates),
        rows: (group, record) => counts[group] === 0 ? noRows : [row(record, counts[group])],
        release: (group) => counts[group] === 0,
        save: (group) => counts[group],
        restore: (group, count) => counts[group] = count
      }
    }
  })

const addCounts = (counts: Array<number>, groups: Int32Array, updates: ReadonlyArray<AnyUpdate>): void => {
  for (let i = 0; i < updates.length; i++) counts[groups[i]] = checkDiff(counts[groups[i]] + checkDiff(updates[i][1]))
}

export interface Ranking {
  readonly key?: AnyKey | undefined
  readonly by: AnyKey
  readonly descending?: boolean | ReadonlyArray<boolean> | undefined
  readonly offset?: number | undefined
  readonly limit: number
}

/** Ties are broken by the records themselves, so that every run agrees. */
const rankOrder = ({ by, descending = false }: Ranking, record: AnySchema): Order<unknown> => {
  const keys = typeof by === "object" ? by : [by]
  if (typeof descending === "object" && descending.length !== keys.length) {
    throw new Error(`\`descending\` has ${descending.length} entries, but \`by\` has ${keys.length}`)
  }
  return keys.reduceRight((rest: Order<unknown>, key, i): Order<unknown> => {
    const { get, schema } = Key.resolve(key as (record: unknown) => unknown, record)
    const order = Value.order(schema)
    return (typeof descending === "object" ? descending[i] : descending)
      ? (a, b) => order(get(b), get(a)) || rest(a, b)
      : (a, b) => order(get(a), get(b)) || rest(a, b)
  }, Value.order(record))
}

export const topK = (self: AnyCollection, name: string, ranking: Ranking): AnyCollection => {
  const { key, limit, offset = 0 } = ranking
  if (!(Number.isSafeInteger(offset) && offset >= 0)) {
    throw new Error(`the offset must be a whole number, not ${offset}`)
  }
  if (!(limit === Infinity || (Number.isSafeInteger(limit) && limit >= 0))) {
    throw new Error(`the limit must be a whole number or Infinity, not ${limit}`)
  }
  const record = recordSchema(self)
  const order = rankOrder(ranking, record)
  const page = (bag: Bag): ReadonlyArray<AnyUpdate> => {
    const rows: Array<AnyUpdate> = []
    bag.slice(offset, offset + limit, rows)
    return rows
  }
  return summarise(self, {
    name,
    grouping: groupBy(key, record),
    output: record,
    state: Schema.Array(updateSchema(record)),
    ledger: () => bagLedger(order, checked(record), page),
    reducer: () => (_, records) => {
      const bag = new Bag()
      for (const [value, count] of records) bag.add(value, count, order)
      return page(bag)
    }
  })
}

/** An order trusts its values, and hashing is what checks one. */
const checked = (schema: AnySchema): (value: unknown) => unknown => {
  const hash = Value.hash(schema)
  return (value) => {
    hash(value)
    return value
  }
}

export const aggregate = (
  self: AnyCollection,
  name: string,
  key: AnyKey | undefined,
  aggregates: Aggregate.Fields<unknown>
): AnyCollection => {
  const record = recordSchema(self)
  const rows = describeRows(key, aggregates, { schema: record })
  const { columns, invertible, partial } = rows.plan
  const shared = {
    name,
    grouping: groupBy(key, record),
    output: rows.rowSchema,
    reducer: (): Reducer => {
      const tables = new Tables(rows)
      return (key, records) => {
        const counted = invertible ? records : records.filter((update) => update[1] > 0)
        if (counted.reduce((sum, update) => sum + update[1], 0) <= 0) return noRows
        tables.table.reset(0)
        tables.add(undefined, counted, (column, value) => columns[column].get(value))
        return [[rows.row(key, tables.table, 0), 1]]
      }
    }
  }
  if (invertible) {
    return summarise(self, { ...shared, state: Schema.Tuple([Schema.Int, partial]), ledger: () => runningLedger(rows) })
  }
  const values = Schema.Tuple(columns.map(({ schema }) => schema))
  return summarise(self, {
    ...shared,
    state: Schema.Array(updateSchema<unknown>(values)),
    ledger: () => treeLedger(rows, values)
  })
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

/** For aggregates that can take a record away: one accumulator for each group. */
const runningLedger = (rows: Rows): Ledger<AnyUpdate, readonly [number, unknown]> => {
  const { columns, partial } = rows.plan
  const tables = new Tables(rows)
  const { table } = tables
  const [empty, same] = [table.partial(0), Value.equivalence(partial)]
  const counts: Array<number> = []
  const get = (column: number, record: unknown): unknown => columns[column].get(record)
  return {
    extra: 0,
    reserve(limit) {
      table.reserve(limit)
      while (counts.length < limit) counts.push(0)
    },
    add(groups, updates) {
      addCounts(counts, groups, updates)
      tables.add(groups, updates, get)
    },
    rows: (group, key) => counts[group] > 0 ? [[rows.row(key, table, group), 1]] : noRows,
    release(group) {
      // One record added and another removed also count to zero, and must not be forgotten.
      if (counts[group] !== 0 || !same(table.partial(group), empty)) return false
      table.reset(group)
      return true
    },
    save: (group) => [counts[group], table.partial(group)],
    restore(group, [count, state]) {
      counts[group] = count
      table.mergePartial(group, state)
    }
  }
}

/** For the rest: each group's values in a tree, with a partial result at each node. */
const treeLedger = (rows: Rows, values: AnySchema): Ledger<AnyUpdate, ReadonlyArray<AnyUpdate>> => {
  const { columns } = rows.plan
  const tables = new Tables(rows)
  const { table } = tables
  const check = checked(values)
  const element = (column: number, tuple: unknown): unknown => (tuple as ReadonlyArray<unknown>)[column]
  const partialOf = (bag: Bag): unknown => {
    if (bag.summary !== undefined) return bag.summary.value
    const partials = bag.children?.map(partialOf)
    table.reset(0)
    if (partials !== undefined) { for (const partial of partials) table.mergePartial(0, partial) }
    else tables.add(undefined, bag.entries().filter((entry) => entry[1] > 0), element)
    return (bag.summary = { value: table.partial(0) }).value
  }
  return bagLedger(Value.order(values), (record) => check(columns.map(({ get }) => get(record))), (bag, key) => {
    if (bag.total === 0) return noRows
    const partial = partialOf(bag)
    table.reset(0)
    table.mergePartial(0, partial)
    return [[rows.row(key, table, 0), 1]]
  })
}
