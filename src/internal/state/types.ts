/** The kinds of state that an operator can ask its context for. `Operator` exports these. */
import type * as Schema from "effect/Schema"
import type { Key } from "../../Key.ts"
import type { Coded } from "../container/index.ts"
import type { Context as EngineContext } from "../engine/graph/index.ts"

/** What a checkpoint knows a state by, besides its operator and its Schema. */
export interface Identity {
  /** Stable between versions of the program, and distinct within the operator. */
  readonly name: string
  /**
   * The options that decide what its contents mean, in words, such as `{ key: "origin" }`. A run does not resume from a
   * checkpoint in which one of them differs.
   */
  readonly meaning?: Readonly<Record<string, string>> | undefined
  /**
   * What each of its aggregates computes, by name. Unlike the rest of its meaning, one of these may come, go or change if
   * the program names it in `Checkpoint.Options`.
   */
  readonly aggregates?: Readonly<Record<string, string>> | undefined
}

/** Reads values that an earlier version of the program stored with another Schema. */
export interface Migration<A, Old = never> {
  readonly from: Schema.Top
  to(old: Old): A
}

/** Tried when the stored Schema is not the present one. Safe changes need none. */
export type Migrations<A> = Migration<A> | ReadonlyArray<Migration<A>>

/** Who restores an entry: the worker that `Exchange.byKey` gives its key to, worker 0, any one worker, or every worker. */
export type Placement<A> = { readonly key: Key<A> } | "first" | "anywhere" | "everywhere"

/** For state that is placed by key, such as that of a broadcast input. */
export interface Replication {
  /** Every worker holds the same entries. Each saves those of the keys that it owns, and restores all. */
  readonly replicated?: boolean | undefined
}

/** State that each checkpoint saves whole, as entries that can move between workers. */
export interface State<S> extends Identity {
  readonly schema: Schema.Schema<S>
  readonly placement: Placement<S>
  readonly migrate?: Migrations<S> | undefined
  /** Called between activations. It must change nothing. */
  save(): Iterable<S>
  /**
   * Called once on every worker of a resumed run, before the first activation, even with no entries. Capabilities are
   * not saved: take the ones that these entries need from `Output.initial`.
   */
  restore(entries: ReadonlyArray<S>): void
}

/**
 * A `State` that an earlier version of the operator declared. Its `restore` is called only if the checkpoint has it, and
 * what that throws is a `Mismatch`.
 */
export interface FormerState<S> extends Omit<State<S>, "save">, Replication {}

/** How much a state holds on this worker. */
export interface Sized {
  /** The number of entries. */
  readonly size: number
  /** An estimate of its memory. Values on the JavaScript heap are sampled. */
  readonly bytes: number
}

/** Values by id that can absorb another value. An `Aggregate.Table` is one. */
export interface Accumulators<V> {
  reserve(limit: number): void
  partial(id: number): V
  mergePartial(id: number, value: V): void
  reset(id: number): void
  /** `reset` of each. */
  resetAll?(ids: Int32Array): void
  /** An estimate of one value's memory, for where `partial` would take long. */
  bytesAt?(id: number): number
}

/** What a table holds. */
export interface TableOptions<K, V> extends Identity, Replication {
  readonly key: Schema.Schema<K>
  /** Without it the table works, but a checkpointed run refuses the operator. */
  readonly value: Schema.Schema<V> | undefined
  /**
   * By default a key is restored by the worker that `Exchange.byKey` gives it to. `{ key }` takes a part of it. With
   * `"everywhere"`, each worker restores all workers' entries, and must remove those that another keeps.
   */
  readonly placement?: "key" | Placement<K> | undefined
  /** The value of a new key. Without it, `set` a new key's value before the logic returns. */
  readonly initial?: ((key: K) => V) | undefined
  /** Holds the values, in place of the table's own columns. Add to one only after `add` or `change` of its id. */
  readonly accumulators?: Accumulators<V> | undefined
  /** Joins two stored values whose keys are equal. Accumulators do so themselves. Otherwise two are a `Mismatch`. */
  readonly merge?: ((a: V, b: V) => V) | undefined
  readonly migrate?: Migrations<V> | undefined
}

/** Finds ids by key. Keys with one id are equal by `Value.equivalence`. */
export interface Keys<K> {
  readonly size: number
  /** The key's id, or -1. */
  find(key: K): number
  /** Writes the id of each of the first `length` keys, or -1, to `out`. */
  findAll(keys: ArrayLike<K>, length: number, out: Int32Array): void
  /** The key's id, which is made if the key is new. Its value counts as about to change. */
  add(key: K): number
  /** Calls `add` for the first `length` keys, and writes their ids to `out`. */
  addAll(keys: ArrayLike<K>, length: number, out: Int32Array): void
  /** The ids in use now, in a new array. */
  ids(): Int32Array
}

/**
 * A table's keys and values, by id. Ids are dense, so that what can be derived from the entries may live in arrays, and
 * a removed entry's id is used again. They do not outlast a run.
 */
export interface Entries<K, V> extends Sized {
  /** Every id is below this. */
  readonly limit: number
  has(id: number): boolean
  keyAt(id: number): K
  /**
   * The key's group, from 0 to 1,023. Each worker owns a range of groups.
   *
   * @internal
   */
  keyGroupAt(id: number): number
  /** It may be a copy. To alter it in place, call `change` before and `set` after. */
  get(id: number): V
  set(id: number, value: V): void
  /** Says that a value is about to change. It must come first, as a checkpoint may still be reading the old value. */
  change(id: number): void
  /** An id of -1, as `findAll` gives, is passed over. */
  changeAll(ids: Int32Array, length: number): void
  remove(id: number): void
}

/** A value for each key. A checkpoint writes only the entries that have changed. */
export interface Table<K, V> extends Keys<K>, Entries<K, V> {}

/** The keys of a sectioned table that have one label, such as a time or a window. */
export interface Section<L, K> extends Keys<K> {
  readonly label: L
  /**
   * `addAll` for keys that come as codes. Those of a dictionary that it has had before are not looked up again.
   *
   * @internal
   */
  addCoded(keys: Coded<K>, length: number, out: Int32Array): void
  /** Removes the section and its entries. It must not be used again. */
  drop(): void
}

/** What a sectioned table holds. */
export interface SectionedTableOptions<L, K, V> extends TableOptions<K, V> {
  readonly label: Schema.Schema<L>
}

/** A value for each label and key. All sections share one range of ids, and an empty section is not stored. */
export interface SectionedTable<L, K, V> extends Entries<K, V> {
  /** The section with this label, which is made if it is new. */
  section(label: L): Section<L, K>
  findSection(label: L): Section<L, K> | undefined
  sectionAt(id: number): Section<L, K>
  /** `keyAt` of each, in a new array. On a large table it is several times faster. */
  keysAt(ids: ArrayLike<number>): Array<K>
  /** `remove` of each. */
  removeAll(ids: Int32Array): void
  /** In no fixed order, in a new array. */
  sections(): Array<Section<L, K>>
}

/** A place in an ordered index. It lasts until the index is changed in any other way. */
export interface Cursor<V> {
  /** It has run off either end, so it has no time or value. */
  readonly done: boolean
  readonly time: number
  readonly value: V
  next(): void
  previous(): void
  /** Removes this entry, and moves to the next. */
  remove(): void
}

/** Values by time, and then in the order of insertion. Each step is logarithmic at worst, for any order of arrival. */
export interface OrderedIndex<V> extends Sized {
  /** The least time, or `Infinity` if it is empty. */
  readonly earliest: number
  /** The greatest time, or `-Infinity` if it is empty. */
  readonly latest: number
  insert(time: number, value: V): void
  /** The first value. It must not be empty. */
  first(): V
  /** Removes the first value. It must not be empty. */
  shift(): V
  /** The first entry at this time or later. */
  from(time: number): Cursor<V>
  /** The last entry at this time or earlier. */
  upTo(time: number): Cursor<V>
}

/** What a checkpointed ordered index holds. Its values must not change while they are in it. */
export interface OrderedIndexOptions<V> extends Identity {
  readonly value: Schema.Schema<V> | undefined
  readonly placement: Exclude<Placement<V>, "everywhere">
  readonly migrate?: Migrations<V> | undefined
}

/** What a set of batches holds. */
export interface BatchesOptions<A> extends Identity, Replication {
  /** Of one row. Without it the batches work, but a checkpointed run refuses the operator. */
  readonly schema: Schema.Schema<A> | undefined
  readonly placement: Exclude<Placement<A>, "everywhere">
  readonly migrate?: Migrations<A> | undefined
  /** Called with the stored rows, some at a time and in no fixed order. They are held again only if they are added. */
  restore(rows: ReadonlyArray<A>): void
}

/** Rows that do not change. */
export interface Rows<A> {
  readonly length: number
  /** Their memory, if it is known better than sampling would tell. */
  readonly bytes?: number | undefined
  rowAt(row: number): A
  /** Called when they will not be read again, which is some time after `drop` if a checkpoint is being written. */
  release?(): void
}

/** A batch that is part of the state. */
export interface HeldRows {
  /** Takes one row out of the state. */
  remove(row: number): void
  /** Takes out all that are left. */
  drop(): void
}

/** Immutable batches of rows, such as those that wait for a frontier. A checkpoint writes only the new ones. */
export interface Batches<A> extends Sized {
  add(rows: Rows<A>): HeldRows
  /**
   * Drops some batches for one that means the same as they do together, as a merge does. What is already stored of them may
   * stand for it, and is then what `restore` gets.
   */
  replace(parts: ReadonlyArray<HeldRows>, rows: Rows<A>): HeldRows
}

/** An operator's surroundings on one worker. State can be declared only while the operator is being built. */
export interface Context<T = number> extends EngineContext<T> {
  /** Declares state that is small, or that changes all over. */
  state<S>(state: State<S>): void
  /** Takes over from a state that the operator no longer has. If it is restored, the operator's others may be new. */
  formerState<S>(state: FormerState<S>): void
  table<K, V>(options: TableOptions<K, V>): Table<K, V>
  sectionedTable<L, K, V>(options: SectionedTableOptions<L, K, V>): SectionedTable<L, K, V>
  /** Without options it is not stored: it is for what can be derived from the other states, in `onRestored`. */
  orderedIndex<V>(options?: OrderedIndexOptions<V>): OrderedIndex<V>
  batches<A>(options: BatchesOptions<A>): Batches<A>
  /**
   * Calls `f` in a resumed run, once all the states of this worker are back and before any logic runs. Capabilities are
   * not saved: take the ones that the entries need from `Output.initial`. What it throws is a `Mismatch`.
   */
  onRestored(f: () => void): void
}
