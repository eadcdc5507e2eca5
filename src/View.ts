/** Live views: the contents of a collection, kept in the program, one complete time after another. */
import { isArrayNonEmpty, type NonEmptyReadonlyArray } from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Latch from "effect/Latch"
import type { Order } from "effect/Order"
import type * as Pull from "effect/Pull"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as EffectStream from "effect/Stream"
import type { OutputHandle } from "./Dataflow.ts"
import type { DataflowError } from "./DataflowError.ts"
import { consolidateList, Counts, recordSchema, type Update } from "./internal/operators/collection/index.ts"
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
   * ends when the collection does. A slow subscriber slows nothing else: see `Options.backlog`.
   */
  readonly changes: EffectStream.Stream<Epoch<Update<A>, T>, E>
}

/** How a view sorts its records, and what it keeps for subscribers. */
export interface Options<A> {
  /** `Value.order` by default, and for ties. */
  readonly order?: Order<A> | undefined
  /**
   * How many unread times a subscriber may have when more complete: 1,024 by default, or `Infinity`. The changes of older
   * ones are summed, and come as those of the last of them.
   */
  readonly backlog?: number | undefined
}

const followed = new WeakSet<object>()

const tooLate: Effect.Effect<never> = Effect.suspend(() =>
  Effect.die(new Error("this view has closed; read it within the scopes of View.make and Dataflow.start"))
)

/** Follows a dataflow's output, from its start, until the scope closes. Nothing else may read that output's records. */
export const make = <A, T, E>(
  output: OutputHandle<Update<A>, T, E>,
  options: Options<NoInfer<A>> = {}
): Effect.Effect<View<A, T, E>, never, Scope.Scope> =>
  Effect.suspend(() => {
    if (followed.has(output)) {
      throw new Error("this output has a view already; share that one, or list the collection as a second output")
    }
    const view = new LiveView(output, options)
    followed.add(output)
    return Effect.as(Effect.forkScoped(view.follow, { startImmediately: true }), view)
  })

class LiveView<A, T, E> implements View<A, T, E> {
  private readonly output: OutputHandle<Update<A>, T, E>
  private readonly schema: Schema.Schema<A>
  private readonly order: Order<A>
  private readonly backlog: number
  private readonly contents: Tally<A, T>
  private readonly subscribers: Set<Subscriber<A, T>> = new Set()
  private outcome: Exit.Exit<void, E> | undefined = undefined

  constructor(output: OutputHandle<Update<A>, T, E>, { backlog = 1024, order }: Options<A>) {
    if (!(backlog >= 0 && Math.floor(backlog) === backlog)) {
      throw new RangeError(`a view's backlog must be a whole number or Infinity, not ${backlog}`)
    }
    this.schema = recordSchema(output) as Schema.Schema<A>
    const byValue = Value.order(this.schema)
    this.output = output
    this.order = order === undefined ? byValue : (a, b) => order(a, b) || byValue(a, b)
    this.backlog = backlog
    this.contents = new Tally(this.schema, this.order)
  }

  /** Takes in every complete time. Taking and applying are one step, so that times stay in order whoever asks. */
  private readonly refresh: Effect.Effect<void, E> = Effect.suspend(() => {
    if (this.outcome !== undefined) return this.isClosed ? tooLate : this.outcome
    const taken = Effect.runSyncExit(this.output.takeEpochs)
    if (Exit.isFailure(taken)) return Effect.failCause(taken.cause)
    for (const epoch of taken.value) this.contents.add(epoch)
    if (this.subscribers.size > 0) this.tell(taken.value)
    return Effect.void
  })

  readonly entries: Effect.Effect<Array<Update<A>>, E> = Effect.map(this.refresh, () => this.contents.entries())

  readonly records: Effect.Effect<Array<A>, E> = Effect.map(
    this.entries,
    (entries) => entries.flatMap(([record, count]) => Array.from({ length: count }, () => record))
  )

  readonly awaitPast = (time: T): Effect.Effect<void, E> =>
    Effect.suspend(() => this.isClosed ? tooLate : this.output.awaitPast(time))

  readonly changes: EffectStream.Stream<Epoch<Update<A>, T>, E> = EffectStream.unwrap(
    Effect.acquireRelease(
      Effect.map(this.refresh, () => {
        const subscriber = new Subscriber<A, T>(new Tally(this.schema, this.order), this.backlog)
        subscriber.offer(this.contents.asEpochs())
        this.subscribers.add(subscriber)
        return subscriber
      }),
      (subscriber) => Effect.sync(() => this.subscribers.delete(subscriber))
    ).pipe(Effect.map((subscriber) => EffectStream.fromPull(Effect.succeed(this.pull(subscriber)))))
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
        for (const { news } of this.subscribers) news.openUnsafe()
      }))
  }

  private get isClosed(): boolean {
    return this.outcome?._tag === "Failure" && Cause.hasInterruptsOnly(this.outcome.cause)
  }

  private tell(epochs: ReadonlyArray<Epoch<Update<A>, T>>): void {
    const changes = epochs
      .map(({ records, time }) => ({ time, records: consolidateList(records.slice(), this.order) }))
      .filter(({ records }) => records.length > 0)
    for (const subscriber of this.subscribers) subscriber.offer(changes)
  }

  private pull(subscriber: Subscriber<A, T>): Pull.Pull<NonEmptyReadonlyArray<Epoch<Update<A>, T>>, E> {
    return Effect.suspend(() => {
      const epochs = subscriber.take()
      if (isArrayNonEmpty(epochs)) return Effect.succeed(epochs)
      return this.outcome === undefined
        ? Effect.andThen(subscriber.news.await, this.pull(subscriber))
        : Effect.andThen(this.outcome, Cause.done())
    })
  }
}

/** The sum of some times' changes. */
class Tally<A, T> {
  private readonly order: Order<A>
  private readonly index: Key.Index<A>
  /** By id in the index. */
  private readonly counts: Counts
  /** The last time that was added. */
  private time: T | undefined = undefined

  constructor(schema: Schema.Schema<A>, order: Order<A>) {
    this.order = order
    this.index = Key.index(schema)
    this.counts = new Counts(schema)
  }

  add({ records, time }: Epoch<Update<A>, T>): void {
    const { counts, index } = this
    for (const update of records) {
      const id = index.intern(update[0])
      counts.reserve(id + 1)
      if (counts.add(id, update[0], update[1]) === 0) counts.reset(index.remove(update[0]))
    }
    this.time = time
  }

  entries(): Array<Update<A>> {
    const entries: Array<Update<A>> = []
    this.index.forEach((record, id) => entries.push([this.counts.recordAt(id, record) as A, this.counts.countAt(id)]))
    return entries.sort((a, b) => this.order(a[0], b[0]))
  }

  /** One epoch, or none if all has cancelled. */
  asEpochs(): Array<Epoch<Update<A>, T>> {
    return this.index.size === 0 ? [] : [{ time: this.time as T, records: this.entries() }]
  }

  clear(): void {
    if (this.index.limit === 0) return
    this.index.forEach((_, id) => this.counts.reset(id))
    this.index.clear()
  }
}

/** What one reader of `changes` has yet to read. */
class Subscriber<A, T> {
  /** Open when there may be something to take. */
  readonly news: Latch.Latch = Latch.makeUnsafe()
  /** All that came before `recent`. */
  private readonly overdue: Tally<A, T>
  private readonly backlog: number
  private readonly recent: Array<Epoch<Update<A>, T>> = []

  constructor(overdue: Tally<A, T>, backlog: number) {
    this.overdue = overdue
    this.backlog = backlog
  }

  /** Only what was left unread is summed, so a reader that keeps up sees every time, however many complete at once. */
  offer(epochs: ReadonlyArray<Epoch<Update<A>, T>>): void {
    const { backlog, overdue, recent } = this
    if (epochs.length === 0) return
    if (recent.length > backlog) { for (const epoch of recent.splice(0, recent.length - backlog)) overdue.add(epoch) }
    for (const epoch of epochs) recent.push(epoch)
    this.news.openUnsafe()
  }

  take(): Array<Epoch<Update<A>, T>> {
    const epochs = this.overdue.asEpochs().concat(this.recent.splice(0))
    this.overdue.clear()
    this.news.closeUnsafe()
    return epochs
  }
}
