/**
 * Pausable work, which is how an operator with much to send passes backpressure on.
 *
 * Work is a generator that yields wherever it may pause. While it is paused its operator stays active and reads nothing.
 * So the operator's senders run out of credit, and no checkpoint is taken: state may be half changed at a yield.
 */
import type { Context, Logic } from "../../engine/graph/index.ts"

/**
 * A generator that yields wherever it may pause. A message does not last past a yield, so send with a capability there.
 * A yield looks at the clock: in a loop over records, let a `Pace` say when.
 */
export type Work<A = void> = Generator<void, A>

type Scheduling = Pick<Context<unknown>, "activate" | "shouldYield">

export const isWork = (value: unknown): value is Work =>
  value !== undefined && Object.prototype.toString.call(value) === "[object Generator]"

/** Does work until it ends, or until the operator should yield, which activates it again. Gives whether it ended. */
export const finishes = (context: Scheduling, work: Work): boolean => {
  while (work.next().done !== true) {
    if (!context.shouldYield()) continue
    context.activate()
    return false
  }
  return true
}

/**
 * Logic whose every activation is one call of `start`, which reads the inputs and does what they allow. That is paused at
 * a yield if a reader is full or the turn is over, and goes on later. Meanwhile no input is read and no checkpoint taken.
 * `start` gives `undefined` if it has done all there was.
 */
export const pausable = (context: Scheduling, start: () => Work | undefined): Logic => {
  let paused: Work | undefined
  return () => {
    // Activations during a pause were spent on it, so their messages and frontiers need another.
    if (paused !== undefined) context.activate()
    const work = paused ?? start()
    paused = work === undefined || finishes(context, work) ? undefined : work
  }
}

/** Calls `slice` until it gives true, and may pause between calls. Work of one slice, as most is, costs no generator. */
export const inSlices = (slice: () => boolean): Work | undefined => slice() ? undefined : laterSlices(slice)

function* laterSlices(slice: () => boolean): Work {
  do yield
  while (!slice())
}

/** Counts steps of work, such as records read or sent, to say when to yield. */
export interface Pace {
  /** Counts steps, one by default. True once for each batch's worth. */
  isDue(steps?: number): boolean
}

class StepCounter implements Pace {
  declare private readonly stride: number
  private steps: number = 0

  constructor(stride: number) {
    this.stride = stride
  }

  isDue(steps: number = 1): boolean {
    if ((this.steps += steps) < this.stride) return false
    this.steps = 0
    return true
  }
}

/** A pace for one operator on one worker. */
export const pace = (context: Pick<Context<unknown>, "batchSize">): Pace => new StepCounter(context.batchSize)
