/** Operators that run an effect for each record. A batch holds a capability until the last of its results is sent. */
import * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import * as Queue from "effect/Queue"
import type { Capability, Session } from "../../engine/graph/handles.ts"
import type { Format } from "../../engine/graph/node.ts"
import type { AnyStream, Stream } from "../../engine/graph/stream.ts"
import { Fifo } from "../../engine/runtime/fifo.ts"
import { checked, unary } from "./builder.ts"
import { isDataFirst, type MapOptions, type Named } from "./record.ts"

/** How the effects of one worker overlap. */
export interface ConcurrencyOptions extends Named {
  /** How many run at once on each worker, from 1 (the default) to 65,536. */
  readonly concurrency?: number | undefined
  /** Sends results as they finish, rather than in the order of their records. */
  readonly unordered?: boolean | undefined
}

const maxConcurrency = 65_536

interface Task {
  readonly record: unknown
  readonly batch: { readonly capability: Capability<unknown>; unsent: number }
  done: boolean
  result: unknown
}

type Effectful = (record: never) => Effect.Effect<unknown, unknown, unknown>

const effectOf = (f: Effectful, record: unknown): ReturnType<Effectful> => {
  const effect = f(record as never)
  if (Effect.isEffect(effect)) return effect
  throw new Error("its function must return an Effect; wrap a Promise in Effect.promise or Effect.tryPromise")
}

const effectful = (
  self: AnyStream,
  f: Effectful,
  options: ConcurrencyOptions & { readonly name: string; readonly format: Format<unknown> },
  resultsOf: (record: unknown, result: unknown) => Iterable<unknown>
): AnyStream =>
  checked(options.name, self, () => {
    const { concurrency = 1, format, name, unordered = false } = options
    if (!(Number.isInteger(concurrency) && concurrency >= 1 && concurrency <= maxConcurrency)) {
      throw new Error(`concurrency must be from 1 to ${maxConcurrency}, not ${concurrency}`)
    }
    return unary(
      self,
      { name, output: format, stateless: true },
      ({ context, input, output }) =>
        Effect.gen(function*() {
          const todo = yield* Queue.unbounded<Task>()
          // In order, a task joins when it starts; out of order, when it is done.
          const outgoing = new Fifo<Task>()
          let unsent = 0
          let sending: { readonly results: Iterator<unknown>; readonly session: Session<unknown, unknown> } | undefined

          yield* Effect.addFinalizer(() => Effect.sync(() => sending?.results.return?.()))

          const work = Effect.flatMap(Queue.take(todo), (task) =>
            Effect.map(effectOf(f, task.record), (result) => {
              task.result = result
              task.done = true
              if (unordered) outgoing.push(task)
              context.activate()
            }))
          for (let i = 0; i < concurrency; i++) yield* context.fork(Effect.forever(work, { disableYield: true }))

          const sendFinished = (): void => {
            for (let given = 0; outgoing.size > 0 && outgoing.at(0).done;) {
              const { batch, record, result } = outgoing.at(0)
              sending ??= {
                results: resultsOf(record, result)[Symbol.iterator](),
                session: output.session(batch.capability)
              }
              for (let next = sending.results.next(); !next.done; next = sending.results.next()) {
                sending.session.give(next.value)
                if (++given % context.batchSize === 0 && context.shouldYield()) return context.activate()
              }
              sending = undefined
              outgoing.shift()
              unsent--
              if (--batch.unsent === 0) batch.capability.drop()
            }
          }
          return () => {
            sendFinished()
            // Resuming activates the operator, so doing it without room would spin.
            if (unsent < 2 * concurrency) input.resume()
            // Twice the concurrency keeps every fiber busy while a slow record holds up the order.
            while (unsent < 2 * concurrency) {
              const message = input.next()
              if (message === undefined) return
              const { records } = message
              const batch = { capability: output.retain(message), unsent: records.length }
              const tasks = records.map((record): Task => ({ record, batch, done: false, result: undefined }))
              unsent += tasks.length
              if (!unordered) { for (const task of tasks) outgoing.push(task) }
              Queue.offerAllUnsafe(todo, tasks)
            }
            input.pause()
          }
        })
    )
  })

type Options = ConcurrencyOptions & MapOptions<unknown>

/** Replaces each record with the result of an effect. A failure fails the run; `Effect.result` can keep it a record. */
export const mapEffect: {
  <A, E, R, T, B, E2, R2>(
    self: Stream<A, E, R, T>,
    f: (record: A) => Effect.Effect<B, E2, R2>,
    options?: ConcurrencyOptions & MapOptions<B>
  ): Stream<B, E | E2, R | R2, T>
  <A, B, E2, R2>(
    f: (record: A) => Effect.Effect<B, E2, R2>,
    options?: ConcurrencyOptions & MapOptions<B>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E | E2, R | R2, T>
} = dual(
  isDataFirst,
  (self: AnyStream, f: Effectful, options?: Options): AnyStream =>
    effectful(
      self,
      f,
      { ...options, name: options?.name ?? "mapEffect", format: { schema: options?.schema } },
      (_, result) => [result]
    )
)

/** Replaces each record with all that an effect gives. */
export const flatMapEffect: {
  <A, E, R, T, B, E2, R2>(
    self: Stream<A, E, R, T>,
    f: (record: A) => Effect.Effect<Iterable<B>, E2, R2>,
    options?: ConcurrencyOptions & MapOptions<B>
  ): Stream<B, E | E2, R | R2, T>
  <A, B, E2, R2>(
    f: (record: A) => Effect.Effect<Iterable<B>, E2, R2>,
    options?: ConcurrencyOptions & MapOptions<B>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E | E2, R | R2, T>
} = dual(
  isDataFirst,
  (self: AnyStream, f: Effectful, options?: Options): AnyStream =>
    effectful(
      self,
      f,
      { ...options, name: options?.name ?? "flatMapEffect", format: { schema: options?.schema } },
      (_, results) => results as Iterable<unknown>
    )
)

/** Keeps the records for which an effect gives true. */
export const filterEffect: {
  <A, E2, R2>(
    f: (record: NoInfer<A>) => Effect.Effect<boolean, E2, R2>,
    options?: ConcurrencyOptions
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E | E2, R | R2, T, C>
  <A, E, R, T, C, E2, R2>(
    self: Stream<A, E, R, T, C>,
    f: (record: A) => Effect.Effect<boolean, E2, R2>,
    options?: ConcurrencyOptions
  ): Stream<A, E | E2, R | R2, T, C>
} = dual(
  isDataFirst,
  (self: AnyStream, f: Effectful, options?: Options): AnyStream =>
    effectful(
      self,
      f,
      { ...options, name: options?.name ?? "filterEffect", format: self },
      (record, keep) => keep ? [record] : []
    )
)

/** Runs an effect for each record, and then passes the record on. */
export const tap: {
  <A, E2, R2>(
    f: (record: NoInfer<A>) => Effect.Effect<unknown, E2, R2>,
    options?: ConcurrencyOptions
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E | E2, R | R2, T, C>
  <A, E, R, T, C, E2, R2>(
    self: Stream<A, E, R, T, C>,
    f: (record: A) => Effect.Effect<unknown, E2, R2>,
    options?: ConcurrencyOptions
  ): Stream<A, E | E2, R | R2, T, C>
} = dual(
  isDataFirst,
  (self: AnyStream, f: Effectful, options?: Options): AnyStream =>
    effectful(self, f, { ...options, name: options?.name ?? "tap", format: self }, (record) => [record])
)
