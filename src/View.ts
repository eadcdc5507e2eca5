/** Live views: the contents of a collection, kept in the program, one complete time after another. */
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type { Order } from "effect/Order"
import * as Queue from "effect/Queue"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as EffectStream from "effect/Stream"
import type { OutputHandle } from "./Dataflow.ts"
import type { DataflowError } from "./DataflowError.ts"
import { checkDiff, consolidateList, recordSchema, type Update } from "./internal/collection/update.ts"
import * as Key from "./Key.ts"
import type { Epoch } from "./Stream.ts"
import * as Value from "./Value.ts"

/** A collection as of the latest complete time. It never shows part of a time. If the run fails, so does all of this. */
export interface View<A, T = number, E = DataflowError> {
  /** The records, sorted, each as many times as its count if that is positive. */
  readonly records: Effect.Effect<Array<A>, E>
  /** Each record once, sorted, with its count. */
  readonly entries: Effect.Effect<Array<Update<A>>, E>
  /** Waits until the view reflects every write at this time or before it. */
  awaitPast(time: T): Effect.Effect<void, E>
  /**
   * The contents so far, if there are any, and then the sorted and consolidated changes of each time that has some. It
   * ends when the collection does. What a subscriber has yet to read is kept for it.
   */
  readonly changes: EffectStream.Stream<Epoch<Update<A>, T>, E>
}

/** How a view sorts its records. */
export interface Options<A> {
  /** `Value.order` by default, and for ties. */
  readonly order?: Order<A> | undefined
}

/** Follows a dataflow's output, from its start, until the scope closes. Nothing else may read that output's records. */
export const make = <A, T, E>(
  output: OutputHandle<Update<A>, T, E>,
  options: Options<NoInfer<A>> = {}
): Effect.Effect<View<A, T, E>, never, Scope.Scope> =>
  Effect.suspend(() => {
    const view = new LiveView(output, options)
    return Effect.as(Effect.forkScoped(view.follow, { startImmediately: true }), view)
  })

type Subscriber<A, T, E> = Queue.Queue<Epoch<Update<A>, T>, E | Cause.Done>

class LiveView<A, T, E> implements View<A, T, E> {
  private readonly output: OutputHandle<Update<A>, T, E>
  private readonly order: Order<A>
  private readonly index: Key.Index<A>
  /** By id in the index. */
  private readonly counts: Array<number> = []
  private readonly subscribers: Set<Subscriber<A, T, E>> = new Set()
  /** The last time that changed anything. */
  private time: T | undefined = undefined
  private outcome: Exit.Exit<void, E> | undefined = undefined

  constructor(output: OutputHandle<Update<A>, T, E>, { order }: Options<A>) {
    const schema = recordSchema(output) as Schema.Schema<A>
    const byValue = Value.order(schema)
    this.output = output
    this.order = order === undefined ? byValue : (a, b) => order(a, b) || byValue(a, b)
    this.index = Key.index(schema)
  }

  /** Takes in every complete time. Taking and applying are one step, so that times stay in order whoever asks. */
  private readonly refresh: Effect.Effect<void, E> = Effect.suspend(() => {
    if (this.outcome !== undefined) return this.outcome
    const taken = Effect.runSyncExit(this.output.takeEpochs)
    if (Exit.isFailure(taken)) return Effect.failCause(taken.cause)
    for (const epoch of taken.value) this.apply(epoch)
    return Effect.void
  })

  readonly entries: Effect.Effect<Array<Update<A>>, E> = Effect.map(this.refresh, () => this.contents())

  readonly records: Effect.Effect<Array<A>, E> = Effect.map(
    this.entries,
    (entries) => entries.flatMap(([record, count]) => Array.from({ length: count }, () => record))
  )

  readonly awaitPast = (time: T): Effect.Effect<void, E> => this.output.awaitPast(time)

  readonly changes: EffectStream.Stream<Epoch<Update<A>, T>, E> = EffectStream.unwrap(
    Effect.acquireRelease(
      Effect.map(Effect.andThen(this.refresh, Queue.unbounded<Epoch<Update<A>, T>, E | Cause.Done>()), (queue) => {
        if (this.index.size > 0) Queue.offerUnsafe(queue, { time: this.time as T, records: this.contents() })
        if (this.outcome === undefined) this.subscribers.add(queue)
        else finish(queue, this.outcome)
        return queue
      }),
      (queue) => Effect.sync(() => this.subscribers.delete(queue))
    ).pipe(Effect.map((queue) => EffectStream.fromQueue(queue) as EffectStream.Stream<Epoch<Update<A>, T>, E>))
  )

  /** Refreshes each time that the frontier moves, for the subscribers' sake and so that changes do not pile up. */
  get follow(): Effect.Effect<void, E> {
    const { output, refresh } = this
    const next: Effect.Effect<void, E> = Effect.flatMap(output.frontier, (times) =>
      Effect.flatMap(refresh, () => {
        if (times.length === 0) return Effect.void
        const moved = times.length === 1
          ? output.awaitPast(times[0])
          : Effect.raceAllFirst(times.map((time) => output.awaitPast(time)))
        return Effect.flatMap(moved, () => next)
      }))
    // Times that were complete before a failure are still told.
    const last = Effect.onError(next, () => Effect.exit(refresh))
    return Effect.onExit(last, (exit) =>
      Effect.sync(() => {
        this.outcome = exit
        for (const queue of this.subscribers) finish(queue, exit)
      }))
  }

  private apply({ records, time }: Epoch<Update<A>, T>): void {
    const { counts, index } = this
    for (const update of records) {
      const id = index.intern(update[0])
      counts[id] = checkDiff((id < counts.length ? counts[id] : 0) + update[1])
      if (counts[id] === 0) index.remove(update[0])
    }
    this.time = time
    if (this.subscribers.size === 0) return
    const changes = consolidateList(records.slice(), this.order)
    if (changes.length > 0) {
      for (const queue of this.subscribers) {
        Queue.offerUnsafe(queue, { time, records: changes })
      }
    }
  }

  private contents(): Array<Update<A>> {
    const entries: Array<Update<A>> = []
    this.index.forEach((record, id) => entries.push([record, this.counts[id]]))
    return entries.sort((a, b) => this.order(a[0], b[0]))
  }
}

const finish = <A, T, E>(queue: Subscriber<A, T, E>, outcome: Exit.Exit<void, E>): boolean =>
  Exit.isSuccess(outcome) ? Queue.endUnsafe(queue) : Queue.failCauseUnsafe(queue, outcome.cause)
