/** One run of a dataflow, seen from worker 0: it starts it on every worker, and ends it on all if it fails on any. */
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import type * as Scope from "effect/Scope"
import { GraphError, type PeerError } from "../../DataflowError.ts"
import * as Wire from "../../Wire.ts"
import { BatchSize, Provider } from "../container/index.ts"
import { fingerprint, type JobCall, makePlan, type Node, orRefuse, type Plan } from "../engine/graph/index.ts"
import {
  type Answer,
  type AnswerTo,
  type Control,
  CurrentWorkers,
  fiberWorkers,
  type Instance,
  type Listener,
  open,
  orGraphError,
  type Question,
  type Terminal,
  unpackCause,
  type WorkerGroup
} from "../engine/runtime/index.ts"
import { codecOf } from "../value/index.ts"
import { respond } from "./answers.ts"

export interface Runnable {
  readonly name: string
  readonly roots: ReadonlyArray<Node>
  readonly job: JobCall | undefined
  /** How the roots were made from the job's description. */
  readonly terminal: Terminal
}

export class Execution implements Listener {
  readonly name: string
  readonly plan: Plan
  readonly group: WorkerGroup
  readonly id: number
  /** On the local workers, worker 0 first. */
  readonly instances: Array<Instance> = []
  /** Set once every worker has stopped and this side has released everything. */
  readonly outcome: Deferred.Deferred<void, unknown> = Deferred.makeUnsafe()
  /** Set once every worker has ended, or one has failed. */
  readonly ended: Deferred.Deferred<void, unknown> = Deferred.makeUnsafe()
  /** Set once no work is left anywhere, which comes before the outcome only if the workers linger. */
  readonly drained: Deferred.Deferred<void, unknown> = Deferred.makeUnsafe()
  /** What `outcome` has been set to. */
  result: Exit.Exit<void, unknown> | undefined = undefined
  /** Hears from each worker on another thread, as its share ends. */
  onEnded: (worker: number, ended: Extract<Control, { readonly _tag: "Ended" }>) => void = () => {}
  private readonly job: JobCall | undefined
  private readonly running: Set<number>
  private readonly asked: Map<number, { readonly worker: number; resume(answer: Answer | undefined): void }> = new Map()
  private readonly observers: Array<(outcome: Exit.Exit<void, unknown>) => void> = []
  private questions: number = 0

  constructor(runnable: Runnable, plan: Plan, group: WorkerGroup) {
    this.name = runnable.name
    this.job = runnable.job
    this.plan = plan
    this.group = group
    this.id = group.enlist()
    this.running = new Set(group.locals[0].links.keys())
  }

  get peers(): number {
    return this.group.locals[0].peers
  }

  /** A worker's answer, or `undefined` if its share of the dataflow has ended. */
  inquire<const Q extends Question>(worker: number, question: Q): Effect.Effect<AnswerTo<Q> | undefined> {
    return Effect.map(this.put(worker, question), (answer) => answer?.value as AnswerTo<Q> | undefined)
  }

  /** The answer of a worker that has not begun or that lingers. It can have ended only by failing, as this then does. */
  ask<const Q extends Question>(worker: number, question: Q): Effect.Effect<AnswerTo<Q>, unknown> {
    return Effect.flatMap(this.put(worker, question), (answer) =>
      answer === undefined
        ? Effect.andThen(Deferred.await(this.outcome), Effect.interrupt)
        : Effect.succeed(answer.value as AnswerTo<Q>))
  }

  /** Asks every worker at once. */
  askAll<const Q extends Question>(question: (worker: number) => Q): Effect.Effect<Array<AnswerTo<Q>>, unknown> {
    const workers = Array.from({ length: this.peers }, (_, worker) => worker)
    return Effect.forEach(workers, (worker) => this.ask(worker, question(worker)), { concurrency: "unbounded" })
  }

  /** Waits for no other thread. Each worker still hears it before any later question. */
  tellAll(question: Question): Effect.Effect<void> {
    return Effect.suspend(() => {
      for (const worker of this.group.remotes) if (this.running.has(worker)) this.send(worker, question)
      return Effect.forEach(this.instances, (instance) => respond(instance, question), { discard: true })
    })
  }

  /** Calls `observer` with the outcome, before any fiber that waits for it goes on. */
  onOutcome(observer: (outcome: Exit.Exit<void, unknown>) => void): void {
    if (this.result === undefined) this.observers.push(observer)
    else observer(this.result)
  }

  conclude(outcome: Exit.Exit<void, unknown>): void {
    this.result = outcome
    for (const observer of this.observers.splice(0)) observer(outcome)
    Deferred.doneUnsafe(this.outcome, outcome)
    Deferred.doneUnsafe(this.drained, outcome)
  }

  onControl(sender: number, control: Control): void {
    if (control._tag === "Answer") return this.answer(control.id, control.answer)
    if (control._tag !== "Ended") return
    const { failure } = control
    this.onEnded(sender, control)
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
    const { group, id } = this
    group.listeners.delete(id)
    for (const core of group.locals) core.retire(id)
    for (const worker of group.remotes) {
      if (this.running.delete(worker)) group.locals[0].sendControl(worker, { _tag: "Drop", dataflow: id })
    }
    for (const question of this.asked.keys()) this.answer(question, undefined)
  }

  private put(worker: number, question: Question): Effect.Effect<Answer | undefined> {
    const local = this.instances.find((instance) => instance.worker === worker)
    // A dataflow that ends in the middle of an answer may never finish it.
    if (local !== undefined) {
      return Effect.raceFirst(respond(local, question), Effect.as(Effect.exit(Deferred.await(this.outcome)), undefined))
    }
    return Effect.callback((resume) => {
      if (!this.running.has(worker)) return resume(Effect.undefined)
      this.asked.set(this.send(worker, question), { worker, resume: (answer) => resume(Effect.succeed(answer)) })
    })
  }

  private send(worker: number, question: Question): number {
    const id = this.questions++
    this.group.locals[0].sendControl(worker, { _tag: "Ask", dataflow: this.id, id, question })
    return id
  }

  private answer(id: number, answer: Answer | undefined): void {
    const question = this.asked.get(id)
    this.asked.delete(id)
    question?.resume(answer)
  }
}

const startRemotes = (
  execution: Execution,
  { job, name, terminal }: Runnable
): Effect.Effect<void, GraphError> =>
  Effect.gen(function*() {
    const { group, id, plan } = execution
    if (group.remotes.length === 0) return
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
      fingerprint: fingerprint(plan)
    }
    for (const worker of group.remotes) group.locals[0].sendControl(worker, start)
  })

/** It is run once the operators are built, and its finalizers before they are released. */
type OnOpen = (execution: Execution) => Effect.Effect<unknown, never, Scope.Scope>

const supervise = (execution: Execution, runnable: Runnable, onOpen: OnOpen): Effect.Effect<void, unknown> =>
  Effect.scoped(Effect.gen(function*() {
    const { group, id, plan } = execution
    group.listeners.set(id, execution)
    yield* Effect.addFinalizer(() => Effect.sync(() => execution.dismiss()))
    const { failure } = group.locals[0]
    if (failure !== undefined) return yield* failure
    yield* startRemotes(execution, runnable)
    for (const core of group.locals) {
      execution.instances.push(
        yield* open(core, id, plan, (exit) => execution.onEnd(core.index, exit))
      )
    }
    execution.instances[0].onDrained = () => Deferred.doneUnsafe(execution.drained, Exit.void)
    yield* onOpen(execution)
    yield* Deferred.await(execution.ended)
  }))

/** Builds a dataflow on every worker, where it waits for `Begin`. It is dropped when the scope closes. */
export const execute = (runnable: Runnable, onOpen: OnOpen): Effect.Effect<Execution, unknown, Scope.Scope> =>
  Effect.gen(function*() {
    const plan = yield* orGraphError(() => makePlan(runnable.roots))
    const group = (yield* CurrentWorkers) ?? (yield* fiberWorkers(1))
    const execution = new Execution(runnable, plan, group)
    const opened = Deferred.makeUnsafe<void, unknown>()
    const attributes = { dataflow: runnable.name, workers: execution.peers, operators: plan.operators.length }
    yield* supervise(execution, runnable, () => Effect.andThen(onOpen(execution), Deferred.done(opened, Exit.void)))
      .pipe(
        Effect.withSpan("dataflow.run", { attributes }, { captureStackTrace: false }),
        Effect.onExit((exit) =>
          Effect.andThen(Effect.sync(() => execution.conclude(exit)), Deferred.done(opened, exit))
        ),
        Effect.forkScoped({ startImmediately: true, uninterruptible: false })
      )
    yield* Deferred.await(opened)
    return execution
  })
