/**
 * Measures the time that passes while partitions have their chance to give something.
 *
 * They have none while an operator keeps the thread, and a read may need several turns of the event loop. So a wait is
 * taken in ticks, and a stretch between two looks at the clock counts for no more than two of them. A Clock that jumps
 * while no real time passes, as a test's does, counts in full.
 */
import type { Context } from "../../../Operator.ts"

const ticksPerWait = 16

export class Silence {
  /** All that has been counted. */
  total: number = 0
  private readonly context: Context<number>
  private tick: number
  private last: number
  private lastReal: number = performance.now()

  constructor(context: Context<number>, wait: number) {
    this.context = context
    this.tick = Math.ceil(wait / ticksPerWait)
    this.last = context.now()
  }

  /** The milliseconds that count, since it was last asked. */
  lap(): number {
    const [now, real] = [this.context.now(), performance.now()]
    const passed = Math.max(0, now - this.last)
    const counted = passed - Math.max(0, Math.min(passed, real - this.lastReal) - 2 * this.tick)
    this.last = now
    this.lastReal = real
    this.total += counted
    return counted
  }

  /** How long to sleep, when so much is left of a wait. */
  nap(wait: number, left: number): number {
    this.tick = Math.ceil(wait / ticksPerWait)
    return Math.max(1, Math.min(this.tick, left))
  }
}
