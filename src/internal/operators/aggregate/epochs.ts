/** The groups of all the open times of an aggregation on one worker: a table with a section for each time. */
import type * as Operator from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import { addSpelled, withRoom } from "../../state/index.ts"
import { Dictionaries } from "./codebook.ts"
import { vectorsOf } from "./forward.ts"
import { addKeys, type Grouping, isKeyed, keysOf, tableOptions } from "./groups.ts"
import { keysIn, Unpacker } from "./packing.ts"
import { Keys, Rows, type Shipment } from "./shipments.ts"
import type { Table } from "./types.ts"

/** The keys of one time. */
export type Epoch = Operator.Section<unknown, unknown>

export class Epochs {
  readonly table: Operator.SectionedTable<unknown, unknown, unknown>
  readonly accumulators: Table<unknown>
  private readonly grouping: Grouping
  private readonly unpacker: Unpacker
  private readonly dictionaries: Dictionaries = new Dictionaries()
  private ids: Int32Array = new Int32Array(0)

  constructor(grouping: Grouping, context: Operator.Context<unknown>) {
    const options = tableOptions(grouping)
    this.grouping = grouping
    this.accumulators = options.accumulators
    this.unpacker = new Unpacker(grouping.plan, options.accumulators)
    this.table = context.sectionedTable({ ...options, name: "groups", label: context.timestamp.schema })
  }

  add(epoch: Epoch, batch: Vectors): void {
    const { columns, length } = batch
    if (!isKeyed(this.grouping)) return this.accumulators.addTo(epoch.add(null), columns, length)
    addKeys(this.grouping, batch, epoch, this.ids = withRoom(this.ids, length))
    this.accumulators.add(this.ids, columns, length)
  }

  /** Adds a batch whose records have times of their own. */
  addEach(times: Float64Array, epochAt: (time: number) => Epoch, batch: Vectors): void {
    const { columns, length } = batch
    const keys = keysOf(this.grouping, batch)
    const ids = this.ids = withRoom(this.ids, length)
    for (let row = 0; row < length;) {
      const time = times[row]
      const epoch = epochAt(time)
      do ids[row] = epoch.add(keys === undefined ? null : keys[row])
      while (++row < length && times[row] === time)
    }
    this.accumulators.add(ids, columns, length)
  }

  /** Rows that have not left this worker may still have their keys as strings. */
  receive(epoch: Epoch, shipment: Shipment, sender: number, strings?: ReadonlyArray<unknown>): void {
    if (shipment instanceof Rows) return this.addRows(epoch, shipment, sender, strings)
    const keys = keysIn(shipment)
    epoch.addAll(keys, keys.length, this.ids = withRoom(this.ids, keys.length))
    this.unpacker.merge(shipment, this.ids)
  }

  private addRows(epoch: Epoch, rows: Rows, sender: number, strings: ReadonlyArray<unknown> | undefined): void {
    const { columns, form, keys, length } = rows
    if (form !== Keys.spellings) return this.add(epoch, vectorsOf(rows, columns.length, sender, this.dictionaries))
    addSpelled(epoch, keys as Int32Array, length, strings, this.ids = withRoom(this.ids, length))
    this.accumulators.add(this.ids, columns, length)
  }
}
