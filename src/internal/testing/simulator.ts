/** The real workers, frames and codecs, in a world whose every choice comes from a seed. */
import * as Clock from "effect/Clock"
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Fiber from "effect/Fiber"
import { dual } from "effect/Function"
import * as Layer from "effect/Layer"
import * as Random from "effect/Random"
import * as Scheduler from "effect/Scheduler"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import { PeerError } from "../../DataflowError.ts"
import { Allocation, BatchSize, checkBatchSize, defaultPolicy, Meter } from "../container/index.ts"
import { Core, CurrentWorkers, type Instance, type Link, type Pacing, startWorkers } from "../engine/runtime/index.ts"
import { Audit } from "./audit.ts"
import { Dice } from "./dice.ts"
import { connect } from "./links.ts"
import { type Observer, World } from "./world.ts"

/** A simulated run hung, leaked, or broke an invariant of progress tracking. */
export class SimulationError extends Schema.TaggedError<SimulationError>()("SimulationError", {
  seed: Schema.Number,
  reason: Schema.String
}) {
  override get message(): string {
    return `with seed ${this.seed}, ${this.reason}`
  }
}

/** What a simulation leaves to its seed unless told. */
export interface SimulatorOptions {
  /** Any integer. The same program and options run in exactly the same way. */
  readonly seed: number
  /** From 1 to 64. The seed picks from 1 to 4. */
  readonly workers?: number | undefined
  readonly batchSize?: number | undefined
  /** A run that takes more is reported as endless. A step is a fiber's turn or a frame. The default is 1,000,000. */
  readonly maxSteps?: number | undefined
}

const maxWorkers = 64
const mostHoldersShown = 12

const seededPacing = (dice: Dice): Pacing => {
  const longestTurn = dice.pick([1, 4, 20, 200])
  const postponing = dice.pick([0, 0, 0.1, 0.5])
  let left = 0
  return {
    startTurn: () => void (left = dice.below(longestTurn)),
    turnIsOver: () => --left < 0,
    postpones: () => dice.chance(postponing)
  }
}

/** A worker that is checked after each of its turns. */
class AuditedCore extends Core {
  private readonly simulation: Simulation

  constructor(simulation: Simulation, index: number, links: ReadonlyArray<Link | undefined>, pacing: Pacing) {
    super(index, links, pacing)
    this.simulation = simulation
  }

  override admit(instance: Instance): void {
    const { audits } = this.simulation
    if (!audits.has(instance.id)) audits.set(instance.id, new Audit())
    audits.get(instance.id)!.add(instance)
    super.admit(instance)
  }

  override retire(dataflow: number): void {
    this.simulation.audits.delete(dataflow)
    super.retire(dataflow)
  }

  override turn(): void {
    super.turn()
    for (const instance of this.instances.values()) {
      const audit = this.simulation.audits.get(instance.id)
      this.simulation.report(audit?.frontiers(instance) ?? audit?.ending(instance))
    }
  }
}

class Simulation implements Observer {
  /** By dataflow, while it runs. */
  readonly audits: Map<number, Audit> = new Map()
  readonly world: World
  /** Everything but the workers. */
  readonly services: Context.Context<never>
  violation: SimulationError | undefined = undefined
  giveUp: () => void = () => {}
  private readonly seed: number
  private readonly meter: Meter = new Meter()
  private readonly cores: ReadonlyArray<Core>

  constructor(options: SimulatorOptions, tamper: (link: Link) => Link) {
    const dice = new Dice(options.seed)
    const drawn = { workers: 1 + dice.below(4), batchSize: dice.pick([1, 2, 3, 8, 2048]) }
    const { batchSize = drawn.batchSize, maxSteps = 1_000_000, seed, workers = drawn.workers } = options
    if (!Number.isSafeInteger(seed)) throw new RangeError(`a seed must be an integer, not ${seed}`)
    if (!(Number.isInteger(workers) && workers >= 1 && workers <= maxWorkers)) {
      throw new RangeError(`the number of simulated workers must be from 1 to ${maxWorkers}, not ${workers}`)
    }
    if (!(maxSteps >= 1)) throw new RangeError(`maxSteps must be at least 1, not ${maxSteps}`)
    this.seed = seed
    this.world = new World(dice, Math.floor(maxSteps))
    this.world.observer = this
    this.cores = connect(this.world, workers).map((links, index) =>
      new AuditedCore(this, index, links.map((link) => link && tamper(link)), seededPacing(dice))
    )
    // Some seeds pass batches as workers on one thread do, and some reuse buffers rather than poison them.
    if (dice.chance(1 / 8)) { for (const core of this.cores) core.siblings.push(...this.cores) }
    const policy = { ...defaultPolicy, checking: dice.chance(3 / 4) }
    this.services = Context.make(Scheduler.Scheduler, this.world.scheduler).pipe(
      Context.add(Clock.Clock, this.world.clock),
      Context.add(Random.Random, {
        nextDoubleUnsafe: () => dice.fraction(),
        nextIntUnsafe: () => dice.below(2 ** 32) - 2 ** 31
      }),
      Context.add(BatchSize, checkBatchSize(batchSize)),
      Context.add(Allocation, { policy, meter: this.meter })
    )
  }

  /** Runs the workers for as long as the scope lasts, and then looks for leaks. */
  get start(): Effect.Effect<Context.Context<never>, never, Scope.Scope> {
    const finish = Effect.sync(() => {
      const { liveBatches, liveBytes } = this.meter
      this.world.observer = undefined
      if (liveBatches === 0 && liveBytes === 0) return
      this.report(`${liveBatches} batches and ${liveBytes} bytes of buffers were never released`)
    })
    return Effect.addFinalizer(() => finish).pipe(
      Effect.andThen(Effect.provideContext(startWorkers(this.cores), this.services)),
      Effect.map((group) => Context.add(this.services, CurrentWorkers, group))
    )
  }

  onIdle(): void {
    for (const audit of this.audits.values()) this.report(audit.counts())
  }

  onStuck(reason: string): void {
    const holders = [...this.audits.values()].flatMap((audit) => audit.holders())
    this.report([reason, ...holders.slice(0, mostHoldersShown)].join("\n  "))
    this.giveUp()
  }

  /** The first violation ends every dataflow. */
  report(reason: string | undefined): void {
    if (reason === undefined || this.violation !== undefined) return
    const cause = this.violation = new SimulationError({ seed: this.seed, reason })
    for (const core of this.cores) core.fail(new PeerError({ worker: core.index, reason: cause.message, cause }))
  }
}

/**
 * Simulated workers, with a seeded scheduler and a virtual `Clock`. A violation fails the running dataflows with a
 * `PeerError`, and releasing the Layer then dies with the `SimulationError`.
 */
export const layerSimulator = (options: SimulatorOptions): Layer.Layer<never> =>
  Layer.effectContext(Effect.gen(function*() {
    const simulation = new Simulation(options, (link) => link)
    yield* Effect.addFinalizer(() => simulation.violation ? Effect.die(simulation.violation) : Effect.void)
    return yield* simulation.start
  }))

/** `simulate`, over links that a test has changed. */
export const simulateWith = <A, E, R>(
  program: Effect.Effect<A, E, R>,
  options: SimulatorOptions,
  tamper: (link: Link) => Link
): Effect.Effect<A, E | SimulationError, Exclude<R, Scope.Scope>> =>
  Effect.flatMap(
    Effect.context<Exclude<R, Scope.Scope>>(),
    (outside) =>
      Effect.callback<A, E | SimulationError>((resume) => {
        const simulation = new Simulation(options, tamper)
        const whole = Effect.scoped(
          Effect.flatMap(simulation.start, (services) => Effect.provideContext(program, services))
        )
        const fiber = Effect.runForkWith(Context.merge(outside, simulation.services))(whole)
        fiber.addObserver((exit) => resume(simulation.violation ? Effect.fail(simulation.violation) : exit))
        // A program that is stuck may not be waiting for a dataflow, and may not even be interruptible.
        simulation.giveUp = () => {
          resume(Effect.fail(simulation.violation!))
          fiber.interruptUnsafe()
        }
        return Fiber.interrupt(fiber)
      })
  )

/**
 * Runs a program, in a scope of its own, under `layerSimulator`. Any hang or violation is a `SimulationError`.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Testing from "effect-dataflow/Testing"
 *
 * const program = Stream.runCollect(Stream.count(Stream.fromIterable([1, 2, 3], { schema: Schema.Int })))
 * console.log(await Effect.runPromise(Testing.simulate(program, { seed: 42, workers: 3 }))) // => [ 3 ]
 * ```
 */
export const simulate: {
  (
    options: SimulatorOptions
  ): <A, E, R>(program: Effect.Effect<A, E, R>) => Effect.Effect<A, E | SimulationError, Exclude<R, Scope.Scope>>
  <A, E, R>(
    program: Effect.Effect<A, E, R>,
    options: SimulatorOptions
  ): Effect.Effect<A, E | SimulationError, Exclude<R, Scope.Scope>>
} = dual(
  2,
  <A, E, R>(program: Effect.Effect<A, E, R>, options: SimulatorOptions) =>
    simulateWith(program, options, (link) => link)
)
