/** Works through an arrangement's deliveries a little at a time, so that a huge result waits for its readers. */
import * as Operator from "../../../Operator.ts"
import { inSlices } from "../record/index.ts"
import type { Arranged } from "./arrange.ts"
import type { Delivery, Reader } from "./reader.ts"
import { type AnyCollection, type AnyUpdate, formatOf } from "./update.ts"
import type { UpdateBatch } from "./updateBatch.ts"

type Context = Operator.Context<unknown>
type Output = Operator.Output<AnyUpdate, unknown, unknown>

interface TimedUpdates {
  readonly time: unknown
  readonly updates: Array<AnyUpdate>
}

/** Updates on their way out. Sending them as they come would make a message at each change of time. */
export class Outbox {
  private readonly output: Output
  private readonly compare: (a: TimedUpdates, b: TimedUpdates) => number
  private lists: Array<TimedUpdates> = []

  constructor({ timestamp }: Context, output: Output) {
    this.output = output
    this.compare = (a, b) => timestamp.compare(a.time, b.time)
  }

  /** A list for updates at this time. */
  at(time: unknown): Array<AnyUpdate> {
    const { lists } = this
    if (lists.length === 0 || lists[lists.length - 1].time !== time) lists.push({ time, updates: [] })
    return lists[lists.length - 1].updates
  }

  flush(permit: Operator.Permit<unknown>): void {
    const { lists, output } = this
    if (lists.length === 0) return
    if (lists.length > 1) lists.sort(this.compare)
    for (let i = 0; i < lists.length; i++) output.session(permit, lists[i].time).giveAll(lists[i].updates)
    this.lists = []
  }
}

/** Does a bounded amount of work from this row on, and gives the row to go on from, which may be the same. */
export type Visit = (batch: UpdateBatch, row: number, outbox: Outbox) => number

/** Rows and results that a visit may get through. */
export const visitSize = 1024

export class Scan {
  /** The right to send what is left of a message that takes more than one visit. */
  unfinished: Operator.Capability<unknown> | undefined = undefined
  private readonly input: Operator.Input<never, unknown, Delivery>
  private readonly output: Output
  private readonly reader: Reader
  private readonly visit: Visit
  private readonly outbox: Outbox
  /** Those of the delivery being read, and how far it has got in them. */
  private batches: ReadonlyArray<UpdateBatch> = none
  private batch: number = 0
  private row: number = 0

  constructor(context: Context, input: Scan["input"], output: Output, reader: Reader, visit: Visit) {
    this.input = input
    this.output = output
    this.reader = reader
    this.visit = visit
    this.outbox = new Outbox(context, output)
  }

  /** Reads deliveries, and acknowledges each. False if it has stopped in the middle of one. */
  slice(): boolean {
    const { input, unfinished } = this
    if (unfinished !== undefined) {
      if (!this.advance(unfinished)) return false
      unfinished.drop()
      this.unfinished = undefined
    }
    for (let message = input.next(); message !== undefined; message = input.next()) {
      this.batches = this.reader.open(message.container)
      if (this.advance(message)) continue
      this.unfinished = this.output.retain(message)
      return false
    }
    return true
  }

  private advance(permit: Operator.Permit<unknown>): boolean {
    const { batches, outbox } = this
    for (; this.batch < batches.length; this.batch++, this.row = 0) {
      this.row = this.visit(batches[this.batch], this.row, outbox)
      outbox.flush(permit)
      if (this.row < batches[this.batch].length) return false
    }
    this.batches = none
    this.batch = 0
    this.reader.acknowledge()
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
      const reader = self.reader(context, () => [])
      const { read } = reader.trace.layout
      const scan = new Scan(context, input, output, reader, (batch, start, outbox) => {
        const end = Math.min(batch.length, start + visitSize)
        for (let row = start; row < end;) {
          const stamp = batch.stampAt(row)
          const updates = outbox.at(reader.lift(batch.times[stamp]))
          for (; row < end && batch.stampAt(row) === stamp; row++) updates.push([read(batch, row), batch.numbers[row]])
        }
        return end
      })
      return Operator.pausable(context, () => inSlices(() => scan.slice()))
    }
  )
