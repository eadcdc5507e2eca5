/** What the two operators of a window in time ask of the table that they share. */
import type * as Aggregate from "../../../Aggregate.ts"
import type * as Operator from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import type { Grouping, Packer, Slicer, States } from "../aggregate/index.ts"
import type { Changes } from "./changes.ts"

/** One key's state for a stretch of time, as version 1 checkpoints have it. */
export interface Entry {
  readonly key: unknown
  readonly start: number
  readonly end: number
  readonly state: unknown
}

/** Where rows go. Each gives a session at a time, or at the operator's own if that is later. */
export interface Results {
  /** No later row will be before this time, so the frontier moves up to it. */
  final(time: number): Operator.Session<unknown, unknown>
  early(time: number): Operator.Session<unknown, unknown>
}

/**
 * The open windows of one worker. While one operator's work on it is paused, the other goes on. They do not get in each
 * other's way: only `ship` removes foreign keys, only `close` removes the rest, and nothing is added to what can close.
 */
export interface Store {
  readonly accumulators: Aggregate.Table<unknown>
  /** How many entries it has. */
  readonly size: number
  add(batch: Vectors, times: Float64Array, timestamp: number): void
  /** `add` of records whose keys this worker owns. A store that has it is forwarded records where that pays. */
  addOwn?(batch: Vectors, times: Float64Array, timestamp: number): void
  receive(shipment: States): void
  mergeFormer(entry: Entry): void
  /** The earliest start of any state that records at this frontier can still add to. */
  openFrom(frontier: number): number
  /** Gives away the state of foreign keys that starts before a time, and perhaps more of it. */
  ship(before: number, packer: Packer): Operator.Work
  /** Emits and frees what ends by the frontier. */
  close(frontier: number, results: Results): Operator.Work
  /** The earliest timestamp of any result that is still open at this frontier. */
  resultsFrom(frontier: number): number
  /** Emits early results for those of these entries that are still there, and that this worker owns. */
  preview(changed: ReadonlyArray<number>, results: Results): Operator.Work
}

/** What a store is made from. It declares its states on the context. */
export interface Parts {
  readonly context: Operator.Context<number>
  readonly grouping: Grouping
  readonly meaning: Readonly<Record<string, string>>
  readonly slicer: Slicer
  /** Only with early results. */
  readonly changes: Changes | undefined
}

/** Removes an entry, and its section too if that leaves it empty. */
export const removeEntry = <V>(table: Operator.SectionedTable<number, unknown, V>, id: number): void => {
  const section = table.sectionAt(id)
  if (section.size === 1) section.drop()
  else table.remove(id)
}
