/** Tumbling and sliding windows. A record is added to one pane, and each window merges the panes that it covers. */
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../../Aggregate.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import { groupRows } from "../../container/index.ts"
import { withRoom } from "../../state/index.ts"
import {
  addKeys,
  isKeyed,
  keysIn,
  keysOf,
  ownerOf,
  type Packer,
  rowsOf,
  type States,
  tableOptions,
  Unpacker
} from "../aggregate/index.ts"
import { badTime, type Grid, isTime, maxTime } from "../record/index.ts"
import { Pane, PaneFinder, runEnd } from "./paneFinder.ts"
import type { Entry, Parts, Results, Store } from "./store.ts"
import { type Source, Sweep, type Swept } from "./sweep.ts"

/** After a batch's first, a shorter run than this shows that its records alternate between panes. */
const leastRun = 256

/** A restored start of a pane or a window. From one that is no time, the windows would never reach the frontier. */
const checkedStart = (start: number): number => {
  if (Math.abs(start) <= 2 * maxTime) return start
  throw new RangeError(`no window starts at ${start}`)
}

/** Each pane is a section of the table, labelled with its start. */
export class Panes implements Store, Source {
  readonly accumulators: Aggregate.Table<unknown>
  private readonly grid: Grid
  private readonly parts: Parts
  private readonly table: Operator.SectionedTable<number, unknown, unknown>
  /** The panes that no closed window has covered. */
  private readonly ahead: Operator.OrderedIndex<Pane> = Operator.orderedIndex()
  /**
   * Those that may have foreign keys. Forwarded records put none here: they can come after their pane has been shipped,
   * and it could then close, or be filled again and again, while `ship` is paused over it.
   */
  private readonly unshipped: Operator.OrderedIndex<Pane> = Operator.orderedIndex()
  private readonly finder: PaneFinder
  /** Only if windows overlap. */
  private readonly sweep: Sweep | undefined
  private readonly unpacker: Unpacker
  private ids: Int32Array = new Int32Array(0)
  private owners: Uint16Array = new Uint16Array(0)

  constructor(grid: Grid, parts: Parts) {
    const { context, grouping, meaning } = parts
    const options = tableOptions(grouping)
    this.grid = grid
    this.parts = parts
    this.accumulators = options.accumulators
    this.unpacker = new Unpacker(grouping.plan, this.accumulators)
    this.table = context.sectionedTable({ ...options, name: "panes", meaning, label: Schema.Number })
    this.finder = new PaneFinder(grid, (time, timestamp) => this.paneToFill(time, timestamp))
    const sweep = this.sweep = grid.size > grid.slide ? new Sweep(grid, parts, this) : undefined
    context.onRestored(() => {
      for (const { label } of this.table.sections()) this.paneAt(checkedStart(label))
      if (sweep !== undefined && sweep.next !== -Infinity) checkedStart(sweep.next)
    })
    if (sweep === undefined) return
    // A pane stays until its last window has closed, and does not say which have. All workers had got equally far.
    context.state({
      name: "next window",
      schema: Schema.Number,
      placement: "everywhere",
      save: () => [sweep.next],
      restore: (starts) => void (sweep.next = Math.max(sweep.next, ...starts))
    })
  }

  get size(): number {
    return this.table.size
  }

  keyAt(id: number): unknown {
    return this.table.keyAt(id)
  }

  add(batch: Vectors, times: Float64Array, timestamp: number): void {
    this.finder.areKeysOwn = false
    this.fill(batch, times, timestamp)
  }

  addOwn(batch: Vectors, times: Float64Array, timestamp: number): void {
    this.finder.areKeysOwn = true
    this.fill(batch, times, timestamp)
  }

  receive(shipment: States): void {
    const [keys, { starts }] = [keysIn(shipment), shipment]
    const ids = this.ids = withRoom(this.ids, keys.length)
    for (let from = 0, to = 1; from < keys.length; from = to++) {
      while (to < keys.length && starts[to] === starts[from]) to++
      this.paneAt(starts[from]).section.addAll(keys.slice(from, to), to - from, ids.subarray(from))
    }
    this.unpacker.merge(shipment, ids)
    this.parts.changes?.noteAll(ids, keys.length)
  }

  /** Its `end` says which pane it is, and its `start` is that of the first window that had not had it. */
  mergeFormer(entry: Entry): void {
    const { grid, sweep } = this
    const start = grid.paneStart(entry.end - 1)
    if (sweep !== undefined && entry.start > grid.firstWindow(start)) sweep.next = Math.max(sweep.next, entry.start)
    this.accumulators.mergePartial(this.table.section(start).add(entry.key), entry.state)
  }

  openFrom(frontier: number): number {
    return isTime(frontier) ? this.grid.paneStart(frontier) : frontier
  }

  resultsFrom(frontier: number): number {
    return isTime(frontier) ? this.grid.firstWindow(frontier) : frontier - this.grid.size
  }

  *ship(before: number, packer: Packer): Operator.Work {
    const { parts: { slicer }, unshipped } = this
    while (unshipped.earliest < before) {
      const pane = unshipped.shift()
      pane.isUnshipped = false
      pane.only = -1
      yield* slicer.slices(pane.ids(), (ids) => this.shipForeign(ids, pane.start, packer))
    }
  }

  *close(frontier: number, results: Results): Operator.Work {
    const { ahead, sweep } = this
    if (sweep !== undefined) return yield* sweep.run(ahead, frontier, results.final)
    while (ahead.size > 0 && ahead.first().end <= frontier) {
      const pane = ahead.shift()
      if (this.grid.isWindow(pane.start)) yield* this.emit(pane.start, pane.ids(), true, results.final(pane.start))
      pane.drop()
    }
  }

  *preview(changed: ReadonlyArray<number>, results: Results): Operator.Work {
    const { sweep, table } = this
    const ids = changed.filter((id) => table.has(id) && this.owns(id))
    if (sweep !== undefined) return yield* this.previewOverlapping(sweep, ids, results)
    const byPane = new Map<number, Array<number>>()
    for (const id of ids) {
      const { label } = table.sectionAt(id)
      if (byPane.get(label)?.push(id) === undefined) byPane.set(label, [id])
    }
    for (const [start, ids] of [...byPane].sort(([a], [b]) => a - b)) {
      if (this.grid.isWindow(start)) yield* this.emit(start, Int32Array.from(ids), false, results.early(start))
    }
  }

  private fill(batch: Vectors, times: Float64Array, timestamp: number): void {
    const { accumulators, finder, parts: { changes, grouping } } = this
    const { columns, length } = batch
    const ids = this.ids = withRoom(this.ids, length)
    if (isKeyed(grouping)) this.enterKeys(batch, times, timestamp, ids)
    else {
      const id = finder.onlyPane(times, length, timestamp)?.section.add(null)
      if (id !== undefined) {
        accumulators.addTo(id, columns, length)
        return changes?.note(id)
      }
      finder.assignRuns(times, length, timestamp, ids)
      this.table.changeAll(ids, length)
    }
    accumulators.add(ids, columns, length)
    changes?.noteAll(ids, length)
  }

  /** Records that are in order of time come in long runs for one pane, whose keys are entered together. */
  private enterKeys(batch: Vectors, times: Float64Array, timestamp: number, ids: Int32Array): void {
    const { finder, parts: { grouping } } = this
    for (let from = 0; from < batch.length;) {
      const pane = finder.find(times[from], timestamp)
      const to = runEnd(times, from, batch.length, pane)
      if (to < batch.length && to - from < leastRun && from > 0) {
        const keys = keysOf(grouping, batch)!
        return finder.assign(keys, times, from, batch.length, timestamp, ids)
      }
      addKeys(grouping, batch, pane.section, ids, from, to)
      from = to
    }
  }

  /** Sweeps a second window over all that is open, with only the entries of the keys that have changed. */
  private previewOverlapping({ next }: Sweep, changed: ReadonlyArray<number>, results: Results): Operator.Work {
    const { grid, parts, table } = this
    const keys = Key.index(parts.grouping.keySchema)
    const panes = Operator.orderedIndex<Swept>()
    for (const id of changed) keys.intern(table.keyAt(id))
    for (const section of table.sections()) {
      const ids = section.ids().filter((id) => keys.find(table.keyAt(id)) >= 0)
      if (ids.length > 0) panes.insert(section.label, { start: section.label, ids: () => ids, drop: () => {} })
    }
    const sweep = new Sweep(grid, parts, this, new Set(changed))
    sweep.next = next
    return sweep.run(panes, Infinity, results.early)
  }

  private emit(
    start: number,
    ids: Int32Array,
    final: boolean,
    session: Operator.Session<unknown, unknown>
  ): Operator.Work {
    const { accumulators, parts: { grouping, slicer }, table } = this
    const header = { start, end: this.grid.windowEnd(start), final }
    return slicer.slices(ids, (slice) => session.giveAll(rowsOf(grouping, table, accumulators, slice, header)))
  }

  private shipForeign(ids: Int32Array, start: number, packer: Packer): void {
    const { parts: { context: { peers, worker } }, table } = this
    const owners = this.owners = ids.length <= this.owners.length ? this.owners : new Uint16Array(2 * ids.length)
    for (let at = 0; at < ids.length; at++) owners[at] = ownerOf(table, ids[at], peers)
    const { rows, starts } = groupRows(owners, ids.length, peers)
    // Sending may group other rows in the same memory.
    const byOwner = new Int32Array(ids.length)
    for (let at = 0; at < ids.length; at++) byOwner[at] = ids[rows[at]]
    for (let owner = 0; owner < peers; owner++) {
      if (owner === worker || starts[owner] === starts[owner + 1]) continue
      const foreign = byOwner.subarray(starts[owner], starts[owner + 1])
      packer.addAll(owner, table.keysAt(foreign), foreign, start)
      table.removeAll(foreign)
    }
  }

  private owns(id: number): boolean {
    const { peers, worker } = this.parts.context
    return peers === 1 || ownerOf(this.table, id, peers) === worker
  }

  private paneToFill(time: number, timestamp: number): Pane {
    const { grid, sweep } = this
    if (!isTime(time) || grid.paneEnd(time) <= timestamp) throw badTime(time, timestamp)
    // Only a resumed run can have a timestamp that is behind the windows that it has closed.
    if (sweep !== undefined && grid.firstWindow(time) < sweep.next) {
      throw badTime(time, sweep.next - grid.slide + grid.size)
    }
    const pane = this.paneAt(grid.paneStart(time))
    if (this.finder.areKeysOwn) return pane
    if (!pane.isUnshipped && this.parts.context.peers > 1) this.unshipped.insert(pane.start, pane)
    pane.isUnshipped = true
    return pane
  }

  private paneAt(start: number): Pane {
    const { ahead } = this
    const found = start <= ahead.latest ? ahead.from(start) : undefined
    if (found?.time === start) return found.value
    const pane = new Pane(this.table.section(start), this.grid.paneEnd(start))
    ahead.insert(start, pane)
    return pane
  }
}
