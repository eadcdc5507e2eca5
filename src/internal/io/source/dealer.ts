/**
 * Worker 0's side of a source that is watched: it gives each partition to a worker.
 *
 * Every worker gets every deal and counts them, so that time can wait until all have taken up the same partitions.
 */
import * as Schema from "effect/Schema"
import type { PartitionChanges, Source } from "../../../Source.ts"
import { hasherOf, shapeOf, workerOf } from "../../value/index.ts"
import type { Ledger } from "./ledger.ts"
import { type Progress, progressSchema } from "./partition.ts"
import { partOf } from "./parts.ts"

/** What one worker is given. */
export interface Allotment {
  readonly restored: ReadonlyArray<Progress>
  readonly removed: ReadonlyArray<string>
  readonly added: ReadonlyArray<string>
}

export interface Deal {
  /** By worker. */
  readonly allotments: ReadonlyArray<Allotment>
  readonly last: boolean
}

export const dealSchema = (position: Schema.Schema<unknown>): Schema.Schema<Deal> => {
  const names = Schema.Array(Schema.String)
  const allotment = Schema.Struct({ restored: Schema.Array(progressSchema(position)), removed: names, added: names })
  return Schema.Struct({ allotments: Schema.Array(allotment), last: Schema.Boolean })
}

/**
 * So many names are dealt in turn, and the rest by their hash. A name keeps its worker for the whole run, even if it is
 * removed and comes back, and this bounds what must be remembered for that.
 */
const dealtInTurn = 1024

export class Dealer {
  private readonly source: Source<unknown, unknown, unknown>
  private readonly peers: number
  private readonly hash: (name: string) => number = hasherOf(shapeOf(Schema.String))
  private readonly owners: Map<string, number> = new Map()
  private readonly listed: Set<string> = new Set()
  private hasDealt: boolean = false

  constructor(source: Source<unknown, unknown, unknown>, peers: number) {
    this.source = source
    this.peers = peers
  }

  /**
   * The deal for a change, or for the end of the watch, unless there is no news in it. Until the first deal, worker 0's
   * ledger has every restored partition, and they leave it here.
   */
  deal(changes: PartitionChanges | "end", ledger: Ledger): Deal | undefined {
    const { added = [], removed = [] } = changes === "end" ? {} as PartitionChanges : changes
    const allotments = Array.from({ length: this.peers }, () => ({
      restored: [] as Array<Progress>,
      removed: [] as Array<string>,
      added: [] as Array<string>
    }))
    const restored = this.hasDealt ? [] : [...ledger.values()]
    // Those with work left go first, so that they are spread evenly.
    for (const { finished, partition } of restored) if (!finished) this.ownerOf(partition)
    for (const name of removed) {
      this.listed.delete(name)
      allotments[this.ownerOf(name)].removed.push(name)
    }
    for (const name of new Set(added)) {
      if (this.listed.has(name) && partOf(this.source, name).source.hasMore === undefined) continue
      this.listed.add(name)
      allotments[this.ownerOf(name)].added.push(name)
    }
    for (const progress of restored) {
      const owner = this.ownerOf(progress.partition)
      if (owner === 0) continue
      allotments[owner].restored.push(progress)
      ledger.delete(progress.partition)
    }
    const isNews = !this.hasDealt || allotments.some(({ added, removed }) => added.length + removed.length > 0)
    this.hasDealt = true
    return isNews || changes === "end" ? { allotments, last: changes === "end" } : undefined
  }

  private ownerOf(name: string): number {
    const { owners, peers } = this
    if (peers === 1 || partOf(this.source, name).source.together === true) return 0
    if (!owners.has(name) && owners.size < dealtInTurn) owners.set(name, owners.size % peers)
    return owners.get(name) ?? workerOf(this.hash(name), peers)
  }
}
