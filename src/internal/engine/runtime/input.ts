/** Reading. A message is counted as read when it is handed over, and told to others only after the activation. */
import type { Frontier } from "../../../Frontier.ts"
import type { Minimal } from "../../container/index.ts"
import type { Input, Message, Summaries } from "../graph/index.ts"
import { formatTime } from "../progress/index.ts"
import type { Arrival, Channel } from "./channel.ts"
import { type Authority, backInTime, type OutputPort } from "./output.ts"
import { requireCapabilities } from "./routes.ts"
import type { Slot } from "./slot.ts"

class OpenMessage implements Message<unknown, unknown, unknown>, Authority {
  declare private readonly input: InputPort
  declare readonly time: unknown
  declare readonly sender: number
  declare readonly sequence: number
  declare readonly count: number
  declare readonly container: unknown
  private read: ReadonlyArray<unknown> | undefined = undefined

  constructor(input: InputPort, arrival: Arrival) {
    this.input = input
    this.time = arrival.time
    this.sender = arrival.sender
    this.sequence = arrival.sequence
    this.count = arrival.count
    this.container = arrival.container
  }

  get records(): ReadonlyArray<unknown> {
    this.assertCurrent()
    const type = this.input.containerType
    if (type.read === undefined) requireCapabilities(type, ["read"])
    return this.read ??= type.read!(this.container)
  }

  keep(): () => void {
    this.assertCurrent()
    const { container, input: { containerType, kept } } = this
    containerType.retain?.(container)
    const release = (): void => {
      if (kept.delete(release)) containerType.release?.(container)
    }
    kept.add(release)
    return release
  }

  authorize(output: OutputPort, time: unknown): unknown {
    this.assertCurrent()
    if (output.slot !== this.input.slot) throw new Error("a message was used on another operator's output")
    let earliest: unknown = undefined
    for (const summary of this.input.summaries[output.index]) {
      const result = summary === undefined ? this.time : summary(this.time)
      if (result === undefined) continue
      if (time === undefined) return result
      if (output.timestamp.lessEqual(result, time)) return time
      earliest = result
    }
    if (earliest !== undefined) throw backInTime(earliest, time)
    throw new Error(`its summaries let nothing at time ${formatTime(this.time)} go from this input to that output`)
  }

  private assertCurrent(): void {
    if (this.input.current === this) return
    throw new Error(
      `the message for time ${
        formatTime(this.time)
      } was used after its turn; retain a capability, or keep its container`
    )
  }
}

export class InputPort implements Input<unknown, unknown, unknown> {
  declare readonly slot: Slot
  declare readonly channel: Channel
  declare readonly containerType: Minimal<unknown, unknown>
  /** By output. */
  declare readonly summaries: ReadonlyArray<Summaries>
  declare private readonly tracked: Frontier<unknown>
  /** How to release each container that the operator has kept. */
  readonly kept: Set<() => void> = new Set()
  current: OpenMessage | undefined = undefined
  /** Logic that has never looked at the frontier cannot be waiting for it to move. */
  watched: boolean = false
  paused: boolean = false
  /** How many have been read. */
  records: number = 0

  constructor(channel: Channel, summaries: ReadonlyArray<Summaries>, frontier: Frontier<unknown>) {
    this.slot = channel.reader
    this.channel = channel
    this.containerType = channel.type
    this.summaries = summaries
    this.tracked = frontier
  }

  get frontier(): Frontier<unknown> {
    this.watched = true
    return this.tracked
  }

  next(): OpenMessage | undefined {
    const { channel, slot } = this
    this.finishMessage()
    if (channel.queue.size === 0 || this.paused) return undefined
    if (slot.hasRead && slot.shouldYield()) {
      slot.activate()
      return undefined
    }
    const arrival = channel.take()!
    slot.hasRead = true
    slot.time = arrival.time
    if (!channel.isSignal) {
      slot.recordsIn += arrival.count
      this.records += arrival.count
    }
    slot.host.schedule()
    this.current = new OpenMessage(this, arrival)
    if (this.tracked.hasPassed(arrival.time)) {
      throw new Error(`records arrived behind the frontier [${this.tracked.elements.map(formatTime).join(", ")}]`)
    }
    return this.current
  }

  forEach(f: (message: OpenMessage) => void): void {
    for (let message = this.next(); message !== undefined; message = this.next()) f(message)
  }

  pause(): void {
    this.paused = true
  }

  resume(): void {
    if (!this.paused) return
    this.paused = false
    if (this.channel.queue.size > 0) this.slot.activate()
    else this.slot.host.schedule()
  }

  /** Ends an activation. */
  settle(): void {
    this.finishMessage()
    if (this.channel.queue.size > 0 && !this.paused && !this.slot.wantsMore) this.channel.forgive()
  }

  close(): void {
    this.finishMessage()
    this.channel.close()
    for (const release of this.kept) release()
  }

  private finishMessage(): void {
    if (this.current === undefined) return
    this.containerType.release?.(this.current.container)
    this.current = undefined
    this.slot.permits++
  }
}
