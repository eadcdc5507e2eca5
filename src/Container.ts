/**
 * Containers carry records between operators, a batch at a time. A container type is a set of separate capabilities,
 * and a Layer chooses the type without any change to the dataflow.
 *
 * A record is what its Schema describes, in every container: on entering a stream it is checked, fields that the Schema
 * does not name are dropped, and an instance of a subclass becomes one of the class that the Schema names.
 *
 * Ownership has one rule: whoever makes a container (from a builder, `partition` or `decode`) holds one reference and
 * releases it. Passing it anywhere is a loan, and a borrower that wants it for longer retains it.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Container, Stream } from "effect-dataflow"
 *
 * const Sale = Schema.Struct({ shop: Schema.String })
 * const sales = Stream.fromIterable([{ shop: "a" }], { schema: Sale })
 * console.log(await Stream.runCollect(sales).pipe(Effect.provide(Container.layerColumnar), Effect.runPromise))
 * // => [ { shop: 'a' } ]
 * ```
 *
 * @module
 */
import * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import * as arrays from "./internal/container/array.ts"
import * as columns from "./internal/container/columnar.ts"
import * as custom from "./internal/container/custom.ts"
import type { Options } from "./internal/container/options.ts"
import * as settings from "./internal/container/options.ts"
import * as provider from "./internal/container/provider.ts"
import type { Columns } from "./internal/container/types.ts"
import type * as Wire from "./Wire.ts"

export type { Options }

/** All that scheduling and progress tracking need. */
export interface Countable<C> {
  /** Shown in graphs and compared between workers. */
  readonly name: string
  /** Zero exactly when empty. */
  count(container: C): number
}

/** Gives back what was pushed, as plain values that are safe to keep. */
export interface Readable<A, C> {
  read(container: C): ReadonlyArray<A>
}

/** Turns records into containers. What it has handed out never changes. */
export interface Builder<A, C> {
  push(record: A): void
  /** The oldest full container, if there is one. */
  take(): C | undefined
  /** The oldest container, full or not. Call it until it gives `undefined`; the builder can then be used again. */
  finish(): C | undefined
  /** Gives up whatever it still holds. */
  release(): void
}

/** A builder whose containers hold exactly the records pushed, in order, as exchange needs. */
export interface ExactBuilder<A, C> extends Builder<A, C> {
  readonly preservesLength: true
}

/** Can be built from records. */
export interface Buildable<A, C> {
  builder(): ExactBuilder<A, C>
}

/** Splits a whole batch. */
export interface Partitionable<C> {
  /** Record `i` goes to part `targets[i]`, in order. A part that gets nothing is `undefined`. */
  partition(container: C, targets: Uint16Array, parts: number): Array<C | undefined>
}

/** Crosses threads and processes. `decode` copies what it keeps, and throws `DecodeError` on bad bytes. */
export interface Encodable<C> {
  encode(container: C, writer: Wire.Writer): void
  decode(reader: Wire.Reader): C
}

/** Counts references, so that memory is reused only once nobody can read it. */
export interface Recyclable<C> {
  retain(container: C): void
  release(container: C): void
}

/** Lets fused loops and routing read columns in place. The view lasts as long as the container does. */
export interface Viewable<A, C> {
  view(container: C): Columns<A>
}

/** A container type with every capability that an operator can need. */
export interface Container<A, C>
  extends
    Countable<C>,
    Readable<A, C>,
    Buildable<A, C>,
    Partitionable<C>,
    Encodable<C>,
    Recyclable<C>,
    Partial<Viewable<A, C>>
{}

/** A container type with a count and any of the rest. */
export type Minimal<A, C> = Countable<C> & Partial<Container<A, C>>

/** A container type that a stream can pin. Each worker makes its own instance. */
export type Kind<A, C> = (schema: Schema.Schema<A> | undefined, options: Options) => Minimal<A, C>

/** Makes the container type for records of any Schema, as a Layer must. */
export type Factory = <A>(schema: Schema.Schema<A>, options: Options) => Container<A, unknown>

/** A container type's own parts. Whatever else it gives replaces what `make` would derive. */
export type Definition<A, C> =
  & Countable<C>
  & Readable<A, C>
  & Partial<Container<A, C>>
  & (Buildable<A, C> | { readonly fromRecords: (records: ReadonlyArray<A>) => C })

/** Records in a plain array. With a Schema they cross threads as columns, and without one as plain data. */
export const array: <A>(schema: Schema.Schema<A> | undefined, options: Options) => Container<A, ReadonlyArray<A>> =
  arrays.array

/** Records in pooled typed arrays, one for each field of the Schema. `Columnar` reads and makes such batches. */
export const columnar: <A>(schema: Schema.Schema<A> | undefined, options: Options) => Container<A, Columns<A>> =
  columns.columnar

/** Keeps only the number of records, for streams whose records nobody reads. */
export const counted: <A>(
  schema: Schema.Schema<A> | undefined,
  options: Options
) => Omit<Container<A, number>, "read" | "view"> = custom.counted

/**
 * Derives a container type from a way to read it and a way to build it. Partitioning and encoding then go through
 * records, and memory is left to the garbage collector.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Container, Stream } from "effect-dataflow"
 *
 * const floats: Container.Kind<number, Float64Array> = (schema, options) =>
 *   Container.make(schema, options, {
 *     name: "floats",
 *     count: (batch) => batch.length,
 *     read: (batch) => Array.from(batch),
 *     fromRecords: (numbers) => Float64Array.from(numbers)
 *   })
 * await Stream.fromIterable([1, 2], { schema: Schema.Number, container: floats }).pipe(
 *   Stream.inspectBatch(({ container }) => console.log(container)), // => Float64Array(2) [ 1, 2 ]
 *   Stream.runDrain,
 *   Effect.runPromise
 * )
 * ```
 */
export const make: <A, C>(
  schema: Schema.Schema<A> | undefined,
  options: Options,
  definition: Definition<A, C>
) => Container<A, C> = custom.make

/** The records of `batch` in containers of another type, which the caller owns. */
export const convert: <A, C, D>(from: Minimal<A, C>, to: Countable<D> & Buildable<A, D>) => (batch: C) => Array<D> =
  custom.convert

/**
 * Wraps a builder of `[record, diff]` updates so that equal records are summed, and those that cancel are dropped. It
 * holds up to `capacity` distinct records at a time. It changes the count, so exchange does not accept it.
 */
export const consolidating: <A, C>(
  inner: Builder<readonly [A, number], C>,
  options?: { readonly schema?: Schema.Schema<A> | undefined; readonly capacity?: number | undefined }
) => Builder<readonly [A, number], C> = custom.consolidating

/** Options for use outside a worker, such as preparing batches. Nothing is pooled. */
export const makeOptions: (settings?: { readonly batchSize?: number }) => Options = settings.makeOptions

/**
 * Carries records in the containers that `make` gives.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Container, Stream } from "effect-dataflow"
 *
 * const frozen = Container.layer("frozen", <A>(schema: Schema.Schema<A>, options: Container.Options) =>
 *   Container.make<A, ReadonlyArray<A>>(schema, options, {
 *     name: "frozen",
 *     count: (batch) => batch.length,
 *     read: (batch) => batch,
 *     fromRecords: (records) => Object.freeze([...records])
 *   }))
 * const numbers = Stream.fromIterable([1, 2], { schema: Schema.Int })
 * console.log(await Stream.runCollect(numbers).pipe(Effect.provide(frozen), Effect.runPromise)) // => [ 1, 2 ]
 * ```
 */
export const layer: (name: string, make: Factory) => Layer.Layer<never> = provider.layer

/** Carries records in arrays, as is the default. */
export const layerArray: Layer.Layer<never> = provider.layerArray

/** Carries records in columns. */
export const layerColumnar: Layer.Layer<never> = provider.layerColumnar

/** Sets the number of records in a full batch, from 1 to 2^20. The default is 2,048. */
export const layerBatchSize = (size: number): Layer.Layer<never> =>
  Layer.sync(settings.BatchSize, () => settings.checkBatchSize(size))
