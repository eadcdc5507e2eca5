/** Moves an overlapping window over panes, keeping for each key the queue of its entries that the window covers. */
import type * as Aggregate from "../../../Aggregate.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import type { Grid } from "../record/index.ts"
import { Queue, Queues } from "./queues.ts"
import type { Parts } from "./store.ts"

/** A pane, or some of its entries. Neither changes once the window has reached it. */
export interface Swept {
  readonly start: number
  ids(): ArrayLike<number>
  /** The window has left it behind. */
  drop(): void
}

/** What a sweep reads entries from. */
export interface Source {
  readonly accumulators: Aggregate.Table<unknown>
  keyAt(id: number): unknown
}

class KeyQueue extends Queue {
  declare readonly key: unknown
  /** Where it is among the live ones. */
  position: number = 0
  /** The start of the latest pane that it has to give rows for. */
  wantedAt: number = -Infinity

  constructor(key: unknown) {
    super()
    this.key = key
  }
}

export class Sweep {
  /** Every window that starts before this has been emitted. */
  next: number = -Infinity
  /** The panes that the last window covered and the next one does too. */
  readonly inside: Operator.OrderedIndex<Swept> = Operator.orderedIndex()
  private readonly grid: Grid
  private readonly parts: Parts
  private readonly source: Source
  /** For early results: only windows that cover one of these entries give a row for its key. */
  private readonly changed: ReadonlySet<number> | undefined
  private readonly queues: Queues
  private readonly keys: Key.Index<unknown>
  /** The queues that are not empty: by the id of their key, by each of their entries, and in a list. */
  private readonly byKey: Array<KeyQueue | undefined> = []
  private readonly byEntry: Array<KeyQueue | undefined> = []
  private readonly live: Array<KeyQueue> = []

  constructor(grid: Grid, parts: Parts, source: Source, changed?: ReadonlySet<number>) {
    this.grid = grid
    this.parts = parts
    this.source = source
    this.changed = changed
    this.queues = new Queues(parts.grouping.plan, source.accumulators)
    this.keys = Key.index(parts.grouping.keySchema)
  }

  /** Emits the windows that end by the frontier, taking panes from `ahead` as it reaches them. */
  *run(
    ahead: Operator.OrderedIndex<Swept>,
    frontier: number,
    sessionAt: (start: number) => Operator.Session<unknown, unknown>
  ): Operator.Work {
    const { grid, inside, live, parts: { slicer } } = this
    while (inside.size > 0 || ahead.size > 0) {
      const start = inside.size > 0 ? this.next : Math.max(this.next, grid.firstWindow(ahead.earliest))
      const end = start + grid.size
      if (end > frontier) return
      while (ahead.earliest < end) {
        const pane = ahead.shift()
        const ids = pane.ids()
        yield* slicer.each(ids, (id) => this.enter(id, pane.start))
        if (ids.length > 0) inside.insert(pane.start, pane)
        else pane.drop()
      }
      yield* slicer.each(live, this.emitter({ start, end, final: this.changed === undefined }, sessionAt(start)))
      this.next = start + grid.slide
      while (inside.earliest < this.next) {
        const pane = inside.shift()
        yield* slicer.each(pane.ids(), this.leave)
        pane.drop()
      }
    }
  }

  private emitter(
    header: { readonly start: number; readonly end: number; readonly final: boolean },
    session: Operator.Session<unknown, unknown>
  ): (queue: KeyQueue) => void {
    const { parts: { grouping: { hasZones, row } }, queues, source } = this
    return (queue) => {
      if (queue.wantedAt < header.start) return
      // The queue's own key may have the zone of a record from before the window.
      const key = hasZones ? source.keyAt(queue.last) : queue.key
      if (queue.length === 1) session.give(row(key, source.accumulators, queue.first, header))
      else session.give(row(key, queues.totals, queues.total(queue), header))
    }
  }

  private enter(id: number, start: number): void {
    const { byEntry, byKey, changed, keys, live } = this
    const key = this.source.keyAt(id)
    const queue = byKey[keys.intern(key)] ??= new KeyQueue(key)
    if (queue.length === 0) queue.position = live.push(queue) - 1
    if (changed === undefined || changed.has(id)) queue.wantedAt = start
    while (byEntry.length < id) byEntry.push(undefined)
    byEntry[id] = queue
    this.queues.push(queue, id)
  }

  private readonly leave = (id: number): void => {
    const queue = this.byEntry[id]!
    this.byEntry[id] = undefined
    this.queues.shift(queue)
    if (queue.length > 0) return
    this.byKey[this.keys.remove(queue.key)] = undefined
    const last = this.live.pop()!
    if (last !== queue) this.live[last.position = queue.position] = last
  }
}
