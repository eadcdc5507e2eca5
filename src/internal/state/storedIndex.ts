/** Checkpoints an ordered index, leaf by leaf. Entries of one time may come back in another order. */
import * as Schema from "effect/Schema"
import type * as Wire from "../../Wire.ts"
import type { Restoring } from "../engine/runtime/index.ts"
import { type Format, formatOf, type Wrote } from "./entries.ts"
import { Registry } from "./ids.ts"
import { type Leaf, type LeafWatcher, Tree } from "./orderedIndex.ts"
import { type Owner, Tracked } from "./tracked.ts"
import type { OrderedIndexOptions } from "./types.ts"

const withTime = (format: Format): Format => ({
  ...format,
  parts: [{ ...format.parts[0], role: "value" }, { role: "label", schema: Schema.Number }]
})

export class StoredIndex<V> extends Tracked implements LeafWatcher<V> {
  readonly tree: Tree<V> = new Tree()
  private readonly leaves: Registry<Leaf<V>> = new Registry()

  constructor(options: OrderedIndexOptions<V>, owner: Owner) {
    super(withTime(formatOf("orderedIndex", options, options.value)), owner)
    this.tree.watcher = this
  }

  change(leaf: Leaf<V>): void {
    if (this.log === undefined) return
    if (leaf.unit < 0) leaf.unit = this.leaves.add(leaf)
    this.log.change(leaf.unit)
  }

  remove(leaf: Leaf<V>): void {
    if (leaf.unit < 0) return
    this.log?.remove(leaf.unit)
    this.leaves.remove(leaf.unit)
  }

  write(unit: number, writer: Wire.Writer, wrote: Wrote): void {
    const { times, values } = this.leaves.items[unit]!
    values.forEach((value, at) => this.writeEntry(writer, [value, times[at]], wrote))
  }

  restore(segment: Restoring): number {
    return this.readEntries(segment, ([value, time]) => this.tree.insert(time as number, value as V))
  }
}
