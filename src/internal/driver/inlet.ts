/** An input: the program's side of it queues commands, and its operator on worker 0 carries them out. */
import * as Effect from "effect/Effect"
import { type DataflowError, OperatorError } from "../../DataflowError.ts"
import { antichain, hasPassed } from "../../Frontier.ts"
import { admitted } from "../container/index.ts"
import type { Context, Output } from "../engine/graph/index.ts"
import { formatTime, timeProblem } from "../engine/progress/index.ts"
import { Fifo } from "../engine/runtime/index.ts"
import { type CapabilitySet, capabilitySet } from "../operators/record/index.ts"
import { suspended } from "./suspended.ts"
import { Waiters } from "./waiters.ts"

/** When to send. */
export interface SendOptions<T> {
  /** Any time that the input has not advanced past, in any order. By default, the time that it is at. */
  readonly time?: T | undefined
}

/**
 * Feeds a running dataflow. Sending waits while the dataflow is behind, and fails if the run has failed. Under checkpoints
 * what is sent waits for the input's next advance, which returns once both are durable.
 */
export interface InputHandle<A, T = number, C = unknown, E = DataflowError> {
  /** The earliest times at which records may still be sent. Empty once it is closed. */
  readonly frontier: Effect.Effect<ReadonlyArray<T>>
  send(record: A, options?: SendOptions<T>): Effect.Effect<void, E>
  /**
   * The iterable is read only as fast as the dataflow takes its records. They all have one time, which is not complete
   * until they are sent, even if another fiber advances the input meanwhile.
   */
  sendAll(records: Iterable<A>, options?: SendOptions<T>): Effect.Effect<void, E>
  /** Sends a container of an input that pins one, as it is. It must not be changed afterwards. */
  sendContainer(container: unknown extends C ? never : C, options?: SendOptions<T>): Effect.Effect<void, E>
  /** Promises to send only at or after this time, or one of these times. */
  advanceTo(time: T, ...others: ReadonlyArray<T>): Effect.Effect<void, E>
  /** Promises to send nothing more. The dataflow ends once every input is closed and its work is done. */
  readonly close: Effect.Effect<void>
}

type Command =
  | { readonly _tag: "Records"; readonly time: unknown; readonly records: Array<unknown> }
  | { readonly _tag: "Container"; readonly time: unknown; readonly container: unknown }
  | { readonly _tag: "Advance"; readonly times: ReadonlyArray<unknown> }

/** How many commands may wait, each of a batch at most. */
const backlog = 8
/** So few are queued at once, whatever the backlog. */
const fewRecords = 8

export class Inlet implements InputHandle<unknown, unknown, never, unknown> {
  readonly waiters: Waiters
  /** Its records' event times move it on, so the program never commits it. */
  timesItself: boolean = false
  private readonly context: Context<unknown>
  private readonly output: Output<unknown, unknown, unknown>
  private readonly capabilities: CapabilitySet<unknown>
  private readonly commands: Fifo<Command> = new Fifo()
  /** The times of the sends that are part way through. */
  private readonly held: Array<unknown> = []
  /** The frontier once those sends and the commands have been carried out. */
  times: ReadonlyArray<unknown>

  constructor(context: Context<unknown>, output: Output<unknown, unknown, unknown>, start: unknown) {
    this.context = context
    this.output = output
    this.waiters = new Waiters(context)
    this.capabilities = capabilitySet(context, output, output.initial(start))
    this.times = this.capabilities.times
  }

  get name(): string {
    return this.context.name
  }

  get containerType(): Output<unknown, unknown, unknown>["containerType"] {
    return this.output.containerType
  }

  /** Waits until the operator has carried out every command. */
  get emptied(): Effect.Effect<void, unknown> {
    return this.waiters.until(() => this.commands.size === 0)
  }

  readonly frontier: Effect.Effect<ReadonlyArray<unknown>> = Effect.sync(() => this.times)

  readonly close: Effect.Effect<void> = Effect.sync(() => this.advance([]))

  readonly send = (record: unknown, options?: SendOptions<unknown>): Effect.Effect<void, unknown> =>
    suspended(Inlet.send, this, [record], options)

  readonly sendAll = (records: Iterable<unknown>, options?: SendOptions<unknown>): Effect.Effect<void, unknown> =>
    suspended(Inlet.send, this, records, options)

  readonly sendContainer = (container: unknown, options?: SendOptions<unknown>): Effect.Effect<void, unknown> =>
    this.at(options, (time) => {
      this.output.containerType.retain?.(container)
      this.push({ _tag: "Container", time, container })
      return this.room()
    })

  readonly advanceTo = (...times: ReadonlyArray<unknown>): Effect.Effect<void, unknown> =>
    Effect.suspend(() => {
      for (const time of times) {
        const refusal = this.refusal(time)
        if (refusal !== undefined) return refusal
      }
      this.advance(times.length === 1 ? times : antichain(this.context.timestamp, times))
      return this.room()
    })

  /**
   * Advances inputs of numbered times past the latest that any is at, and gives that time. If one is closed, has failed or
   * would have to wait for room, it does nothing and gives `undefined`.
   */
  static commit(inlets: ReadonlyArray<Inlet>): number | undefined {
    let latest = -Infinity
    for (const { commands, times, waiters } of inlets) {
      if (times.length !== 1 || waiters.outcome !== undefined || commands.size >= backlog) return undefined
      latest = Math.max(latest, times[0] as number)
    }
    const next = [latest + 1]
    for (const { context } of inlets) if (timeProblem(context.timestamp, next[0]) !== undefined) return undefined
    for (const inlet of inlets) inlet.advance(next)
    return latest
  }

  /** The operator's logic. */
  readonly run = (): void => {
    const { capabilities, commands, context, output } = this
    for (let command = commands.shift(); command !== undefined; command = commands.shift()) {
      if (command._tag === "Advance") {
        capabilities.downgrade(command.times)
        continue
      }
      const session = output.session(capabilities.covering(command.time), command.time)
      if (command._tag === "Records") session.giveAll(command.records)
      else {
        session.giveContainer(admitted(output.containerType, command.container))
        output.containerType.release?.(command.container)
      }
      if (commands.size > 1 && context.shouldYield()) {
        context.activate()
        break
      }
    }
    this.waiters.notify()
  }

  private static send(
    this: void,
    inlet: Inlet,
    records: Iterable<unknown>,
    options: SendOptions<unknown> | undefined
  ): Effect.Effect<void, unknown> {
    if (!(Array.isArray(records) && records.length <= fewRecords)) return inlet.sendMany(records, options)
    const time = inlet.timeOf(options)
    const refusal = inlet.refusal(time)
    if (refusal !== undefined) return refusal
    inlet.put(records, time)
    return inlet.room()
  }

  /** It may wait for room part way, and holds its time open meanwhile. */
  private sendMany(
    records: Iterable<unknown>,
    options: SendOptions<unknown> | undefined
  ): Effect.Effect<void, unknown> {
    let finish: ((failed: boolean) => void) | undefined = undefined
    const send = this.at(options, (time) => {
      const { held, times: before } = this
      const iterator = records[Symbol.iterator]()
      held.push(time)
      finish = (failed) => {
        held.splice(held.indexOf(time), 1)
        if (this.times !== before && this.times.length > 0) this.advance(this.times)
        if (failed) iterator.return?.()
      }
      const more: Effect.Effect<void, unknown> = Effect.suspend(() => {
        if (this.times.length === 0 || this.waiters.outcome?._tag === "Failure") return this.refusal(time)!
        const batch = this.openBatch(time)
        while (batch.length < this.context.batchSize) {
          const next = iterator.next()
          if (next.done) return this.room()
          batch.push(next.value)
        }
        return Effect.andThen(this.room(), more)
      })
      return more
    })
    return Effect.onExit(send, (exit) => Effect.sync(() => finish?.(exit._tag === "Failure")))
  }

  private at(
    options: SendOptions<unknown> | undefined,
    f: (time: unknown) => Effect.Effect<void, unknown>
  ): Effect.Effect<void, unknown> {
    return Effect.suspend(() => {
      const time = this.timeOf(options)
      return this.refusal(time) ?? f(time)
    })
  }

  private timeOf(options: SendOptions<unknown> | undefined): unknown {
    return options?.time === undefined ? this.times[0] : options.time
  }

  /** Why an input at these times could not send at this one. */
  refusal(time: unknown, times: ReadonlyArray<unknown> = this.times): Effect.Effect<never, unknown> | undefined {
    const { context: { name, timestamp }, waiters: { outcome } } = this
    if (outcome?._tag === "Failure") return Effect.failCause(outcome.cause)
    const problem = times.length === 0 ? "it is closed" : timeProblem(timestamp, time)
    if (problem === undefined && !hasPassed(timestamp, times, time)) return undefined
    const cause = new Error(
      problem ?? `it has advanced to ${times.map(formatTime).join(" and ")}, and cannot go back`
    )
    return Effect.fail(
      new OperatorError({ operator: name, worker: 0, time: time === undefined ? undefined : formatTime(time), cause })
    )
  }

  /** The last command's records, if more can join them. */
  private openBatch(time: unknown): Array<unknown> {
    const { commands, context } = this
    const last = commands.size === 0 ? undefined : commands.at(commands.size - 1)
    if (
      last?._tag === "Records" && last.records.length < context.batchSize &&
      context.timestamp.compare(last.time, time) === 0
    ) {
      return last.records
    }
    const records: Array<unknown> = []
    this.push({ _tag: "Records", time, records })
    return records
  }

  /** Queues records at a time that has been checked. The caller waits for `room`. */
  put(records: ReadonlyArray<unknown>, time: unknown): void {
    for (let i = 0; i < records.length; i++) this.openBatch(time).push(records[i])
  }

  advance(times: ReadonlyArray<unknown>): void {
    const { context, held } = this
    const whole = held.length === 0 || times.length === 0
    this.times = times
    this.push({ _tag: "Advance", times: whole ? times : antichain(context.timestamp, [...times, ...held]) })
  }

  private push(command: Command): void {
    this.commands.push(command)
    this.context.activate()
  }

  room(): Effect.Effect<void, unknown> {
    return this.commands.size <= backlog ? Effect.void : this.waiters.until(this.isHalfEmpty)
  }

  private readonly isHalfEmpty = (): boolean => this.commands.size <= backlog / 2
}
