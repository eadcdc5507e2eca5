/** What all the views of one output share, and how it is kept up to date. */
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Schema from "effect/Schema"
import * as Timestamp from "../../../Timestamp.ts"
import { recordSchema } from "../../operators/collection/index.ts"
import { orderedIndex } from "../../state/index.ts"
import { Outlet, type OutputHandle } from "../outlet.ts"
import { History } from "./history.ts"
import { type Changes, Tally } from "./tally.ts"

export type AnyOutput = OutputHandle<unknown, unknown, unknown>

/** A collection as of its latest complete time. */
export abstract class Contents {
  readonly schema: Schema.Schema<unknown>
  readonly timestamp: Timestamp.Timestamp<unknown>
  readonly tally: Tally
  readonly history: History
  /** Each hears of every time that has records. It may be called within an operator, so it must wake no fiber. */
  readonly listeners: Array<(changes: Changes) => void> = []
  /** Every time before this has been added. */
  abstract readonly frontier: ReadonlyArray<unknown>
  /** Keeps the contents up to date, and ends as the output does. */
  abstract readonly follow: Effect.Effect<void, unknown>

  constructor(schema: Contents["schema"], timestamp: Contents["timestamp"], tally: Tally, history: History) {
    this.schema = schema
    this.timestamp = timestamp
    this.tally = tally
    this.history = history
  }

  /** Takes in any complete time that it has not yet. It gives the output's failure, if it finds one. */
  abstract refresh(): Effect.Effect<never, unknown> | undefined

  /** Calls `f` where it may wake fibers. */
  abstract later(f: () => void): void

  complete(epochs: ReadonlyArray<Changes>): void {
    const { history, listeners, tally } = this
    for (let i = 0; i < epochs.length; i++) {
      tally.add(epochs[i])
      history.add(epochs[i])
      for (let l = 0; l < listeners.length; l++) listeners[l](epochs[i])
    }
  }
}

/** Reads an output through its public interface: a handle of the program's own, or a stream not known as a collection. */
export class PolledContents extends Contents {
  frontier: ReadonlyArray<unknown>
  private readonly output: AnyOutput
  private readonly due: Array<() => void> = []

  constructor(output: AnyOutput) {
    const schema = recordSchema(output)
    const timestamp = output instanceof Outlet ? output.context.timestamp : Timestamp.number as Contents["timestamp"]
    super(schema, timestamp, Tally.make(schema), new History(orderedIndex()))
    this.output = output
    this.frontier = [timestamp.minimum]
  }

  get follow(): Effect.Effect<void, unknown> {
    const { output } = this
    const next: Effect.Effect<void, unknown> = Effect.flatMap(output.frontier, (times) => {
      const failure = this.refresh()
      this.frontier = times
      if (failure !== undefined || times.length === 0) return failure ?? Effect.void
      return Effect.andThen(Effect.raceAllFirst(times.map((time) => output.awaitPast(time))), next)
    })
    // Times that were complete before a failure are still told.
    return Effect.onError(next, () => Effect.sync(() => this.refresh()))
  }

  /** Taking and adding are one step, so that times stay in order whoever asks. */
  refresh(): Effect.Effect<never, unknown> | undefined {
    const taken = Effect.runSyncExit(this.output.takeEpochs)
    if (Exit.isFailure(taken)) return Effect.failCause(taken.cause)
    this.complete(taken.value as Array<Changes>)
    while (this.due.length > 0) this.due.shift()!()
    return undefined
  }

  later(f: () => void): void {
    this.due.push(f)
  }
}
