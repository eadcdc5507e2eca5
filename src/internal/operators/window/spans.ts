/** Accumulators that also know the stretch of time that their records cover. */
import * as Schema from "effect/Schema"
import type * as Aggregate from "../../../Aggregate.ts"
import type * as Operator from "../../../Operator.ts"
import { type Grouping, tableOptions } from "../aggregate/index.ts"

/** The state of each aggregate by its name, beside the bounds. Rows have those fields too, so no name can clash. */
export interface Span {
  readonly start: number
  readonly end: number
}

export class Spans implements Operator.Accumulators<Span> {
  readonly aggregates: Aggregate.Table<unknown>
  readonly starts: Array<number> = []
  readonly ends: Array<number> = []
  /** For a table of these. */
  readonly options: Omit<Operator.TableOptions<unknown, Span>, "name">

  constructor(grouping: Grouping) {
    const options = tableOptions(grouping)
    const { fields } = grouping.plan.partial as Schema.Struct<{}>
    const value = Schema.Struct({ ...fields, start: Schema.Number, end: Schema.Number })
    this.aggregates = options.accumulators
    this.options = { ...options, value, accumulators: this }
  }

  reserve(limit: number): void {
    this.aggregates.reserve(limit)
    while (this.starts.length < limit) {
      this.starts.push(Infinity)
      this.ends.push(-Infinity)
    }
  }

  partial(id: number): Span {
    return Object.assign(this.aggregates.partial(id) as object, { start: this.starts[id], end: this.ends[id] })
  }

  mergePartial(id: number, span: Span): void {
    this.aggregates.mergePartial(id, span)
    this.widen(id, span.start, span.end)
  }

  reset(id: number): void {
    this.aggregates.reset(id)
    this.starts[id] = Infinity
    this.ends[id] = -Infinity
  }

  widen(id: number, start: number, end: number): void {
    if (start < this.starts[id]) this.starts[id] = start
    if (end > this.ends[id]) this.ends[id] = end
  }
}
