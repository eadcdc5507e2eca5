/** Operators that move whole batches without looking at their records. */
import { dual } from "effect/Function"
import * as Exchange from "../../../Exchange.ts"
import type { Key } from "../../../Key.ts"
import { inRegion, makeNode, type Route } from "../../engine/graph/node.ts"
import { type AnyStream, formatOf, levelOf, portOf, type Stream, streamOf } from "../../engine/graph/stream.ts"
import { reformat } from "./record.ts"

/** Every input's batches, in the format of the first. With `ordered`, earlier inputs go first. */
export const forwarded = <A, E, R, T, C>(
  name: string,
  inputs: ReadonlyArray<AnyStream>,
  options: { readonly contract?: Exchange.Contract<never, never>; readonly ordered?: boolean } = {}
): Stream<A, E, R, T, C> => {
  const [first] = inputs
  const eventTime = inputs.every((input) => input.eventTime === first.eventTime) ? first.eventTime : undefined
  const route = (options.contract ?? Exchange.pipeline) as Route
  return streamOf(makeNode({
    name,
    level: levelOf(first),
    inputs: inputs.map((input) => ({
      from: portOf(reformat(input, { ...formatOf(first), eventTime: input.eventTime }, name)),
      route
    })),
    outputs: [{ ...formatOf(first), eventTime, level: levelOf(first) }],
    body: { _tag: "Forward", ordered: options.ordered ?? false },
    stateless: true
  }))
}

/** The records of both, each at its own time, with the Schema and container of the first. */
export const concat: {
  <B, E2, R2, T>(
    that: Stream<B, E2, R2, T>
  ): <A, E, R, C>(self: Stream<A, E, R, T, C> & Accepts<A, B>) => Stream<A, E | E2, R | R2, T, C>
  <A, E, R, T, C, E2, R2>(
    self: Stream<A, E, R, T, C>,
    that: Stream<NoInfer<A>, E2, R2, NoInfer<T>>
  ): Stream<A, E | E2, R | R2, T, C>
} = dual(2, (self: AnyStream, that: AnyStream): AnyStream => forwarded("concat", [self, that]))

/** The second stream's records must fit the first one's Schema. */
type Accepts<A, B> = [B] extends [A] ? unknown : { readonly "the records to add do not fit this stream": B }

/** The records of all, with the Schema and container of the first. */
export const concatAll = <A, E, R, T, C>(
  streams: readonly [Stream<A, E, R, T, C>, ...ReadonlyArray<Stream<NoInfer<A>, E, R, NoInfer<T>>>]
): Stream<A, E, R, T, C> => forwarded("concat", streams)

/** Sends records with equal keys to one worker. */
export const exchange: {
  <A>(key: Key<NoInfer<A>>): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(self: Stream<A, E, R, T, C>, key: Key<NoInfer<A>>): Stream<A, E, R, T, C>
} = dual(
  2,
  (self: AnyStream, key: Key<unknown>): AnyStream => forwarded("exchange", [self], { contract: Exchange.byKey(key) })
)

/** Sends every record to every worker. */
export const broadcast = <A, E, R, T, C>(self: Stream<A, E, R, T, C>): Stream<A, E, R, T, C> =>
  forwarded("broadcast", [self], { contract: Exchange.broadcast })

/** Sends every record to worker 0. */
export const gather = <A, E, R, T, C>(self: Stream<A, E, R, T, C>): Stream<A, E, R, T, C> =>
  forwarded("gather", [self], { contract: Exchange.gather })

/** Groups the operators that `describe` makes under a name, in graphs. It costs nothing when the dataflow runs. */
export const region: {
  <S extends AnyStream, Out>(name: string, describe: (self: S) => Out): (self: S) => Out
  <S extends AnyStream, Out>(self: S, name: string, describe: (self: S) => Out): Out
} = dual(
  3,
  <Out>(self: AnyStream, name: string, describe: (self: AnyStream) => Out): Out => inRegion(name, () => describe(self))
)
