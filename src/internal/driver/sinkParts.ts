/**
 * One worker's side of a sink that runs on every worker. Part `n` belongs to worker `n % peers`. A worker writes its records
 * to its first part. Any others are left from a run with more workers, and only take the steps of each checkpoint.
 */
import type * as Services from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Sink, Writer } from "../../Sink.ts"
import * as Wire from "../../Wire.ts"
import type { Context, Logic } from "../engine/graph/index.ts"
import type { Instance, Question, SinkPart } from "../engine/runtime/index.ts"
import { codecOf } from "../value/index.ts"
import { type Feed, feed } from "./feed.ts"
import { labelled } from "./journal.ts"
import type { Outlet } from "./outlet.ts"

type AnyWriter = Writer<unknown, unknown, unknown>

/** Its state is a list of theirs. */
const together = (writers: ReadonlyArray<AnyWriter>): Writer<unknown, unknown, ReadonlyArray<unknown>> => {
  const [first] = writers
  return {
    write: (records) => first.write(records),
    ...first.writeColumns && { writeColumns: (columns) => first.writeColumns!(columns) },
    stop: Effect.forEach(writers, (writer) => writer.stop ?? Effect.void, { discard: true }),
    prepare: Effect.forEach(writers, (writer) => writer.prepare),
    commit: (states) => Effect.forEach(writers, (writer, at) => writer.commit(states[at]), { discard: true }),
    finish: Effect.forEach(writers, (writer) => writer.finish, { discard: true })
  }
}

export class SinkParts {
  private readonly context: Context<unknown>
  private readonly sink: Sink<unknown, unknown>
  private readonly outlet: Outlet
  /** The operator's services and its scope, since questions are answered outside both. */
  private readonly services: Services.Context<Scope.Scope>
  private feed: Feed | undefined = undefined
  private checkpointed: boolean = false

  private constructor(
    context: Context<unknown>,
    sink: Sink<unknown, unknown>,
    outlet: Outlet,
    services: Services.Context<Scope.Scope>
  ) {
    this.context = context
    this.sink = sink
    this.outlet = outlet
    this.services = services
  }

  /** Builds the sink's operator. */
  static make(
    context: Context<unknown>,
    sink: Sink<unknown, unknown>,
    outlet: Outlet
  ): Effect.Effect<Logic, never, Scope.Scope> {
    return Effect.map(Effect.context<Scope.Scope>(), (services) => {
      const byName = context.local(SinkParts, () => new Map<string, SinkParts>())
      byName.set(context.name, new SinkParts(context, sink, outlet, services))
      return context.local(outlet, () => outlet).run
    })
  }

  /** Opens this worker's parts, and repeats their commits of the checkpoint that the run resumes from. True if any has a `stop`. */
  open(
    { endless, epoch, from, parts }: Extract<Question, { readonly _tag: "OpenSink" }>
  ): Effect.Effect<boolean, unknown> {
    const { context, outlet, sink } = this
    const checkpointed = this.checkpointed = epoch !== undefined
    return Effect.gen({ self: this }, function*() {
      const writers: Array<AnyWriter> = []
      for (let part = context.worker; part < parts; part += context.peers) {
        const saved = from.find((saved) => saved.part === part)
        const state = saved && codecOf(sink.state).read(new Wire.Reader(saved.state))
        const writer = yield* sink.part!(part, parts).open({ from: state, checkpointed, endless, epoch })
        if (saved !== undefined) yield* writer.commit(state)
        writers.push(writer)
      }
      this.feed = yield* feed(outlet, together(writers))
      yield* context.fork(this.feed.work)
      return writers.some(({ stop }) => stop !== undefined)
    }).pipe(Effect.provideContext(this.services))
  }

  /** Only a `prepare` under checkpoints has anything to tell. */
  step(step: Exclude<keyof Feed, "work"> | "lastCut"): Effect.Effect<ReadonlyArray<SinkPart>, unknown> {
    const { context: { peers, worker }, outlet, sink } = this
    // Worker 0 may know of the end before this one does, whose last times would then still count as incomplete.
    if (step === "lastCut") {
      return Effect.andThen(outlet.waiters.until(() => outlet.times.length === 0), this.step("cut"))
    }
    return Effect.map(
      Effect.provideContext(this.feed![step], this.services),
      (states) =>
        step !== "prepare" || !this.checkpointed ? [] : (states as ReadonlyArray<unknown>).map((state, at) => ({
          part: worker + at * peers,
          state: labelled(sink.name, sink.state, state).bytes
        }))
    )
  }
}

export const sinkPartsOf = ({ locals }: Instance, name: string): SinkParts =>
  (locals.get(SinkParts) as Map<string, SinkParts>).get(name)!
