/** Works through an arrangement's deliveries a little at a time, so that a huge result waits for its readers. */
import * as Operator from "../../../Operator.ts"
import type { Arranged } from "./arrange.ts"
import type { Batch } from "./batch.ts"
import type { Delivery, Reader } from "./reader.ts"
import { type AnyCollection, type AnyUpdate, formatOf } from "./update.ts"

type Context = Operator.Context<unknown>
type Output = Operator.Output<AnyUpdate, unknown, unknown>

/** Updates on their way out, by time. Sending them as they come would make a message at each change of time. */
export class Outbox {
  private readonly context: Context
  private readonly output: Output
  /** Sorted by time. */
  private readonly parcels: Array<{ readonly time: unknown; readonly updates: Array<AnyUpdate> }> = []

  constructor(context: Context, output: Output) {
    this.context = context
    this.output = output
  }

  at(time: unknown): Array<AnyUpdate> {
    const { context: { timestamp }, parcels } = this
    let low = 0
    for (let high = parcels.length; low < high;) {
      const middle = (low + high) >>> 1
      const order = parcels[middle].time === time ? 0 : timestamp.compare(parcels[middle].time, time)
      if (order === 0) return parcels[middle].updates
      if (order < 0) low = middle + 1
      else high = middle
    }
    const parcel = { time, updates: [] }
    if (low === parcels.length) parcels.push(parcel)
    else parcels.splice(low, 0, parcel)
    return parcel.updates
  }

  flush(permit: Operator.Permit<unknown>): void {
    const { output, parcels } = this
    for (const { time, updates } of parcels) output.session(permit, time).giveAll(updates)
    while (parcels.length > 0) parcels.pop()
  }
}

/** Does a bounded amount of work from this row on, and gives the row to go on from. */
export type Visit = (batch: Batch, row: number, outbox: Outbox) => number

/** Rows and results that a visit may get through. */
export const visitSize = 1024

export class Scan {
  /** The right to send what is left of a message, if it had to stop part way. */
  unfinished: Operator.Capability<unknown> | undefined = undefined
  private readonly context: Context
  private readonly input: Operator.Input<Delivery, unknown, unknown>
  private readonly output: Output
  private readonly reader: Reader
  private readonly visit: Visit
  private readonly outbox: Outbox
  private deliveries: ReadonlyArray<Delivery> = []
  private delivery: number = 0
  private batch: number = 0
  private row: number = 0

  constructor(context: Context, input: Scan["input"], output: Output, reader: Reader, visit: Visit) {
    this.context = context
    this.input = input
    this.output = output
    this.reader = reader
    this.visit = visit
    this.outbox = new Outbox(context, output)
  }

  /** False if it stopped in the middle of a message. It has then asked to be run again. */
  run(): boolean {
    if (this.unfinished !== undefined) {
      if (!this.advance(this.unfinished)) return false
      this.unfinished.drop()
      this.unfinished = undefined
    }
    for (let message = this.input.next(); message !== undefined; message = this.input.next()) {
      this.deliveries = message.records
      if (this.advance(message)) continue
      this.deliveries = this.deliveries.slice()
      this.unfinished = this.output.retain(message)
      return false
    }
    return true
  }

  private advance(permit: Operator.Permit<unknown>): boolean {
    const { context, deliveries, outbox, reader } = this
    for (; this.delivery < deliveries.length; this.delivery++, this.batch = 0) {
      const batches = reader.open(deliveries[this.delivery])
      for (; this.batch < batches.length; this.batch++, this.row = 0) {
        const batch = batches[this.batch]
        while (this.row < batch.length) {
          this.row = this.visit(batch, this.row, outbox)
          outbox.flush(permit)
          if (this.row < batch.length && context.shouldYield()) {
            context.activate()
            return false
          }
        }
      }
      reader.acknowledge()
    }
    this.deliveries = none
    this.delivery = 0
    return true
  }
}

const none: ReadonlyArray<never> = []

/** The updates that an arrangement holds. */
export const flatten = (self: Arranged): AnyCollection =>
  Operator.unary(
    self.stream,
    { name: "toCollection", stateless: true, output: formatOf(self.origin.record) },
    ({ context, input, output }) => {
      const reader = self.reader(context, () => none)
      const { read } = reader.trace.layout
      const scan = new Scan(context, input, output, reader, (batch, start, outbox) => {
        const end = Math.min(batch.length, start + visitSize)
        for (let row = start; row < end; row++) {
          outbox.at(reader.lift(batch.times[batch.stamps[row]])).push([read(batch, row), batch.numbers[row]])
        }
        return end
      })
      return () => void scan.run()
    }
  )
