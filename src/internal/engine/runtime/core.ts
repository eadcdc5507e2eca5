/** One worker's synchronous core: it passes messages between its dataflows and its peers, and steps those with work. */
import * as Exit from "effect/Exit"
import { PeerError } from "../../../DataflowError.ts"
import * as Wire from "../../../Wire.ts"
import type { Minimal } from "../../container/index.ts"
import type { Control } from "./control.ts"
import { Fifo } from "./fifo.ts"
import { Kind, readControl, readTraffic, writeControl, writeTraffic } from "./frames.ts"
import type { Instance, WorkerCore } from "./instance.ts"
import type { Link } from "./link.ts"
import type { Traffic } from "./messages.ts"
import type { Pacing } from "./pacing.ts"

/** Traffic from a worker on the same thread, which needs no encoding. */
interface LocalMessage {
  readonly sender: number
  readonly dataflow: number
  readonly traffic: Traffic
  /** For releasing a `Data` message's container if its dataflow has ended. */
  readonly type: Minimal<unknown, unknown> | undefined
}

/** About what it costs to sleep and be woken, so spinning at most doubles the cost of a wait. */
const spinMillis = 0.1

export class Core implements WorkerCore {
  readonly index: number
  readonly peers: number
  readonly pacing: Pacing
  readonly links: ReadonlyArray<Link | undefined>
  /** The workers on this thread, by index. */
  readonly siblings: Array<Core | undefined> = []
  readonly instances: Map<number, Instance> = new Map()
  /** What operators share between dataflows. */
  readonly shared: WeakMap<object, unknown> = new WeakMap()
  /** The peers that have said goodbye. */
  readonly departed: Set<number> = new Set()
  /** What the progress fiber has to run. */
  readonly due: Fifo<() => void> = new Fifo()
  failure: PeerError | undefined = undefined
  /** Set by the fibers that drive it. */
  wake: () => void = () => {}
  onControl: (sender: number, control: Control) => void = () => {}
  onFailure: (failure: PeerError) => void = () => {}
  private readonly inbox: Fifo<LocalMessage> = new Fifo()
  private readonly ready: Fifo<Instance> = new Fifo()
  /** A peer may start a dataflow sooner. Its messages wait here, as deliveries to repeat. */
  private readonly early: Map<number, Array<() => void>> = new Map()
  /** Dataflows are numbered in order, so one up to this that is not running or awaited has ended. */
  private latest: number = -1
  private readonly writer: Wire.Writer = new Wire.Writer()
  private readonly polls: ReadonlyArray<() => void>
  private readonly spins: boolean
  private inTurn: boolean = false
  /** The time for `hurry` has begun to run, and will not begin again before the scheduler has had a turn. */
  private hurried: boolean = false

  constructor(index: number, links: ReadonlyArray<Link | undefined>, pacing: Pacing) {
    this.index = index
    this.peers = links.length
    this.links = links
    this.pacing = pacing
    this.spins = links.some((link) => link?.sleeping !== undefined)
    this.polls = links.flatMap((link, sender) => {
      const receive = (frame: Uint8Array): void => this.receiveFrame(sender, frame)
      return link === undefined ? [] : [() => link.poll(receive)]
    })
  }

  get hasWork(): boolean {
    return this.ready.size > 0 || this.inbox.size > 0 || this.due.size > 0
  }

  /** Keeps a dataflow's messages until `admit` or `retire`. */
  expect(dataflow: number): void {
    this.latest = Math.max(this.latest, dataflow)
    if (!this.early.has(dataflow)) this.early.set(dataflow, [])
  }

  /** From here on it takes messages, though it runs nothing until it is started. */
  admit(instance: Instance): void {
    this.instances.set(instance.id, instance)
    if (this.failure !== undefined) instance.end(Exit.fail(this.failure))
    this.redeliver(instance.id)
  }

  retire(dataflow: number): void {
    this.instances.delete(dataflow)
    this.poll()
    this.redeliver(dataflow)
  }

  enqueue(instance: Instance): void {
    this.ready.push(instance)
    this.wake()
  }

  later(f: () => void): void {
    this.due.push(f)
    this.wake()
  }

  send(worker: number, instance: Instance, traffic: Traffic): void {
    const sibling = this.siblings[worker]
    if (sibling === undefined) {
      this.writer.reset()
      writeTraffic(this.writer, instance.id, instance.codecs, traffic)
      return this.links[worker]!.send(this.writer.written())
    }
    const type = traffic._tag === "Data" ? instance.inputs[traffic.channel].containerType : undefined
    if (traffic._tag === "Data") type!.retain?.(traffic.container)
    sibling.inbox.push({ sender: this.index, dataflow: instance.id, traffic, type })
    sibling.wake()
  }

  /** To a worker at the other end of a link. */
  sendControl(worker: number, control: Control): void {
    this.writer.reset()
    writeControl(this.writer, control)
    this.links[worker]!.send(this.writer.written())
  }

  /** To every worker at the other end of a link. */
  broadcast(control: Control): void {
    this.links.forEach((link, worker) => {
      if (link !== undefined && !this.departed.has(worker)) this.sendControl(worker, control)
    })
  }

  /** Ends every dataflow, present and future. */
  fail(failure: PeerError): void {
    if (this.failure !== undefined) return
    this.failure = failure
    for (const instance of this.instances.values()) instance.end(Exit.fail(failure))
    this.later(() => this.onFailure(failure))
  }

  poll(): void {
    for (let message = this.inbox.shift(); message !== undefined; message = this.inbox.shift()) {
      this.receiveLocal(message)
    }
    for (let i = 0; i < this.polls.length; i++) this.polls[i]()
  }

  /** Works until there is no work, the time is up, or somebody outside is waiting for news. */
  turn(): void {
    this.pacing.startTurn()
    this.hurried = false
    this.inTurn = true
    try {
      do {
        this.poll()
        const instance = this.ready.shift() ?? this.spin()
        if (instance === undefined) return
        instance.step()
      } while (this.due.size === 0 && !this.pacing.turnIsOver())
    } finally {
      this.inTurn = false
    }
  }

  /**
   * Works on the caller's fiber until `done`, which spares one that would wait two trips round the event loop. All calls
   * between two turns share the time of one, so a loop of them lets other fibers run as often as the scheduler does.
   */
  hurry(done: () => boolean): void {
    if (this.inTurn || this.ready.size === 0) return
    if (!this.hurried) this.pacing.startTurn()
    else if (this.pacing.turnIsOver()) return
    this.hurried = this.inTurn = true
    try {
      do this.ready.shift()!.step()
      while (this.ready.size > 0 && !done() && !this.pacing.turnIsOver())
    } finally {
      this.inTurn = false
    }
  }

  private spin(): Instance | undefined {
    if (!this.spins || this.instances.size === 0) return undefined
    const deadline = performance.now() + spinMillis
    while (!this.hasWork && performance.now() < deadline) this.poll()
    return this.ready.shift()
  }

  private redeliver(dataflow: number): void {
    const deliveries = this.early.get(dataflow) ?? []
    this.early.delete(dataflow)
    for (const deliver of deliveries) deliver()
  }

  /** Where messages wait for a dataflow that is not running here, unless it has ended. */
  private waitingRoom(dataflow: number): Array<() => void> | undefined {
    if (dataflow > this.latest && !this.early.has(dataflow)) this.early.set(dataflow, [])
    return this.early.get(dataflow)
  }

  private receiveLocal(message: LocalMessage): void {
    const { dataflow, sender, traffic, type } = message
    const instance = this.instances.get(dataflow)
    if (instance !== undefined) return instance.receive(sender, traffic)
    const room = this.waitingRoom(dataflow)
    if (room !== undefined) room.push(() => this.receiveLocal(message))
    else if (traffic._tag === "Data") type!.release?.(traffic.container)
  }

  private receiveFrame(sender: number, frame: Uint8Array): void {
    try {
      const reader = new Wire.Reader(frame)
      const kind = reader.u8()
      if (kind === Kind.control) return this.receiveControl(sender, readControl(reader))
      const dataflow = reader.u32()
      const instance = this.instances.get(dataflow)
      if (instance !== undefined) return instance.receive(sender, readTraffic(reader, kind, instance.codecs))
      const copy = Uint8Array.from(frame)
      this.waitingRoom(dataflow)?.push(() => this.receiveFrame(sender, copy))
    } catch (cause) {
      const reason = `it sent a frame that cannot be read: ${cause instanceof Error ? cause.message : String(cause)}`
      this.fail(new PeerError({ worker: sender, reason, cause }))
    }
  }

  private receiveControl(sender: number, control: Control): void {
    if (control._tag === "Start") this.expect(control.dataflow)
    if (control._tag === "Goodbye") this.departed.add(sender)
    if (control._tag === "Abort") this.fail(new PeerError({ worker: control.worker, reason: control.reason }))
    else this.later(() => this.onControl(sender, control))
  }
}
