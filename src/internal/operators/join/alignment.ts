/**
 * Reads a join's two inputs in step by event time. Otherwise the sparser one runs ahead, and all of it has to be held.
 *
 * The input that is far ahead is paused, which slows its source, but only while the other keeps coming. That one may be
 * idle, or held for a checkpoint, or waiting in some way for the first, so after a short silence both are read again.
 */
import * as Operator from "../../../Operator.ts"
import { timeOf } from "../record/index.ts"
import { type Both, both, other, type Side } from "./sides.ts"

type Input = Operator.Input<unknown, number, unknown>
type Receive = (side: Side, message: Operator.Message<unknown, number, unknown>) => void

const patienceMillis = 25

/** In records. */
const leastLead = 16_384

/** The messages of one input that the other's frontier has yet to reach. */
class Lead {
  records: number = 0
  private readonly counts: Operator.OrderedIndex<number> = Operator.orderedIndex()

  add(time: number, count: number): void {
    this.records += count
    this.counts.insert(time, count)
  }

  reach(time: number): void {
    while (this.counts.size > 0 && this.counts.earliest <= time) this.records -= this.counts.shift()
  }
}

export class Alignment {
  private readonly context: Operator.Context<number>
  private readonly inputs: Both<Input>
  /** How far ahead of the other's frontier a side's records can have matches already. `Infinity` never pauses it. */
  private readonly slack: Both<number>
  private readonly leads: Both<Lead> = both(() => new Lead())
  private mostLead: number = leastLead
  /** The frontier of the side that is behind, and when that side was last heard of while the other was too far ahead. */
  private frontier: number = NaN
  private heardAt: number = NaN
  private isPatient: boolean = true

  constructor(context: Operator.Context<number>, inputs: Both<Input>, slack: Both<number>) {
    this.context = context
    this.inputs = inputs
    this.slack = slack
  }

  /** The side that is behind goes first, as a turn may end before the other's comes. */
  read(receive: Receive): void {
    const { inputs, leads, slack } = this
    const ahead = timeOf(inputs.left) - slack.left > timeOf(inputs.right) ? "left" : "right"
    const behind = other(ahead)
    const reached = timeOf(inputs[behind]) + slack[ahead]
    inputs[behind].resume()
    const isHeard = this.readSide(behind, receive) || timeOf(inputs[behind]) !== this.frontier
    this.frontier = timeOf(inputs[behind])
    leads[ahead].reach(reached)
    if (timeOf(inputs[ahead]) > reached && this.holdsUp(leads[ahead].records, isHeard)) return inputs[ahead].pause()
    inputs[ahead].resume()
    this.readSide(ahead, receive)
  }

  /** Gives whether there was a message. */
  private readSide(side: Side, receive: Receive): boolean {
    const [input, lead] = [this.inputs[side], this.leads[side]]
    const reached = timeOf(this.inputs[other(side)]) + this.slack[side]
    let any = false
    lead.reach(reached)
    for (let message = input.next(); message !== undefined; message = input.next()) {
      any = true
      if (message.time > reached) lead.add(message.time, message.count)
      receive(side, message)
    }
    return any
  }

  private holdsUp(lead: number, isHeard: boolean): boolean {
    const { context } = this
    if (isHeard && !this.isPatient) {
      // The other side went on only after this much more was read, so waiting for it any sooner may be in vain.
      if (lead > 2 * this.mostLead) this.mostLead = 2 * lead
      this.isPatient = true
    }
    if (lead <= this.mostLead) this.heardAt = NaN
    if (lead <= this.mostLead || !this.isPatient) return false
    const now = context.now()
    if (isHeard || !(this.heardAt <= now)) this.heardAt = now
    this.isPatient = now - this.heardAt < patienceMillis
    if (this.isPatient) context.activateAfter(this.heardAt + patienceMillis - now)
    return this.isPatient
  }
}
