/** An output: its operator on worker 0 keeps what arrives, and the program's side of it reads that. */
import type { NonEmptyReadonlyArray } from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as EffectStream from "effect/Stream"
import { type DataflowError, OperatorError } from "../../DataflowError.ts"
import { hasPassed } from "../../Frontier.ts"
import type { Context, Input } from "../engine/graph/handles.ts"
import { timeProblem } from "../engine/progress/checkTime.ts"
import { Waiters } from "./waiters.ts"

/** All the records of one time. */
export interface Epoch<A, T = number> {
  readonly time: T
  readonly records: ReadonlyArray<A>
}

/** Watches how far a stream has got, on every worker. */
export interface ProbeHandle<T = number, E = DataflowError> {
  /** The earliest times at which records may still come. Empty once the stream has ended. */
  readonly frontier: Effect.Effect<ReadonlyArray<T>>
  /** Waits until nothing more can come at this time or before it. */
  awaitPast(time: T): Effect.Effect<void, E>
}

/**
 * Reads a stream's records. Each is given once, to whichever of these asks first. They are kept without limit until one
 * of the two streams is run, and from then on a slow reader slows the dataflow.
 */
export interface OutputHandle<A, T = number, E = DataflowError> extends ProbeHandle<T, E> {
  /** The Schema of the records, if the stream has one. */
  readonly schema: Schema.Schema<A> | undefined
  /** Records as they arrive. It ends when the run does. */
  readonly records: EffectStream.Stream<A, E>
  /** Each time that has records, once it is complete, earliest first. It ends when the run does. */
  readonly epochs: EffectStream.Stream<Epoch<A, T>, E>
  /** The complete times that are ready now, without waiting. */
  readonly takeEpochs: Effect.Effect<Array<Epoch<A, T>>, E>
}

type Batch = Epoch<unknown, unknown>

/** In batches. */
const backlog = 8

export class Outlet implements OutputHandle<unknown, unknown, unknown> {
  readonly waiters: Waiters
  readonly schema: Schema.Schema<unknown> | undefined
  private readonly context: Context<unknown>
  private readonly input: Input<unknown, unknown, unknown>
  private readonly keepsRecords: boolean
  private arrived: Array<Batch> = []
  /** Batches of times that were not complete when last looked at, sorted by time. */
  private gathered: Array<{ readonly time: unknown; readonly batches: Array<ReadonlyArray<unknown>> }> = []
  /** The frontier as of the last activation, so everything before it has arrived. */
  private times: ReadonlyArray<unknown>
  /** `times` when epochs were last taken. */
  private looked: ReadonlyArray<unknown> | undefined = undefined
  private readers: number = 0

  constructor(
    context: Context<unknown>,
    input: Input<unknown, unknown, unknown>,
    keepsRecords: boolean,
    schema: Outlet["schema"]
  ) {
    this.schema = schema
    this.context = context
    this.input = input
    this.keepsRecords = keepsRecords
    this.waiters = new Waiters(context)
    this.times = input.frontier.elements
  }

  readonly frontier: Effect.Effect<ReadonlyArray<unknown>> = Effect.sync(() => this.times)

  readonly awaitPast = (time: unknown): Effect.Effect<void, unknown> => {
    const { name, timestamp } = this.context
    const problem = timeProblem(timestamp, time)
    return problem === undefined
      ? this.waiters.until(() => hasPassed(timestamp, this.times, time))
      : Effect.fail(new OperatorError({ operator: name, worker: 0, time: undefined, cause: new Error(problem) }))
  }

  readonly takeEpochs: Effect.Effect<Array<Batch>, unknown> = Effect.suspend(() => {
    const epochs = this.completeEpochs()
    const { outcome } = this.waiters
    return epochs.length === 0 && outcome?._tag === "Failure" ? Effect.failCause(outcome.cause) : Effect.succeed(epochs)
  })

  /** Every batch that has arrived. */
  readonly takeRecords = (): Array<ReadonlyArray<unknown>> => [
    ...this.gathered.splice(0).flatMap(({ batches }) => batches),
    ...this.takeArrived().map(({ records }) => records)
  ]

  private readonly hasRecords = (): boolean => this.arrived.length > 0

  /** Waits for records to take. It gives `false` once the stream has ended and all have been taken. */
  readonly awaitRecords: Effect.Effect<boolean, unknown> = Effect.suspend(() =>
    Effect.map(
      this.waiters.until(() => this.hasRecords() || this.times.length === 0),
      () => this.hasRecords() || this.times.length > 0
    )
  )

  /** Until the scope closes, records that are not taken slow the dataflow. */
  readonly subscribe: Effect.Effect<unknown, never, Scope.Scope> = Effect.acquireRelease(
    Effect.sync(() => this.readers++),
    () =>
      Effect.sync(() => {
        if (--this.readers === 0) this.input.resume()
      })
  )

  get records(): EffectStream.Stream<unknown, unknown> {
    return EffectStream.flattenArray(
      this.read(this.takeRecords, this.hasRecords) as EffectStream.Stream<NonEmptyReadonlyArray<unknown>, unknown>
    )
  }

  get epochs(): EffectStream.Stream<Batch, unknown> {
    return this.read(
      () => this.completeEpochs(),
      () => this.arrived.length > 0 || (this.gathered.length > 0 && this.looked !== this.times)
    )
  }

  /** The operator's logic. */
  readonly run = (): void => {
    const { input } = this
    for (let message = input.next(); message !== undefined; message = input.next()) {
      if (this.keepsRecords) this.arrived.push({ time: message.time, records: message.records.slice() })
      if (this.readers > 0 && this.arrived.length >= backlog) input.pause()
    }
    this.times = input.frontier.elements
    this.waiters.notify()
  }

  /** What came before a failure is read first. */
  private read<A>(take: () => Array<A>, ready: () => boolean): EffectStream.Stream<A, unknown> {
    const pull: Effect.Effect<NonEmptyReadonlyArray<A>, unknown> = Effect.suspend(() => {
      const taken = take()
      if (taken.length > 0) return Effect.succeed(taken as unknown as NonEmptyReadonlyArray<A>)
      const { outcome } = this.waiters
      if (outcome !== undefined) return Effect.andThen(outcome, Cause.done())
      return Effect.andThen(this.waiters.until(() => ready() || this.waiters.outcome !== undefined), pull)
    })
    return EffectStream.scoped(EffectStream.fromPull(Effect.as(this.subscribe, pull)))
  }

  private takeArrived(): Array<Batch> {
    const arrived = this.arrived
    this.arrived = []
    this.input.resume()
    return arrived
  }

  private completeEpochs(): Array<Batch> {
    const { context: { timestamp }, gathered, times } = this
    for (const { records, time } of this.takeArrived()) {
      const before = gathered.findLastIndex((other) => timestamp.compare(other.time, time) <= 0)
      if (before >= 0 && timestamp.compare(gathered[before].time, time) === 0) gathered[before].batches.push(records)
      else gathered.splice(before + 1, 0, { time, batches: [records] })
    }
    if (this.looked === times) return []
    this.looked = times
    const complete = gathered.filter(({ time }) => hasPassed(timestamp, times, time))
    if (complete.length > 0) this.gathered = gathered.filter(({ time }) => !hasPassed(timestamp, times, time))
    return complete.map(({ batches, time }) => ({ time, records: batches.length === 1 ? batches[0] : batches.flat() }))
  }
}
