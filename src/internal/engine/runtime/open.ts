/** Brings a plan to life on one worker, for as long as a scope lasts. */
import * as Clock from "effect/Clock"
import * as Effect from "effect/Effect"
import type * as Exit from "effect/Exit"
import * as Fiber from "effect/Fiber"
import * as Scope from "effect/Scope"
import { GraphError } from "../../../DataflowError.ts"
import { acquireOptions, Provider } from "../../container/index.ts"
import { type Logic, orRefuse, type Plan } from "../graph/index.ts"
import { forward, fused } from "./builtins.ts"
import type { Core } from "./core.ts"
import { Instance } from "./instance.ts"
import { type Environment, type Operator, OperatorContext } from "./operator.ts"

/** Runs a step of building, whose `GraphError` is an expected failure. */
export const orGraphError = <A>(attempt: () => A): Effect.Effect<A, GraphError> =>
  Effect.suspend(() => {
    try {
      return Effect.succeed(attempt())
    } catch (error) {
      return error instanceof GraphError ? Effect.fail(error) : Effect.die(error)
    }
  })

const buildLogic = (operator: Operator, environment: Environment): Effect.Effect<Logic, unknown> => {
  const { inputs, node: { body, name }, outputs } = operator
  switch (body._tag) {
    case "Forward":
      return Effect.succeed(forward(inputs, outputs[0], body.ordered))
    case "Steps":
      return orGraphError(() => orRefuse(name, () => fused(inputs[0], outputs[0], body.steps))).pipe(
        Effect.tap(({ close }) => Scope.addFinalizer(environment.scope, Effect.sync(close))),
        Effect.map(({ logic }) => logic)
      )
    case "Operator":
      return orGraphError(() => body.build({ inputs, outputs, context: new OperatorContext(operator, environment) }))
        .pipe(
          // The signature of whatever runs the dataflow has already asked for its services.
          Effect.flatMap((built) =>
            Effect.isEffect(built) ? built as Effect.Effect<Logic, unknown, Scope.Scope> : Effect.succeed(built)
          ),
          Scope.provide(environment.scope)
        )
  }
}

/** Builds a dataflow that the worker expects. `onEnd` hears how it ended, unless the scope closes first. */
export const open = (
  core: Core,
  id: number,
  plan: Plan,
  onEnd: (exit: Exit.Exit<void, unknown>) => void
): Effect.Effect<Instance, unknown, Scope.Scope> =>
  Effect.gen(function*() {
    const containers = { make: (yield* Provider).make, options: yield* acquireOptions }
    const instance = yield* orGraphError(() => new Instance(core, id, plan, containers, onEnd))

    // Finalizers run last first: stop the operators, then their fibers and resources, then give back the containers.
    yield* Effect.addFinalizer(() =>
      Effect.sync(() => {
        core.retire(id)
        instance.release()
      })
    )
    const scope = yield* Scope.fork(yield* Effect.scope)
    yield* Effect.addFinalizer(() => Effect.sync(() => instance.closed = true))

    const runFork = Effect.runForkWith(yield* Effect.context())
    const environment: Environment = {
      clock: yield* Clock.Clock,
      scope,
      locals: instance.locals,
      shared: core.shared,
      runFork: (effect) => Fiber.runIn(runFork(effect), scope),
      later: (f) => core.later(f),
      fail: (slot, cause) => instance.fail(instance.blame(slot, cause))
    }
    for (const operator of instance.operators) {
      operator.logic = yield* Effect.catchCause(
        buildLogic(operator, environment),
        (cause) => Effect.failCause(instance.blame(operator.slot, cause))
      )
    }
    core.admit(instance)
    return instance
  })
