/** The workers that a program runs its dataflows on, seen from worker 0. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import { PeerError } from "../../../DataflowError.ts"
import { keyGroups } from "../../value/hash.ts"
import type { Control } from "./control.ts"
import { Core } from "./core.ts"
import { drive } from "./fibers.ts"
import type { Transport } from "./link.ts"
import { type Pacing, RealTime } from "./pacing.ts"

/** What a run hears from the rest of the crew. */
export interface Listener {
  onControl(sender: number, control: Control): void
  onFailure(failure: PeerError): void
}

export class Crew {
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
export const CurrentCrew: Context.Reference<Crew | undefined> = Context.Reference<Crew | undefined>(
  "effect-dataflow/Crew",
  { defaultValue: () => undefined }
)

/** Starts these workers, which lead any others that their links reach. */
export const startCrew = (locals: ReadonlyArray<Core>): Effect.Effect<Crew, never, Scope.Scope> =>
  Effect.gen(function*() {
    const crew = new Crew(locals)
    for (const core of locals) yield* drive(core)
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        for (const worker of crew.remotes) locals[0].sendControl(worker, { _tag: "Goodbye" })
        crew.fail(new PeerError({ worker: 0, reason: "the Layer that provides the workers was released" }))
      })
    )
    return crew
  })

/** Workers that share this thread. */
export const fiberCrew = (
  workers: number,
  pacing: () => Pacing = () => new RealTime()
): Effect.Effect<Crew, never, Scope.Scope> =>
  Effect.suspend(() => {
    if (!(Number.isInteger(workers) && workers >= 1 && workers <= keyGroups)) {
      return Effect.die(new RangeError(`the number of workers must be from 1 to ${keyGroups}, not ${workers}`))
    }
    const links = Array.from({ length: workers }, () => undefined)
    const cores = links.map((_, index) => new Core(index, links, pacing()))
    for (const core of cores) core.siblings.push(...cores)
    return startCrew(cores)
  })

/** Worker 0, with the rest across a transport. */
export const linkedCrew = (transport: Transport): Effect.Effect<Crew, never, Scope.Scope> =>
  Effect.suspend(() => startCrew([new Core(transport.index, transport.links, new RealTime())]))
