/** Remembers a number for each code of the dictionaries that batches come with, where that pays for its memory. */
import { withRoom } from "./ids.ts"

/** A dictionary gets a table once there has been a row for every so many of its codes. */
const codesPerRow = 16

const noTable = new Int32Array(0)

export class CodeTables {
  private readonly known: WeakMap<object, { rows: number; table: Int32Array }> = new WeakMap()

  /** For a batch of so many rows. A code has 0 until it is set. A dictionary that may never come again has no table. */
  tableOf(dictionary: ReadonlyArray<unknown>, rows: number): Int32Array | undefined {
    const known = this.known.get(dictionary)
    if (known === undefined) return void this.known.set(dictionary, { rows, table: noTable })
    if ((known.rows += rows) * codesPerRow < dictionary.length) return undefined
    return known.table = withRoom(known.table, dictionary.length)
  }
}
