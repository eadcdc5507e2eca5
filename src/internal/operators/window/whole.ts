/** The one window that holds a whole input. */
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../../Aggregate.ts"
import type * as Operator from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import { withRoom } from "../../state/index.ts"
import {
  addKeys,
  isKeyed,
  keysIn,
  ownerOf,
  type Packer,
  type States,
  tableOptions,
  Unpacker
} from "../aggregate/index.ts"
import type { Entry, Parts, Results, Store } from "./store.ts"

/** The timestamp of its rows. Any earlier one would either hold the frontier back or depend on batches. */
const endOfTime = Number.MAX_SAFE_INTEGER

export class Whole implements Store {
  private readonly parts: Parts
  readonly accumulators: Aggregate.Table<unknown>
  private readonly table: Operator.SectionedTable<null, unknown, unknown>
  private readonly section: Operator.Section<null, unknown>
  private readonly unpacker: Unpacker
  private ids: Int32Array = new Int32Array(0)

  constructor(parts: Parts) {
    const options = tableOptions(parts.grouping)
    this.parts = parts
    this.accumulators = options.accumulators
    this.unpacker = new Unpacker(parts.grouping.plan, this.accumulators)
    this.table = parts.context.sectionedTable({
      ...options,
      name: "totals",
      meaning: parts.meaning,
      label: Schema.Null
    })
    this.section = this.table.section(null)
  }

  get size(): number {
    return this.table.size
  }

  add(batch: Vectors): void {
    const { accumulators, parts: { changes, grouping }, section } = this
    const { columns, length } = batch
    if (!isKeyed(grouping)) {
      const id = section.add(null)
      accumulators.addTo(id, columns, length)
      return changes?.note(id)
    }
    const ids = this.ids = withRoom(this.ids, length)
    addKeys(grouping, batch, section, ids)
    accumulators.add(ids, columns, length)
    changes?.noteAll(ids, length)
  }

  receive(shipment: States): void {
    const keys = keysIn(shipment)
    const ids = this.ids = withRoom(this.ids, keys.length)
    this.section.addAll(keys, keys.length, ids)
    this.unpacker.merge(shipment, ids)
    this.parts.changes?.noteAll(ids, keys.length)
  }

  mergeFormer({ key, state }: Entry): void {
    this.accumulators.mergePartial(this.section.add(key), state)
  }

  /** Nothing closes before the end, so state may cross at any time until then. */
  openFrom(frontier: number): number {
    return frontier
  }

  resultsFrom(frontier: number): number {
    return frontier
  }

  *ship(before: number, packer: Packer): Operator.Work {
    const { parts, parts: { context: { peers, worker } }, table } = this
    if (before < Infinity) return
    yield* parts.slicer.each(this.section.ids(), (id) => {
      const owner = ownerOf(table, id, peers)
      if (owner === worker) return
      packer.add(owner, table.keyAt(id), id)
      table.remove(id)
    })
  }

  *close(frontier: number, results: Results): Operator.Work {
    const { parts, table } = this
    if (frontier < Infinity || table.size === 0) return
    yield* parts.slicer.each(this.section.ids(), this.emitter(true, results.final(endOfTime)))
    this.section.drop()
  }

  preview(changed: ReadonlyArray<number>, results: Results): Operator.Work {
    const ids = changed.filter((id) => this.table.has(id) && this.owns(id))
    return this.parts.slicer.each(ids, this.emitter(false, results.early(-Infinity)))
  }

  private emitter(final: boolean, session: Operator.Session<unknown, unknown>): (id: number) => void {
    const { accumulators, parts: { grouping: { row } }, table } = this
    const header = { final }
    return (id) => session.give(row(table.keyAt(id), accumulators, id, header))
  }

  private owns(id: number): boolean {
    const { peers, worker } = this.parts.context
    return peers === 1 || ownerOf(this.table, id, peers) === worker
  }
}
