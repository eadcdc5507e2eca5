/**
 * What the engine asks of a container, capability by capability.
 *
 * Ownership has one rule: whoever makes a container (from a builder, `partition` or `decode`) holds one reference and
 * releases it. Passing it anywhere is a loan, and a borrower that wants it for longer retains it.
 */
import type * as Wire from "../../Wire.ts"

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

declare const RecordType: unique symbol

/** A batch of records of type `A`, stored column by column. */
export interface Columns<out A> {
  readonly [RecordType]?: A
  readonly length: number
}
