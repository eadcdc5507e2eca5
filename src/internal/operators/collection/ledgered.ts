/**
 * State by key, for totally ordered times. Only the present matters there, so no history is kept: a time's input is
 * applied to a ledger, and each group that it touched gives the difference between its rows before and after.
 */
import * as Schema from "effect/Schema"
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import * as Operator from "../../../Operator.ts"
import * as Value from "../../../Value.ts"
import type { Stream } from "../../engine/graph/index.ts"
import { Fifo } from "../../engine/runtime/index.ts"
import { whenCaughtUp } from "./backpressure.ts"
import { formerLedger } from "./formerLedger.ts"
import { type Ledger, type LedgerOptions, type Pair, type Touch, Touched } from "./ledger.ts"
import { type KeyReader, keyReaderOf } from "./loops.ts"
import { type AnyCollection, type AnyUpdate, formatOf, keyOfFirst, updateSchema } from "./update.ts"

export const ledgered = <I extends Pair, S>(
  self: Stream<I, unknown, unknown, unknown>,
  options: LedgerOptions<I, S>
): AnyCollection => {
  const { container, grouping, name, output } = options
  const readKeys = keyReaderOf(grouping)
  return Operator.unary(
    self,
    { name, contract: Exchange.byKey<I>(keyOfFirst(grouping)), output: { ...formatOf(output), container } },
    (ports) => new LedgerOperator(options, self.schema!, readKeys, ports).logic()
  )
}

type Ports<I> = Operator.UnaryPorts<I, unknown, AnyUpdate, unknown, unknown>

/** A time's input, which waits until every earlier time is done. */
type Waiting<I> = Fifo<{ readonly inputs: ReadonlyArray<I>; readonly held: Operator.HeldRows }>

const noneWaiting = <I>(): Waiting<I> => new Fifo()

interface WaitingRow<I> {
  readonly time: unknown
  readonly input: I
  /** Of upserts to one key, the last wins. */
  readonly sequence: number
}

class LedgerOperator<I extends Pair, S> {
  private readonly ports: Ports<I>
  private readonly readKeys: KeyReader
  private readonly ledger: Ledger<I, S>
  private readonly touched: Touched<I>
  private readonly pending: Operator.Notificator<unknown, Waiting<I>>
  private readonly waitingRows: Operator.Batches<WaitingRow<I>>
  private readonly keys: Array<unknown> = []
  private groups: Int32Array = new Int32Array(16)
  private sequence: number = 0
  /** Of the time that the ledger has moved on to. */
  private open: Waiting<I> | undefined = undefined
  /** For changes that a restore has made, until there is a time to send them at. */
  private restored: Operator.Capability<unknown> | undefined = undefined

  constructor(options: LedgerOptions<I, S>, input: Schema.Schema<I>, readKeys: KeyReader, ports: Ports<I>) {
    const { aggregates, grouping: { get, meaning: keyMeaning, schema: key }, output } = options
    const { context } = ports
    const time = context.timestamp.schema
    const touches: Array<Touch> = []
    const rows: Array<WaitingRow<I>> = []
    const waiting = { placement: { key: Key.make((row: { readonly input: I }) => get(row.input[0]), key) } }
    this.ports = ports
    this.readKeys = readKeys
    this.pending = Operator.notificator(context, [ports.input], ports.output, noneWaiting<I>)
    this.ledger = options.ledger(context, {
      name: "ledger",
      meaning: { ...options.meaning, key: keyMeaning },
      aggregates
    })
    this.touched = new Touched(
      this.ledger,
      Value.order(output),
      context.batches<Touch>({
        name: "changed groups",
        schema: Schema.Struct({
          key,
          time: Schema.UndefinedOr(time),
          before: Schema.Array(updateSchema(output))
        }),
        placement: { key: "key" },
        restore: (saved) => saved.forEach((touch) => touches.push(touch))
      })
    )
    this.waitingRows = context.batches<WaitingRow<I>>({
      ...waiting,
      name: "later input",
      schema: Schema.Struct({ time, input, sequence: Schema.Int }),
      restore: (saved) => saved.forEach((row) => rows.push(row))
    })
    context.formerState({
      ...waiting,
      name: "waiting",
      schema: Schema.Struct({ time, input }),
      restore: (saved) => saved.forEach((row, sequence) => rows.push({ ...row, sequence }))
    })
    const formerTouches = formerLedger(context, options, this.ledger)
    context.onRestored(() => this.resume([...touches.splice(0), ...formerTouches()], rows.splice(0)))
    context.reportSize(() => this.ledger.size)
  }

  logic(): Operator.Logic {
    return whenCaughtUp(this.pending, this.close, () => this.read())
  }

  private read(): void {
    const { pending, ports: { context: { timestamp }, input } } = this
    if (this.restored !== undefined) this.scheduleRestored(this.restored)
    for (let message = input.next(); message !== undefined; message = input.next()) {
      const { time } = message
      const waiting = pending.at(message)
      const isEarliest = pending.size === 1 || pending.first()!.state === waiting
      if (isEarliest && timestamp.compare(input.frontier.elements[0], time) === 0) this.open = waiting
      if (waiting === this.open) {
        while (waiting.size > 0) this.applyFirst(waiting, time)
        this.apply(message.records, time)
      } else this.wait(waiting, message.records.slice(), time)
    }
  }

  private apply(inputs: ReadonlyArray<I>, time: unknown): void {
    const { keys, ledger } = this
    if (this.groups.length < inputs.length) this.groups = new Int32Array(2 * inputs.length)
    this.readKeys(inputs, keys)
    ledger.groups.addAll(keys, inputs.length, this.groups)
    this.touched.touch(this.groups, inputs.length, time)
    ledger.add(this.groups, inputs)
  }

  private wait(waiting: Waiting<I>, inputs: ReadonlyArray<I>, time: unknown): void {
    const first = this.sequence
    const rowAt = (row: number): WaitingRow<I> => ({ time, input: inputs[row], sequence: first + row })
    this.sequence += inputs.length
    waiting.push({ inputs, held: this.waitingRows.add({ length: inputs.length, rowAt }) })
  }

  private applyFirst(waiting: Waiting<I>, time: unknown): void {
    const { held, inputs } = waiting.shift()!
    this.apply(inputs, time)
    held.drop()
  }

  /** Sends a complete time's changes. */
  private readonly close = (capability: Operator.Capability<unknown>, waiting: Waiting<I>): Operator.Work | undefined =>
    this.closeSome(capability, waiting) ? undefined : this.closeRest(capability, waiting)

  private *closeRest(capability: Operator.Capability<unknown>, waiting: Waiting<I>): Operator.Work {
    do yield
    while (!this.closeSome(capability, waiting))
  }

  /** True once all is sent. */
  private closeSome(capability: Operator.Capability<unknown>, waiting: Waiting<I>): boolean {
    const { context: { batchSize }, output } = this.ports
    for (let left = batchSize; waiting.size > 0; this.applyFirst(waiting, capability.time)) {
      if (left <= 0) return false
      left -= waiting.at(0).inputs.length
    }
    if (waiting === this.open) this.open = undefined
    return this.touched.send(output.session(capability), batchSize)
  }

  private resume(touches: ReadonlyArray<Touch>, rows: Array<WaitingRow<I>>): void {
    const { ledger, pending, ports: { context: { batchSize, timestamp }, output }, touched } = this
    for (const touch of touches) {
      touched.add(ledger.groups.add(touch.key), touch)
      if (touch.time !== undefined) this.open = pending.restore(touch.time)
      else this.restored ??= output.initial(timestamp.minimum)
    }
    touched.hold()
    rows.sort((a, b) => timestamp.compare(a.time, b.time) || a.sequence - b.sequence)
    for (let from = 0, to = 0; from < rows.length; from = to) {
      const { time } = rows[from]
      while (to < rows.length && to < from + batchSize && timestamp.compare(rows[to].time, time) === 0) to++
      this.wait(pending.restore(time), rows.slice(from, to).map(({ input }) => input), time)
    }
  }

  /** Makes sure that some time is closed, once the frontier shows where the run has resumed. */
  private scheduleRestored(capability: Operator.Capability<unknown>): void {
    const { context: { timestamp }, input: { frontier } } = this.ports
    if (!frontier.hasPassed(timestamp.minimum)) return
    this.pending.at(capability, frontier.elements.at(0) ?? timestamp.initial)
    capability.drop()
    this.restored = undefined
  }
}
