/** Lets operators that read from the outside hear when a checkpoint that has their position is stored. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Context } from "../../../Operator.ts"
import * as Wire from "../../../Wire.ts"
import { codecOf } from "../../value/index.ts"

export interface CommitListener<P> {
  /** Called at each cut that is to be stored, while the operator is held, and once after a restore. */
  cut(): P
  /** The driver waits for it, and a failure fails the run. After the last checkpoint, the operator has been closed. */
  committed(position: P): Effect.Effect<void, unknown>
  /**
   * Carries the last cut to the same listener on worker 0, so every worker must add it. Without one, it is for worker 0
   * alone.
   */
  readonly schema?: Schema.Schema<P> | undefined
}

/** One worker's listeners. */
export class Commits {
  /** Whether the run takes checkpoints. It is known once every operator has been built. */
  checkpointed: boolean = false
  private readonly listeners: Array<CommitListener<unknown>> = []
  private noted: ReadonlyArray<unknown> = []

  get isEmpty(): boolean {
    return this.listeners.length === 0
  }

  /** Only while the operator is being built. */
  listen<P>(listener: CommitListener<P>): void {
    this.listeners.push(listener)
  }

  /** At the last cut, gives what worker 0 needs to speak for this one. */
  cut(last: boolean): Array<Uint8Array> {
    this.noted = this.listeners.map((listener) => listener.cut())
    return this.listeners.flatMap(({ schema }, at) => {
      if (!last || schema === undefined) return []
      const writer = new Wire.Writer()
      codecOf(schema).write(writer, this.noted[at])
      return [writer.written().slice()]
    })
  }

  /** Tells of this worker's last cut, and of those that other workers have handed over. */
  commit(others: ReadonlyArray<ReadonlyArray<Uint8Array>> = []): Effect.Effect<void, unknown> {
    const carried = this.listeners.filter(({ schema }) => schema !== undefined)
    return Effect.all([
      ...this.listeners.map((listener, at) => listener.committed(this.noted[at])),
      ...others.flatMap((cuts) =>
        carried.map((listener, at) => listener.committed(codecOf(listener.schema).read(new Wire.Reader(cuts[at]))))
      )
    ], { discard: true })
  }
}

export const commitsOf = (context: Pick<Context<unknown>, "local">): Commits =>
  context.local(Commits, () => new Commits())

/** The same, from the driver's side. */
export const commitsIn = (locals: Map<object, unknown>): Commits => {
  if (!locals.has(Commits)) locals.set(Commits, new Commits())
  return locals.get(Commits) as Commits
}
