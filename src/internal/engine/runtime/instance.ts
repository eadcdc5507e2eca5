/**
 * One dataflow on one worker: the synchronous core that runs its operators and tracks its progress.
 *
 * Every worker starts by assuming that each peer holds a capability for the minimum time on every output. After that it
 * learns of changes only in whole batches, made between activations and after every builder has been flushed. So the
 * loss of a capability is never seen without the records that were sent under it.
 */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import { OperatorError } from "../../../DataflowError.ts"
import type { Plan } from "../graph/index.ts"
import { ChangeBatch, formatTime, type Reachability, SummaryError, Sweep, trackerOf } from "../progress/index.ts"
import { assemble, type Containers } from "./assemble.ts"
import type { Brake } from "./brake.ts"
import { RouteError } from "./channel.ts"
import type { Codecs } from "./frames.ts"
import type { InputPort } from "./input.ts"
import type { Traffic } from "./messages.ts"
import type { Operator } from "./operator.ts"
import { clock, type Pacing } from "./pacing.ts"
import type { Host, Slot } from "./slot.ts"

/** The worker, as its dataflows see it. */
export interface WorkerCore {
  readonly index: number
  readonly peers: number
  readonly pacing: Pacing
  /** Calls `step` soon. */
  enqueue(instance: Instance): void
  send(worker: number, instance: Instance, traffic: Traffic): void
  later(f: () => void): void
  hurry(done: () => boolean): void
}

/** Backpressure is no part of a cut. */
const isNews = ({ _tag }: Traffic): boolean => _tag === "Data" || _tag === "Progress"

export class Instance implements Host {
  readonly id: number
  readonly plan: Plan
  readonly worker: number
  readonly peers: number
  readonly batchSize: number
  readonly pacing: Pacing
  readonly changes: Host["changes"]
  readonly tracker: Reachability
  readonly operators: ReadonlyArray<Operator>
  /** By channel. */
  readonly inputs: ReadonlyArray<InputPort>
  readonly codecs: Codecs
  readonly locals: Map<object, unknown> = new Map()
  readonly builtAt: number = clock.now()
  building: boolean = true
  closed: boolean = false
  /** It does not end when it has drained, but calls `onDrained` and goes on answering questions. */
  lingers: boolean = false
  suspendsAtEnd: boolean = false
  /** Called after each step, if the run has a budget for its state. */
  checkBudget: (() => void) | undefined = undefined
  onDrained: () => void = () => {}
  /** Called once, after the turn in which it next does anything. */
  onActivity: (() => void) | undefined = undefined
  /** Batches of records and of progress, by the worker at the other end. */
  readonly sent: Float64Array
  readonly received: Float64Array
  private readonly core: WorkerCore
  /** A lone worker has nobody to tell, so its changes go straight to the tracker. */
  private readonly untold: ChangeBatch | undefined
  private readonly onEnd: (exit: Exit.Exit<void, unknown>) => void
  /** A batch goes through a whole pipeline, warm in the cache, before progress is next worked out. */
  private readonly activations: Sweep
  private readonly inputAt: ReadonlyArray<InputPort | undefined>
  private readonly brakes: ReadonlyArray<Brake>
  private readonly unflushed: Array<{ readonly slot: Slot; flush(): void }> = []
  /** What `until` waits for. They are looked at after each step. */
  private awaited: Array<{ readonly holds: () => boolean; readonly look: () => void }> = []
  /** It is in the worker's queue, or in `step`, or not yet started. */
  private scheduled: boolean = true
  /** Who is to blame for a throw. */
  private running: Slot

  /** Throws `GraphError`. */
  constructor(core: WorkerCore, id: number, plan: Plan, containers: Containers, onEnd: Instance["onEnd"]) {
    this.core = core
    this.id = id
    this.plan = plan
    this.onEnd = onEnd
    this.worker = core.index
    this.peers = core.peers
    this.pacing = core.pacing
    this.sent = new Float64Array(core.peers)
    this.received = new Float64Array(core.peers)
    this.batchSize = containers.options.batchSize
    this.tracker = trackerOf(plan.topology)
    this.untold = core.peers > 1 ? new ChangeBatch(plan.topology.levels) : undefined
    this.changes = this.untold ?? this.tracker
    this.activations = new Sweep(plan.operators.length)
    const assembly = assemble(plan, this, containers, (location) => this.tracker.frontier(location))
    this.operators = assembly.operators
    this.inputs = assembly.inputs
    this.codecs = assembly.codecs
    this.brakes = assembly.brakes
    this.running = this.operators[0].slot
    const inputAt = plan.topology.levels.map((): InputPort | undefined => undefined)
    for (const input of this.inputs) inputAt[input.channel.edge.location] = input
    this.inputAt = inputAt
    const outputs = this.operators.flatMap((operator) => operator.outputs)
    for (const { location, timestamp } of outputs) this.tracker.update(location, timestamp.minimum, this.peers)
    this.guard(() => this.tracker.propagate(this.onMoved))
    for (const { location, timestamp } of outputs) this.changes.update(location, timestamp.minimum, -1)
  }

  /** Nothing is left to do until something arrives or is activated from outside. */
  get isIdle(): boolean {
    return !this.scheduled
  }

  /** Ends the building: every operator gets its first activation. */
  start(): void {
    this.building = false
    this.scheduled = false
    for (const { slot } of this.operators) this.activate(slot.index)
  }

  activate(operator: number): void {
    this.activations.add(operator)
    this.schedule()
  }

  isActivated(operator: number): boolean {
    return this.activations.has(operator)
  }

  schedule(): void {
    if (this.scheduled || this.closed) return
    this.scheduled = true
    this.core.enqueue(this)
  }

  flushSoon(output: { readonly slot: Slot; flush(): void }): void {
    this.unflushed.push(output)
    this.schedule()
  }

  send(worker: number, traffic: Traffic): void {
    if (isNews(traffic)) this.sent[worker]++
    this.core.send(worker, this, traffic)
  }

  receive(sender: number, traffic: Traffic): void {
    if (isNews(traffic) && sender !== this.worker) this.received[sender]++
    switch (traffic._tag) {
      case "Data":
        return this.inputs[traffic.channel].channel.receive(sender, traffic)
      case "Credit":
        return this.inputs[traffic.channel].channel.credit(sender, traffic.amount)
      case "Charge":
        return (this.operators[traffic.source].slot.brake as Brake).receive(sender, traffic.amount)
      case "Progress":
        for (const { delta, location, time } of traffic.updates) this.tracker.update(location, time, delta)
        return this.schedule()
    }
  }

  /** One pass over the operators that have work, or as much of it as the turn allows. */
  step(): void {
    if (this.closed) return
    this.guard(this.pass)
    for (let i = 0; i < this.brakes.length; i++) this.brakes[i].review()
    this.checkBudget?.()
    this.scheduled = false
    if (this.onActivity !== undefined) this.core.later(this.onActivity)
    this.onActivity = undefined
    if (this.activations.size > 0) this.schedule()
    else if (this.tracker.isDrained && this.lingers) this.core.later(this.onDrained)
    else if (this.tracker.isDrained) this.end(Exit.void)
    if (this.awaited.length > 0) this.wakeAwaiting()
  }

  /** Does the worker's pending work at once, for as long as `done` is false and a turn would last. */
  hurry(done: () => boolean): void {
    this.core.hurry(done)
  }

  /** Waits for a condition that only steps change, and calls `then` at a moment between turns when it holds. */
  until<A>(holds: () => boolean, then: () => A): Effect.Effect<A> {
    return Effect.callback((resume) => {
      let abandoned = false
      const look = (): void => {
        if (abandoned) return
        if (holds()) resume(Effect.succeed(then()))
        else this.awaited.push({ holds: () => abandoned || holds(), look })
      }
      look()
      return Effect.sync(() => abandoned = true)
    })
  }

  /** Whether it has had at least so many batches from each worker. */
  hasReceived(expected: ReadonlyArray<number>): boolean {
    return expected.every((count, sender) => this.received[sender] >= count)
  }

  stopLingering(): void {
    this.lingers = false
    this.schedule()
  }

  fail(cause: Cause.Cause<unknown>): void {
    this.end(Exit.failCause(cause))
  }

  /** The first call decides the outcome. */
  end(exit: Exit.Exit<void, unknown>): void {
    if (this.closed) return
    this.closed = true
    this.core.later(() => this.onEnd(exit))
  }

  /** Throws become `OperatorError`s; the failures of the operator's effects stay as they are. */
  blame(slot: Slot, cause: Cause.Cause<unknown>): Cause.Cause<unknown> {
    const thrown = Cause.squash(cause)
    if (thrown instanceof RouteError) return this.blame(thrown.reader, Cause.die(thrown.cause))
    if (!this.closed) slot.hasFailed = true
    if (Cause.hasFails(cause)) return cause
    const time = slot.time === undefined ? undefined : formatTime(slot.time)
    return Cause.fail(new OperatorError({ operator: slot.name, worker: this.worker, time, cause: thrown }))
  }

  /** Runs an operator's code between activations. A throw ends the dataflow. */
  attempt(slot: Slot, work: () => void): void {
    this.running = slot
    this.guard(work)
  }

  /** Gives back every container that the engine still holds. */
  release(): void {
    for (const input of this.inputs) input.close()
    for (const { outputs } of this.operators) for (const output of outputs) output.close()
  }

  private wakeAwaiting(): void {
    this.awaited = this.awaited.filter(({ holds, look }) => {
      if (!holds()) return true
      this.core.later(look)
      return false
    })
  }

  private guard(work: () => void): void {
    try {
      work()
    } catch (error) {
      const slot = error instanceof SummaryError ? this.operators[this.plan.owners[error.location]].slot : this.running
      this.fail(this.blame(slot, Cause.die(error)))
    }
  }

  private readonly pass = (): void => {
    this.exchangeProgress()
    let started = clock.now()
    for (let index = this.activations.take(); index >= 0 && !this.closed; index = this.activations.take()) {
      const operator = this.operators[index]
      const { slot } = operator
      if (slot.blocked > 0) slot.deferred = true
      else if (this.pacing.postpones()) this.activations.add(index)
      else {
        this.run(operator)
        const now = clock.now()
        slot.busyMillis += now - started
        started = now
        if (this.pacing.turnIsOver(now)) break
      }
    }
    this.exchangeProgress()
  }

  private run({ inputs, logic, slot }: Operator): void {
    this.running = slot
    slot.hasRead = slot.hasSent = slot.wantsMore = false
    slot.time = undefined
    logic()
    for (let i = 0; i < inputs.length; i++) inputs[i].settle()
    this.flush()
  }

  private flush(): void {
    for (let output = this.unflushed.pop(); output !== undefined; output = this.unflushed.pop()) {
      this.running = output.slot
      output.flush()
    }
  }

  private exchangeProgress(): void {
    this.flush()
    const updates = this.untold?.isEmpty === false ? this.untold.drain() : undefined
    if (updates !== undefined && updates.length > 0) {
      const progress: Traffic = { _tag: "Progress", updates }
      for (let peer = 0; peer < this.peers; peer++) if (peer !== this.worker) this.send(peer, progress)
      this.receive(this.worker, progress)
    }
    this.tracker.propagate(this.onMoved)
  }

  private readonly onMoved = (location: number): void => {
    const input = this.inputAt[location]
    if (input !== undefined && input.watched) this.activations.add(input.slot.index)
  }
}
