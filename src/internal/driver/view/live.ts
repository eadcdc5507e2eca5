/** A view as the program holds it. Many may read one output's contents, each with its own order, key and subscribers. */
import * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Option from "effect/Option"
import * as EffectStream from "effect/Stream"
import type { Key } from "../../../Key.ts"
import type { Change, Options, PageOptions, RangeOptions, SubscribeOptions, View } from "../../../View.ts"
import type { Update } from "../../operators/collection/index.ts"
import { Outlet } from "../outlet.ts"
import { suspended } from "../suspended.ts"
import type { AnyOutput, Contents } from "./contents.ts"
import { defaultHistory } from "./history.ts"
import { checkCount, Lookups } from "./lookups.ts"
import { contentsOf } from "./stored.ts"
import { Subscribers } from "./subscribers.ts"
import type { Changes } from "./tally.ts"

const tooLate: Effect.Effect<never> = Effect.suspend(() =>
  Effect.die(new Error("this view has closed; read it within the scopes of View.make and Dataflow.start"))
)

const copies = (entries: ReadonlyArray<Update<unknown>>): Array<unknown> => {
  const records: Array<unknown> = []
  for (const [record, count] of entries) for (let i = 0; i < count; i++) records.push(record)
  return records
}

export class LiveView implements View<unknown, unknown, unknown, unknown> {
  readonly schema: Contents["schema"]
  readonly frontier: Effect.Effect<ReadonlyArray<unknown>>
  readonly output: AnyOutput
  private readonly contents: Contents
  private readonly lookups: Lookups
  private readonly subscribers: Subscribers
  private readonly backlog: number
  private readonly history: number
  /** What every read gives, once the view has failed or closed. */
  private refusal: Effect.Effect<never, unknown> | undefined = undefined
  private hasEnded: boolean = false

  constructor(output: AnyOutput, options: Options<unknown> & { readonly key?: Key<never> | undefined }) {
    this.backlog = checkCount("backlog", options.backlog ?? 1024)
    this.history = checkCount("history", options.history ?? defaultHistory)
    const contents = this.contents = contentsOf(output)
    const onThrow = (error: unknown): void => {
      this.refusal ??= Effect.die(error)
      contents.later(() => this.end(Exit.die(error)))
    }
    this.output = output
    this.schema = contents.schema
    this.frontier = output.frontier
    this.lookups = new Lookups(contents, options, onThrow)
    this.subscribers = new Subscribers(contents, this.lookups, onThrow)
    // Without checkpoints, a view that nobody subscribes to pays nothing for a history.
    if (options.history !== undefined || (output instanceof Outlet && output.checkpointed)) {
      contents.history.keep(this.history)
    }
  }

  /** Lasts as long as the view is to follow its output. */
  get follow(): Effect.Effect<void, unknown> {
    return Effect.onExit(this.contents.follow, (exit) => Effect.sync(() => this.end(exit)))
  }

  readonly entries: Effect.Effect<Array<Update<unknown>>, unknown> = this.read(() =>
    this.contents.tally.entries(this.lookups.order)
  )

  readonly records: Effect.Effect<Array<unknown>, unknown> = Effect.map(this.entries, copies)

  readonly size: Effect.Effect<number, unknown> = this.read(() => this.contents.tally.size)

  readonly get = (key: unknown): Effect.Effect<Option.Option<unknown>, unknown> =>
    Effect.suspend(() => this.refresh() ?? Effect.succeed(this.lookups.get(key)))

  readonly getAll = (key: unknown): Effect.Effect<Array<unknown>, unknown> =>
    this.read(() => copies(this.lookups.entriesOf(key)))

  readonly page = (options: PageOptions<unknown>): Effect.Effect<Array<unknown>, unknown> =>
    this.read(() => copies(this.lookups.page(options)))

  readonly range = (options: RangeOptions<unknown, unknown> = {}): Effect.Effect<Array<unknown>, unknown> =>
    this.read(() => copies(this.lookups.range(options)))

  readonly awaitPast = (time: unknown): Effect.Effect<void, unknown> => suspended(LiveView.awaitPast, this, time)

  /** A handle of the program's own has nothing before it to wait for. */
  readonly caughtUp: Effect.Effect<void, unknown> = Effect.suspend(() =>
    this.refusal ?? (this.output instanceof Outlet ? this.output.awaitFeeders() : Effect.void)
  )

  readonly changes: EffectStream.Stream<Changes, unknown> = EffectStream.unwrap(
    Effect.acquireRelease(
      this.read(() => this.subscribers.backlog(this.backlog)),
      (backlog) => Effect.sync(() => this.subscribers.backlogs.delete(backlog))
    ).pipe(Effect.map((backlog) => EffectStream.fromPull(Effect.succeed(this.subscribers.pullBacklog(backlog)))))
  )

  readonly subscribe = (
    options: SubscribeOptions<unknown, unknown> = {}
  ): EffectStream.Stream<Change<unknown, unknown>, unknown> =>
    EffectStream.fromPull(this.read(() => {
      this.contents.history.keep(this.history)
      return this.subscribers.pull(options)
    }))

  private static awaitPast(this: void, view: LiveView, time: unknown): Effect.Effect<void, unknown> {
    return view.refusal === tooLate ? tooLate : view.output.awaitPast(time)
  }

  private read<A>(f: () => A): Effect.Effect<A, unknown> {
    return Effect.suspend(() => this.refresh() ?? Effect.succeed(f()))
  }

  private refresh(): Effect.Effect<never, unknown> | undefined {
    return this.refusal ?? (this.hasEnded ? undefined : this.contents.refresh())
  }

  private end(exit: Exit.Exit<void, unknown>): void {
    if (this.hasEnded) return
    this.hasEnded = true
    if (Exit.isFailure(exit)) {
      this.refusal ??= Cause.hasInterruptsOnly(exit.cause) ? tooLate : Effect.failCause(exit.cause)
    }
    this.lookups.close()
    this.subscribers.end(exit)
  }
}
