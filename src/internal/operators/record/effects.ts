/** Operators that run an effect for each record. A batch holds a capability until the last of its results is sent. */
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import type { AnyStream, Capability, Context, Format, Input, Logic, Output, Session } from "../../engine/graph/index.ts"
import { Fifo, slotOf } from "../../engine/runtime/index.ts"
import { checked, unary } from "./builder.ts"
import { keepingTimes } from "./lostTime.ts"
import { type MapOptions, type Named } from "./record.ts"

/** How the effects of one worker overlap. */
export interface ConcurrencyOptions extends Named {
  /** How many run at once on each worker, from 1 (the default) to 65,536. */
  readonly concurrency?: number | undefined
  /** Sends results as they finish, rather than in the order of their records. */
  readonly unordered?: boolean | undefined
}

const maxConcurrency = 65_536

/** A message whose results are still to be sent. */
interface Pending {
  readonly capability: Capability<unknown>
  unsent: number
  session: Session<unknown, unknown> | undefined
}

interface Task {
  readonly record: unknown
  readonly message: Pending
  done: boolean
  result: unknown
}

interface UnaryPorts {
  readonly context: Context<unknown>
  readonly input: Input<unknown, unknown>
  readonly output: Output<unknown, unknown>
}

type Effectful = (record: never) => Effect.Effect<unknown, unknown, unknown>

/** What is sent for a task: its effect's result, each item of that, its record, or its record if the result is true. */
type Sends = "result" | "items" | "record" | "kept"

const effectOf = (f: Effectful, record: unknown): ReturnType<Effectful> => {
  const effect = f(record as never)
  if (Effect.isEffect(effect)) return effect
  throw new Error("its function must return an Effect; wrap a Promise in Effect.promise or Effect.tryPromise")
}

/**
 * Forks the fibers that run tasks, and gives the function that starts some. A fiber that is woken takes tasks until none
 * is left, so the queue of wake-ups is touched once for each batch and not for each record.
 */
const forkRunners = (
  context: Context<unknown>,
  concurrency: number,
  f: Effectful,
  onDone: (task: Task) => void
): Effect.Effect<(tasks: ReadonlyArray<Task>) => void, unknown, unknown> =>
  Effect.gen(function*() {
    const todo = new Fifo<Task>()
    const wakeUps = yield* Queue.unbounded<void>()
    const { effects } = slotOf(context)
    effects.capacity = concurrency
    let asleep = concurrency
    for (let i = 0; i < concurrency; i++) {
      let task: Task | undefined
      const drain = Effect.whileLoop({
        while: () => {
          if ((task = todo.shift()) !== undefined) return true
          asleep++
          effects.stop()
          return false
        },
        body: () => effectOf(f, task!.record),
        step: (result) => {
          task!.result = result
          task!.done = true
          effects.done++
          onDone(task!)
        }
      })
      const spell = Effect.flatMap(Queue.take(wakeUps), () => {
        effects.start()
        return drain
      })
      yield* context.fork(Effect.forever(spell, { disableYield: true }))
    }
    return (tasks) => {
      for (const task of tasks) todo.push(task)
      for (let left = Math.min(asleep, tasks.length); left > 0; left--, asleep--) Queue.offerUnsafe(wakeUps, undefined)
    }
  })

const effectLogic = (
  { context, input, output }: UnaryPorts,
  f: Effectful,
  sends: Sends,
  { concurrency = 1, unordered = false }: ConcurrencyOptions
): Effect.Effect<Logic, unknown, unknown> =>
  Effect.gen(function*() {
    // In order, a task joins when it starts; out of order, when it is done.
    const outgoing = new Fifo<Task>()
    let unsent = 0
    /** The items of the first outgoing task, while they are being sent. */
    let items: Iterator<unknown> | undefined
    yield* Effect.addFinalizer(() => Effect.sync(() => items?.return?.()))
    const start = yield* forkRunners(context, concurrency, f, (task) => {
      if (unordered) outgoing.push(task)
      if (outgoing.at(0) === task) context.activate()
    })

    const sendFinished = (): void => {
      let given = 0
      const mustYield = (): boolean => ++given % context.batchSize === 0 && context.shouldYield()
      while (outgoing.size > 0 && outgoing.at(0).done) {
        const { message, record, result } = outgoing.at(0)
        const session = message.session ??= output.session(message.capability)
        if (sends === "items") {
          items ??= (result as Iterable<unknown>)[Symbol.iterator]()
          for (let next = items.next(); !next.done; next = items.next()) {
            session.give(next.value)
            if (mustYield()) return context.activate()
          }
          items = undefined
        } else if (sends !== "kept" || result) session.give(sends === "result" ? result : record)
        outgoing.shift()
        unsent--
        if (--message.unsent === 0) message.capability.drop()
        if (sends !== "items" && mustYield()) return context.activate()
      }
    }
    return () => {
      sendFinished()
      // Resuming activates the operator, so doing it without room would spin.
      if (unsent < 2 * concurrency) input.resume()
      // Twice the concurrency keeps every fiber busy while a slow record holds up the order.
      while (unsent < 2 * concurrency) {
        const next = input.next()
        if (next === undefined) return
        const message: Pending = { capability: output.retain(next), unsent: next.records.length, session: undefined }
        const tasks = next.records.map((record): Task => ({ record, message, done: false, result: undefined }))
        unsent += tasks.length
        if (!unordered) { for (const task of tasks) outgoing.push(task) }
        start(tasks)
      }
      input.pause()
    }
  })

const effectful = (
  self: AnyStream,
  f: Effectful,
  options: ConcurrencyOptions & { readonly name: string; readonly format: Format<unknown> },
  sends: Sends
): AnyStream =>
  checked(options.name, self, () => {
    const { concurrency = 1, format, name } = options
    if (!(Number.isInteger(concurrency) && concurrency >= 1 && concurrency <= maxConcurrency)) {
      throw new Error(`concurrency must be from 1 to ${maxConcurrency}, not ${concurrency}`)
    }
    return keepingTimes(
      unary(self, { name, output: format, stateless: true }, (ports) => effectLogic(ports, f, sends, options))
    )
  })

type Options = ConcurrencyOptions & MapOptions<unknown>

export const mapEffect = (self: AnyStream, f: Effectful, options?: Options): AnyStream =>
  effectful(
    self,
    f,
    { ...options, name: options?.name ?? "mapEffect", format: { schema: options?.schema } },
    "result"
  )

export const flatMapEffect = (self: AnyStream, f: Effectful, options?: Options): AnyStream =>
  effectful(
    self,
    f,
    { ...options, name: options?.name ?? "flatMapEffect", format: { schema: options?.schema } },
    "items"
  )

export const filterEffect = (self: AnyStream, f: Effectful, options?: Options): AnyStream =>
  effectful(
    self,
    f,
    { ...options, name: options?.name ?? "filterEffect", format: self },
    "kept"
  )

export const tap = (self: AnyStream, f: Effectful, options?: Options): AnyStream =>
  effectful(self, f, { ...options, name: options?.name ?? "tap", format: self }, "record")
