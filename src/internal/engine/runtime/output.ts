/** Sending, and the capabilities that allow it. Records wait in the builder for one time at most. */
import type { Timestamp } from "../../../Timestamp.ts"
import { type Builder, conforming, type Minimal } from "../../container/index.ts"
import type { Capability, NodeOutput, Output, Permit, Session } from "../graph/index.ts"
import { checkTime, Counts, formatTime } from "../progress/index.ts"
import type { Channel } from "./channel.ts"
import { requireCapabilities } from "./routes.ts"
import type { Slot } from "./slot.ts"

/** What capabilities and messages have in common. */
export interface Authority {
  /** The time asked for, or else the earliest that it allows. Throws if it does not allow sending there. */
  authorize(output: OutputPort, time: unknown): unknown
}

export const backInTime = (from: unknown, to: unknown): Error =>
  new Error(`time ${formatTime(to)} is not at or after ${formatTime(from)}, the earliest that it may use`)

const authorize = (permit: Permit<unknown>, output: OutputPort, time: unknown): unknown => {
  const authority = permit as unknown as Partial<Authority> | undefined
  if (authority?.authorize === undefined) throw new Error("sending needs a capability or a message")
  return authority.authorize(output, time === undefined ? time : checkTime(output.timestamp, time))
}

class HeldCapability implements Capability<unknown>, Authority {
  declare private readonly output: OutputPort
  declare time: unknown
  private held: boolean = true

  constructor(output: OutputPort, time: unknown) {
    this.output = output
    this.time = time
    output.hold(time, 1)
  }

  authorize(output: OutputPort, time: unknown): unknown {
    if (!this.held) throw new Error(`the capability for time ${formatTime(this.time)} was used after it was dropped`)
    if (output !== this.output) throw new Error("a capability for one output was used on another")
    if (time === undefined) return this.time
    if (!output.timestamp.lessEqual(this.time, time)) throw backInTime(this.time, time)
    return time
  }

  delayed(time: unknown): Capability<unknown> {
    return new HeldCapability(this.output, this.authorize(this.output, checkTime(this.output.timestamp, time)))
  }

  downgrade(time: unknown): void {
    const later = this.authorize(this.output, checkTime(this.output.timestamp, time))
    this.output.hold(later, 1)
    this.output.hold(this.time, -1)
    this.time = later
  }

  drop(): void {
    if (!this.held) return
    this.held = false
    this.output.hold(this.time, -1)
  }
}

export class OpenSession implements Session<unknown, unknown> {
  declare private readonly output: OutputPort
  declare private readonly permit: Permit<unknown>
  declare readonly time: unknown
  /** The slot's `permits` when this was last authorized. */
  declare private checked: number

  constructor(output: OutputPort, permit: Permit<unknown>, time: unknown) {
    this.output = output
    this.permit = permit
    this.time = authorize(permit, output, time)
    this.checked = output.slot.permits
  }

  /** The output's builder, taking records at this time. Follow pushes with `OutputPort.sendFull`. */
  builder(): Builder<unknown, unknown> {
    const output = this.output
    this.check()
    return output.current === this ? output.builder! : output.open(this)
  }

  give(record: unknown): void {
    this.builder().push(record)
    this.output.sendFull()
  }

  giveAll(records: Iterable<unknown>): void {
    // Iterating can run the user's code, which may send too, so each record takes the checked path.
    if (!Array.isArray(records)) {
      for (const record of records) this.give(record)
      return
    }
    const builder = this.builder()
    for (let i = 0; i < records.length; i++) {
      builder.push(records[i])
      if ((i & 255) === 255) this.output.sendFull()
    }
    this.output.sendFull()
  }

  giveContainer(container: unknown): void {
    this.check()
    this.output.flush()
    this.output.send(this.time, container)
  }

  private check(): void {
    if (this.checked === this.output.slot.permits) return
    authorize(this.permit, this.output, this.time)
    this.checked = this.output.slot.permits
  }
}

export class OutputPort implements Output<unknown, unknown, unknown> {
  declare readonly slot: Slot
  declare readonly index: number
  declare readonly location: number
  declare readonly timestamp: Timestamp<unknown>
  declare readonly containerType: Minimal<unknown, unknown>
  /** This worker's capabilities. */
  declare readonly held: Counts<unknown>
  declare private readonly described: NodeOutput
  readonly channels: Array<Channel> = []
  builder: Builder<unknown, unknown> | undefined = undefined
  /** The session whose time the builder's records have. */
  current: OpenSession | undefined = undefined

  constructor(slot: Slot, index: number, location: number, described: NodeOutput, type: Minimal<unknown, unknown>) {
    this.slot = slot
    this.index = index
    this.location = location
    this.timestamp = described.level.timestamp
    this.containerType = type
    this.held = new Counts(this.timestamp)
    this.described = described
  }

  get hasReaders(): boolean {
    return this.channels.length > 0
  }

  get fieldsRead(): ReadonlySet<string> | undefined {
    return this.described.fieldsRead
  }

  session(permit: Permit<unknown>, time?: unknown): OpenSession {
    return new OpenSession(this, permit, time)
  }

  retain(permit: Permit<unknown>, time?: unknown): Capability<unknown> {
    return new HeldCapability(this, authorize(permit, this, time))
  }

  initial(time: unknown = this.timestamp.initial): Capability<unknown> {
    if (!this.slot.host.building) throw new Error("initial capabilities can be had only while it is being built")
    checkTime(this.timestamp, time)
    if (!this.timestamp.lessEqual(this.timestamp.minimum, time)) throw backInTime(this.timestamp.minimum, time)
    return new HeldCapability(this, time)
  }

  hold(time: unknown, delta: number): void {
    const { host } = this.slot
    if (delta < 0) this.slot.permits++
    this.held.update(time, delta)
    host.changes.update(this.location, time, delta)
    host.schedule()
  }

  open(session: OpenSession): Builder<unknown, unknown> {
    if (this.current !== undefined && this.timestamp.compare(this.current.time, session.time) !== 0) this.flush()
    if (this.current === undefined) this.slot.host.flushSoon(this)
    this.current = session
    this.slot.time = session.time
    return this.builder ??= this.makeBuilder()
  }

  sendFull(): void {
    const builder = this.builder!
    for (let full = builder.take(); full !== undefined; full = builder.take()) this.sendOwn(this.current!.time, full)
  }

  flush(): void {
    if (this.current === undefined) return
    const { time } = this.current
    const builder = this.builder!
    this.current = undefined
    for (let rest = builder.finish(); rest !== undefined; rest = builder.finish()) this.sendOwn(time, rest)
  }

  /** An empty container has no count to hold a frontier by, so it is never sent. */
  send(time: unknown, container: unknown): void {
    const count = this.containerType.count(container)
    if (count === 0 || this.slot.host.closed) return
    if (!(count > 0 && Number.isSafeInteger(count))) throw new Error(`a container's count is ${count}`)
    if (!this.channels[0]?.isSignal) this.slot.countSent(count)
    for (let i = 0; i < this.channels.length; i++) this.channels[i].send(time, container, count)
    this.slot.host.schedule()
  }

  close(): void {
    this.current = undefined
    this.builder?.release()
    this.builder = undefined
  }

  private sendOwn(time: unknown, container: unknown): void {
    try {
      this.send(time, container)
    } finally {
      this.containerType.release?.(container)
    }
  }

  private makeBuilder(): Builder<unknown, unknown> {
    const { builder, schema } = this.described
    if (builder === undefined) requireCapabilities(this.containerType, ["builder"])
    return conforming(builder?.(this.containerType) ?? this.containerType.builder!(), schema)
  }
}
