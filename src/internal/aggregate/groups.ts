/** Aggregation by key: the description that all workers share, and the keys and accumulators of one time. */
import * as Schema from "effect/Schema"
import * as Aggregate from "../../Aggregate.ts"
import * as Key from "../../Key.ts"
import type { Selector, Vectors } from "../../Vectors.ts"
import { canGenerate, generate, quote, quoteKey } from "../value/codegen.ts"
import { fieldSchema } from "../value/field.ts"
import { type Fields, refuse } from "../value/plain.ts"
import { shapeOf } from "../value/shape.ts"
import { type AnyKey, columnOf } from "./column.ts"
import type { AnyPlan } from "./plans.ts"
import type { Column, Records, Table } from "./types.ts"

/** One group's state, on its way to the worker that owns its key. */
export interface Partial {
  readonly key: unknown
  readonly state: unknown
}

export interface Grouping {
  readonly plan: AnyPlan
  /** The plan's columns, then the key if there is one. Without one, all records have the key `null`. */
  readonly selectors: ReadonlyArray<Selector>
  readonly keySchema: Schema.Schema<unknown>
  readonly rowSchema: Schema.Schema<unknown>
  /** A group's key and results as one flat record. */
  readonly row: (key: unknown, table: Table<unknown>, group: number) => unknown
}

const selectorOf = ({ field, get, schema }: Column<unknown>): Selector => ({
  select: field ?? get,
  numeric: shapeOf(schema)._tag === "Number"
})

/** Throws `ValueError` if the key or an aggregate does not suit the records. */
export const grouping = (
  key: AnyKey | undefined,
  aggregates: Aggregate.Fields<unknown>,
  records: Records<unknown>
): Grouping => {
  const plan: AnyPlan = Aggregate.plan(Aggregate.all(aggregates), records)
  const column = key === undefined ? undefined : columnOf(key, records)
  const keySchema = column?.schema ?? Schema.Null
  const spread = typeof key === "object"
  const keyNames = spread ? [...new Set(key)] : column === undefined ? [] : [column.field ?? "key"]
  const resultNames = Object.keys(aggregates)
  const clash = keyNames.find((name) => resultNames.includes(name))
  if (clash !== undefined) throw refuse(`${quote(clash)} names both the key and an aggregate; rename the aggregate`)
  return {
    plan,
    selectors: [...plan.columns, ...column === undefined ? [] : [column]].map(selectorOf),
    keySchema,
    rowSchema: Schema.Struct(Object.fromEntries([
      ...keyNames.map((name) => [name, spread ? fieldSchema(keySchema, name) : keySchema]),
      ...resultNames.map((name) => [name, fieldSchema(plan.schema, name)])
    ])),
    row: rowMaker(keyNames, spread, resultNames)
  }
}

const rowMaker = (keyNames: Array<string>, spread: boolean, resultNames: Array<string>): Grouping["row"] => {
  if (!canGenerate) {
    return (key, table, group) => ({
      ...Object.fromEntries(keyNames.map((name) => [name, spread ? (key as Fields)[name] : key])),
      ...table.result(group) as Fields
    })
  }
  const properties = [
    ...keyNames.map((name) => `${quoteKey(name)}: ${spread ? `key[${quote(name)}]` : "key"}`),
    ...resultNames.map((name) => `${quoteKey(name)}: results[${quote(name)}]`)
  ]
  return generate(
    [],
    `return (key, table, group) => { const results = table.result(group); return { ${properties.join(", ")} } }`,
    []
  )
}

const noIds: Int32Array = new Int32Array(0)

/** The groups of one time on one worker. */
export class Groups {
  readonly keys: Key.Index<unknown>
  readonly table: Table<unknown>
  /** Marks the groups whose state has gone to the worker that owns them. */
  private sent: Uint8Array = new Uint8Array(0)
  private sentLimit: number = 0
  private ids: Int32Array = noIds
  private readonly keyColumn: number

  constructor({ keySchema, plan }: Grouping) {
    this.keys = Key.index(keySchema)
    this.table = plan.table()
    this.keyColumn = plan.columns.length
  }

  add({ columns, length }: Vectors): void {
    if (columns.length === this.keyColumn) return this.table.addTo(this.groupOf(null), columns, length)
    if (this.ids.length < length) this.ids = new Int32Array(length)
    this.keys.internAll(columns[this.keyColumn], length, this.ids)
    this.table.reserve(this.keys.limit)
    this.table.add(this.ids, columns, length)
  }

  mergePartials(partials: ReadonlyArray<Partial>): void {
    this.table.reserve(this.keys.limit + partials.length)
    for (const { key, state } of partials) this.table.mergePartial(this.keys.intern(key), state)
  }

  merge(other: Groups): void {
    this.table.reserve(this.keys.limit + other.keys.limit)
    other.forEach((key, group) => this.table.merge(this.keys.intern(key), other.table, group))
  }

  /** Gives away each group whose key is foreign. Only keys that are not may be added afterwards. */
  send(isForeign: (key: unknown) => boolean, give: (partial: Partial) => void): void {
    const { limit } = this.keys
    if (this.sent.length < limit) this.sent = new Uint8Array(2 * limit)
    for (let group = 0; group < limit; group++) {
      const key = this.keys.keyAt(group)
      const foreign = isForeign(key)
      this.sent[group] = foreign ? 1 : 0
      if (foreign) give({ key, state: this.table.partial(group) })
    }
    this.sentLimit = limit
  }

  /** Visits the groups that have not been given away. */
  forEach(visit: (key: unknown, group: number) => void): void {
    for (let group = 0; group < this.keys.limit; group++) {
      if (group >= this.sentLimit || this.sent[group] === 0) visit(this.keys.keyAt(group), group)
    }
  }

  clear(): void {
    this.keys.clear()
    this.table.clear()
    this.sentLimit = 0
  }

  private groupOf(key: unknown): number {
    const group = this.keys.intern(key)
    this.table.reserve(group + 1)
    return group
  }
}
