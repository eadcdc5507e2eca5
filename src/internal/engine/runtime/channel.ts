/**
 * One edge on one worker: it routes what the operator before it sends, and queues what arrives for the one after it.
 *
 * Backpressure is by credit. A sender may have `limit` unread at each reader, and past that its operator does not run.
 * This cannot deadlock. Feedback edges have no limit, so waiting follows a graph without cycles, and at its end a reader
 * that is not itself waiting either reads, or has what it leaves unread forgiven, or has paused for the outside world.
 */
import type { Minimal } from "../../container/index.ts"
import type { Edge } from "../graph/index.ts"
import { Fifo } from "./fifo.ts"
import type { Data } from "./messages.ts"
import type { Splitter } from "./routes.ts"
import type { Host, Slot } from "./slot.ts"

/** A batch in an input's queue. It owns one reference to the container. */
export interface Arrival {
  readonly time: unknown
  readonly sender: number
  readonly sequence: number
  readonly count: number
  readonly container: unknown
}

/** A key or a distributor threw. It runs in the sender's activation, but belongs to the reader. */
export class RouteError extends Error {
  readonly reader: Slot

  constructor(reader: Slot, cause: unknown) {
    super("a batch could not be routed", { cause })
    this.reader = reader
  }
}

/** Credit is in records, with a charge for each batch so that tiny ones are bounded too. */
export const weightOf = (count: number): number => count + 8

/** In batches. On one worker few are best, as they stay in the cache; between workers more ride out a slow moment. */
const pipelineWindow = 4
export const exchangeWindow = 32

export class Channel {
  declare readonly edge: Edge
  declare readonly type: Minimal<unknown, unknown>
  /** Its container has a field of this name, to say that it carries no records, so metrics leave its counts out. */
  declare readonly isSignal: boolean
  declare readonly writer: Slot
  declare readonly reader: Slot
  declare private readonly host: Host
  declare private readonly split: Splitter | undefined
  declare private readonly limit: number
  /** By worker: credit used there, messages sent there, and credit not yet given back to it. */
  declare private readonly used: Float64Array
  declare private readonly sent: Array<number>
  declare private readonly owed: Float64Array
  readonly queue: Fifo<Arrival> = new Fifo()
  /** Of all that is in the queue. */
  private weight: number = 0
  /** How many batches the reader has taken. */
  taken: number = 0
  /** How many at the front of the queue have had their credit given back. */
  private forgiven: number = 0

  constructor(options: {
    readonly edge: Edge
    readonly type: Minimal<unknown, unknown>
    readonly writer: Slot
    readonly reader: Slot
    readonly split: Splitter | undefined
    readonly feedback: boolean
  }) {
    const { host } = options.writer
    this.edge = options.edge
    this.type = options.type
    this.isSignal = "isSignal" in options.type
    this.writer = options.writer
    this.reader = options.reader
    this.host = host
    this.split = options.split
    const window = options.split === undefined || host.peers === 1 ? pipelineWindow : exchangeWindow
    this.limit = options.feedback ? Infinity : window * weightOf(host.batchSize)
    this.used = new Float64Array(host.peers)
    this.sent = Array.from({ length: host.peers }, () => 0)
    this.owed = new Float64Array(host.peers)
  }

  /** It holds enough for a sender to have stopped, given that credit goes back in lumps. */
  get isNearlyFull(): boolean {
    return this.weight >= 3 / 4 * this.limit
  }

  /** Whether a sender waits for the reader to take something. */
  get holdsCredit(): boolean {
    return this.queue.size > this.forgiven
  }

  /** The container is borrowed, and not empty. */
  send(time: unknown, container: unknown, count: number): void {
    if (this.split === undefined) return this.sendTo(this.host.worker, time, container, count)
    const parts = this.route(this.split, time, container)
    try {
      for (let worker = 0; worker < parts.length; worker++) {
        const part = parts[worker]
        const size = part === undefined ? 0 : this.type.count(part)
        if (size > 0) this.sendTo(worker, time, part, size)
      }
    } finally {
      for (const part of parts) if (part !== undefined && part !== container) this.type.release?.(part)
    }
  }

  /** Takes over the message's reference. */
  receive(sender: number, { container, sequence, time }: Data): void {
    this.enqueue({ time, sender, sequence, count: this.type.count(container), container })
  }

  /** Hands the next arrival, and its reference, to the reader. */
  take(): Arrival | undefined {
    const arrival = this.queue.shift()
    if (arrival === undefined) return undefined
    this.taken++
    this.weight -= weightOf(arrival.count)
    this.host.changes.update(this.edge.location, arrival.time, -arrival.count)
    if (this.forgiven > 0) this.forgiven--
    else this.giveBack(arrival)
    return arrival
  }

  /** The reader could have read these and chose to wait, so they must not hold up what it may be waiting for. */
  forgive(): void {
    while (this.forgiven < this.queue.size) this.giveBack(this.queue.at(this.forgiven++))
  }

  credit(worker: number, amount: number): void {
    const before = this.used[worker]
    this.used[worker] = before - amount
    if (before >= this.limit && before - amount < this.limit) this.writer.relieve()
  }

  close(): void {
    for (let arrival = this.queue.shift(); arrival !== undefined; arrival = this.queue.shift()) {
      this.type.release?.(arrival.container)
    }
  }

  private route(split: Splitter, time: unknown, container: unknown): ReadonlyArray<unknown> {
    try {
      return split(container)
    } catch (cause) {
      this.reader.time = time
      throw new RouteError(this.reader, cause)
    }
  }

  /** The only place where records are sent, so the only place where they are counted. */
  private sendTo(worker: number, time: unknown, container: unknown, count: number): void {
    const { edge, host } = this
    host.changes.update(edge.location, time, count)
    const before = this.used[worker]
    this.used[worker] = before + weightOf(count)
    if (before < this.limit && this.used[worker] >= this.limit) this.writer.press()
    const sequence = this.sent[worker]++
    if (worker !== host.worker) {
      return host.send(worker, { _tag: "Data", channel: edge.channel, time, sequence, container })
    }
    this.type.retain?.(container)
    this.enqueue({ time, sender: worker, sequence, count, container })
  }

  private enqueue(arrival: Arrival): void {
    this.queue.push(arrival)
    this.weight += weightOf(arrival.count)
    this.host.activate(this.reader.index)
  }

  /** Credit goes to other workers in lumps. A sender stops only at the whole limit, so what is kept back never stops it. */
  private giveBack({ count, sender }: Arrival): void {
    if (sender === this.host.worker) return this.credit(sender, weightOf(count))
    const amount = this.owed[sender] += weightOf(count)
    if (amount < this.limit / 4) return
    this.owed[sender] = 0
    this.host.send(sender, { _tag: "Credit", channel: this.edge.channel, amount })
  }
}
