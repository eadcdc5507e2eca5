/**
 * Cycles, and the nested scopes that count their rounds. `iterate` is all that most programs need.
 *
 * @module
 */
import { dual } from "effect/Function"
import {
  type AnyStream,
  formatOf,
  levelOf,
  makeNode,
  type Node,
  pipeline,
  portOf,
  type Stream,
  streamOf
} from "./internal/engine/graph/index.ts"
import type { Level } from "./internal/engine/progress/index.ts"
import { checked } from "./internal/operators/record/builder.ts"
import { isDataFirst, type Named, reformat } from "./internal/operators/record/record.ts"
import { forwarded } from "./internal/operators/record/routing.ts"
import { checkRecordsFit } from "./internal/operators/record/sameRecords.ts"
import * as Timestamp from "./Timestamp.ts"

/** A scope nested in one with times `T`. Inside it, a time has a second coordinate. */
export interface Scope<T, Inner = number> {
  readonly timestamp: Timestamp.Timestamp<Timestamp.Product<T, Inner>>
  /** Brings a stream in, at the initial inner time. */
  readonly enter: <A, E, R, C>(stream: Stream<A, E, R, T, C>) => Stream<A, E, R, Timestamp.Product<T, Inner>, C>
  /** Takes a stream out, forgetting the inner time. */
  readonly leave: <A, E, R, C>(stream: Stream<A, E, R, Timestamp.Product<T, Inner>, C>) => Stream<A, E, R, T, C>
}

/** A node that passes batches from one level to another, or round a cycle, changing only their time. */
const crossing = (name: string, like: AnyStream, from: Level, to: Level, summary: (time: never) => unknown): Node =>
  makeNode({
    name,
    level: from,
    inputs: [],
    outputs: [{ ...formatOf(like), eventTime: undefined, level: to }],
    body: { _tag: "Forward", ordered: true },
    summaries: () => [summary as Timestamp.Summary<unknown>],
    stateless: true
  })

const connect = (node: Node, stream: AnyStream): Node => {
  node.inputs.push({ from: portOf(stream), route: pipeline })
  return node
}

/** A new scope inside the one that `beside` is in. Its own times are rounds, unless `inner` says otherwise. */
export const scope = <T, Inner = number>(
  beside: Stream<unknown, unknown, unknown, T>,
  inner: Timestamp.Timestamp<Inner> = Timestamp.round as never
): Scope<T, Inner> => {
  const parent = levelOf(beside)
  const timestamp = Timestamp.product(beside.timestamp, inner)
  const level: Level = { timestamp, parent, depth: parent.depth + 1 }
  const inward = (time: T): unknown => [time, inner.initial]
  const outward = (time: Timestamp.Product<T, Inner>): unknown => time[0]
  return {
    timestamp,
    enter: (stream) => streamOf(connect(crossing("enter", stream, parent, level, inward), stream)),
    leave: (stream) => streamOf(connect(crossing("leave", stream, level, parent, outward), stream))
  }
}

/**
 * A cycle within one scope. `body` gets the seed together with whatever it gives as `next`, which comes round with its
 * time advanced by `summary`. Several cycles that feed each other are calls within calls, with a record as `result`.
 */
export const feedback: {
  <A, E, R, T, C, E2, R2, B, E3, R3, T3, D>(
    seed: Stream<A, E, R, T, C>,
    options: Named & { readonly summary: Timestamp.Summary<NoInfer<T>> },
    body: (current: Stream<A, E, R, T, C>) => {
      readonly next: Stream<NoInfer<A>, E2, R2, NoInfer<T>>
      readonly result: Stream<B, E3, R3, T3, D>
    }
  ): Stream<B, E2 | E3, R2 | R3, T3, D>
  <A, E, R, T, C, E2, R2, Results extends Readonly<Record<string, AnyStream>>>(
    seed: Stream<A, E, R, T, C>,
    options: Named & { readonly summary: Timestamp.Summary<NoInfer<T>> },
    body: (
      current: Stream<A, E, R, T, C>
    ) => { readonly next: Stream<NoInfer<A>, E2, R2, NoInfer<T>>; readonly result: Results }
  ): {
    readonly [K in keyof Results]: Results[K] extends Stream<infer B, infer E3, infer R3, infer T3, infer D>
      ? Stream<B, E2 | E3, R2 | R3, T3, D>
      : never
  }
} = (
  seed: AnyStream,
  { name = "feedback", summary }: Named & { readonly summary: (time: never) => unknown },
  body: (current: never) => { readonly next: AnyStream; readonly result: unknown }
): never => {
  const node = { ...crossing(name, seed, levelOf(seed), levelOf(seed), summary), feedback: true }
  const back: AnyStream = streamOf(node)
  // What is already in the loop goes first, so that a fast seed cannot fill it.
  const { next, result } = body(forwarded("concat", [back, seed], { ordered: true }) as never)
  const fitted = checked(name, next, () => {
    checkRecordsFit(next.schema, back.schema, { from: "`next`", into: "the seed" })
    return reformat(next, { ...formatOf(back), eventTime: next.eventTime }, name)
  })
  connect(node, fitted)
  return result as never
}

/** How long a loop may go on. */
export interface IterateOptions extends Named {
  /** Runs the body this many times at most, and discards the last `next`. Without it, the loop ends when `next` is empty. */
  readonly rounds?: number | undefined
}

/** One round of a loop: what goes round again, and what leaves. `enter` brings in other streams, at round 0. */
export type Body<A, E, R, T, C, E2, R2, B, E3, R3, D> = (
  current: Stream<A, E, R, Timestamp.Product<T>, C>,
  enter: Scope<T>["enter"]
) => {
  readonly next: Stream<NoInfer<A>, E2, R2, Timestamp.Product<NoInfer<T>>>
  readonly result: Stream<B, E3, R3, Timestamp.Product<NoInfer<T>>, D>
}

/**
 * Runs `body` on the seed, then on its `next`, and so on, and gives every round's `result` at the seed's time. Each time
 * of the seed is a loop of its own, and loops nest to any depth.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Loop, Stream } from "effect-dataflow"
 *
 * const powers = Stream.fromIterable([1], { schema: Schema.Int }).pipe(
 *   Loop.iterate((current) => ({ next: Stream.map(current, (n) => 2 * n), result: current }), { rounds: 4 })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(powers))) // => [ 1, 2, 4, 8 ]
 * ```
 */
export const iterate: {
  <A, E, R, T, C, E2, R2, B, E3, R3, D>(
    body: Body<A, E, R, T, C, E2, R2, B, E3, R3, D>,
    options?: IterateOptions
  ): (seed: Stream<A, E, R, T, C>) => Stream<B, E2 | E3, R2 | R3, T, D>
  <A, E, R, T, C, E2, R2, B, E3, R3, D>(
    seed: Stream<A, E, R, T, C>,
    body: Body<A, E, R, T, C, E2, R2, B, E3, R3, D>,
    options?: IterateOptions
  ): Stream<B, E2 | E3, R2 | R3, T, D>
} = dual(isDataFirst, <A, E, R, T, C>(
  seed: Stream<A, E, R, T, C>,
  body: Body<A, E, R, T, C, E, R, unknown, E, R, unknown>,
  { name = "iterate", rounds = Infinity }: IterateOptions = {}
): AnyStream =>
  checked(name, seed, () => {
    if (!(rounds >= 1)) throw new Error(`rounds must be at least 1, not ${rounds}`)
    const { enter, leave } = scope(seed)
    const summary: Timestamp.Summary<Timestamp.Product<T>> = (time) =>
      time[1] + 1 < rounds ? Timestamp.nextRound(time) : undefined
    return leave(feedback(enter(seed), { name, summary }, (current) => body(current, enter)))
  }))
