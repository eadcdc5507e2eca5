import type { Frontier } from "../../../Frontier.ts"
import type { Capability, Context, Output, Permit } from "../../engine/graph/index.ts"
import { SortedValues } from "../../state/index.ts"
import { finishes, isWork, type Work } from "./work.ts"

/** The times that an operator is waiting for, each with the right to send then and whatever it has gathered for it. */
export interface Notificator<T, S> {
  /** Asks to hear when the permit's time, or a later one, is complete. Gives that time's state. */
  at(permit: Permit<T>, time?: T): S
  /**
   * Calls `f` once for each time that every input has passed, earliest first. The capability is dropped afterwards. With
   * much to send, make `f` a generator function, which may be paused wherever it yields. Gives false if work is left for
   * the next activation: an operator that reads no input until then passes backpressure on.
   */
  forEach(f: (capability: Capability<T>, state: S) => void): boolean
  /** How many times are waiting. */
  readonly size: number
  /** The earliest time that is waiting. Its capability is lent until the notificator is next used. */
  first(): { readonly capability: Capability<T>; readonly state: S } | undefined
  /** Like `at` with no permit, while the operator is being built or restored. */
  restore(time: T): S
  /** What is still waiting, for `State.save`. */
  entries(): Iterable<readonly [time: T, state: S]>
}

interface Request<T, S> {
  readonly time: T
  readonly state: S
  /** Of totally ordered times only the earliest has one, so that the progress tracker does not count them all. */
  capability: Capability<T> | undefined
}

type Notify<T, S> = (capability: Capability<T>, state: S) => unknown

type Capabilities<T> = Pick<Output<unknown, T, unknown>, "retain" | "initial">

class Requests<T, S> implements Notificator<T, S> {
  private readonly context: Context<T>
  private readonly frontiers: ReadonlyArray<Pick<Frontier<T>, "hasPassed">>
  private readonly output: Capabilities<T>
  private readonly initial: ((time: T) => S) | undefined
  private readonly waiting: SortedValues<Request<T, S>> = new SortedValues()
  /** The one that was last asked for, if it is still waiting. */
  private recent: Request<T, S> | undefined = undefined
  /** How many have been made since the last `forEach`. */
  private added: number = 0
  private delivering: boolean = false
  private paused: { readonly capability: Capability<T>; readonly work: Work } | undefined = undefined

  constructor(
    context: Context<T>,
    frontiers: ReadonlyArray<Pick<Frontier<T>, "hasPassed">>,
    output: Capabilities<T>,
    initial: ((time: T) => S) | undefined
  ) {
    this.context = context
    this.frontiers = frontiers
    this.output = output
    this.initial = initial
  }

  get size(): number {
    return this.waiting.size
  }

  // These are properties, so that they can be passed on without their object.

  readonly at = (permit: Permit<T>, time: T = permit.time): S => {
    const { context: { timestamp }, recent, waiting } = this
    if (recent !== undefined && timestamp.compare(recent.time, time) === 0) return recent.state
    const next = waiting.size === 0 ? undefined : waiting.seek(this.before(time))
    const isKnown = next !== undefined && !next.done && timestamp.compare(next.value.time, time) === 0
    return (this.recent = isKnown ? next.value : this.request(permit, time)).state
  }

  readonly first = (): ReturnType<Notificator<T, S>["first"]> => {
    const first = this.waiting.size === 0 ? undefined : this.waiting.first()
    return first && { capability: first.capability!, state: first.state }
  }

  readonly restore = (time: T): S => {
    const capability = this.output.initial(time)
    const state = this.at(capability)
    capability.drop()
    return state
  }

  readonly forEach = (f: Notify<T, S>): boolean => {
    if (this.paused !== undefined) {
      if (!finishes(this.context, this.paused.work)) return false
      this.paused.capability.drop()
      this.paused = undefined
    }
    this.delivering = true
    const done = this.deliver(f)
    this.delivering = false
    this.added = 0
    return done
  }

  readonly entries = (): Array<readonly [time: T, state: S]> => {
    const entries: Array<readonly [T, S]> = []
    for (const at = this.waiting.from(0); !at.done; at.next()) entries.push([at.value.time, at.value.state])
    return entries
  }

  private request(permit: Permit<T>, time: T): Request<T, S> {
    const { context, context: { timestamp }, waiting } = this
    const request: Request<T, S> = {
      time,
      capability: this.output.retain(permit, time),
      state: this.initial?.(time) as S
    }
    if (timestamp.total && waiting.size > 0) {
      const first = waiting.first()
      const later = timestamp.compare(time, first.time) < 0 ? first : request
      later.capability!.drop()
      later.capability = undefined
    }
    waiting.place(request, this.before(time))
    this.added++
    if (!(this.delivering && timestamp.total) && this.isComplete(time)) context.activate()
    return request
  }

  /**
   * Whether it got through every complete time. Even when it should yield, it keeps up with the requests that are made,
   * or an operator that spends each turn on reading would pile them up.
   */
  private deliver(f: Notify<T, S>): boolean {
    const { context } = this
    let owed = Math.max(1, 2 * this.added)
    for (let request = this.nextComplete(undefined); request !== undefined; request = this.nextComplete(request)) {
      if (owed-- <= 0 && context.shouldYield()) {
        context.activate()
        return false
      }
      const capability = this.remove(request)
      const work = f(capability, request.state)
      if (isWork(work) && !finishes(context, work)) {
        this.paused = { capability, work }
        return false
      }
      capability.drop()
    }
    return true
  }

  private nextComplete(after: Request<T, S> | undefined): Request<T, S> | undefined {
    const { context: { timestamp }, waiting } = this
    if (waiting.size === 0) return undefined
    if (timestamp.total) return this.isComplete(waiting.first().time) ? waiting.first() : undefined
    const at = waiting.seek(this.before((after ?? waiting.first()).time))
    while (!at.done && !this.isComplete(at.value.time)) at.next()
    return at.done ? undefined : at.value
  }

  /** Gives the request's capability, after handing one on to the next if that has none. */
  private remove(request: Request<T, S>): Capability<T> {
    const { waiting } = this
    const capability = request.capability!
    if (this.recent === request) this.recent = undefined
    if (waiting.first() === request) waiting.shift()
    else waiting.seek(this.before(request.time)).remove()
    if (waiting.size > 0) waiting.first().capability ??= capability.delayed(waiting.first().time)
    return capability
  }

  private before(time: T): (request: Request<T, S>) => boolean {
    const { timestamp } = this.context
    return (request) => timestamp.compare(request.time, time) < 0
  }

  private isComplete(time: T): boolean {
    const { frontiers } = this
    for (let i = 0; i < frontiers.length; i++) if (!frontiers[i].hasPassed(time)) return false
    return true
  }
}

/** Notifications on the inputs' frontiers, holding capabilities on the output. `initial` makes a time's state. */
export const notificator = <T, S = void>(
  context: Context<T>,
  inputs: ReadonlyArray<{ readonly frontier: Pick<Frontier<T>, "hasPassed"> }>,
  output: Pick<Output<unknown, T, unknown>, "retain" | "initial">,
  initial?: (time: T) => S
): Notificator<T, S> => new Requests(context, inputs.map((input) => input.frontier), output, initial)
