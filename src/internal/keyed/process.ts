/** Takes records and timers in one order, whatever order they came in: by time, timers first, and then by value. */
import * as Effect from "effect/Effect"
import * as Exchange from "../../Exchange.ts"
import type * as Key from "../../Key.ts"
import * as Operator from "../../Operator.ts"
import * as Value from "../../Value.ts"
import { columnOf } from "../aggregate/column.ts"
import type { Heap } from "../window/heap.ts"
import { timeOf } from "../window/stages.ts"
import { type AnyStream, checkedTime, Loans, readerOf, type Side } from "./batch.ts"
import { type Behaviour, Cells } from "./cells.ts"
import { drive, type Emit, Pace, type Work } from "./drive.ts"
import { enqueue, type Event, waiting } from "./waiting.ts"

const run = function*(
  cells: Cells,
  events: Heap<Event>,
  order: (a: Event, b: Event) => number,
  frontier: number
): Work {
  const pace = new Pace()
  while (events.earliest < frontier) {
    const time = events.earliest
    const tied = [events.pop()]
    while (events.earliest === time) tied.push(events.pop())
    for (const event of tied.length > 1 ? tied.sort(order) : tied) {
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
    self,
    { name, contract: Exchange.byKey(side.key as Key.Key<unknown>), output: format },
    ({ context, input, output }) =>
      Effect.map(Loans.make, (loans) => {
        const read = readerOf(side, input, loans)
        const cells = new Cells(behaviour, context)
        const events = waiting(context, "waiting", side)
        return drive(context, output, side.timeOf === undefined, (emit) => {
          cells.emit = guarded(emit)
          input.forEach((message) => enqueue(events, read(message)))
          return run(cells, events, order, timeOf(input))
        })
      })
  )
}
