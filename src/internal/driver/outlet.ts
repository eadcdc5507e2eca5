/** An output: its operator on worker 0 keeps what arrives, and the program's side of it reads that. */
import type { NonEmptyReadonlyArray } from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as EffectStream from "effect/Stream"
import { type DataflowError, OperatorError } from "../../DataflowError.ts"
import { hasPassed } from "../../Frontier.ts"
import type { Columns } from "../container/index.ts"
import type { Context, Input, Message } from "../engine/graph/index.ts"
import { timeProblem } from "../engine/progress/index.ts"
import { type AnyEpoch, type Epoch, OpenEpochs, type StoredEpochs } from "./epochs.ts"
import { suspended } from "./suspended.ts"
import { Waiters } from "./waiters.ts"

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

/** One batch that has reached the outlet. For a sink that takes columns it has those, and no records. */
export interface Received {
  readonly time: unknown
  readonly records: Array<unknown>
  readonly retained: { readonly container: unknown; readonly columns: Columns<unknown> } | undefined
}

/** Takes the records of each time once that is complete, in the operator's own activation. */
export interface Gathering {
  readonly open: OpenEpochs
  /** It is called whenever the frontier moves, even with no epochs. */
  complete(epochs: ReadonlyArray<AnyEpoch>): void
}

/** In batches. */
const backlog = 8

export class Outlet implements OutputHandle<unknown, unknown, unknown> {
  readonly waiters: Waiters
  readonly schema: Schema.Schema<unknown> | undefined
  /** Does the dataflow's pending work on the caller's fiber. It is set once the dataflow has started. */
  hurry: (done: () => boolean) => void = () => {}
  /** The frontiers of the inputs and sources that lead here, together. It is set once the dataflow has started. */
  feeders: () => ReadonlyArray<unknown> = () => []
  gathering: Gathering | undefined = undefined
  /** The run takes checkpoints. It is set once the dataflow has started. */
  checkpointed: boolean = false
  /** Only logged inputs lead here, so a time has the same records in every run. It is set once the dataflow has started. */
  logged: boolean = false
  /** With a sink: for how many milliseconds in all it has taken nothing, because a checkpoint was being stored. */
  heldMillis: (() => number) | undefined = undefined
  readonly context: Context<unknown>
  readonly input: Input<unknown, unknown, unknown>
  private keepsRecords: boolean
  private readonly open: OpenEpochs
  private arrived: Array<Received> = []
  /** The frontier as of the last activation, so everything before it has arrived. */
  times: ReadonlyArray<unknown>
  /** `times` when epochs were last taken. */
  private looked: ReadonlyArray<unknown> | undefined = undefined
  private readers: number = 0
  /** With a sink: whether it takes columns, how many batches have arrived for it, and how many it has written. */
  private sink: { readonly takesColumns: boolean; received: number; written: number } | undefined = undefined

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
    this.open = new OpenEpochs(context.timestamp)
    this.times = input.frontier.elements
  }

  readonly frontier: Effect.Effect<ReadonlyArray<unknown>> = Effect.sync(() => this.times)

  readonly awaitPast = (time: unknown): Effect.Effect<void, unknown> => suspended(Outlet.awaitPast, this, time)

  readonly takeEpochs: Effect.Effect<Array<Epoch<unknown, unknown>>, unknown> = Effect.suspend(() => {
    const epochs = this.completeEpochs()
    const { outcome } = this.waiters
    return epochs.length === 0 && outcome?._tag === "Failure" ? Effect.failCause(outcome.cause) : Effect.succeed(epochs)
  })

  /** Every batch that has arrived since the last call. */
  readonly take = (): Array<Received> => {
    const arrived = this.arrived
    this.arrived = []
    this.input.resume()
    return arrived
  }

  /** Waits until every time that the feeders have passed by now is complete here too. */
  awaitFeeders(): Effect.Effect<void, unknown> {
    const [{ timestamp }, feeders] = [this.context, this.feeders()]
    return this.waiters.until(() => this.times.every((time) => !hasPassed(timestamp, feeders, time)))
  }

  /** Keeps no more records for readers, and gives those that none has taken. */
  surrender(): Array<AnyEpoch> {
    this.keepsRecords = false
    return [...this.open.takeBefore([]), ...this.take()]
  }

  /** From now on, each batch that is taken has all the records of a complete time. */
  giveWholeTimes(open: StoredEpochs): void {
    const { timestamp } = this.context
    let hasGiven = false
    const give = ({ records, time }: AnyEpoch): void => {
      hasGiven = true
      this.sink!.received++
      this.arrived.push({ time, records: records as Array<unknown>, retained: undefined })
    }
    const complete = (epochs: ReadonlyArray<AnyEpoch>): void => {
      epochs.forEach(give)
      if (!hasGiven && hasPassed(timestamp, this.times, timestamp.initial)) {
        give({ time: timestamp.initial, records: [] })
      }
    }
    open.store()
    this.keepsRecords = false
    this.gathering = { open, complete }
  }

  private readonly hasRecords = (): boolean => this.arrived.length > 0

  /** Waits for records to take. It gives `false` once the stream has ended and all have been taken. */
  readonly awaitRecords: Effect.Effect<boolean, unknown> = Effect.suspend(() =>
    Effect.map(
      this.waiters.until(() => this.hasRecords() || this.times.length === 0),
      () => this.hasRecords() || this.times.length > 0
    )
  )

  /** Waits until the sink, if there is one, has written all that has arrived by now. */
  readonly consumed: Effect.Effect<void, unknown> = Effect.suspend(() => {
    const { sink } = this
    const received = sink?.received ?? 0
    return this.waiters.until(() => sink === undefined || sink.written >= received)
  })

  /** Until the scope closes, records that are not taken slow the dataflow. */
  private readonly subscribe: Effect.Effect<unknown, never, Scope.Scope> = Effect.acquireRelease(
    Effect.sync(() => this.readers++),
    () =>
      Effect.sync(() => {
        if (--this.readers === 0) this.input.resume()
      })
  )

  /** Makes a sink the reader, which gives each batch that it takes to `done`. */
  attachSink(takesColumns: boolean): Effect.Effect<unknown, never, Scope.Scope> {
    return Effect.suspend(() => {
      this.sink = { takesColumns, received: 0, written: 0 }
      return Effect.andThen(this.subscribe, Effect.addFinalizer(() => Effect.sync(() => this.done(this.take()))))
    })
  }

  done(batches: ReadonlyArray<Received>): void {
    for (const { retained } of batches) {
      if (retained !== undefined) this.input.containerType.release?.(retained.container)
    }
    this.sink!.written += batches.length
    this.waiters.notify()
  }

  get records(): EffectStream.Stream<unknown, unknown> {
    const take = (): Array<ReadonlyArray<unknown>> =>
      [...this.open.takeBefore([]), ...this.take()].map(({ records }) => records)
    return EffectStream.flattenArray(
      this.read(take, this.hasRecords) as EffectStream.Stream<NonEmptyReadonlyArray<unknown>, unknown>
    )
  }

  get epochs(): EffectStream.Stream<Epoch<unknown, unknown>, unknown> {
    return this.read(
      () => this.completeEpochs(),
      () => this.arrived.length > 0 || (!this.open.isEmpty && this.looked !== this.times)
    )
  }

  /** The operator's logic. */
  readonly run = (): void => {
    const { gathering, input, times: before } = this
    for (let message = input.next(); message !== undefined; message = input.next()) {
      gathering?.open.add(message.time, message.records.slice())
      if (this.keepsRecords) this.arrived.push(this.receive(message))
      if (this.readers > 0 && this.arrived.length >= backlog) input.pause()
    }
    const times = this.times = input.frontier.elements
    if (times !== before) gathering?.complete(gathering.open.takeBefore(times))
    this.waiters.notify()
  }

  private static awaitPast(this: void, outlet: Outlet, time: unknown): Effect.Effect<void, unknown> {
    const { name, timestamp } = outlet.context
    const problem = timeProblem(timestamp, time)
    if (problem !== undefined) {
      return Effect.fail(new OperatorError({ operator: name, worker: 0, time: undefined, cause: new Error(problem) }))
    }
    const isPast = (): boolean => hasPassed(timestamp, outlet.times, time)
    if (!isPast()) outlet.hurry(isPast)
    return isPast() ? Effect.void : outlet.waiters.until(isPast)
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

  private receive(message: Message<unknown, unknown>): Received {
    const { input: { containerType }, sink } = this
    const { container, time } = message
    if (sink !== undefined) sink.received++
    if (!sink?.takesColumns || containerType.view === undefined) {
      return { time, records: message.records.slice(), retained: undefined }
    }
    // The sink may still be writing it when the dataflow has ended, so the message's own `keep` would not do.
    containerType.retain?.(container)
    return { time, records: [], retained: { container, columns: containerType.view(container) } }
  }

  private completeEpochs(): Array<Epoch<unknown, unknown>> {
    const { open, times } = this
    for (const { records, time } of this.take()) open.add(time, records)
    if (this.looked === times) return []
    this.looked = times
    return open.takeBefore(times).slice()
  }
}
