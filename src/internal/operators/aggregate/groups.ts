/** Aggregation by key: the description that all workers share, and the tables that it gives. */
import * as Schema from "effect/Schema"
import * as Aggregate from "../../../Aggregate.ts"
import type { Selector, Vectors } from "../../../Vectors.ts"
import { arrayOfLength } from "../../container/index.ts"
import type { Entries, Section, SectionedTable, TableOptions } from "../../state/index.ts"
import {
  canGenerate,
  type Fields,
  fieldSchema,
  generateOnce,
  keyGroups,
  lesserKeyOf,
  quote,
  recordMaker,
  refuse,
  shapeOf
} from "../../value/index.ts"
import { type AnyKey, columnOf, describeKey } from "./column.ts"
import type { AnyPlan } from "./plans.ts"
import type { Column, Records, Table } from "./types.ts"

export interface Grouping {
  readonly plan: AnyPlan
  /** The plan's columns, then the key if there is one, for `keysOf` to read. Without one, all records have the key `null`. */
  readonly selectors: ReadonlyArray<Selector>
  readonly keySchema: Schema.Schema<unknown>
  /** Whether equal keys can differ in what a user sees, as zoned times do. */
  readonly hasZones: boolean
  /** What a state of its groups means, besides its aggregates. */
  readonly meaning: Readonly<Record<string, string>>
  readonly rowSchema: Schema.Schema<unknown>
  /** A group's key and results as one flat record, after the fields of the header if there is one. */
  readonly row: (key: unknown, table: Table<unknown>, group: number, header?: Fields) => unknown
}

const selectorOf = ({ field, get, numeric, packed }: Column<unknown>): Selector => ({
  select: field ?? get,
  numeric,
  packed
})

/** Throws `ValueError` if the key or an aggregate does not suit the records. */
export const grouping = (
  key: AnyKey | undefined,
  aggregates: Aggregate.Fields<unknown>,
  records: Records<unknown>,
  header: Readonly<Record<string, Schema.Top>> = {}
): Grouping => {
  const plan: AnyPlan = Aggregate.plan(Aggregate.all(aggregates), records)
  const column = key === undefined ? undefined : columnOf(key, records)
  const keySchema = column?.schema ?? Schema.Null
  const spread = typeof key === "object"
  const keyNames = spread ? [...new Set(key)] : column === undefined ? [] : [column.field ?? "key"]
  const resultNames = Object.keys(aggregates)
  const clash = keyNames.find((name) => resultNames.includes(name))
  if (clash !== undefined) throw refuse(`${quote(clash)} names both the key and an aggregate; rename the aggregate`)
  const taken = [...keyNames, ...resultNames].find((name) => Object.hasOwn(header, name))
  if (taken !== undefined) throw refuse(`results have a field ${quote(taken)} already; rename the key or aggregate`)
  return {
    plan,
    selectors: [
      ...plan.columns.map(selectorOf),
      ...column === undefined ? [] : [{ ...selectorOf(column), coded: true }]
    ],
    keySchema,
    hasZones: lesserKeyOf(shapeOf(keySchema)) !== undefined,
    meaning: { key: describeKey(key) },
    rowSchema: Schema.Struct(Object.fromEntries([
      ...Object.entries(header),
      ...keyNames.map((name) => [name, spread ? fieldSchema(keySchema, name) : keySchema]),
      ...resultNames.map((name) => [name, fieldSchema(plan.schema, name)])
    ])),
    row: rowMaker(Object.keys(header), keyNames, spread, resultNames)
  }
}

const rowMaker = (
  headerNames: Array<string>,
  keyNames: Array<string>,
  spread: boolean,
  resultNames: Array<string>
): Grouping["row"] => {
  if (!canGenerate) {
    return (key, table, group, header) => ({
      ...Object.fromEntries(headerNames.map((name) => [name, header![name]])),
      ...Object.fromEntries(keyNames.map((name) => [name, spread ? (key as Fields)[name] : key])),
      ...table.result(group) as Fields
    })
  }
  const from = (source: string) => (name: string): [string, string] => [name, `${source}[${quote(name)}]`]
  return generateOnce(recordMaker("key, table, group, header", "const results = table.result(group)", [
    ...headerNames.map(from("header")),
    ...keyNames.map(spread ? from("key") : (name): [string, string] => [name, "key"]),
    ...resultNames.map(from("results"))
  ]))
}

/** The rows of results of some of a table's groups. */
export const rowsOf = (
  { row }: Grouping,
  table: Pick<SectionedTable<unknown, unknown, unknown>, "keysAt">,
  accumulators: Table<unknown>,
  ids: Int32Array,
  header?: Fields
): Array<unknown> => {
  const rows = table.keysAt(ids)
  for (let at = 0; at < rows.length; at++) rows[at] = row(rows[at], accumulators, ids[at], header)
  return rows
}

export const isKeyed = ({ plan, selectors }: Grouping): boolean => selectors.length > plan.columns.length

/** The keys of a batch, or `undefined` if there are none and so all are `null`. */
export const keysOf = (grouping: Grouping, batch: Vectors): Vectors["columns"][number] | undefined => {
  if (!isKeyed(grouping)) return undefined
  const coded = batch.coded?.[grouping.plan.columns.length]
  if (coded === undefined) return batch.columns[grouping.plan.columns.length]
  const keys = arrayOfLength<unknown>(batch.length)
  for (let row = 0; row < keys.length; row++) keys[row] = coded.dictionary[coded.codes[row]]
  return keys
}

/** Adds the keys of some rows of a batch that has keys to a section, and writes their ids to the same rows of `out`. */
export const addKeys = <L>(
  { plan }: Grouping,
  batch: Vectors,
  section: Section<L, unknown>,
  out: Int32Array,
  from: number = 0,
  to: number = batch.length
): void => {
  const [coded, column] = [batch.coded?.[plan.columns.length], batch.columns[plan.columns.length]]
  const ids = from === 0 ? out : out.subarray(from)
  if (coded !== undefined) {
    section.addCoded(
      from === 0 ? coded : { codes: coded.codes.subarray(from), dictionary: coded.dictionary },
      to - from,
      ids
    )
  } else if (from === 0) section.addAll(column, to, ids)
  else section.addAll(column instanceof Float64Array ? column.subarray(from) : column.slice(from, to), to - from, ids)
}

/** What a table needs to hold the groups, with new accumulators. */
export const tableOptions = (
  { keySchema, meaning, plan }: Grouping
): Pick<TableOptions<unknown, unknown>, "key" | "value" | "meaning" | "aggregates"> & {
  readonly accumulators: Table<unknown>
} => ({
  key: keySchema,
  value: plan.partial,
  accumulators: plan.table(),
  meaning,
  aggregates: plan.aggregates
})

/** The worker that owns an entry's key. */
export const ownerOf = (table: Entries<unknown, unknown>, id: number, peers: number): number =>
  Math.floor(table.keyGroupAt(id) * peers / keyGroups)

/** With this many more keys, foreign ones are sent on early, so that each worker does not come to hold every key. */
export const mostCombined: number = 1 << 18
