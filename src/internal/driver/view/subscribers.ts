/**
 * The readers of one view's changes.
 *
 * A reader of `subscribe` is only a position in the shared history, so one that is slow or stuck costs neither time nor
 * memory. While it waits for news it is parked, and is handed the next times directly, however large they are. Those
 * that follow one key are parked under it, so a change wakes only its own readers.
 */
import { isArrayNonEmpty, type NonEmptyReadonlyArray } from "effect/Array"
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import type * as Pull from "effect/Pull"
import { hasPassed } from "../../../Frontier.ts"
import * as Key from "../../../Key.ts"
import type { Change, SubscribeOptions } from "../../../View.ts"
import { timeProblem } from "../../engine/progress/index.ts"
import { consolidateList, type Update } from "../../operators/collection/index.ts"
import { asEpochs, Backlog } from "./backlog.ts"
import type { Contents } from "./contents.ts"
import type { Lookups } from "./lookups.ts"
import type { Changes } from "./tally.ts"

type AnyChange = Change<unknown, unknown>
type News = Changes & { readonly snapshot: false }

interface Reader {
  readonly key: unknown
  /** The number in the history of the next time that it is to read. Without one it needs a snapshot. */
  next: number | undefined
  /** While it is parked. */
  wake: ((changes: ReadonlyArray<AnyChange>) => void) | undefined
}

/** A reader that is behind reads so many times at once. */
const timesPerRead = 256

export class Subscribers {
  readonly backlogs: Set<Backlog> = new Set()
  private readonly contents: Contents
  private readonly lookups: Lookups
  private readonly onThrow: (error: unknown) => void
  private readonly parked: Set<Reader> = new Set()
  private parkedKeys: Key.Index<unknown> | undefined = undefined
  /** By id in `parkedKeys`. */
  private readonly parkedByKey: Array<Set<Reader> | undefined> = []
  /** The times that have completed since the readers were last told. */
  private untold: Array<Changes> = []
  private readonly consolidated: WeakMap<Changes, News> = new WeakMap()
  private outcome: Exit.Exit<void, unknown> | undefined = undefined
  private listens: boolean = false

  constructor(contents: Contents, lookups: Lookups, onThrow: Subscribers["onThrow"]) {
    this.contents = contents
    this.lookups = lookups
    this.onThrow = onThrow
  }

  /** Tells what is left to tell, and then of the end. */
  end(outcome: Exit.Exit<void, unknown>): void {
    const { listeners } = this.contents
    this.tell()
    if (this.outcome !== undefined) return
    this.outcome = outcome
    if (this.listens) listeners.splice(listeners.indexOf(this.listen), 1)
    for (const { news } of this.backlogs) news.openUnsafe()
    this.wake(
      new Map(
        [this.parked, ...this.parkedByKey].flatMap((readers = new Set()) => [...readers]).map((reader) => [reader, []])
      )
    )
  }

  /** A reader of `changes`, which must be deleted from `backlogs` when it leaves. */
  backlog(limit: number): Backlog {
    const { contents: { schema, tally }, lookups: { order } } = this
    this.join()
    const backlog = new Backlog(schema, order, limit, asEpochs(tally, order))
    this.backlogs.add(backlog)
    return backlog
  }

  pullBacklog(backlog: Backlog): Pull.Pull<NonEmptyReadonlyArray<Changes>, unknown> {
    const pull: Pull.Pull<NonEmptyReadonlyArray<Changes>, unknown> = Effect.suspend(() => {
      const epochs = backlog.take()
      if (isArrayNonEmpty(epochs)) return Effect.succeed(epochs)
      return this.outcome === undefined ? Effect.andThen(backlog.news.await, pull) : this.ending()
    })
    return pull
  }

  /** A reader of `subscribe`. */
  pull({ after, key }: SubscribeOptions<unknown, unknown>): Pull.Pull<NonEmptyReadonlyArray<AnyChange>, unknown> {
    const reader: Reader = { key, next: after === undefined ? undefined : this.numberAfter(after), wake: undefined }
    const attempt = Effect.callback<ReadonlyArray<AnyChange>, unknown>((resume) => {
      this.join()
      const { outcome } = this
      if (outcome?._tag === "Failure") return resume(Effect.failCause(outcome.cause))
      if (reader.next !== this.contents.history.next) return resume(Effect.succeed(this.catchUp(reader)))
      if (outcome !== undefined) return resume(Cause.done())
      this.park(reader, (changes) => resume(Effect.succeed(changes)))
      return Effect.sync(() => this.unpark(reader))
    })
    const pull: Pull.Pull<NonEmptyReadonlyArray<AnyChange>, unknown> = Effect.flatMap(
      attempt,
      (changes) => changes.length > 0 ? Effect.succeed(changes as NonEmptyReadonlyArray<AnyChange>) : pull
    )
    return pull
  }

  private ending(): Pull.Pull<never, unknown> {
    return Effect.andThen(this.outcome!, Cause.done())
  }

  /** A time that the view has not reached cannot be one of its own, and in a partial order "after" has no one meaning. */
  private numberAfter(time: unknown): number | undefined {
    const { frontier, history, tally, timestamp } = this.contents
    if (!timestamp.total || timeProblem(timestamp, time) !== undefined) return undefined
    const isReached = (tally.time !== undefined && timestamp.lessEqual(time, tally.time)) ||
      hasPassed(timestamp, frontier, time)
    return isReached ? history.numberAfter(timestamp, time) : undefined
  }

  private catchUp(reader: Reader): Array<AnyChange> {
    const { contents: { history, tally }, lookups } = this
    const { key, next } = reader
    if (next === undefined || next < history.first) {
      reader.next = history.next
      const records = key === undefined ? tally.entries(lookups.order) : lookups.entriesOf(key)
      return [{ snapshot: true, time: tally.time, records }]
    }
    const epochs = history.read(next, timesPerRead)
    reader.next = next + epochs.length
    if (key === undefined) return this.newsOf(epochs)
    const { get, order } = lookups.key
    const isOwn = (update: Update<unknown>): boolean => order(get(update[0]), key) === 0
    return this.newsOf(epochs.map(({ records, time }) => ({ time, records: records.filter(isOwn) })))
  }

  /** Each time is sorted and consolidated once, however many read it. */
  private newsOf(epochs: ReadonlyArray<Changes>): Array<News> {
    const { consolidated, lookups: { order } } = this
    return epochs.flatMap((epoch) => {
      if (epoch.records.length === 0) return []
      const news = consolidated.get(epoch) ??
        { snapshot: false, time: epoch.time, records: consolidateList(epoch.records.slice(), order) }
      consolidated.set(epoch, news)
      return news.records.length > 0 ? [news] : []
    })
  }

  /** Comes before a reader looks at the contents, so that it is not told later of what it finds there now. */
  private join(): void {
    if (!this.listens && this.outcome === undefined) {
      this.contents.listeners.push(this.listen)
      this.listens = true
    }
    // Those who are woken may complete more times.
    while (this.untold.length > 0) this.tell()
  }

  private readonly listen = (changes: Changes): void => {
    if (this.backlogs.size + this.parked.size + (this.parkedKeys?.size ?? 0) === 0) return
    if (this.untold.push(changes) === 1) this.contents.later(this.tell)
  }

  /** Works out everyone's news before it wakes anyone, since those who wake run at once. */
  private readonly tell = (): void => {
    const { backlogs, parked, untold } = this
    if (untold.length === 0) return
    this.untold = []
    const woken = new Map<Reader, Array<News>>()
    try {
      const news = backlogs.size + parked.size > 0 ? this.newsOf(untold) : []
      if (this.parkedKeys !== undefined && this.parkedKeys.size > 0) this.routeByKey(untold, this.parkedKeys, woken)
      if (news.length > 0) {
        const epochs = backlogs.size > 0 ? news.map(({ records, time }) => ({ time, records })) : []
        for (const backlog of backlogs) backlog.offer(epochs)
        for (const reader of parked) woken.set(reader, news)
      }
    } catch (error) {
      return this.onThrow(error)
    }
    const waiting = [...backlogs]
    this.wake(woken)
    for (const { news } of waiting) news.openUnsafe()
  }

  private routeByKey(epochs: ReadonlyArray<Changes>, keys: Key.Index<unknown>, woken: Map<Reader, Array<News>>): void {
    const { get } = this.lookups.key
    const byKey = new Map<number, Array<{ readonly time: unknown; readonly records: Array<Update<unknown>> }>>()
    for (const { records, time } of epochs) {
      for (const update of records) {
        const id = keys.find(get(update[0]))
        if (id < 0) continue
        const own = byKey.get(id) ?? byKey.set(id, []).get(id)!
        if (own.at(-1)?.time !== time) own.push({ time, records: [] })
        own.at(-1)!.records.push(update)
      }
    }
    for (const [id, own] of byKey) {
      const news = this.newsOf(own)
      for (const reader of this.parkedByKey[id]!) woken.set(reader, news)
    }
  }

  private wake(woken: ReadonlyMap<Reader, ReadonlyArray<AnyChange>>): void {
    const wakes = Array.from(woken, ([reader, changes]) => {
      const wake = reader.wake!
      this.unpark(reader)
      reader.next = this.contents.history.next
      return () => wake(changes)
    })
    for (const wake of wakes) wake()
  }

  private park(reader: Reader, wake: Reader["wake"]): void {
    reader.wake = wake
    if (reader.key === undefined) return void this.parked.add(reader)
    const id = (this.parkedKeys ??= Key.index(this.lookups.key.schema)).intern(reader.key)
    ;(this.parkedByKey[id] ??= new Set()).add(reader)
  }

  private unpark(reader: Reader): void {
    if (reader.wake === undefined) return
    reader.wake = undefined
    if (reader.key === undefined) return void this.parked.delete(reader)
    const readers = this.parkedByKey[this.parkedKeys!.find(reader.key)]!
    readers.delete(reader)
    if (readers.size === 0) this.parkedKeys!.remove(reader.key)
  }
}
