import * as Schema from "effect/Schema"
import type { Context } from "../../Operator.ts"
import { Agenda } from "./agenda.ts"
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

/** Records that wait for the frontier to pass them, as declared state. */
export const waiting = (context: Context<number>, name: string, side: Side): Agenda<Event> => {
  const agenda = new Agenda<Event>()
  context.state<Event>({
    name,
    schema: Schema.Struct(eventFields(side)),
    placement: { key: "key" },
    save: () => agenda.all(),
    restore: (events) => events.forEach((event) => agenda.push(event))
  })
  return agenda
}

export const enqueue = (agenda: Agenda<Event>, batch: Batch): void => {
  const [{ keys, times }, records] = [batch, batch.records()]
  // Adding zero turns -0 into 0, which ties with it.
  for (let i = 0; i < records.length; i++) agenda.push({ key: keys[i], time: times[i] + 0, record: records[i] })
  batch.release()
}
