/** Operators on single records. Adjacent ones fuse into one compiled loop. */
import { dual } from "effect/Function"
import type * as Schema from "effect/Schema"
import type { Vectors } from "../../../Vectors.ts"
import type { Selector, Step } from "../../container/kernel.ts"
import { nextSite } from "../../container/reuse.ts"
import { vectors } from "../../container/vectors.ts"
import { type Format, makeNode, type Pinned, pipeline } from "../../engine/graph/node.ts"
import {
  type AnyStream,
  formatOf,
  isStream,
  levelOf,
  portOf,
  type Stream,
  streamOf
} from "../../engine/graph/stream.ts"
import type { Agreeing } from "./agreement.ts"

/** A name for errors, graphs and metrics, in place of the operator's own. */
export interface Named {
  readonly name?: string | undefined
}

/**
 * For an operator that makes new records. Without a Schema they travel in arrays and cannot be exchanged. With one, each
 * is checked against it, and loses the fields that it does not name.
 */
export interface MapOptions<B> extends Named {
  readonly schema?: Schema.Schema<B> | undefined
}

export const isDataFirst = (args: IArguments): boolean => isStream(args[0])

const stepped = <A, E, R, T, C>(
  self: AnyStream,
  name: string,
  steps: ReadonlyArray<Step>,
  format: Format<unknown>
): Stream<A, E, R, T, C> => {
  const level = levelOf(self)
  return streamOf(makeNode({
    name,
    level,
    inputs: [{ from: portOf(self), route: pipeline }],
    outputs: [{ ...formatOf(format), level }],
    body: { _tag: "Steps", steps: steps.map((step) => ({ ...step, site: nextSite() })) },
    stateless: true
  }))
}

type Closure = (record: never) => unknown

// Where a Schema is an option, the pipeable overload comes last: it is the one whose mismatch the compiler reports.

/** Replaces each record. */
export const map: {
  <A, E, R, T, B, S = B>(
    self: Stream<A, E, R, T>,
    f: (record: A) => B,
    options?: MapOptions<B> & Agreeing<B, S>
  ): Stream<B, E, R, T>
  <A, B, S = B>(
    f: (record: A) => B,
    options?: MapOptions<B> & Agreeing<B, S>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E, R, T>
} = dual(
  isDataFirst,
  (self: AnyStream, f: Closure, options?: MapOptions<unknown>): AnyStream =>
    stepped(self, options?.name ?? "map", [{ _tag: "Map", f }], { schema: options?.schema })
)

/** Replaces each record with any number. They are sent as they are made, so the iterable may be huge. */
export const flatMap: {
  <A, E, R, T, B, S = B>(
    self: Stream<A, E, R, T>,
    f: (record: A) => Iterable<B>,
    options?: MapOptions<B> & Agreeing<B, S>
  ): Stream<B, E, R, T>
  <A, B, S = B>(
    f: (record: A) => Iterable<B>,
    options?: MapOptions<B> & Agreeing<B, S>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E, R, T>
} = dual(
  isDataFirst,
  (self: AnyStream, f: Closure, options?: MapOptions<unknown>): AnyStream =>
    stepped(self, options?.name ?? "flatMap", [{ _tag: "FlatMap", f }], { schema: options?.schema })
)

/** No records, with the same progress and errors. Concatenate it to make a side stream part of a run. */
export const drain = <E, R, T>(self: Stream<unknown, E, R, T>): Stream<never, E, R, T> =>
  flatMap(self, () => [], { name: "drain" })

/** Keeps the records that pass. */
export const filter: {
  <A, B extends A>(
    f: (record: NoInfer<A>) => record is B,
    options?: Named
  ): <E, R, T>(self: Stream<A, E, R, T>) => Stream<B, E, R, T>
  <A>(
    f: (record: NoInfer<A>) => boolean,
    options?: Named
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, B extends A>(
    self: Stream<A, E, R, T>,
    f: (record: A) => record is B,
    options?: Named
  ): Stream<B, E, R, T>
  <A, E, R, T, C>(self: Stream<A, E, R, T, C>, f: (record: A) => boolean, options?: Named): Stream<A, E, R, T, C>
} = dual(
  isDataFirst,
  (self: AnyStream, f: Closure, options?: Named): AnyStream =>
    stepped(self, options?.name ?? "filter", [{ _tag: "Filter", f }], self)
)

/** Shows each record to `f`, on the worker that has it. */
export const inspect: {
  <A>(
    f: (record: NoInfer<A>) => void,
    options?: Named
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(self: Stream<A, E, R, T, C>, f: (record: A) => void, options?: Named): Stream<A, E, R, T, C>
} = dual(
  isDataFirst,
  (self: AnyStream, f: Closure, options?: Named): AnyStream =>
    stepped(self, options?.name ?? "inspect", [{ _tag: "Inspect", f }], self)
)

/** The same records in this format, converted if need be. */
export const reformat = <A, E, R, T, C>(
  self: Stream<A, E, R, T>,
  format: Format<A, C>,
  name: string
): Stream<A, E, R, T, C> =>
  self.schema === format.schema && self.container === format.container && self.eventTime === format.eventTime
    ? self as Stream<A, E, R, T, C>
    : stepped(self, name, [], format)

/** Gives the records a Schema, so that they travel in the Layer's container and can be exchanged. */
export const withSchema: {
  <B>(schema: Schema.Schema<B>): <E, R, T>(self: Stream<NoInfer<B>, E, R, T>) => Stream<B, E, R, T>
  <B, E, R, T>(self: Stream<NoInfer<B>, E, R, T>, schema: Schema.Schema<B>): Stream<B, E, R, T>
} = dual(
  2,
  (self: AnyStream, schema: Schema.Schema<unknown>): AnyStream =>
    reformat(self, { schema, eventTime: self.eventTime }, "withSchema")
)

/** Converts to this container whatever the Layer says, so that low-level operators see its type. */
export const pin: {
  <A, C>(container: Pinned<A, C>): <E, R, T>(self: Stream<A, E, R, T>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(self: Stream<A, E, R, T>, container: Pinned<A, C>): Stream<A, E, R, T, C>
} = dual(
  2,
  (self: AnyStream, container: Pinned<unknown, unknown>): AnyStream =>
    reformat(self, { ...formatOf(self), container }, "pin")
)

/** Converts a pinned stream to the Layer's container. */
export const unpin = <A, E, R, T>(self: Stream<A, E, R, T>): Stream<A, E, R, T> =>
  reformat(self, { ...formatOf(self), container: undefined }, "unpin")

/**
 * One vector for each selector, from any container, so that a low-level operator can work column by column. The record
 * operators before it fuse with it.
 */
export const select: {
  (
    selectors: ReadonlyArray<Selector>
  ): <E, R, T>(self: Stream<unknown, E, R, T>) => Stream<ReadonlyArray<unknown>, E, R, T, Vectors>
  <E, R, T>(
    self: Stream<unknown, E, R, T>,
    selectors: ReadonlyArray<Selector>
  ): Stream<ReadonlyArray<unknown>, E, R, T, Vectors>
} = dual(
  2,
  (self: AnyStream, selectors: ReadonlyArray<Selector>): AnyStream =>
    stepped(self, "select", [{ _tag: "Select", selectors }], {
      container: vectors(selectors) as Pinned<unknown, unknown>
    })
)
