/** How many copies there are of each record that a table or an index has numbered. */
import * as Schema from "effect/Schema"
import type * as Operator from "../../../Operator.ts"
import { footprint, withRoom } from "../../state/index.ts"
import { type Comparer, exactOrderOf, hasForms, type Rebuild, shapeOf, tidyOf } from "../../value/index.ts"
import { type AnySchema, checkDiff } from "./update.ts"

export interface Counted {
  readonly count: number
  readonly form?: unknown
}

/**
 * An index has each record in canonical form, which loses a decimal's scale. So where equal records can look different,
 * this keeps the least form that was inserted, whatever the order in which they came.
 */
export class Counts implements Operator.Accumulators<Counted> {
  readonly schema: Schema.Schema<Counted>
  private counts: Float64Array = new Float64Array(0)
  private readonly forms: Array<unknown> | undefined
  private readonly order: Comparer
  private readonly tidy: Rebuild

  constructor(record: AnySchema) {
    const shape = shapeOf(record)
    this.forms = hasForms(shape) ? [] : undefined
    this.order = exactOrderOf(shape)
    this.tidy = tidyOf(shape)
    this.schema = Schema.Struct({ count: Schema.Int, ...this.forms && { form: Schema.optionalKey(record) } })
  }

  countAt(id: number): number {
    return this.counts[id]
  }

  /** `canonical` is the record as the index has it. */
  recordAt(id: number, canonical: unknown): unknown {
    return this.forms?.[id] ?? canonical
  }

  /** Gives the new count. */
  add(id: number, record: unknown, diff: number): number {
    const { counts, forms } = this
    if (forms !== undefined && record !== undefined) {
      const isBetter = counts[id] === 0 || forms[id] === undefined || (diff > 0 && this.order(record, forms[id]) < 0)
      if (isBetter) forms[id] = this.tidy(record)
    }
    return counts[id] = checkDiff(counts[id] + checkDiff(diff))
  }

  reserve(limit: number): void {
    if (limit > this.counts.length) this.counts = withRoom(this.counts, limit)
    while (this.forms !== undefined && this.forms.length < limit) this.forms.push(undefined)
  }

  partial(id: number): Counted {
    const [count, form] = [this.counts[id], this.forms?.[id]]
    return form === undefined ? { count } : { count, form }
  }

  mergePartial(id: number, { count, form }: Counted): void {
    this.add(id, form, count)
  }

  reset(id: number): void {
    this.counts[id] = 0
    if (this.forms !== undefined) this.forms[id] = undefined
  }

  bytesAt(id: number): number {
    return this.forms === undefined ? 8 : 8 + footprint(this.forms[id])
  }
}
