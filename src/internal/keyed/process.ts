/** Takes records and timers in one order, whatever order they came in: by time, timers first, and then by value. */
import * as Effect from "effect/Effect"
import * as Exchange from "../../Exchange.ts"
import type * as Key from "../../Key.ts"
import * as Operator from "../../Operator.ts"
import * as Value from "../../Value.ts"
import { columnOf } from "../aggregate/column.ts"
import { timeOf } from "../window/stages.ts"
import type { Agenda } from "./agenda.ts"
import { type AnyStream, asRows, checkedTime, inRows, Loans, readerOf, type Side } from "./batch.ts"
import { type Behaviour, Cells } from "./cells.ts"
import { drive, type Emit, Pace, type Work } from "./drive.ts"
import { enqueue, type Event, waiting } from "./waiting.ts"

/** Ties are mostly few, and `sort` has a cost of its own that is far more than theirs. */
const sorted = (events: Array<Event>, order: (a: Event, b: Event) => number): Array<Event> => {
  if (events.length > 8) return events.sort(order)
  for (let i = 1; i < events.length; i++) {
    const event = events[i]
    let at = i
    for (; at > 0 && order(events[at - 1], event) > 0; at--) events[at] = events[at - 1]
    events[at] = event
  }
  return events
}

const run = function*(
  cells: Cells,
  events: Agenda<Event>,
  order: (a: Event, b: Event) => number,
  frontier: number
): Work {
  const pace = new Pace()
  while (events.earliest < frontier) {
    const time = events.earliest
    const tied = [events.pop()]
    while (events.earliest === time) tied.push(events.pop())
    for (const event of sorted(tied, order)) {
      while (cells.isDue(time)) {
        cells.fire()
        if (pace.isDue()) yield
      }
      cells.apply(event)
      if (pace.isDue()) yield
    }
  }
  cells.ended = frontier === Infinity
  while (cells.isDue(frontier)) {
    cells.fire()
    if (pace.isDue()) yield
  }
  return frontier
}

/** Refuses a result whose event time is before its cause, as the frontier may have passed that. */
const guard = ({ eventTime, schema }: Operator.OutputFormat<unknown>): (emit: Emit) => Emit => {
  if (eventTime === undefined) return (emit) => emit
  const { get } = columnOf(eventTime, { schema })
  return (emit) => (time, record) => {
    const own = checkedTime(get(record))
    if (own < time) throw new Error(`a result's "${eventTime}" is ${own}, which is before its cell's time, ${time}`)
    emit(time, record)
  }
}

export const processed = (
  self: AnyStream,
  name: string,
  side: Side,
  format: Operator.OutputFormat<unknown>,
  behaviour: Behaviour
): AnyStream => {
  const guarded = guard(format)
  const byValue = Value.order(self.schema)
  const order = (a: Event, b: Event): number => byValue(a.record, b.record)
  return Operator.unary(
    inRows(self),
    { name, contract: Exchange.byKey(side.key as Key.Key<unknown>), output: asRows(format) },
    ({ context, input, output }) =>
      Effect.map(Loans.make, (loans) => {
        const read = readerOf(side, input, loans)
        const cells = new Cells(behaviour, context)
        const events = waiting(context, "waiting", side)
        context.reportSize(() => cells.size + events.size)
        return drive(context, output, side.timeOf === undefined, (emit) => {
          cells.emit = guarded(emit)
          input.forEach((message) => enqueue(events, read(message)))
          return run(cells, events, order, timeOf(input))
        })
      })
  )
}
