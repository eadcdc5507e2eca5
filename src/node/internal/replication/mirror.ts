/**
 * A table's rows, by their identity. The log has only the key of a row that is updated or deleted, and nothing of those
 * that are truncated, while a collection retracts whole records.
 */
import * as Schema from "effect/Schema"
import { Problem, show } from "../../../internal/io/formats/index.ts"
import type { Update } from "../../../internal/operators/collection/index.ts"
import type * as Operator from "../../../Operator.ts"
import * as Value from "../../../Value.ts"
import type { Change } from "./feed.ts"
import { type Cells, keyOf, type Leaf } from "./leaf.ts"
import type { FollowedTable } from "./table.ts"

const Identity = Schema.Union([Schema.Int, Schema.String])
type Identity = typeof Identity.Type

export type Updates = Operator.Session<Update<unknown>>

const describeRow = ({ columns, key }: Leaf, cells: Cells): string =>
  `the row with ${key.map((at) => `${columns[at]} ${show(cells[at])}`).join(" and ")}`

export class Mirror {
  readonly table: FollowedTable
  private readonly rows: Operator.Table<Identity, unknown>
  /** In a table without a key, how many more rows there are like one. */
  private readonly twins: Operator.Table<Identity, number>
  private readonly equals: (a: unknown, b: unknown) => boolean
  private readonly values: Array<unknown>

  constructor(context: Operator.Context<number>, name: string, table: FollowedTable) {
    const shared = { key: Identity, placement: "first" } as const
    this.table = table
    this.rows = context.table({ ...shared, name: `rows of ${name}`, value: table.keptSchema })
    this.twins = context.table({ ...shared, name: `twins of ${name}`, value: Schema.Int, initial: () => 0 })
    this.equals = Value.equivalence(table.keptSchema)
    this.values = table.fields.map(() => undefined)
  }

  /** Sends a change's updates. If it cannot, it changes nothing and says why. */
  apply({ after, before, isUpdate, leaf }: Change, updates: Updates): string | undefined {
    const { rows, table } = this
    const was = isUpdate ? before ?? after : before
    const id = was === undefined ? -1 : rows.find(keyOf(leaf, was))
    if (was !== undefined && id < 0) return `${describeRow(leaf, was)} has changed, but was never read`
    if (after === undefined) {
      this.remove(id, 1, updates)
      return undefined
    }
    if (before !== undefined) { for (const at of leaf.key) if (after[at] === undefined) after[at] = before[at] }
    const old = id < 0 ? undefined : rows.get(id)
    const kept = this.read(leaf, after, old)
    const record = kept instanceof Problem ? kept : table.recordOf(kept)
    if (record instanceof Problem) {
      const place = record.path === "" ? "" : ` in ${record.path}`
      return `${describeRow(leaf, after)} does not fit the Schema${place}: ${record.reason}`
    }
    const key = isUpdate && before === undefined ? undefined : keyOf(leaf, after)
    const other = key === undefined ? id : rows.find(key)
    if (id >= 0 && other === id) {
      if (this.equals(old, kept)) return undefined
      updates.give([table.recordOf(old), -1])
      rows.set(id, kept)
    } else {
      if (other >= 0 && leaf.unique) return `${describeRow(leaf, after)} has come twice`
      if (id >= 0) this.remove(id, 1, updates)
      if (other < 0) rows.set(rows.add(key!), kept)
      else this.addTwin(key!)
    }
    updates.give([record, 1])
    return undefined
  }

  /** The rows of these leaves, or of all. */
  idsIn(leaves: ReadonlyArray<Leaf> | undefined): Int32Array {
    const prefixes = new Set(leaves?.map(({ prefix }) => prefix) ?? [""])
    if (prefixes.has("")) return this.rows.ids()
    if (prefixes.size === 0) return new Int32Array()
    return this.rows.ids().filter((id) => {
      const key = this.rows.keyAt(id) as string
      return prefixes.has(key.slice(0, key.indexOf("\0") + 1))
    })
  }

  /** Retracts up to `most` of the rows that have this id. */
  remove(id: number, most: number, updates: Updates): void {
    const { rows, twins } = this
    const twin = twins.size === 0 ? -1 : twins.find(rows.keyAt(id))
    const copies = twin < 0 ? 1 : twins.get(twin) + 1
    const left = Math.max(0, copies - most)
    updates.give([this.table.recordOf(rows.get(id)), left - copies])
    if (left > 1) twins.set(twin, left - 1)
    else if (twin >= 0) twins.remove(twin)
    if (left === 0) rows.remove(id)
  }

  private addTwin(key: Identity): void {
    const twin = this.twins.add(key)
    this.twins.set(twin, this.twins.get(twin) + 1)
  }

  private read({ parsers }: Leaf, cells: Cells, old: unknown): unknown {
    const { table, table: { fields }, values } = this
    for (let i = 0; i < fields.length; i++) {
      const cell = cells[i]
      const value = cell === undefined ? table.valueIn(old, i) : fields[i].read(cell === null ? null : parsers[i](cell))
      if (value instanceof Problem) return value.within(fields[i].name)
      values[i] = value
    }
    return table.keep(values)
  }
}
