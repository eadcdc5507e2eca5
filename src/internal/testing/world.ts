/**
 * An event loop and a clock that take every decision from a seed.
 *
 * Each fiber and each link is a lane with a lag of its own. Tasks keep their order within a lane, and lanes overtake
 * each other freely. Lags are counted in steps, so they take no time on the clock.
 */
import type * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Scheduler from "effect/Scheduler"
import { sharingCode } from "../value/index.ts"
import type { Dice } from "./dice.ts"

interface Entry {
  readonly due: number
  readonly run: () => void
}

/** Keeps `entries` with the next one last, and equals in the order of their arrival. */
const insert = (entries: Array<Entry>, entry: Entry): void => {
  let at = entries.length
  for (; at > 0 && entries[at - 1].due <= entry.due; at--) entries[at] = entries[at - 1]
  entries[at] = entry
}

/** Told of the moments at which a simulation can be judged. */
export interface Observer {
  /** Nothing can run until the clock moves. */
  onIdle(): void
  /** Nothing can ever run, or the steps have run out. */
  onStuck(reason: string): void
}

/** Work takes some time, so that timers ring beside a source that never rests. */
const stepsPerMilli = 1000
/** The real event loop gets a turn after so many steps. */
const stepsPerSlice = 20_000
/** How many quiet turns of the real event loop show that no promise is about to settle. */
const turnsBeforeJump = 1
const turnsBeforeHang = 8

const realLoop = new Scheduler.MixedScheduler()

export class World {
  readonly clock: Clock.Clock
  readonly scheduler: Scheduler.Scheduler
  observer: Observer | undefined = undefined
  private readonly dice: Dice
  private readonly lags: ReadonlyArray<number>
  private readonly maxSteps: number
  private readonly tasks: Array<Entry> = []
  private readonly timers: Array<Entry> = []
  private tick: number = 0
  private steps: number = 0
  private busySteps: number = 0
  private millis: number = 0
  private quietTurns: number = 0
  private awake: boolean = false

  constructor(dice: Dice, maxSteps: number) {
    this.dice = dice
    this.maxSteps = maxSteps
    this.lags = dice.pick([[1], [4], [1, 4, 16], [1, 1, 4, 200], [2, 30]])
    this.clock = this.makeClock()
    const preemption = dice.pick([0, 0, 0.004, 0.06])
    this.scheduler = {
      executionMode: "async",
      makeDispatcher: () => ({ scheduleTask: this.lane(), flush: () => this.runTasks() }),
      shouldYield: (fiber) => {
        this.stir()
        return fiber.currentOpCount >= fiber.cache.maxOpsBeforeYield || dice.chance(preemption)
      }
    }
  }

  /** A way to run tasks later, in order. */
  lane(): (run: () => void) => void {
    const lag = this.dice.pick(this.lags)
    let due = 0
    return (run) => {
      due = Math.max(due, this.tick + this.dice.below(lag))
      insert(this.tasks, { due, run })
      this.stir()
    }
  }

  private stir(): void {
    this.quietTurns = 0
    if (this.awake) return
    this.awake = true
    realLoop.setImmediate(this.turn)
  }

  private readonly turn = (): void => {
    const patience = this.timers.length > 0 ? turnsBeforeJump : turnsBeforeHang
    if (this.tasks.length === 0 && this.quietTurns++ >= patience) {
      this.observer?.onIdle()
      this.busySteps = 0
      if (this.timers.length > 0) this.advanceTo(this.timers[this.timers.length - 1].due)
      else this.observer?.onStuck("it hangs: nothing can run, and no timer is set")
    }
    sharingCode(() => this.runTasks())
    this.awake = this.tasks.length > 0 || this.timers.length > 0 || this.quietTurns <= turnsBeforeHang
    if (this.awake) realLoop.setImmediate(this.turn)
  }

  private runTasks(): void {
    for (let left = stepsPerSlice; left > 0 && this.tasks.length > 0; left--) {
      const { due, run } = this.tasks.pop()!
      this.tick = Math.max(this.tick + 1, due)
      this.quietTurns = 0
      run()
      if (++this.busySteps % stepsPerMilli === 0) this.advanceTo(this.millis + 1)
      if (++this.steps === this.maxSteps) this.observer?.onStuck(`it has not ended after ${this.maxSteps} steps`)
    }
  }

  private advanceTo(millis: number): void {
    const { timers } = this
    this.millis = millis
    while (timers.length > 0 && timers[timers.length - 1].due <= millis) this.lane()(timers.pop()!.run)
  }

  private makeClock(): Clock.Clock {
    const millis = (): number => this.millis
    const nanos = (): bigint => BigInt(Math.round(this.millis * 1e6))
    const sleep = (delay: number): Effect.Effect<void> =>
      Effect.callback((resume) => {
        const timer = { due: this.millis + delay, run: () => resume(Effect.void) }
        insert(this.timers, timer)
        return Effect.sync(() => {
          const at = this.timers.indexOf(timer)
          if (at >= 0) this.timers.splice(at, 1)
        })
      })
    return {
      currentTimeMillisUnsafe: millis,
      currentTimeMillis: Effect.sync(millis),
      currentTimeNanosUnsafe: nanos,
      currentTimeNanos: Effect.sync(nanos),
      monotonicTimeNanosUnsafe: nanos,
      monotonicTimeNanos: Effect.sync(nanos),
      sleep(duration) {
        const delay = Duration.toMillis(duration)
        return delay <= 0 ? Effect.yieldNow : delay === Infinity ? Effect.never : sleep(delay)
      }
    }
  }
}
