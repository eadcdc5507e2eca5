/** Several aggregates side by side, as one whose results and states are structs. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { mapSteadily } from "../../container/index.ts"
import { canGenerate, type Fields, generateOnce, holdsOf, quote, quoteKey, refuse, shapeOf } from "../../value/index.ts"
import type { AnyPlan } from "./plans.ts"
import type { Batch, Column, Table } from "./types.ts"

type Tables = ReadonlyArray<Table<unknown>>

/** What is done once for each group, and so is worth compiling. */
interface PerGroup {
  result(tables: Tables, group: number): Fields
  partial(tables: Tables, group: number): Fields
  mergePartial(tables: Tables, group: number, partial: Fields): void
  merge(tables: Tables, group: number, sources: Tables, sourceGroup: number): void
}

const interpreted = (names: ReadonlyArray<string>): PerGroup => ({
  result: (tables, group) => Object.fromEntries(names.map((name, i) => [name, tables[i].result(group)])),
  partial: (tables, group) => Object.fromEntries(names.map((name, i) => [name, tables[i].partial(group)])),
  mergePartial: (tables, group, partial) => names.forEach((name, i) => tables[i].mergePartial(group, partial[name])),
  merge: (tables, group, sources, from) => tables.forEach((table, i) => table.merge(group, sources[i], from))
})

const compiled = (names: ReadonlyArray<string>): PerGroup => {
  const each = (code: (name: string, i: number) => string): string => names.map(code).join("\n")
  return generateOnce(
    `return {
       result: (t, group) => ({ ${each((name, i) => `${quoteKey(name)}: t[${i}].result(group),`)} }),
       partial: (t, group) => ({ ${each((name, i) => `${quoteKey(name)}: t[${i}].partial(group),`)} }),
       mergePartial: (t, group, p) => { ${each((name, i) => `t[${i}].mergePartial(group, p[${quote(name)}]);`)} },
       merge: (t, group, s, from) => { ${each((_, i) => `t[${i}].merge(group, s[${i}], from);`)} }
     }`
  )
}

class AllTable implements Table<Fields, Fields> {
  declare readonly tables: Tables
  /** For each table, where its columns are in the whole batch. */
  declare private readonly positions: ReadonlyArray<ReadonlyArray<number>>
  declare private readonly perGroup: PerGroup

  constructor(tables: Tables, positions: ReadonlyArray<ReadonlyArray<number>>, perGroup: PerGroup) {
    this.tables = tables
    this.positions = positions
    this.perGroup = perGroup
  }

  reserve(limit: number): void {
    for (const table of this.tables) table.reserve(limit)
  }

  add(groups: Int32Array, batch: Batch, length: number): void {
    this.tables.forEach((table, i) => table.add(groups, this.share(i, batch), length))
  }

  addTo(group: number, batch: Batch, length: number): void {
    this.tables.forEach((table, i) => table.addTo(group, this.share(i, batch), length))
  }

  addWeighted(groups: Int32Array, batch: Batch, weights: ArrayLike<number>, length: number): void {
    this.tables.forEach((table, i) => table.addWeighted(groups, this.share(i, batch), weights, length))
  }

  merge(group: number, source: AllTable, sourceGroup: number): void {
    this.perGroup.merge(this.tables, group, source.tables, sourceGroup)
  }

  partial(group: number): Fields {
    return this.perGroup.partial(this.tables, group)
  }

  mergePartial(group: number, partial: Fields): void {
    this.perGroup.mergePartial(this.tables, group, partial)
  }

  result(group: number): Fields {
    return this.perGroup.result(this.tables, group)
  }

  bytesAt(group: number): number {
    return this.tables.reduce((bytes, table) => bytes + table.bytesAt!(group), 0)
  }

  reset(group: number): void {
    for (const table of this.tables) table.reset(group)
  }

  resetAll(groups: Int32Array): void {
    for (const table of this.tables) {
      if (table.resetAll !== undefined) table.resetAll(groups)
      else for (let i = 0; i < groups.length; i++) table.reset(groups[i])
    }
  }

  clear(): void {
    for (const table of this.tables) table.clear()
  }

  private share(table: number, batch: Batch): Batch {
    return mapSteadily(this.positions[table], (position) => batch[position])
  }
}

/** So many copies of a neutral value that taking records away never leaves a group without values. */
const neutralCopies = 2 ** 32

/** A table whose first group is what a stored group starts with if this aggregate is new. */
const startingTable = (name: string, plan: AnyPlan): Table<unknown> => {
  const table = plan.table()
  table.reserve(1)
  if (plan.neutral !== undefined) table.addWeighted(new Int32Array(1), [[plan.neutral]], [neutralCopies], 1)
  if (holdsOf(shapeOf(plan.schema))(table.result(0))) return table
  throw refuse(
    `the aggregate "${name}" would be null for stored groups that get no more records; pass its value as a function, `
      + "which lets its result be null"
  )
}

/** With the default, states and rows that were stored before an aggregate was added can be read. */
const withDefault = (schema: Schema.Schema<unknown>, make: () => unknown): Schema.Schema<unknown> =>
  Schema.withConstructorDefault<Schema.Unknown>(Effect.sync(make))(schema as Schema.Unknown)

export const inWords = ({ aggregates = {} }: AnyPlan): string =>
  aggregates[""] ?? `all(${Object.keys(aggregates).sort().map((name) => `${name}: ${aggregates[name]}`).join(", ")})`

export const all = (plans: ReadonlyArray<readonly [name: string, plan: AnyPlan]>): AnyPlan => {
  const columns: Array<Column<unknown>> = []
  const place = (column: Column<unknown>): number => {
    const known = columns.findIndex(({ field, get }) =>
      field === undefined ? get === column.get : field === column.field
    )
    if (known < 0) return columns.push(column) - 1
    // A column comes packed only if every table that reads it can take it so.
    if (column.packed !== true) columns[known] = { ...columns[known], packed: false }
    return known
  }
  const positions = plans.map(([, plan]) => plan.columns.map(place))
  const perGroup = (canGenerate ? compiled : interpreted)(plans.map(([name]) => name))
  const byName = <B>(f: (plan: AnyPlan, name: string) => B): Record<string, B> =>
    Object.fromEntries(plans.map(([name, plan]) => [name, f(plan, name)]))
  return {
    columns,
    schema: Schema.Struct(byName((plan, name) => withDefault(plan.schema, () => startingTable(name, plan).result(0)))),
    partial: Schema.Struct(
      byName((plan, name) => withDefault(plan.partial, () => startingTable(name, plan).partial(0)))
    ),
    aggregates: byName(inWords),
    invertible: plans.every(([, plan]) => plan.invertible),
    table: () => new AllTable(plans.map(([, plan]) => plan.table()), positions, perGroup)
  }
}

/** The tables of the single aggregates that make up a table. */
export const leavesOf = (table: Table<unknown>): Tables =>
  table instanceof AllTable ? table.tables.flatMap(leavesOf) : [table]
