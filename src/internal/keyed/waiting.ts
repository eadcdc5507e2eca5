import * as Schema from "effect/Schema"
import type { Context } from "../../Operator.ts"
import { Heap } from "../window/heap.ts"
import type { Batch, Side } from "./batch.ts"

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

/** Calls `f` for each record, and releases the batch. */
export const forEachEvent = (batch: Batch, f: (event: Event) => void): void => {
  const { keys, times } = batch
  // Adding zero turns -0 into 0, which ties with it.
  batch.records().forEach((record, i) => f({ key: keys[i], time: times[i] + 0, record }))
  batch.release()
}

/** Records that wait for the frontier to pass them, as declared state. */
export const waiting = (context: Context<number>, name: string, side: Side): Heap<Event> => {
  const heap = new Heap<Event>()
  context.state<Event>({
    name,
    schema: Schema.Struct(eventFields(side)),
    placement: { key: "key" },
    save: () => heap.all,
    restore: (events) => events.forEach((event) => heap.push(event.time, event))
  })
  return heap
}

export const enqueue = (heap: Heap<Event>, batch: Batch): void =>
  forEachEvent(batch, (event) => heap.push(event.time, event))
