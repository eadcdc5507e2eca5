/** A worker that runs what worker 0 tells it to, by name. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { PeerError } from "../../DataflowError.ts"
import * as Wire from "../../Wire.ts"
import { BatchSize, Provider } from "../container/index.ts"
import { difference, fingerprint, makePlan, type Node } from "../engine/graph/index.ts"
import {
  type Control,
  Core,
  details,
  drive,
  type Instance,
  open,
  orGraphError,
  packCause,
  RealTime,
  statistics,
  type Terminal,
  type Transport
} from "../engine/runtime/index.ts"
import { codecOf } from "../value/index.ts"
import { respond } from "./answers.ts"

type Start = Extract<Control, { readonly _tag: "Start" }>
type Ask = Extract<Control, { readonly _tag: "Ask" }>

export interface KnownJob {
  readonly argsSchema: Schema.Top | undefined
  readonly errorSchema: Schema.Top | undefined
  roots(args: unknown, terminal: Terminal): ReadonlyArray<Node>
}

/** What a follower can be asked to run, and with which containers. */
export interface Runnables {
  readonly jobs: ReadonlyMap<string, KnownJob>
  readonly providers: ReadonlyArray<Effect.Success<typeof Provider>>
}

const runJob = (
  core: Core,
  { jobs, providers }: Runnables,
  start: Start,
  onOpen: (instance: Instance) => void
): Effect.Effect<void, unknown> =>
  Effect.scoped(Effect.gen(function*() {
    const refuse = (reason: string): PeerError => new PeerError({ worker: core.index, reason })
    const job = jobs.get(start.job)
    if (job === undefined) {
      return yield* refuse(`its entry module has no job "${start.job}", only: ${[...jobs.keys()].join(", ")}`)
    }
    const provider = providers.find(({ name }) => name === start.container)
    if (provider === undefined) {
      return yield* refuse(`its entry module does not list the container "${start.container}" under \`containers\``)
    }
    const args = yield* Effect.try({
      try: () => codecOf(job.argsSchema).read(new Wire.Reader(start.args)),
      catch: (error) => refuse(`the arguments of "${start.job}" do not fit its Schema: ${String(error)}`)
    })
    const plan = yield* orGraphError(() => makePlan(job.roots(args, start.terminal)))
    const differs = difference(start.fingerprint, fingerprint(plan))
    if (differs !== undefined) return yield* refuse(`it has another version of "${start.job}": ${differs}`)

    const ended = Deferred.makeUnsafe<void, unknown>()
    const onEnd = (exit: Exit.Exit<void, unknown>): void => void Deferred.doneUnsafe(ended, exit)
    const instance = yield* open(core, start.dataflow, plan, onEnd).pipe(
      Effect.provideService(Provider, provider),
      Effect.provideService(BatchSize, start.batchSize)
    )
    onOpen(instance)
    yield* Deferred.await(ended)
  }))

/** Runs until a peer says goodbye, which only worker 0 does first, or is lost. */
export const follow = (transport: Transport, runnables: Runnables): Effect.Effect<void, PeerError, Scope.Scope> =>
  Effect.gen(function*() {
    const core = new Core(transport.index, transport.links, new RealTime())
    const over = Deferred.makeUnsafe<void, PeerError>()
    const runs = new Map<number, Fiber.Fiber<void, unknown>>()
    const opened = new Map<number, Instance>()
    // Questions about a dataflow that is still being built. If it never opens, its end answers them.
    const unanswered = new Map<number, Array<Ask>>()
    const scope = yield* Effect.scope
    const runFork = Effect.runForkWith(yield* Effect.context())

    const report = (dataflow: number, exit: Exit.Exit<unknown, unknown>, schema?: Schema.Top): void => {
      const instance = opened.get(dataflow)
      opened.delete(dataflow)
      const failure = exit._tag === "Success" ? undefined : packCause(exit.cause, schema)
      const last = { statistics: instance && statistics(instance), details: instance && details(instance) }
      core.sendControl(0, { _tag: "Ended", dataflow, failure, ...last })
    }
    const start = (control: Start): void => {
      const questions: Array<Ask> = []
      unanswered.set(control.dataflow, questions)
      const onOpen = (instance: Instance): void => {
        opened.set(instance.id, instance)
        unanswered.delete(instance.id)
        questions.forEach(answer)
      }
      const run = Fiber.runIn(runFork(runJob(core, runnables, control, onOpen)), scope)
      runs.set(control.dataflow, run)
      run.addObserver((exit) => {
        runs.delete(control.dataflow)
        unanswered.delete(control.dataflow)
        core.retire(control.dataflow)
        if (!Deferred.isDoneUnsafe(over)) report(control.dataflow, exit, runnables.jobs.get(control.job)?.errorSchema)
      })
    }
    const answer = (ask: Ask): void => {
      const { dataflow, id, question } = ask
      const instance = opened.get(dataflow)
      if (instance === undefined) return void unanswered.get(dataflow)?.push(ask)
      const reply = Effect.map(
        respond(instance, question),
        (answer) => answer && core.sendControl(0, { _tag: "Answer", dataflow, id, answer })
      )
      Fiber.runIn(runFork(reply), scope)
    }
    // Each peer hears why this worker leaves before its link ends, so none blames it.
    const leave = (lastWords: Control, exit: Exit.Exit<void, PeerError>): void => {
      if (Deferred.isDoneUnsafe(over)) return
      core.broadcast(lastWords)
      Deferred.doneUnsafe(over, exit)
    }

    core.onFailure = (failure) =>
      leave({ _tag: "Abort", worker: failure.worker, reason: failure.reason }, Exit.fail(failure))
    core.onControl = (_, control) => {
      if (control._tag === "Start") start(control)
      if (control._tag === "Drop") runs.get(control.dataflow)?.interruptUnsafe()
      if (control._tag === "Ask") answer(control)
      if (control._tag === "Goodbye") leave(control, Exit.void)
    }
    yield* drive(core)
    yield* Deferred.await(over)
  })
