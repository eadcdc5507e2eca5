/** Aggregation by key: the description that all workers share, and the keys and accumulators of one time. */
import * as Schema from "effect/Schema"
import * as Aggregate from "../../../Aggregate.ts"
import type { Selector, Vectors } from "../../../Vectors.ts"
import { canGenerate, generateOnce, quote, recordMaker } from "../../value/codegen.ts"
import { fieldSchema } from "../../value/field.ts"
import { workerOf } from "../../value/hash.ts"
import { KeyIndex } from "../../value/keyIndex.ts"
import { type Fields, refuse } from "../../value/plain.ts"
import { shapeOf } from "../../value/shape.ts"
import { type AnyKey, columnOf } from "./column.ts"
import { type Parcel, Rows, type States } from "./parcels.ts"
import type { AnyPlan } from "./plans.ts"
import type { Column, Records, Table } from "./types.ts"

export interface Grouping {
  readonly plan: AnyPlan
  /** The plan's columns, then the key if there is one. Without one, all records have the key `null`. */
  readonly selectors: ReadonlyArray<Selector>
  readonly keySchema: Schema.Schema<unknown>
  readonly rowSchema: Schema.Schema<unknown>
  /** A group's key and results as one flat record, after the fields of the header if there is one. */
  readonly row: (key: unknown, table: Table<unknown>, group: number, header?: Fields) => unknown
}

const selectorOf = ({ field, get, numeric }: Column<unknown>): Selector => ({ select: field ?? get, numeric })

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
    selectors: [...plan.columns, ...column === undefined ? [] : [column]].map(selectorOf),
    keySchema,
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

const noIds: Int32Array = new Int32Array(0)

const emptyParcel = (owner: number) => ({ owner, keys: [] as Array<unknown>, states: [] as Array<unknown> })

const sealed = ({ keys, owner, states }: ReturnType<typeof emptyParcel>): States =>
  keys.every((key) => typeof key === "string")
    ? { owner, keys: [], texts: keys, states }
    : { owner, keys, texts: [], states }

/** The groups of one time on one worker. */
export class Groups {
  readonly keys: KeyIndex<unknown>
  readonly table: Table<unknown>
  /** Of the groups below `sentLimit`, those that `send` did not give away. */
  private kept: Int32Array = noIds
  private keptCount: number = 0
  private sentLimit: number = 0
  private ids: Int32Array = noIds
  private readonly keyColumn: number

  constructor({ keySchema, plan }: Grouping, expectedKeys: number) {
    this.keys = new KeyIndex(shapeOf(keySchema), undefined)
    this.keys.expect(expectedKeys)
    this.table = plan.table()
    this.keyColumn = plan.columns.length
  }

  add({ columns, length }: Vectors): void {
    if (columns.length === this.keyColumn) return this.table.addTo(this.groupOf(null), columns, length)
    this.table.add(this.intern(columns[this.keyColumn], length), columns, length)
  }

  addRows({ columns, keys, length }: Rows, strings: ReadonlyArray<unknown> | undefined): void {
    if (keys instanceof Float64Array) return this.table.add(this.intern(keys, length), columns, length)
    if (this.ids.length < length) this.ids = new Int32Array(length)
    this.keys.internSpellings(keys, length, strings, this.ids)
    this.table.reserve(this.keys.limit)
    this.table.add(this.ids, columns, length)
  }

  receive(parcel: Parcel): void {
    if (parcel instanceof Rows) this.addRows(parcel, undefined)
    else this.mergePartials(parcel.keys.length > 0 ? parcel.keys : parcel.texts, parcel.states)
  }

  mergePartials(keys: ReadonlyArray<unknown>, states: ReadonlyArray<unknown>): void {
    const ids = this.intern(keys, keys.length)
    for (let i = 0; i < keys.length; i++) this.table.mergePartial(ids[i], states[i])
  }

  merge(other: Groups): void {
    other.forEach((key, group) => this.table.merge(this.groupOf(key), other.table, group))
  }

  /** Gives away each group whose key another worker owns. Only this worker's keys may be added afterwards. */
  send(worker: number, peers: number, parcelSize: number, give: (parcel: States) => void): void {
    const { limit } = this.keys
    if (this.kept.length <= limit) this.kept = new Int32Array(2 * limit + 1)
    const { kept } = this
    const parcels = Array.from({ length: peers }, (_, owner) => emptyParcel(owner))
    this.keys.hashes(kept)
    let count = 0
    for (let group = 0; group < limit; group++) {
      const owner = workerOf(kept[group], peers)
      if (owner === worker) {
        kept[count++] = group
        continue
      }
      const parcel = parcels[owner]
      parcel.keys.push(this.keys.keyAt(group))
      if (parcel.states.push(this.table.partial(group)) < parcelSize) continue
      give(sealed(parcel))
      parcels[owner] = emptyParcel(owner)
    }
    for (const parcel of parcels) if (parcel.keys.length > 0) give(sealed(parcel))
    this.keptCount = count
    this.sentLimit = limit
  }

  /** How many groups have not been given away. */
  get remaining(): number {
    return this.keptCount + this.keys.limit - this.sentLimit
  }

  /** Visits the remaining groups, or a range of them. */
  forEach(visit: (key: unknown, group: number) => void, from: number = 0, to: number = Infinity): void {
    const { kept, keptCount, keys, sentLimit } = this
    for (let i = from, end = Math.min(to, this.remaining); i < end; i++) {
      const group = i < keptCount ? kept[i] : sentLimit + i - keptCount
      visit(keys.keyAt(group), group)
    }
  }

  clear(): void {
    this.keys.clear()
    this.table.clear()
    this.keptCount = this.sentLimit = 0
  }

  private intern(keys: ArrayLike<unknown>, length: number): Int32Array {
    if (this.ids.length < length) this.ids = new Int32Array(length)
    this.keys.internAll(keys, length, this.ids)
    this.table.reserve(this.keys.limit)
    return this.ids
  }

  private groupOf(key: unknown): number {
    const group = this.keys.intern(key)
    this.table.reserve(group + 1)
    return group
  }
}
