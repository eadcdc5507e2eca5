/** Operators that move whole batches without looking at their records. */
import * as Exchange from "../../../Exchange.ts"
import type { Key } from "../../../Key.ts"
import {
  type AnyStream,
  formatOf,
  inRegion,
  levelOf,
  makeNode,
  portOf,
  type Route,
  type Stream,
  streamOf
} from "../../engine/graph/index.ts"
import { checked } from "./builder.ts"
import { eventTimeUnder, reformat } from "./record.ts"
import { checkRecordsFit } from "./sameRecords.ts"

/** Every input's batches, in the format of the first. With `ordered`, earlier inputs go first. */
export const forwarded = <A, E, R, T, C>(
  name: string,
  inputs: ReadonlyArray<AnyStream>,
  options: { readonly contract?: Exchange.Contract<never, never>; readonly ordered?: boolean } = {}
): Stream<A, E, R, T, C> => {
  const [first] = inputs
  const eventTime = inputs.every((input) => eventTimeUnder(first.schema, input) === first.eventTime)
    ? first.eventTime
    : undefined
  const route = (options.contract ?? Exchange.pipeline) as Route
  return streamOf(makeNode({
    name,
    level: levelOf(first),
    inputs: inputs.map((input) => ({
      from: portOf(reformat(input, { ...formatOf(first), eventTime: eventTimeUnder(first.schema, input) }, name)),
      route
    })),
    outputs: [{ ...formatOf(first), eventTime, level: levelOf(first) }],
    body: { _tag: "Forward", ordered: options.ordered ?? false },
    stateless: true
  }))
}

export const concat = <A, E, R, T, C>(self: Stream<A, E, R, T, C>, that: Stream<A, E, R, T>): Stream<A, E, R, T, C> =>
  concatAll([self, that])

export const concatAll = <A, E, R, T, C>(
  streams: readonly [Stream<A, E, R, T, C>, ...ReadonlyArray<Stream<NoInfer<A>, E, R, NoInfer<T>>>]
): Stream<A, E, R, T, C> =>
  checked("concat", streams[0], () => {
    for (const [i, { schema }] of streams.entries()) {
      checkRecordsFit(schema, streams[0].schema, { from: `input ${i + 1}`, into: "the first" })
    }
    return forwarded<A, E, R, T, C>("concat", streams)
  })

export const exchange = <A, E, R, T, C>(self: Stream<A, E, R, T, C>, key: Key<A>): Stream<A, E, R, T, C> =>
  forwarded("exchange", [self], { contract: Exchange.byKey(key) })

export const broadcast = <A, E, R, T, C>(self: Stream<A, E, R, T, C>): Stream<A, E, R, T, C> =>
  forwarded("broadcast", [self], { contract: Exchange.broadcast })

export const gather = <A, E, R, T, C>(self: Stream<A, E, R, T, C>): Stream<A, E, R, T, C> =>
  forwarded("gather", [self], { contract: Exchange.gather })

export const region = <Out>(self: AnyStream, name: string, describe: (self: AnyStream) => Out): Out =>
  inRegion(name, () => describe(self))
