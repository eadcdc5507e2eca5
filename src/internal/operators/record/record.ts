/** Operators on single records. Adjacent ones fuse into one compiled loop. */
import type * as Schema from "effect/Schema"
import type { Vectors } from "../../../Vectors.ts"
import { longVectors, nextSite, type Selector, type Step, vectors } from "../../container/index.ts"
import {
  type AnyStream,
  type Format,
  formatOf,
  isStream,
  levelOf,
  makeNode,
  type Pinned,
  pipeline,
  portOf,
  type Stream,
  streamOf
} from "../../engine/graph/index.ts"
import { hasField } from "../../value/index.ts"
import { unitOf } from "./micros.ts"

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

export const map = <A, E, R, T, B>(
  self: Stream<A, E, R, T>,
  f: (record: A) => B,
  options?: MapOptions<B>
): Stream<B, E, R, T> => stepped(self, options?.name ?? "map", [{ _tag: "Map", f }], { schema: options?.schema })

export const flatMap = <A, E, R, T, B>(
  self: Stream<A, E, R, T>,
  f: (record: A) => Iterable<B>,
  options?: MapOptions<B>
): Stream<B, E, R, T> =>
  stepped(self, options?.name ?? "flatMap", [{ _tag: "FlatMap", f }], { schema: options?.schema })

export const drain = <E, R, T>(self: Stream<unknown, E, R, T>): Stream<never, E, R, T> =>
  flatMap(self, () => [], { name: "drain" })

export const filter = <A, E, R, T, C>(
  self: Stream<A, E, R, T, C>,
  f: (record: A) => boolean,
  options?: Named
): Stream<A, E, R, T, C> => stepped(self, options?.name ?? "filter", [{ _tag: "Filter", f }], self)

export const inspect = (self: AnyStream, f: Closure, options?: Named): AnyStream =>
  stepped(self, options?.name ?? "inspect", [{ _tag: "Inspect", f }], self)

/** The same records in this format, converted if need be. */
export const reformat = <A, E, R, T, C>(
  self: Stream<A, E, R, T>,
  format: Format<A, C>,
  name: string
): Stream<A, E, R, T, C> =>
  self.schema === format.schema && self.container === format.container && self.eventTime === format.eventTime
    ? self as Stream<A, E, R, T, C>
    : stepped(self, name, [], format)

/** A stream's event time, unless this Schema drops its field or gives it another unit. */
export const eventTimeUnder = (schema: Schema.Top | undefined, self: AnyStream): string | undefined => {
  const { eventTime } = self
  if (eventTime === undefined || (schema !== undefined && !hasField(schema, eventTime))) return undefined
  return unitOf(schema, eventTime) === unitOf(self.schema, eventTime) ? eventTime : undefined
}

export const withSchema = <B, E, R, T>(self: Stream<B, E, R, T>, schema: Schema.Schema<B>): Stream<B, E, R, T> =>
  reformat(self, { schema, eventTime: eventTimeUnder(schema, self) }, "withSchema")

export const pin = <A, E, R, T, C>(self: Stream<A, E, R, T>, container: Pinned<A, C>): Stream<A, E, R, T, C> =>
  reformat(self, { ...formatOf(self), container }, "pin")

export const unpin = <A, E, R, T>(self: Stream<A, E, R, T>): Stream<A, E, R, T> =>
  reformat(self, { ...formatOf(self), container: undefined }, "unpin")

export const select = <E, R, T>(
  self: Stream<unknown, E, R, T>,
  selectors: ReadonlyArray<Selector>
): Stream<ReadonlyArray<unknown>, E, R, T, Vectors> => selectInto(self, selectors, vectors(selectors))

/** For an operator that takes vectors of any length. */
export const selectLong: typeof select = (self, selectors) =>
  selectInto(self, selectors, vectors(selectors, longVectors))

export const selectInto = <E, R, T>(
  self: Stream<unknown, E, R, T>,
  selectors: ReadonlyArray<Selector>,
  container: Pinned<ReadonlyArray<unknown>, Vectors>
): Stream<ReadonlyArray<unknown>, E, R, T, Vectors> =>
  stepped(self, "select", [{ _tag: "Select", selectors }], { container: container as Pinned<unknown, unknown> })
