import * as Inspectable from "effect/Inspectable"
import { type Pipeable, pipeArguments } from "effect/Pipeable"
import { hasProperty } from "effect/Predicate"
import type * as Schema from "effect/Schema"
import type { Covariant } from "effect/Types"
import type { Timestamp } from "../../../Timestamp.ts"
import type { Level } from "../progress/index.ts"
import { type Format, type Node, outputOf, type Pinned, type Port } from "./node.ts"

const TypeId = "~effect-dataflow/Stream"

/**
 * A description of records `A` at times `T`. Running it may fail with `E` and needs `R`. `C` is its container if that
 * is pinned, and `unknown` if the Layer chooses. A value used twice is one operator with two readers.
 */
export interface Stream<out A, out E = never, out R = never, out T = number, out C = unknown>
  extends Pipeable, Format<A, C>
{
  readonly [TypeId]: {
    readonly _A: Covariant<A>
    readonly _E: Covariant<E>
    readonly _R: Covariant<R>
    readonly _T: Covariant<T>
    readonly _C: Covariant<C>
  }
  readonly schema: Schema.Schema<A> | undefined
  readonly timestamp: Timestamp<T>
}

/** Any stream at all. */
export type AnyStream = Stream<unknown, unknown, unknown, unknown, unknown>

/** The type of a stream's records. */
export type SuccessOf<S> = S extends Stream<infer A, unknown, unknown, unknown> ? A : never

/** The type of a stream's errors. */
export type ErrorOf<S> = S extends Stream<unknown, infer E, unknown, unknown> ? E : never

/** The services that a stream needs. */
export type ServicesOf<S> = S extends Stream<unknown, unknown, infer R, unknown> ? R : never

class Description extends Inspectable.Class {
  readonly [TypeId]: unknown = TypeId
  readonly port: Port
  readonly schema: Schema.Schema<unknown> | undefined
  readonly container: Pinned<unknown, unknown> | undefined
  readonly eventTime: string | undefined
  readonly timestamp: Timestamp<unknown>

  constructor(port: Port) {
    super()
    const output = outputOf(port)
    this.port = port
    this.schema = output.schema
    this.container = output.container
    this.eventTime = output.eventTime
    this.timestamp = output.level.timestamp
  }

  toJSON(): unknown {
    return { _id: "effect-dataflow/Stream", operator: this.port.node.name }
  }

  pipe(): unknown {
    return pipeArguments(this, arguments)
  }
}

/** Nodes are untyped, so this is where an operator's signature says what its output holds. */
export const streamOf = <A, E, R, T, C>(node: Node, index: number = 0): Stream<A, E, R, T, C> =>
  new Description({ node, index }) as unknown as Stream<A, E, R, T, C>

export const portOf = (stream: AnyStream): Port => (stream as unknown as Description).port

export const levelOf = (stream: AnyStream): Level => outputOf(portOf(stream)).level

/** The format alone, without whatever else the value holds. */
export const formatOf = <A, C>({ container, eventTime, schema }: Format<A, C>): Format<A, C> => ({
  schema,
  container,
  eventTime
})

/** Whether a value is a dataflow stream. */
export const isStream = (value: unknown): value is AnyStream => hasProperty(value, TypeId)
