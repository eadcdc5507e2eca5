/** The open spans of `Join.during`, in arrays. A span's id is its group, and each key's are linked in order of start. */
import type * as Schema from "effect/Schema"
import type * as Aggregate from "../../../Aggregate.ts"
import * as Key from "../../../Key.ts"
import { gatherF64, gatherValues } from "../../container/gather.ts"
import { Accumulators } from "../aggregate/accumulators.ts"

/** A batch of right records. */
export interface Vectors {
  readonly keys: ArrayLike<unknown>
  readonly times: Float64Array
  readonly columns: Aggregate.Batch
}

const none = -1
const gatheredAtOnce = 1024

const extended = <A extends Float64Array | Int32Array>(old: A, larger: A): A => {
  larger.set(old)
  return larger
}

export class Spans {
  readonly accumulators: Accumulators
  /** By span. */
  starts: Float64Array = new Float64Array(0)
  ends: Float64Array = new Float64Array(0)
  /** 1 once it has a right record. */
  filled: Int32Array = new Int32Array(0)
  private owners: Int32Array = new Int32Array(0)
  private later: Int32Array = new Int32Array(0)
  private earlier: Int32Array = new Int32Array(0)
  /** By the id of each key, of which there are no more than spans. */
  private firsts: Int32Array = new Int32Array(0)
  private lasts: Int32Array = new Int32Array(0)
  private readonly keys: Key.Index<unknown>
  /** The matches that are still to be added: each one's row of the batch, and its span. */
  private readonly rows: Uint32Array = new Uint32Array(gatheredAtOnce)
  private readonly groups: Int32Array = new Int32Array(gatheredAtOnce)
  private readonly numbers: ReadonlyArray<Float64Array>

  constructor(keySchema: Schema.Schema<unknown>, plan: Aggregate.Plan<unknown, unknown>) {
    this.accumulators = new Accumulators(plan, false)
    this.keys = Key.index(keySchema)
    this.numbers = plan.columns.map(() => new Float64Array(gatheredAtOnce))
  }

  open(key: unknown, start: number, end: number): number {
    const span = this.accumulators.acquire()
    if (span === this.starts.length) this.grow(2 * span + 16)
    const id = this.keys.intern(key)
    let before = this.lasts[id]
    while (before !== none && this.starts[before] > start) before = this.earlier[before]
    const after = before === none ? this.firsts[id] : this.later[before]
    this.starts[span] = start
    this.ends[span] = end
    this.filled[span] = 0
    this.owners[span] = id
    this.link(id, before, span)
    this.link(id, span, after)
    return span
  }

  free(span: number): void {
    const id = this.owners[span]
    this.link(id, this.earlier[span], this.later[span])
    if (this.firsts[id] === none) this.keys.remove(this.keys.keyAt(id))
    this.accumulators.release(span)
  }

  /** Adds each record whose time is in `[from, until)` to the spans that hold it. */
  add({ columns, keys, times }: Vectors, from: number, until: number): void {
    const { ends, filled, firsts, groups, later, rows, starts } = this
    const ids = this.accumulators.groupsFor(times.length)
    this.keys.findAll(keys, times.length, ids)
    let count = 0
    for (let row = 0; row < times.length; row++) {
      const time = times[row]
      if (ids[row] < 0 || time < from || time >= until) continue
      for (let span = firsts[ids[row]]; span !== none && starts[span] <= time; span = later[span]) {
        // Whether it is inside cannot be predicted, so it is counted and not branched on.
        const inside = +(time < ends[span])
        rows[count] = row
        groups[count] = span
        filled[span] |= inside
        if ((count += inside) < gatheredAtOnce) continue
        this.addGathered(columns, count)
        count = 0
      }
    }
    this.addGathered(columns, count)
  }

  private grow(size: number): void {
    for (const name of ["starts", "ends"] as const) this[name] = extended(this[name], new Float64Array(size))
    for (const name of ["filled", "owners", "later", "earlier", "firsts", "lasts"] as const) {
      this[name] = extended(this[name], new Int32Array(size).fill(none))
    }
  }

  private link(id: number, before: number, after: number): void {
    if (before === none) this.firsts[id] = after
    else this.later[before] = after
    if (after === none) this.lasts[id] = before
    else this.earlier[after] = before
  }

  private addGathered(columns: Aggregate.Batch, count: number): void {
    const { rows } = this
    const gathered = columns.map((column, at) => {
      if (!(column instanceof Float64Array)) return gatherValues(column, rows, 0, count)
      return gatherF64(column, rows, 0, count, this.numbers[at])
    })
    this.accumulators.add(this.groups, gathered, count)
  }
}
