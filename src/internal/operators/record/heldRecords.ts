/**
 * The records that an operator holds of one input. They stay in the batches that they came in, which a checkpoint writes
 * once, and the operator's indexes refer to them by number.
 */
import { chunksOf } from "effect/Array"
import * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import { type Batches, type Context, type HeldRows, Registry, withRoom } from "../../state/index.ts"
import { FreeIds } from "../../value/index.ts"
import { batchOfTimed, fewRows, timedAt, type TimedBatch, type TimedInput, type TimedRecord } from "./timedBatch.ts"

/** How a checkpoint knows an input's records. */
export interface Holding {
  readonly name: string
  readonly input: TimedInput
  readonly meaning: Readonly<Record<string, string>>
  /** Every worker holds all of them. */
  readonly replicated?: boolean | undefined
}

export const placementOf = ({ keyOf, keySchema }: TimedInput): { key: (entry: { record: unknown }) => unknown } => ({
  key: Key.make(({ record }) => keyOf(record), keySchema)
})

/** Whole batches, as state. */
export class StoredBatches {
  private readonly batches: Batches<TimedRecord>

  constructor(context: Context<number>, holding: Holding, restore: (batch: TimedBatch) => void) {
    const { input, meaning, name, replicated } = holding
    this.batches = context.batches<TimedRecord>({
      name,
      meaning: { ...meaning, time: input.timeMeaning },
      schema: Schema.Struct({ time: Schema.Number, record: input.schema }),
      placement: placementOf(input),
      replicated,
      restore: (rows) => inPieces(rows).forEach((piece) => restore(batchOfTimed(input.keyOf, piece)))
    })
  }

  /** The batch is released some time after the result is dropped. */
  add(batch: TimedBatch): HeldRows {
    return this.batches.add({ length: batch.times.length, rowAt: (row) => timedAt(batch, row), release: batch.release })
  }
}

/**
 * Restores records as version 1 checkpoints have them: each with its time, these other fields, and a key, which had the
 * input's `formerKeySchema` if it has one.
 */
export const formerRecords = <F extends object>(
  context: Context<number>,
  { input, name, replicated }: Omit<Holding, "meaning">,
  fields: { readonly [Name in keyof F]: Schema.Schema<F[Name]> },
  restore: (batch: TimedBatch, entries: ReadonlyArray<TimedRecord & F>) => void
): void => {
  const key = input.formerKeySchema ?? input.keySchema
  const schema: Schema.Top = Schema.Struct({ key, time: Schema.Number, record: input.schema, ...fields })
  context.formerState<TimedRecord & F>({
    name,
    schema: schema as Schema.Schema<TimedRecord & F>,
    placement: placementOf(input),
    replicated,
    restore: (entries) => inPieces(entries).forEach((piece) => restore(batchOfTimed(input.keyOf, piece), piece))
  })
}

/** Restored entries in batches, in order of time. */
export const inPieces = <A extends { readonly time: number }>(entries: ReadonlyArray<A>): Array<Array<A>> =>
  entries.length === 0 ? [] : chunksOf(entries.toSorted((a, b) => a.time - b.time), 2048)

/** A record that has had its turn. */
export interface KeyedRecord extends TimedRecord {
  readonly key: unknown
}

interface Held {
  readonly batch: TimedBatch
  readonly stored: HeldRows
  /** By row, or -1 once it is removed. */
  readonly entries: Int32Array
  remaining: number
}

/** Batches that are tiny, or mostly removed, are packed into one when they waste this much. A tiny one wastes 1. */
const mostWaste = 256
const wasteOfSparse = 16

/** Records that come and go one by one. Each has an entry: a dense number, which is used again after its removal. */
export class HeldRecords {
  readonly whole: StoredBatches
  /** Every entry is below this. */
  limit: number = 0
  private readonly keyOf: TimedInput["keyOf"]
  private readonly batches: Registry<Held> = new Registry()
  /** By entry, its batch's id and its row. */
  private places: Int32Array = new Int32Array(0)
  private free: FreeIds = new FreeIds()
  /** The waste of each batch that has any. */
  private readonly wasteful: Map<Held, number> = new Map()
  private waste: number = 0

  constructor(context: Context<number>, holding: Holding, restore: (batch: TimedBatch) => void) {
    this.whole = new StoredBatches(context, holding, restore)
    this.keyOf = holding.input.keyOf
  }

  /** Gives the entry of each row. The array changes as rows are removed. */
  hold(batch: TimedBatch, stored: HeldRows = this.whole.add(batch)): Int32Array {
    const entries = new Int32Array(batch.times.length)
    const { free } = this
    for (let row = 0; row < entries.length; row++) entries[row] = free.size > 0 ? free.take() : this.limit++
    this.places = withRoom(this.places, 2 * this.limit)
    this.place({ batch, stored, entries, remaining: entries.length })
    return entries
  }

  keyAt(entry: number): unknown {
    return this.heldAt(entry).batch.keys[this.places[2 * entry + 1]]
  }

  resultAt(entry: number): unknown {
    return this.heldAt(entry).batch.resultAt(this.places[2 * entry + 1])
  }

  /** Removes an entry, and gives its record. */
  take(entry: number, time: number): KeyedRecord {
    const held = this.heldAt(entry)
    const row = this.places[2 * entry + 1]
    const taken = { key: held.batch.keys[row], time, record: held.batch.resultAt(row) }
    this.removeRow(held, row, entry)
    return taken
  }

  remove(entry: number): void {
    this.removeRow(this.heldAt(entry), this.places[2 * entry + 1], entry)
  }

  clear(): void {
    this.batches.items.forEach((held, id) => held !== undefined && this.drop(held, id))
    this.places = new Int32Array(0)
    this.free = new FreeIds()
    this.limit = 0
  }

  /** Keeps memory in proportion to the records, however they came and went. Entries keep their numbers. */
  pack(): void {
    if (this.waste < mostWaste) return
    const [timed, entries]: [Array<TimedRecord>, Array<number>] = [[], []]
    for (const held of this.wasteful.keys()) {
      held.entries.forEach((entry, row) => {
        if (entry < 0) return
        timed.push(timedAt(held.batch, row))
        entries.push(entry)
      })
      this.drop(held, this.places[2 * entries[entries.length - 1]])
    }
    const batch = batchOfTimed(this.keyOf, timed)
    this.place({ batch, stored: this.whole.add(batch), entries: new Int32Array(entries), remaining: entries.length })
  }

  private removeRow(held: Held, row: number, entry: number): void {
    held.entries[row] = -1
    if (--held.remaining === 0) this.drop(held, this.places[2 * entry])
    else held.stored.remove(row)
    if (held.remaining > 0 && held.remaining === held.entries.length >> 4) this.noteWaste(held, wasteOfSparse)
    this.free.add(entry)
  }

  private heldAt(entry: number): Held {
    return this.batches.items[this.places[2 * entry]]!
  }

  private place(held: Held): void {
    const [{ entries }, { places }, id] = [held, this, this.batches.add(held)]
    for (let row = 0; row < entries.length; row++) {
      places[2 * entries[row]] = id
      places[2 * entries[row] + 1] = row
    }
    if (entries.length < fewRows) this.noteWaste(held, 1)
  }

  private noteWaste(held: Held, waste: number): void {
    if (this.wasteful.has(held)) return
    this.wasteful.set(held, waste)
    this.waste += waste
  }

  private drop(held: Held, id: number): void {
    held.stored.drop()
    this.batches.remove(id)
    this.waste -= this.wasteful.get(held) ?? 0
    this.wasteful.delete(held)
  }
}
