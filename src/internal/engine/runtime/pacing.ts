/** Every choice that a worker makes by the clock, so that the simulator can make them from a seed instead. */
export interface Pacing {
  startTurn(): void
  /** Whether the worker should let other fibers run. A caller that has just read `performance.now` passes it. */
  turnIsOver(now?: number): boolean
  /** Whether to leave an operator that has work for a later pass. */
  postpones(): boolean
}

/** Long enough that yielding costs under 1%, and short enough that several workers on a thread leave it responsive. */
const turnMillis = 1

/** In Node the global is a getter, which would be called after every activation. */
export const clock: { now(): number } = performance

export class RealTime implements Pacing {
  private deadline: number = 0.5

  startTurn(): void {
    this.deadline = clock.now() + turnMillis
  }

  turnIsOver(now: number = clock.now()): boolean {
    return now > this.deadline
  }

  postpones(): boolean {
    return false
  }
}
