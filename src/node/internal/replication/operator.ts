/**
 * The operator that sends the tables' updates, on worker 0.
 *
 * All its outputs are at one time, which moves only between transactions, and then to just past the position of the
 * last commit. So no time has part of a transaction, and a frontier past a position has every commit up to it. Only the
 * logic changes the state, and only for what it has sent, so a checkpoint may fall anywhere.
 */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type { Mutable } from "effect/Types"
import { ConnectorError } from "../../../internal/io/connector/index.ts"
import { commitsOf } from "../../../internal/io/source/index.ts"
import type { Update } from "../../../internal/operators/collection/index.ts"
import type * as Operator from "../../../Operator.ts"
import type { Client, Walsender } from "./client.ts"
import { type Change, type Event, Feed } from "./feed.ts"
import type { Leaf } from "./leaf.ts"
import { Mirror, type Updates } from "./mirror.ts"
import { Progress, START } from "./progress.ts"
import { type Consumer, Session } from "./session.ts"
import { markNow, slotTarget } from "./slot.ts"
import type { FollowedTable } from "./table.ts"

export interface Following {
  readonly name: string
  /** By the names of the outputs. */
  readonly tables: Readonly<Record<string, FollowedTable>>
  readonly timePerTransaction: boolean
}

export interface Ports {
  readonly context: Operator.Context<number>
  readonly outputs: Readonly<Record<string, Operator.Output<Update<unknown>>>>
}

/** Transactions that have already arrived share a time, until it has this many changes. */
const SHARED_CHANGES = 16_384

class Applier implements Consumer {
  readonly progress: Mutable<Progress> = { ...START }
  readonly failure: Deferred.Deferred<never, ConnectorError> = Deferred.makeUnsafe()
  /** In a run that suspends at the end, the position that counts as that. */
  end: number = Infinity
  private readonly context: Operator.Context<number>
  private readonly outputs: ReadonlyArray<Operator.Output<Update<unknown>>>
  private readonly capabilities: ReadonlyArray<Operator.Capability>
  private readonly mirrors: ReadonlyArray<Mirror>
  private readonly mostShared: number
  private feed: Feed | undefined = undefined
  /** For each table, at the present time. They last for one activation. */
  private sessions: Array<Updates> = []
  private changesAtTime: number = 0
  /** What is left of the `Truncate` or `Snapshot` that is first in the feed. */
  private clearing: Iterator<void> | undefined = undefined
  private isInSnapshot: boolean = false

  constructor({ tables, timePerTransaction }: Following, { context, outputs }: Ports) {
    this.context = context
    this.outputs = Object.keys(tables).map((name) => outputs[name])
    this.capabilities = context.worker === 0 ? this.outputs.map((output) => output.initial(0)) : []
    this.mirrors = Object.entries(tables).map(([name, table]) => new Mirror(context, name, table))
    this.mostShared = timePerTransaction ? 0 : SHARED_CHANGES
    context.state({
      name: "position",
      schema: Progress,
      placement: "everywhere",
      save: () => context.worker === 0 ? [{ ...this.progress }] : [],
      restore: ([saved]) => this.advanceTo(Object.assign(this.progress, saved).time)
    })
  }

  attach(walsender: Walsender): Feed {
    this.clearing = undefined
    return this.feed = new Feed(walsender, this.context)
  }

  run(): void {
    const { context, feed } = this
    this.sessions = []
    if (feed === undefined) return
    do {
      for (let steps = Math.min(context.allowance, 256); steps > 0; steps--) {
        const event = feed.first()
        if (event === undefined || !this.step(event, feed)) return
      }
    } while (!context.shouldYield())
    context.activate()
  }

  /** Does an event, or a part of a long one. Gives false if it cannot go on for now. */
  private step(event: Event, feed: Feed): boolean {
    const { progress } = this
    switch (event._tag) {
      case "Change":
        if (!this.change(event, feed)) return false
        break
      case "Snapshot":
        Object.assign(progress, { server: event.server, types: event.types, catalog: "" })
        this.isInSnapshot = true
        if (!this.clear(undefined)) return true
        break
      case "Truncate":
        if (!this.clear(event.leaves)) return true
        progress.ahead++
        break
      case "Hold":
        if (!event.released) return false
        break
      case "Commit":
        this.commit(event.position, event.catalog, feed.commits > 1)
    }
    feed.shift()
    return true
  }

  private change(change: Change, feed: Feed): boolean {
    const { table } = change.leaf
    const fault = this.mirrors[table].apply(change, this.session(table))
    if (fault === undefined) {
      this.progress.ahead++
      this.changesAtTime++
      return true
    }
    // The log would give a bad row at every restart, even once it is mended. A snapshot has it only until then.
    const { target } = this.mirrors[table].table
    const reason = `${fault}; change the row or the Schema, and start again`
    const failure = this.isInSnapshot && new ConnectorError({ target, kind: "Invalid", reason })
    this.progress.catalog = ""
    this.feed = undefined
    this.context.later(() =>
      failure ? Deferred.doneUnsafe(this.failure, Effect.fail(failure)) : feed.abandon(`in ${target}, ${fault}`)
    )
    return false
  }

  private commit(position: number, catalog: string | undefined, isAnotherWhole: boolean): void {
    const { progress } = this
    progress.position = Math.max(progress.position, position)
    progress.catalog = catalog ?? progress.catalog
    progress.ahead = 0
    this.isInSnapshot = false
    if (isAnotherWhole && catalog === undefined && this.changesAtTime < this.mostShared) return
    this.advanceTo(progress.position + 1)
    if (progress.position >= this.end) this.context.reachedEnd()
  }

  private advanceTo(time: number): void {
    for (const capability of this.capabilities) capability.downgrade(time)
    this.progress.time = time
    this.changesAtTime = 0
    this.sessions = []
  }

  private session(table: number): Updates {
    return this.sessions[table] ??= this.outputs[table].session(this.capabilities[table])
  }

  /** Retracts one more row, and gives whether none was left. After a crash, clearing again finishes the work. */
  private clear(leaves: ReadonlyArray<Leaf> | undefined): boolean {
    if ((this.clearing ??= this.retractions(leaves)).next().done !== true) return false
    this.clearing = undefined
    return true
  }

  private *retractions(leaves: ReadonlyArray<Leaf> | undefined): Iterator<void> {
    for (const [table, mirror] of this.mirrors.entries()) {
      for (const id of mirror.idsIn(leaves?.filter((leaf) => leaf.table === table))) {
        yield mirror.remove(id, Infinity, this.session(table))
      }
    }
  }
}

export const follow = Effect.fnUntraced(function*<R>(
  following: Following,
  ports: Ports,
  service: Effect.Effect<Client, never, R>
): Effect.fn.Return<Operator.Logic, ConnectorError, R> {
  const { context } = ports
  const applier = new Applier(following, ports)
  if (context.worker !== 0) return () => {}
  const [client, commits, tables] = [yield* service, commitsOf(context), Object.values(following.tables)]
  let session: Session | undefined
  commits.listen({
    cut: () => applier.progress.position,
    committed: (position) => Effect.sync(() => session?.acknowledge(position))
  })
  // By the first activation the position has been restored, and it is known whether there are checkpoints.
  const begun = Latch.makeUnsafe(false)
  yield* context.fork(Effect.gen(function*() {
    yield* begun.await
    if (context.suspendsAtEnd) applier.end = yield* markNow(client.database(slotTarget(following.name)))
    session = new Session(client, following.name, tables, commits.checkpointed, applier)
    return yield* session.run()
  }))
  yield* context.fork(Deferred.await(applier.failure))
  return () => {
    if (!begun.isOpen()) context.later(() => begun.openUnsafe())
    applier.run()
  }
})
