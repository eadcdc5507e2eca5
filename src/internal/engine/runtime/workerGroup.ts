/** The workers that a program runs its dataflows on, seen from worker 0. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { PeerError } from "../../../DataflowError.ts"
import { keyGroups } from "../../value/index.ts"
import type { Control } from "./control.ts"
import { Core } from "./core.ts"
import { drive } from "./fibers.ts"
import type { Transport } from "./link.ts"
import { type Pacing, RealTime } from "./pacing.ts"

/** What a run hears from the rest of the workers. */
export interface Listener {
  onControl(sender: number, control: Control): void
  onFailure(failure: PeerError): void
}

export class WorkerGroup {
  /** The workers that this program can reach without a link, worker 0 first. */
  readonly locals: ReadonlyArray<Core>
  /** The indexes of the others, which are told what to run by name. */
  readonly remotes: ReadonlyArray<number>
  /** By dataflow. */
  readonly listeners: Map<number, Listener> = new Map()
  private started: number = 0

  constructor(locals: ReadonlyArray<Core>) {
    const [leader] = locals
    this.locals = locals
    this.remotes = [...leader.links.keys()].filter((index) => !locals.some((core) => core.index === index))
    leader.onControl = (sender, control) => {
      if ("dataflow" in control) this.listeners.get(control.dataflow)?.onControl(sender, control)
    }
    for (const core of locals) core.onFailure = (failure) => this.fail(failure)
  }

  get hasBeenUsed(): boolean {
    return this.started > 0
  }

  /** A number for a new dataflow, whose messages the local workers will keep until it is open. */
  enlist(): number {
    const id = this.started++
    for (const core of this.locals) core.expect(id)
    return id
  }

  fail(failure: PeerError): void {
    for (const core of this.locals) core.fail(failure)
    for (const listener of this.listeners.values()) listener.onFailure(failure)
  }
}

/** Without one, each run gets a worker of its own. */
export const CurrentWorkers: Context.Reference<WorkerGroup | undefined> = Context.Reference<WorkerGroup | undefined>(
  "effect-dataflow/WorkerGroup",
  { defaultValue: () => undefined }
)

/** Starts these workers, which lead any others that their links reach. */
export const startWorkers = (locals: ReadonlyArray<Core>): Effect.Effect<WorkerGroup, never, Scope.Scope> =>
  Effect.gen(function*() {
    const group = new WorkerGroup(locals)
    for (const core of locals) yield* drive(core)
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        for (const worker of group.remotes) locals[0].sendControl(worker, { _tag: "Goodbye" })
        group.fail(new PeerError({ worker: 0, reason: "the Layer that provides the workers was released" }))
      })
    )
    return group
  })

/** Workers that share this thread. */
export const fiberWorkers = (
  workers: number,
  pacing: () => Pacing = () => new RealTime()
): Effect.Effect<WorkerGroup, never, Scope.Scope> =>
  Effect.suspend(() => {
    if (!(Number.isInteger(workers) && workers >= 1 && workers <= keyGroups)) {
      return Effect.die(new RangeError(`the number of workers must be from 1 to ${keyGroups}, not ${workers}`))
    }
    const links = Array.from({ length: workers }, () => undefined)
    const cores = links.map((_, index) => new Core(index, links, pacing()))
    for (const core of cores) core.siblings.push(...cores)
    return startWorkers(cores)
  })

/** Worker 0, with the rest across a transport. */
export const linkedWorkers = (transport: Transport): Effect.Effect<WorkerGroup, never, Scope.Scope> =>
  Effect.suspend(() => startWorkers([new Core(transport.index, transport.links, new RealTime())]))
