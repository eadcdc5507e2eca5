/** Takes records and timers in one order, whatever order they came in: by time, timers first, and then by value. */
import * as Exchange from "../../../Exchange.ts"
import * as Operator from "../../../Operator.ts"
import { exactOrderOf, shapeOf } from "../../value/index.ts"
import { columnOf } from "../aggregate/index.ts"
import {
  asRows,
  drive,
  type Emit,
  eventTimeOf,
  exactOnDemand,
  formerRecords,
  type Holding,
  inRows,
  type KeyedRecord,
  millisGetter,
  readerOf,
  type TimedStream,
  timeOf,
  WaitingRecords
} from "../record/index.ts"
import { allTied, type Order, someTied } from "./ties.ts"

/** What an operator does with records and timers, once they are in order. */
export interface KeyedLogic {
  emit: Emit
  /** No record is left. */
  ended: boolean
  /** Whether a timer may be due by this time. */
  isDue(time: number): boolean
  /** Takes the earliest timer. */
  fire(): void
  apply(record: KeyedRecord): void
}

class Sequencer {
  private readonly logic: KeyedLogic
  private readonly waiting: WaitingRecords
  private readonly order: Order
  private readonly pace: Operator.Pace
  /** The records of one time that have been taken, and how many of them have been applied. */
  private tied: ReadonlyArray<KeyedRecord> = []
  private applied: number = 0

  constructor(logic: KeyedLogic, waiting: WaitingRecords, order: Order, pace: Operator.Pace) {
    this.logic = logic
    this.waiting = waiting
    this.order = order
    this.pace = pace
  }

  *run(frontier: number): Operator.Work<number> {
    const { logic, order, pace, waiting } = this
    while (!this.applyBefore(frontier)) {
      if (this.hasMoreTied) this.tied = yield* allTied(this.tied, waiting, order)
      yield
    }
    this.tied = []
    logic.ended = frontier === Infinity
    while (logic.isDue(frontier)) {
      logic.fire()
      if (pace.isDue()) yield
    }
    return frontier
  }

  /** False if it stopped to offer a pause. */
  private applyBefore(frontier: number): boolean {
    const { logic, pace, waiting } = this
    do {
      const isTied = this.applied < this.tied.length
      const time = isTied ? this.tied[0].time : waiting.earliest
      if (time >= frontier) return true
      if (logic.isDue(time)) logic.fire()
      else if (isTied) logic.apply(this.tied[this.applied++])
      else {
        const first = waiting.take()
        if (waiting.earliest !== time) logic.apply(first)
        else {
          this.tied = someTied(first, waiting, this.order)
          this.applied = 0
          if (this.hasMoreTied) return false
        }
      }
    } while (!pace.isDue())
    return false
  }

  private get hasMoreTied(): boolean {
    return this.applied < this.tied.length && this.waiting.earliest === this.tied[0].time
  }
}

/** Refuses a result whose event time is before its cause, as the frontier may have passed that. */
const guard = ({ eventTime, schema }: Operator.OutputFormat<unknown>): (emit: Emit) => Emit => {
  if (eventTime === undefined) return (emit) => emit
  const get = millisGetter(schema, eventTime, columnOf(eventTime, { schema }).get)
  return (emit) => (time, record) => {
    const own = eventTimeOf(get(record))
    if (own < time) throw new Error(`a result's "${eventTime}" is ${own}, which is before its cell's time, ${time}`)
    emit(time, record)
  }
}

export const inOrder = (
  self: TimedStream,
  { input: timed, meaning, name }: Holding,
  format: Operator.OutputFormat<unknown>,
  make: (context: Operator.Context<number>) => KeyedLogic
): TimedStream => {
  const guarded = guard(format)
  const byValue = exactOrderOf(shapeOf(self.schema))
  const rows = inRows(self)
  return exactOnDemand((exact) =>
    Operator.unary(
      rows,
      { name, contract: Exchange.byKey(timed.key), output: asRows(format) },
      ({ context, input, output }) => {
        const [read, logic] = [readerOf(timed, input), make(context)]
        const waiting = new WaitingRecords(context, { name: "records", input: timed, meaning })
        const sequencer = new Sequencer(logic, waiting, (a, b) => byValue(a.record, b.record), Operator.pace(context))
        formerRecords(context, { name: "waiting", input: timed }, {}, (batch) => waiting.push(batch))
        return drive(context, output, { exact: exact || timed.timeOf === undefined, checked: true }, (emit) => {
          logic.emit = guarded(emit)
          input.forEach((message) => waiting.push(read(message)))
          return sequencer.run(timeOf(input))
        })
      }
    )
  )
}
