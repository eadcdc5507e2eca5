/** One operator on one worker: its ports, its logic, and the context that the logic is given. */
import type * as Cause from "effect/Cause"
import type * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import type * as Scope from "effect/Scope"
import type { Timestamp } from "../../../Timestamp.ts"
import type { Context, Logic, Node } from "../graph/index.ts"
import type { Declared } from "./declared.ts"
import type { InputPort } from "./input.ts"
import type { OutputPort } from "./output.ts"
import type { Slot } from "./slot.ts"

export interface Operator {
  readonly node: Node
  readonly slot: Slot
  readonly inputs: ReadonlyArray<InputPort>
  readonly outputs: ReadonlyArray<OutputPort>
  readonly declared: Declared
  logic: Logic
}

/** What all the operators of a dataflow on one worker share. */
export interface Environment {
  readonly clock: Clock.Clock
  /** Closes when the dataflow ends. */
  readonly scope: Scope.Scope
  readonly locals: Map<object, unknown>
  /** The worker's, so they outlast the dataflow. */
  readonly shared: WeakMap<object, unknown>
  runFork(effect: Effect.Effect<void>): Fiber.Fiber<void>
  later(f: () => void): void
  fail(slot: Slot, cause: Cause.Cause<unknown>): void
}

/** Where a built-in operator reports what only it can know of its condition. */
export const slotOf = (context: Pick<Context<unknown>, "name">): Slot => (context as OperatorContext).slot

export class OperatorContext implements Context<unknown> {
  readonly name: string
  readonly worker: number
  readonly peers: number
  readonly batchSize: number
  readonly timestamp: Timestamp<unknown>
  readonly slot: Slot
  private readonly declared: Declared
  private readonly environment: Environment
  private timer: { readonly fiber: Fiber.Fiber<void>; readonly wakesAt: number } | undefined = undefined
  private deadline: number = Infinity

  constructor({ declared, node, slot }: Operator, environment: Environment) {
    this.name = node.name
    this.worker = slot.host.worker
    this.peers = slot.host.peers
    this.batchSize = slot.host.batchSize
    this.timestamp = node.level.timestamp
    this.slot = slot
    this.declared = declared
    this.environment = environment
  }

  get allowance(): number {
    return this.slot.allowance
  }

  get suspendsAtEnd(): boolean {
    return this.slot.host.suspendsAtEnd
  }

  reachedEnd(): void {
    this.slot.reachedEnd = true
    this.slot.host.schedule()
  }

  readonly activate = (): void => this.slot.activate()

  activateAfter(delay: Duration.Input): void {
    const millis = Duration.toMillis(Duration.fromInputUnsafe(delay))
    this.deadline = this.now() + millis
    // Pushing a deadline back is common, so it costs no fiber: the one that is asleep goes back to sleep.
    if (this.timer !== undefined && this.timer.wakesAt <= this.deadline) return
    this.timer?.fiber.interruptUnsafe()
    this.timer = undefined
    if (millis <= 0) return this.activate()
    const wakesAt = this.deadline
    const ring = Effect.sync(() => {
      this.timer = undefined
      if (this.deadline > wakesAt) this.activateAfter(Math.max(0, this.deadline - this.now()))
      else this.activate()
    })
    this.timer = {
      fiber: this.environment.runFork(Effect.andThen(this.environment.clock.sleep(Duration.millis(millis)), ring)),
      wakesAt
    }
  }

  now(): number {
    return this.environment.clock.currentTimeMillisUnsafe()
  }

  shouldYield(): boolean {
    return this.slot.shouldYield()
  }

  later(f: () => void): void {
    this.environment.later(f)
  }

  fork<E, R>(effect: Effect.Effect<unknown, E, R>): Effect.Effect<void, E, R> {
    // An observer and not a handler, since a fiber that meets something other than an Effect ends without running those.
    return Effect.map(Effect.forkIn(effect, this.environment.scope, { uninterruptible: false }), (fiber) => {
      fiber.addObserver((exit) => {
        if (exit._tag === "Failure" && !this.slot.host.closed) this.environment.fail(this.slot, exit.cause)
      })
    })
  }

  /** What the operator has declared, to add to. */
  declaring(): Declared {
    if (!this.slot.host.building) throw new Error("state can be declared only while it is being built")
    return this.declared
  }

  local<V>(key: object, make: () => V): V {
    const { locals } = this.environment
    if (!locals.has(key)) locals.set(key, make())
    return locals.get(key) as V
  }

  shared<V>(key: object, make: () => V): V {
    const { shared } = this.environment
    if (!shared.has(key)) shared.set(key, make())
    return shared.get(key) as V
  }

  reportSize(size: () => number): void {
    // It is also called as a run ends, which a throw would prevent.
    this.slot.stateSize = () => {
      try {
        return size()
      } catch {
        return NaN
      }
    }
  }
}
