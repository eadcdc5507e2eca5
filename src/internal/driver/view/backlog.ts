import * as Latch from "effect/Latch"
import type { Order } from "effect/Order"
import type * as Schema from "effect/Schema"
import { type Changes, Tally } from "./tally.ts"

/** What one reader of `changes` has yet to read. */
export class Backlog {
  /** Open when there may be something to take. */
  readonly news: Latch.Latch = Latch.makeUnsafe()
  private readonly schema: Schema.Schema<unknown>
  private readonly order: Order<unknown>
  private readonly limit: number
  private readonly recent: Array<Changes>
  /** All that came before `recent`. */
  private overdue: Tally | undefined = undefined

  constructor(schema: Schema.Schema<unknown>, order: Order<unknown>, limit: number, first: Array<Changes>) {
    this.schema = schema
    this.order = order
    this.limit = limit
    this.recent = first
  }

  /** Only what was left unread is summed, so a reader that keeps up sees every time, however many complete at once. */
  offer(epochs: ReadonlyArray<Changes>): void {
    const { limit, recent } = this
    for (const epoch of recent.splice(0, Math.max(0, recent.length - limit))) {
      ;(this.overdue ??= Tally.make(this.schema)).add(epoch)
    }
    for (const epoch of epochs) recent.push(epoch)
  }

  take(): Array<Changes> {
    const epochs = asEpochs(this.overdue, this.order).concat(this.recent.splice(0))
    this.overdue = undefined
    this.news.closeUnsafe()
    return epochs
  }
}

/** One epoch, or none if all has cancelled. */
export const asEpochs = (tally: Tally | undefined, order: Order<unknown>): Array<Changes> =>
  tally === undefined || tally.size === 0 ? [] : [{ time: tally.time, records: tally.entries(order) }]
