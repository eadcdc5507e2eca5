/** What some times' updates come to, key by key. */
import type * as Schema from "effect/Schema"
import * as Key from "../../../Key.ts"
import { Counts, type Update } from "../../operators/collection/index.ts"
import { Problem, show } from "../formats/index.ts"

/** Records, of which no two have the same key. */
export interface Difference {
  /** Their keys are new. */
  readonly added: Array<unknown>
  /** They take the place of others. */
  readonly changed: Array<unknown>
  /** Their keys are gone. */
  readonly removed: Array<unknown>
}

/** Sums updates, so its size follows the records that differ and not how often they have changed. */
export class PendingUpdates {
  private readonly records: Key.Index<unknown>
  private readonly counts: Counts
  private readonly key: Key.Resolved<unknown, unknown>
  private readonly keys: Key.Index<unknown>

  constructor(schema: Schema.Schema<unknown>, key: ReadonlyArray<string>) {
    this.records = Key.index(schema)
    this.counts = new Counts(schema)
    this.key = Key.resolve(key as ReadonlyArray<never>, schema)
    this.keys = Key.index(this.key.schema)
  }

  add(updates: ReadonlyArray<Update<unknown>>): void {
    const { counts, records } = this
    for (const [record, diff] of updates) {
      const id = records.intern(record)
      counts.reserve(id + 1)
      if (counts.add(id, record, diff) === 0) counts.reset(records.remove(record))
    }
  }

  /** Gives the sum, and starts again from nothing. */
  take(): Difference | Problem {
    const { counts, key, keys, records } = this
    const byKey: Array<{ before?: unknown; after?: unknown }> = []
    let problem: Problem | undefined
    records.forEach((canonical, id) => {
      const [record, count] = [counts.recordAt(id, canonical), counts.countAt(id)]
      const pair = byKey[keys.intern(key.get(record))] ??= {}
      const side = count > 0 ? "after" : "before"
      if (Math.abs(count) > 1 || side in pair) {
        const verb = count > 0 ? "has" : "removes"
        problem ??= new Problem(`the collection ${verb} several records with the key ${show(key.get(record))}`)
      }
      pair[side] = record
      counts.reset(id)
    })
    records.clear()
    keys.clear()
    const difference: Difference = { added: [], changed: [], removed: [] }
    for (const { after, before } of byKey) {
      if (after === undefined) difference.removed.push(before)
      else difference[before === undefined ? "added" : "changed"].push(after)
    }
    return problem ?? difference
  }
}
