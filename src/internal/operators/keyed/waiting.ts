import * as Schema from "effect/Schema"
import type { Context } from "../../../Operator.ts"
import { Backlog } from "./backlog.ts"
import { type Batch, batchesOf, type Side } from "./batch.ts"

/** A record, as operators that go by event time hold it. */
export interface Event {
  readonly key: unknown
  readonly time: number
  readonly record: unknown
}

export const eventFields = (side: Side): { readonly [Name in keyof Event]: Schema.Schema<Event[Name]> } => ({
  key: side.keySchema,
  time: Schema.Number,
  record: side.schema
})

/** Adding zero turns -0 into 0, which ties with it. */
export const eventAt = (batch: Batch, row: number): Event => ({
  key: batch.keys[row],
  time: batch.times[row] + 0,
  record: batch.recordAt(row)
})

/** Records that wait for the frontier to pass them, as declared state. */
export class Waiting extends Backlog<Batch> {
  private readonly side: Side

  constructor(context: Context<number>, name: string, side: Side) {
    super()
    this.side = side
    context.state<Event>({
      name,
      schema: Schema.Struct(eventFields(side)),
      placement: { key: "key" },
      save: () => this.map(eventAt),
      restore: (events) => batchesOf(side, events).forEach(([batch]) => this.push(batch))
    })
  }

  override push(batch: Batch): void {
    super.push(batch)
    const events = this.takeSmall(eventAt, (small) => small.release())
    for (const [merged] of batchesOf(this.side, events)) super.push(merged)
  }

  /** The earliest. */
  take(): Event {
    const row = this.pop()
    const event = eventAt(this.run, row)
    if (this.remaining === 0) this.run.release()
    return event
  }
}
