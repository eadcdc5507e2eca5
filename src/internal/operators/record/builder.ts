/** The typed ways to describe an operator. Each makes one node, and gives its ports their types. */
import type * as Effect from "effect/Effect"
import { dual } from "effect/Function"
import type * as Scope from "effect/Scope"
import type { Contract } from "../../../Exchange.ts"
import * as Timestamp from "../../../Timestamp.ts"
import type { Builder, Minimal } from "../../container/index.ts"
import {
  type AnyStream,
  type Format,
  formatOf,
  type Input,
  isStream,
  levelOf,
  type Logic,
  makeNode,
  type Node,
  type NodeOutput,
  type Output,
  pipeline,
  portOf,
  type Ports,
  rootLevel,
  type Route,
  type Stream,
  streamOf
} from "../../engine/graph/index.ts"
import { type Context, withStates } from "../../state/index.ts"

/** How an output carries its records. */
export interface OutputFormat<A, C = unknown> extends Format<A, C> {
  /** A builder in place of the container's own. It may change the records, as one that consolidates updates does. */
  builder?(containerType: Minimal<A, C>): Builder<A, C>
}

/** What every operator can be told. */
export interface Options {
  /** Shown in errors, graphs and metrics. Checkpoints find state by it. */
  readonly name: string
  /** It keeps nothing between activations. A checkpointed run refuses an operator that neither says so nor declares state. */
  readonly stateless?: boolean | undefined
}

/** The logic, or an effect that makes it. The effect's scope closes when the dataflow ends. */
export type Built<E, R> = Logic | Effect.Effect<Logic, E, R>

type Needs<R> = Exclude<R, Scope.Scope>

const describe = (
  options: Options & { readonly timestamp?: Timestamp.Timestamp<unknown> | undefined },
  inputs: ReadonlyArray<readonly [AnyStream, Contract<never, never> | undefined]>,
  outputs: ReadonlyArray<OutputFormat<unknown> | undefined>,
  build: (ports: Ports & { readonly context: Context<unknown> }) => Built<unknown, unknown>,
  summaries?: Node["summaries"]
): Node => {
  const level = inputs.length > 0 ? levelOf(inputs[0][0]) : rootLevel(options.timestamp ?? Timestamp.number)
  return makeNode({
    name: options.name,
    stateless: options.stateless,
    level,
    inputs: inputs.map(([stream, contract]) => ({
      from: portOf(stream),
      route: contract as Route | undefined ?? pipeline
    })),
    outputs: outputs.map((format = {}): NodeOutput => ({ ...formatOf(format), builder: format.builder, level })),
    body: { _tag: "Operator", build: (ports) => build({ ...ports, context: withStates(ports.context) }) },
    summaries
  })
}

/** The format of records that have no Schema, for giving an output its type. */
export const records = <A>(): Format<A> => ({})

/**
 * An operator with no input. It sends for as long as it holds a capability from `output.initial`.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Operator, Stream } from "effect-dataflow"
 *
 * const workers = Operator.source({ name: "workers", output: { schema: Schema.Int } }, ({ context, output }) => {
 *   const capability = output.initial()
 *   output.session(capability).give(context.worker)
 *   capability.drop()
 *   return () => {}
 * })
 * console.log(await Effect.runPromise(Stream.runCollect(workers))) // => [ 0 ]
 * ```
 */
export const source = <A, C = unknown, T = number, E = never, R = never>(
  options: Options & { readonly output: OutputFormat<A, C>; readonly timestamp?: Timestamp.Timestamp<T> | undefined },
  build: (ports: { readonly output: Output<A, T, C>; readonly context: Context<T> }) => Built<E, R>
): Stream<A, E, Needs<R>, T, C> =>
  streamOf(
    describe(options, [], [options.output], ({ context, outputs }) => build({ output: outputs[0], context } as never))
  )

/** How an operator with one input routes it, and what it sends. */
export interface UnaryOptions<A, C, B, D> extends Options {
  readonly contract?: Contract<NoInfer<A>, NoInfer<C>> | undefined
  readonly output: OutputFormat<B, D>
}

/** What an operator with one input is built from, on each worker. */
export interface UnaryPorts<A, C, B, D, T> {
  readonly input: Input<A, T, C>
  readonly output: Output<B, T, D>
  readonly context: Context<T>
}

/**
 * An operator with one input and one output. `build` is called once on each worker.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Exchange, Operator, Stream } from "effect-dataflow"
 *
 * const sorted = Operator.unary(
 *   Stream.fromIterable([3, 1, 2], { schema: Schema.Int }),
 *   { name: "sort", contract: Exchange.gather, output: { schema: Schema.Int } },
 *   ({ context, input, output }) => {
 *     const pending = Operator.notificator(context, [input], output, (): Array<number> => [])
 *     return () => {
 *       input.forEach((message) => pending.at(message).push(...message.records))
 *       pending.forEach((capability, numbers) => output.session(capability).giveAll(numbers.sort((a, b) => a - b)))
 *     }
 *   }
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(sorted))) // => [ 1, 2, 3 ]
 * ```
 */
export const unary: {
  <A, C, T, B, D = unknown, E2 = never, R2 = never>(
    options: UnaryOptions<A, C, B, D>,
    build: (ports: UnaryPorts<A, C, B, D, T>) => Built<E2, R2>
  ): <E, R>(self: Stream<A, E, R, T, C>) => Stream<B, E | E2, R | Needs<R2>, T, D>
  <A, E, R, T, C, B, D = unknown, E2 = never, R2 = never>(
    self: Stream<A, E, R, T, C>,
    options: UnaryOptions<A, C, B, D>,
    build: (ports: UnaryPorts<A, C, B, D, T>) => Built<E2, R2>
  ): Stream<B, E | E2, R | Needs<R2>, T, D>
} = dual(3, (
  self: AnyStream,
  options: UnaryOptions<unknown, unknown, unknown, unknown>,
  build: (ports: UnaryPorts<unknown, unknown, unknown, unknown, unknown>) => Built<unknown, unknown>
): AnyStream =>
  streamOf(describe(
    options,
    [[self, options.contract]],
    [options.output],
    ({ context, inputs, outputs }) => build({ input: inputs[0], output: outputs[0], context })
  )))

/** An operator with two inputs and one output. */
export const binary = <A1, E1, R1, C1, A2, E2, R2, C2, T, B, D = unknown, E = never, R = never>(
  left: Stream<A1, E1, R1, T, C1>,
  right: Stream<A2, E2, R2, NoInfer<T>, C2>,
  options: Options & {
    readonly contracts?: {
      readonly left?: Contract<NoInfer<A1>, NoInfer<C1>> | undefined
      readonly right?: Contract<NoInfer<A2>, NoInfer<C2>> | undefined
    }
    readonly output: OutputFormat<B, D>
  },
  build: (ports: {
    readonly left: Input<A1, T, C1>
    readonly right: Input<A2, T, C2>
    readonly output: Output<B, T, D>
    readonly context: Context<T>
  }) => Built<E, R>
): Stream<B, E1 | E2 | E, R1 | R2 | Needs<R>, T, D> =>
  streamOf(describe(
    options,
    [[left, options.contracts?.left], [right, options.contracts?.right]],
    [options.output],
    ({ context, inputs, outputs }) => build({ left: inputs[0], right: inputs[1], output: outputs[0], context } as never)
  ))

/**
 * An operator that only reads. The stream that it gives has no records: run it to run the operator.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Operator, Stream } from "effect-dataflow"
 *
 * const printed = Operator.sink(Stream.fromIterable([1, 2]), { name: "print" }, ({ input }) => () => {
 *   input.forEach(({ records, time }) => console.log(time, records))
 * })
 * await Effect.runPromise(Stream.runDrain(printed)) // => 0 [ 1, 2 ]
 * ```
 */
export const sink = <A, E, R, T, C, E2 = never, R2 = never>(
  self: Stream<A, E, R, T, C>,
  options: Options & { readonly contract?: Contract<NoInfer<A>, NoInfer<C>> | undefined },
  build: (ports: { readonly input: Input<A, T, C>; readonly context: Context<T> }) => Built<E2, R2>
): Stream<never, E | E2, R | Needs<R2>, T> => unary(self, { ...options, output: records<never>() }, build)

type Parts<S> = S extends Stream<infer A, infer E, infer R, infer T, infer C>
  ? { readonly A: A; readonly E: E; readonly R: R; readonly T: T; readonly C: C }
  : never

type FormatParts<F> = F extends OutputFormat<infer A, infer C> ? { readonly A: A; readonly C: C } : never

/** The times of some inputs, or numbers if there are none. */
type TimeOf<I> = [keyof I] extends [never] ? number : Parts<I[keyof I]>["T"]

/**
 * An operator with any number of named inputs and outputs.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Operator, Stream } from "effect-dataflow"
 *
 * const ports = { inputs: { numbers: Stream.fromIterable([1, 2, 3]) }, name: "parity" }
 * const { odd } = Operator.make(
 *   { ...ports, outputs: { even: { schema: Schema.Int }, odd: { schema: Schema.Int } } },
 *   ({ inputs, outputs }) => () =>
 *     inputs.numbers.forEach((message) => {
 *       for (const n of message.records) outputs[n % 2 === 0 ? "even" : "odd"].session(message).give(n)
 *     })
 * )
 * console.log(await Effect.runPromise(Stream.runCollect(odd))) // => [ 1, 3 ]
 * ```
 */
export const make = <
  I extends Readonly<Record<string, AnyStream>>,
  O extends Readonly<Record<string, OutputFormat<unknown>>>,
  T = TimeOf<I>,
  E = never,
  R = never
>(
  options: Options & {
    readonly inputs: I
    readonly outputs: O
    readonly contracts?: NoInfer<{ readonly [K in keyof I]?: Contract<Parts<I[K]>["A"], Parts<I[K]>["C"]> }>
    /**
     * The least that happens to a time between an input and an output. If this is given, pairs that it does not list are
     * not connected. Otherwise every input reaches every output unchanged.
     */
    readonly summaries?: NoInfer<
      { readonly [K in keyof I]?: { readonly [P in keyof O]?: ReadonlyArray<Timestamp.Summary<T>> } }
    >
    /** For an operator with no inputs. */
    readonly timestamp?: Timestamp.Timestamp<T>
  },
  build: (ports: {
    readonly inputs: { readonly [K in keyof I]: Input<Parts<I[K]>["A"], T, Parts<I[K]>["C"]> }
    readonly outputs: { readonly [K in keyof O]: Output<FormatParts<O[K]>["A"], T, FormatParts<O[K]>["C"]> }
    readonly context: Context<T>
  }) => Built<E, R>
): {
  readonly [K in keyof O]: Stream<
    FormatParts<O[K]>["A"],
    E | Parts<I[keyof I]>["E"],
    Needs<R> | Parts<I[keyof I]>["R"],
    T,
    FormatParts<O[K]>["C"]
  >
} => {
  const [inputNames, outputNames] = [Object.keys(options.inputs), Object.keys(options.outputs)]
  const named = <V>(names: ReadonlyArray<string>, values: ReadonlyArray<V>): Record<string, V> =>
    Object.fromEntries(names.map((name, index) => [name, values[index]]))
  const own = <V>(record: object | undefined, name: string): V | undefined =>
    record !== undefined && Object.hasOwn(record, name) ? (record as Record<string, V>)[name] : undefined
  const node = describe(
    options,
    inputNames.map((name) => [options.inputs[name], own(options.contracts, name)]),
    Object.values(options.outputs),
    ({ context, inputs, outputs }) =>
      build({ inputs: named(inputNames, inputs), outputs: named(outputNames, outputs), context } as never),
    options.summaries && ((input, output) => own(own(options.summaries, inputNames[input]), outputNames[output]) ?? [])
  )
  return named(outputNames, outputNames.map((_, index) => streamOf(node, index))) as never
}

/**
 * Describes an operator whose options need checking. If `describe` throws, the result is a stream that fails to start
 * with a `GraphError` that has the operator's name and that message, so describing never throws.
 */
export const checked = <S extends AnyStream>(name: string, input: AnyStream | undefined, describe: () => S): S => {
  try {
    return describe()
  } catch (error) {
    const level = isStream(input) ? levelOf(input) : rootLevel(Timestamp.number)
    return streamOf(makeNode({
      name,
      level,
      // An earlier problem is the one to report, as it may be the cause of this one.
      inputs: isStream(input) ? [{ from: portOf(input), route: pipeline }] : [],
      outputs: [{ level }],
      body: { _tag: "Forward", ordered: true },
      problem: error instanceof Error ? error.message : String(error)
    })) as AnyStream as S
  }
}
