/**
 * Keeps an operator fed: from its checkpoint's position if the log still tells the whole story from there, and otherwise
 * from a snapshot.
 *
 * Some changes to rows are not in the log, such as those of a partition that is attached or dropped. So the catalog is
 * watched, and a new snapshot replaces all rows when it changes.
 *
 * Every snapshot comes from a temporary slot. The lasting one is a copy of the first, made once all its rows have been
 * taken, so a run that ends sooner leaves nothing to hold the server's log. Later snapshots leave it where it is, so
 * whichever checkpoint a crash leads back to, the slot is not past it.
 */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Metric from "effect/Metric"
import type * as Scope from "effect/Scope"
import { type ConnectorError, fail, uniqueId } from "../../../internal/io/connector/index.ts"
import { type Database, quote } from "../../../internal/io/sql/index.ts"
import { type Catalog, type KnownTypes, readCatalog, START_OVER, typesOf } from "./catalog.ts"
import type { Client, Walsender } from "./client.ts"
import type { Feed } from "./feed.ts"
import { type Leaf, leavesOf } from "./leaf.ts"
import { Decoder } from "./pgoutput.ts"
import type { Progress } from "./progress.ts"
import { awaitSlot, checkServer, checkSlot, dropSlot, findSlot, keepSlot, publish, slotTarget } from "./slot.ts"
import { beginSnapshot, copyTable, lockTables } from "./snapshot.ts"
import { ChangeStream } from "./stream.ts"
import type { FollowedTable } from "./table.ts"

const slotLag: Metric.Gauge<number> = Metric.gauge("dataflow_slot_lag_bytes", {
  description: "Log that the server has written since the position that the slot was last told of"
})
const unreadLog: Metric.Gauge<number> = Metric.gauge("dataflow_slot_unread_bytes", {
  description: "Log that the server has written since the last transaction that the dataflow has read"
})

const WATCH = "1 second"
const ALTERED = "the tables, the columns that are read or the publication have changed"

/** The operator, as its session sees it. */
export interface Consumer {
  readonly progress: Progress
  /** Gives the feed that it reads from now on. */
  attach(walsender: Walsender): Feed
}

/** What one connection works with. */
interface Attempt {
  readonly walsender: Walsender
  readonly server: string
  readonly slot: string
  readonly catalog: Catalog
  readonly leaves: ReadonlyArray<ReadonlyArray<Leaf>>
  readonly feed: Feed
}

export class Session {
  private readonly client: Client
  private readonly database: Database
  private readonly name: string
  private readonly tables: ReadonlyArray<FollowedTable>
  private readonly checkpointed: boolean
  private readonly consumer: Consumer
  private types: KnownTypes = []
  private stream: ChangeStream | undefined = undefined
  /** Each stream starts by reporting it, as there may have been none to tell when its checkpoint was stored. */
  private acknowledged: number

  constructor(client: Client, name: string, tables: Session["tables"], checkpointed: boolean, consumer: Consumer) {
    this.client = client
    this.database = client.database(slotTarget(name))
    this.name = name
    this.tables = tables
    this.checkpointed = checkpointed
    this.consumer = consumer
    this.acknowledged = consumer.progress.position
  }

  /** A checkpoint with this position is stored, so no run will need the log before it again. */
  acknowledge(position: number): void {
    this.acknowledged = position
    this.stream?.report(position)
  }

  *run(): Effect.fn.Return<never, ConnectorError> {
    this.types = this.consumer.progress.types
    yield* checkServer(this.database)
    for (let mayResume = true;; mayResume = false) {
      const reason = yield* Effect.scoped(Effect.gen(() => this.connect(mayResume)))
      // If the cause is one that no snapshot mends, its error is all that needs saying.
      yield* this.readCatalog()
      yield* this.warn(reason)
    }
  }

  private warn(reason: string): Effect.Effect<void> {
    return Effect.logWarning(`${this.database.target} takes a new snapshot: ${reason}`)
  }

  private readCatalog(): Effect.Effect<Catalog, ConnectorError> {
    return readCatalog(this.database, this.tables, this.name, this.types)
  }

  private temporaryName(): string {
    return `${this.name}_${uniqueId().slice(-12)}`
  }

  /** Feeds the operator over one connection. Gives the reason, if it must stop for a new snapshot. */
  private *connect(mayResume: boolean): Effect.fn.Return<string, ConnectorError, Scope.Scope> {
    const { checkpointed, client, consumer: { progress }, database, name } = this
    const walsender = yield* client.walsender(database.target)
    const [{ systemid: server }] = yield* walsender.command<{ systemid: string }>("IDENTIFY_SYSTEM")
    const hasSlot = checkpointed && progress.position > 0
    if (progress.position > 0 && progress.server !== server) {
      return yield* fail(database.target, "Changed", `the checkpoint is of another server; ${START_OVER}`)
    }
    if (hasSlot) {
      yield* checkSlot(database.target, yield* awaitSlot(database, name, client.timeout), progress.position)
    } else if (checkpointed) {
      // No checkpoint counts on it: its run ended before storing one, or has been started over.
      yield* dropSlot(database, name, client.timeout)
    }
    let catalog = yield* this.readCatalog()
    if (yield* publish(database, name, catalog)) catalog = yield* this.readCatalog()
    this.types = typesOf(catalog)
    const leaves = yield* leavesOf(database, catalog)
    const slot = checkpointed ? name : this.temporaryName()
    const attempt = { walsender, server, slot, catalog, leaves, feed: this.consumer.attach(walsender) }
    const resumes = mayResume && progress.catalog === catalog.version
    if (mayResume && !resumes && progress.catalog !== "") yield* this.warn(ALTERED)
    const following = resumes
      ? this.follow(attempt, progress.position, progress.ahead)
      : Effect.flatMap(
        Effect.gen(() => this.snapshot(attempt, hasSlot)),
        (position) => this.follow(attempt, position, 0)
      )
    return yield* Effect.raceFirst(following, attempt.feed.abandoned)
  }

  private *snapshot(attempt: Attempt, hasSlot: boolean): Effect.fn.Return<number, ConnectorError> {
    const { catalog, feed, leaves, server, walsender } = attempt
    const { checkpointed, database } = this
    const slot = checkpointed ? this.temporaryName() : attempt.slot
    const position = yield* beginSnapshot(walsender, slot)
    if (!(yield* lockTables(walsender, catalog)) || (yield* this.readCatalog()).version !== catalog.version) {
      feed.abandon("a table was truncated or altered as the last one began")
      return yield* Effect.never
    }
    feed.push({ _tag: "Snapshot", server, types: this.types })
    for (const [i, family] of catalog.families.entries()) yield* copyTable(walsender, family, leaves[i], feed)
    yield* feed.applied
    yield* walsender.command("COMMIT")
    if (checkpointed && !hasSlot) yield* keepSlot(database, slot, attempt.slot)
    if (checkpointed) yield* walsender.command(`DROP_REPLICATION_SLOT ${quote(slot)}`)
    feed.push({ _tag: "Commit", position, catalog: catalog.version })
    // The slot had no reader meanwhile, so another program could have moved it.
    yield* checkSlot(database.target, yield* findSlot(database, attempt.slot), position)
    return position
  }

  private follow(attempt: Attempt, position: number, skip: number): Effect.Effect<never, ConnectorError> {
    const { client: { timeout }, database: { target }, name } = this
    const { feed, leaves, slot, walsender } = attempt
    return Effect.suspend(() => {
      const [holds, held] = [[] as Array<() => void>, Latch.makeUnsafe(false)]
      const decoder = new Decoder(feed, leaves.flat(), skip, () => {
        holds.push(feed.hold())
        held.openUnsafe()
      })
      const stream = new ChangeStream(walsender, decoder)
      const onStart = (): void => {
        this.stream = stream
        stream.report(this.acknowledged)
      }
      const look = Effect.suspend(() => {
        const count = holds.length
        held.closeUnsafe()
        return Effect.map(
          Effect.gen(() => this.look(attempt)),
          () => holds.splice(0, count).forEach((release) => release())
        )
      })
      const watch = Effect.forever(Effect.andThen(
        Effect.timeoutOption(held.await, WATCH),
        // The stream says whether the server is there. This connection may only have been closed while it was idle.
        Effect.catchIf(look, ({ kind }) => kind === "Unreachable", () => Effect.void)
      ))
      return Effect.ensuring(
        Effect.raceAllFirst([
          stream.read(target, slot, name, position, onStart),
          stream.keepAlive(target, feed, timeout),
          watch
        ]),
        Effect.sync(() => this.stream = undefined)
      )
    })
  }

  /** Looks at the catalog and the slot. */
  private *look({ catalog, feed, slot }: Attempt): Effect.fn.Return<void, ConnectorError> {
    const { progress } = this.consumer
    if (!this.checkpointed) this.stream?.report(progress.position)
    if ((yield* this.readCatalog()).version !== catalog.version) return feed.abandon(ALTERED)
    const found = yield* findSlot(this.database, slot)
    if (found === undefined) return
    const attributes = { slot: this.name }
    yield* Metric.update(Metric.withAttributes(slotLag, attributes), found.end - found.confirmed)
    const unread = found.end - Math.max(progress.position, found.confirmed)
    yield* Metric.update(Metric.withAttributes(unreadLog, attributes), Math.max(0, unread))
  }
}
