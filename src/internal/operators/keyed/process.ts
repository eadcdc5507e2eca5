/** Takes records and timers in one order, whatever order they came in: by time, timers first, and then by value. */
import * as Effect from "effect/Effect"
import * as Exchange from "../../../Exchange.ts"
import type * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Value from "../../../Value.ts"
import { columnOf } from "../aggregate/column.ts"
import { timeOf } from "../record/frontiers.ts"
import { type AnyStream, asRows, checkedTime, inRows, Loans, readerOf, type Side } from "./batch.ts"
import { type Behaviour, Cells } from "./cells.ts"
import { drive, type Emit, Pace, type Work } from "./drive.ts"
import { type Event, Waiting } from "./waiting.ts"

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

type Order = (a: Event, b: Event) => number

const takeTied = (events: Waiting, first: Event, order: Order): Array<Event> => {
  const tied = [first]
  while (events.earliest === first.time) tied.push(events.take())
  return sorted(tied, order)
}

/** Applies records until a timer is due, or many tie, or it is time to pause. It gives any that are taken but left. */
const applyRun = (cells: Cells, events: Waiting, order: Order, frontier: number): ReadonlyArray<Event> => {
  for (let left = 1024; left > 0 && events.earliest < frontier; left--) {
    const event = events.take()
    if (events.earliest !== event.time && !cells.isDue(event.time)) {
      cells.apply(event)
      continue
    }
    const tied = takeTied(events, event, order)
    let at = 0
    for (; at < tied.length && at < left && !cells.isDue(event.time); at++) cells.apply(tied[at])
    if (at < tied.length) return tied.slice(at)
  }
  return []
}

const run = function*(cells: Cells, events: Waiting, order: Order, frontier: number): Work {
  const pace = new Pace()
  while (events.earliest < frontier) {
    const left = applyRun(cells, events, order, frontier)
    for (const event of left) {
      while (cells.isDue(event.time)) {
        cells.fire()
        if (pace.isDue()) yield
      }
      cells.apply(event)
      if (pace.isDue()) yield
    }
    if (left.length === 0 || pace.isDue(16)) yield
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
        const events = new Waiting(context, "waiting", side)
        context.reportSize(() => cells.size + events.size)
        return drive(context, output, { exact: side.timeOf === undefined, checked: true }, (emit) => {
          cells.emit = guarded(emit)
          input.forEach((message) => events.push(read(message)))
          return run(cells, events, order, timeOf(input))
        })
      })
  )
}
