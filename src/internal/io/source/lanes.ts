/** Which of a worker's partitions are open. One that is not costs only its entry in the ledger and its place in a queue. */
import type { Source } from "../../../Source.ts"
import { type OrderedIndex, orderedIndex } from "../../state/index.ts"
import type { Partition, Progress } from "./partition.ts"
import { partOf } from "./parts.ts"

/** Of the partitions that are expected to end. */
const mostOpen = 64

/** Of a sequence, the one being sent and the next, whose first record says how far time may go meanwhile. */
const openInSequence = 2

/** Partitions that wait for the same places. */
class Lane<A> {
  open: Array<Partition<A>> = []
  readonly places: number
  /** They are sent one after another, in the order of their listing. Otherwise the earliest is opened first. */
  readonly isSequence: boolean
  private readonly queue: OrderedIndex<Progress> = orderedIndex()
  /** Of a sequence, the watermarks that are known. It is taken at its word that the others follow. */
  private readonly known: OrderedIndex<null> = orderedIndex()

  constructor(places: number, isSequence: boolean) {
    this.places = places
    this.isSequence = isSequence
  }

  get waiting(): number {
    return this.queue.size
  }

  /** Of those that wait. */
  get watermark(): number {
    return (this.isSequence ? this.known : this.queue).earliest
  }

  add(progress: Progress): void {
    this.queue.insert(this.isSequence ? 0 : progress.watermark, progress)
    if (this.isSequence && progress.watermark > -Infinity) this.known.insert(progress.watermark, null)
  }

  fill(open: (progress: Progress) => Partition<A>): boolean {
    if (this.waiting === 0) return false
    const before = this.open.length
    let taken = 0
    for (const partition of this.open) if (this.isSequence || !partition.isLasting) taken++
    for (; taken < this.places && this.waiting > 0; taken++) {
      const progress = this.queue.shift()
      if (this.isSequence && progress.watermark > -Infinity) this.known.from(progress.watermark).remove()
      this.open.push(open(progress))
    }
    return this.open.length > before
  }
}

export class Lanes<A> {
  open: ReadonlyArray<Partition<A>> = []
  /** The open partitions that need not wait for another to end. */
  heads: ReadonlyArray<Partition<A>> = []
  private readonly source: Source<A, unknown, unknown>
  private readonly independent: Lane<A> = new Lane(mostOpen, false)
  private readonly endless: Lane<A> = new Lane(Infinity, false)
  private readonly sequences: Map<string, Lane<A>> = new Map()
  private readonly all: Array<Lane<A>> = [this.endless, this.independent]

  constructor(source: Source<A, unknown, unknown>) {
    this.source = source
  }

  get isEmpty(): boolean {
    return this.open.length === 0 && this.all.every(({ waiting }) => waiting === 0)
  }

  /** Whether some wait for a place that another could give up by turning out to last. */
  get isCrowded(): boolean {
    return this.independent.waiting > 0
  }

  /** The least of the partitions that are not open. */
  get watermark(): number {
    let least = Infinity
    for (const lane of this.all) least = Math.min(least, lane.watermark)
    return least
  }

  /** Those of some partitions that share too few places for all to be opened at once, if they were added. */
  delayed(all: ReadonlyArray<Progress>): Array<Progress> {
    const counts = new Map(this.all.map((lane) => [lane, lane.open.length + lane.waiting]))
    const lanes = all.map(({ partition }) => this.laneOf(partition))
    for (const lane of lanes) counts.set(lane, (counts.get(lane) ?? 0) + 1)
    return all.filter((_, at) => counts.get(lanes[at])! > lanes[at].places)
  }

  add(progress: Progress): void {
    this.laneOf(progress.partition).add(progress)
  }

  /** Takes in a partition that is read by other means. */
  adopt(partition: Partition<A>): void {
    this.endless.open.push(partition)
    this.list()
  }

  /** Lets go of the partitions that have finished, and opens others in the places that are free. */
  refill(close: (partition: Partition<A>) => void, open: (progress: Progress) => Partition<A>): void {
    const finished = this.open.filter((partition) => partition.isFinished)
    let changed = finished.length > 0
    for (const lane of changed ? this.all : []) lane.open = lane.open.filter((partition) => !partition.isFinished)
    for (const partition of finished) close(partition)
    for (const lane of this.all) changed = lane.fill(open) || changed
    if (changed) this.list()
  }

  private list(): void {
    this.open = this.all.flatMap(({ open }) => open)
    this.heads = this.all.flatMap(({ isSequence, open }) => isSequence ? open.slice(0, 1) : open)
  }

  private laneOf(partition: string): Lane<A> {
    const { path, source } = partOf(this.source, partition)
    if (source.sequential !== true) return source.endless === true ? this.endless : this.independent
    if (!this.sequences.has(path)) {
      this.sequences.set(path, new Lane(openInSequence, true))
      this.all.push(this.sequences.get(path)!)
    }
    return this.sequences.get(path)!
  }
}
