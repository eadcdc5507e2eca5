/** One run of a dataflow, seen from worker 0: it starts it on every worker, and ends it on all if it fails on any. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { GraphError, type PeerError } from "../../../DataflowError.ts"
import * as Wire from "../../../Wire.ts"
import { BatchSize, Provider } from "../../container/provider.ts"
import { codecOf } from "../../value/codec.ts"
import { orRefuse } from "../graph/check.ts"
import { fingerprint } from "../graph/fingerprint.ts"
import type { Node } from "../graph/node.ts"
import { makePlan, type Plan } from "../graph/plan.ts"
import { type Crew, CurrentCrew, fiberCrew, type Listener } from "./crew.ts"
import { type PackedCause, unpackCause } from "./failure.ts"
import { type Statistics, statistics } from "./inspect.ts"
import type { Instance } from "./instance.ts"
import type { Control } from "./messages.ts"
import { Publisher, Publishes } from "./metrics.ts"
import { open, orGraphError } from "./open.ts"
import { type Answer, respond, type Topic } from "./questions.ts"

/** How a worker without this program's closures can describe the same dataflow. */
export interface JobCall {
  readonly name: string
  readonly argsSchema: Schema.Top | undefined
  readonly errorSchema: Schema.Top | undefined
  readonly args: unknown
}

export interface Runnable {
  readonly name: string
  readonly roots: ReadonlyArray<Node>
  readonly job: JobCall | undefined
  /** How the roots were made from the job's description. */
  readonly terminal: string
  /** Each worker builds its operators, and then waits to be asked to `begin`. */
  readonly suspended?: boolean | undefined
}

export class Execution implements Listener {
  readonly name: string
  readonly plan: Plan
  readonly crew: Crew
  readonly id: number
  /** On the local workers, worker 0 first. */
  readonly instances: Array<Instance> = []
  /** Set once every worker has stopped and this side has released everything. */
  readonly outcome: Deferred.Deferred<void, unknown> = Deferred.makeUnsafe()
  /** Set once every worker has ended, or one has failed. */
  readonly ended: Deferred.Deferred<void, unknown> = Deferred.makeUnsafe()
  publisher: Publisher | undefined = undefined
  private readonly job: JobCall | undefined
  private readonly running: Set<number>
  private readonly asked: Map<number, { readonly worker: number; resume(answer: unknown): void }> = new Map()
  private questions: number = 0

  constructor(runnable: Runnable, plan: Plan, crew: Crew) {
    this.name = runnable.name
    this.job = runnable.job
    this.plan = plan
    this.crew = crew
    this.id = crew.enlist()
    this.running = new Set(crew.locals[0].links.keys())
  }

  get peers(): number {
    return this.crew.locals[0].peers
  }

  /** One worker's answer, or `undefined` if its share of the dataflow has ended. */
  ask<K extends Topic>(worker: number, topic: K, payload?: unknown): Effect.Effect<Answer<K> | undefined, unknown> {
    return Effect.suspend((): Effect.Effect<unknown, unknown> => {
      const local = this.instances.find((instance) => instance.worker === worker)
      if (local !== undefined) return respond(local, topic, payload)
      return Effect.callback((resume) => {
        if (!this.running.has(worker)) return resume(Effect.undefined)
        const id = this.questions++
        this.asked.set(id, { worker, resume: (answer) => resume(Effect.succeed(answer)) })
        this.crew.locals[0].sendControl(worker, { _tag: "Ask", dataflow: this.id, id, topic, payload })
      })
    }) as Effect.Effect<Answer<K> | undefined, unknown>
  }

  onControl(sender: number, control: Control): void {
    if (control._tag === "Answer") return this.answer(control.id, control.payload)
    if (control._tag !== "Ended") return
    if (control.statistics !== undefined) this.publisher?.publish(sender, control.statistics as Array<Statistics>)
    const failure = control.failure as PackedCause | undefined
    this.onEnd(sender, failure === undefined ? Exit.void : Exit.failCause(unpackCause(failure, this.job?.errorSchema)))
  }

  onFailure(failure: PeerError): void {
    Deferred.doneUnsafe(this.ended, Exit.fail(failure))
  }

  onEnd(worker: number, exit: Exit.Exit<void, unknown>): void {
    this.running.delete(worker)
    if (exit._tag === "Failure" || this.running.size === 0) Deferred.doneUnsafe(this.ended, exit)
    for (const [id, question] of this.asked) if (question.worker === worker) this.answer(id, undefined)
  }

  /** Stops whatever is still running elsewhere. */
  dismiss(): void {
    const { crew, id } = this
    crew.listeners.delete(id)
    for (const core of crew.locals) core.retire(id)
    for (const worker of crew.remotes) {
      if (this.running.delete(worker)) crew.locals[0].sendControl(worker, { _tag: "Drop", dataflow: id })
    }
    for (const question of this.asked.keys()) this.answer(question, undefined)
  }

  private answer(id: number, payload: unknown): void {
    const question = this.asked.get(id)
    this.asked.delete(id)
    question?.resume(payload)
  }
}

const startRemotes = (
  execution: Execution,
  { job, name, suspended = false, terminal }: Runnable
): Effect.Effect<void, GraphError> =>
  Effect.gen(function*() {
    const { crew, id, plan } = execution
    if (crew.remotes.length === 0) return
    if (job === undefined) {
      const reason = "closures cannot cross threads or processes; describe the whole dataflow in Job.make, "
        + "and list that job in the entry module"
      return yield* new GraphError({ operator: name, reason })
    }
    const args = new Wire.Writer()
    yield* orGraphError(() =>
      orRefuse(`the arguments of ${job.name}`, () => codecOf(job.argsSchema).write(args, job.args))
    )
    const start: Control = {
      _tag: "Start",
      dataflow: id,
      job: job.name,
      args: args.written(),
      terminal,
      container: (yield* Provider).name,
      batchSize: yield* BatchSize,
      suspended,
      fingerprint: fingerprint(plan)
    }
    for (const worker of crew.remotes) crew.locals[0].sendControl(worker, start)
  })

const publishMetrics = (execution: Execution): Effect.Effect<void, never, Scope.Scope> =>
  Effect.gen(function*() {
    const { crew, instances, name } = execution
    const publisher = execution.publisher = new Publisher(name, instances[0], yield* Effect.context())
    const locals = Effect.sync(() =>
      instances.forEach((instance) => publisher.publish(instance.worker, statistics(instance)))
    )
    const remotes = Effect.forEach(
      crew.remotes,
      (worker) =>
        Effect.map(execution.ask(worker, "statistics"), (totals) => totals && publisher.publish(worker, totals))
    )
    yield* Effect.addFinalizer(() => locals)
    yield* Effect.forkScoped(publisher.follow(Effect.andThen(locals, remotes)), { startImmediately: true })
  })

const supervise = (execution: Execution, runnable: Runnable, onOpen: () => void): Effect.Effect<void, unknown> =>
  Effect.scoped(Effect.gen(function*() {
    const { crew, id, plan } = execution
    crew.listeners.set(id, execution)
    yield* Effect.addFinalizer(() => Effect.sync(() => execution.dismiss()))
    const { failure } = crew.locals[0]
    if (failure !== undefined) return yield* failure
    yield* startRemotes(execution, runnable)
    for (const core of crew.locals) {
      execution.instances.push(
        yield* open(core, id, plan, (exit) => execution.onEnd(core.index, exit), runnable.suspended)
      )
    }
    if (yield* Publishes) yield* publishMetrics(execution)
    onOpen()
    yield* Deferred.await(execution.ended)
  }))

/** Starts a dataflow, which is dropped when the scope closes. The caller's signature gives its errors their type. */
export const execute = (runnable: Runnable): Effect.Effect<Execution, unknown, Scope.Scope> =>
  Effect.gen(function*() {
    const plan = yield* orGraphError(() => makePlan(runnable.roots))
    const crew = (yield* CurrentCrew) ?? (yield* fiberCrew(1))
    const execution = new Execution(runnable, plan, crew)
    const opened = Deferred.makeUnsafe<void, unknown>()
    const attributes = { dataflow: runnable.name, workers: execution.peers, operators: plan.operators.length }
    yield* supervise(execution, runnable, () => Deferred.doneUnsafe(opened, Exit.void)).pipe(
      Effect.withSpan("dataflow.run", { attributes }, { captureStackTrace: false }),
      Effect.onExit((exit) => Effect.andThen(Deferred.done(execution.outcome, exit), Deferred.done(opened, exit))),
      Effect.forkScoped({ startImmediately: true, uninterruptible: false })
    )
    yield* Deferred.await(opened)
    return execution
  })
