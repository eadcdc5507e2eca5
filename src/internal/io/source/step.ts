/**
 * Keeps partitions in step by event time, since the records of one that runs ahead would only wait in operators' state.
 *
 * A partition waits only for one that is behind it and has something to give. The one that is furthest behind, on any
 * worker, waits for none, so this cannot deadlock.
 */
import type { Mark } from "./delivery.ts"
import type { Partition } from "./partition.ts"

/** How many records a partition may send past the others, so that a trickle is never held up. */
const slack = 1024

/**
 * Other workers may go as far as this one gets in a stride. It outlasts a mark's crossing and a pause to collect garbage,
 * or else they would keep stopping for each other.
 */
const stride = { millis: 25, leastRecords: 1 << 15, mostRecords: 1 << 18 }

/**
 * Partitions over different times could not be read in parallel at all if they kept level. So between workers, one keeps
 * the lead that it began with, for at most this many records.
 */
const mostLead = 1 << 20

interface Runner {
  /** Records sent since it was last level. */
  lead: number
  headStart: number | undefined
  /** When it last sent, so that partitions with equal watermarks take turns. */
  turn: number
}

export class Step<A> {
  /** A partition was ready at the last choice, and had to wait. */
  isWaiting: boolean = false
  private readonly runners: WeakMap<Partition<A>, Runner> = new WeakMap()
  private turns: number = 0
  /** The least of the other workers' `pace` and `reach`. */
  private othersPace: number = Infinity
  private othersReach: number = Infinity
  /** The watermark of the local partition that is waited for. */
  private behind: number = Infinity
  /** Records that this worker has sent since it was last within the others' reach. */
  private lead: number = 0
  /** The pace when this stride began, the records sent since, and the time that the stride before covered. */
  private origin: number = NaN
  private strode: number = 0
  private strideBegan: number = 0
  private span: number = 0

  /** With `awaitsAll`, a worker that has not been heard from is taken to be behind. */
  hear(marks: ReadonlyArray<Mark | undefined>, worker: number, awaitsAll: boolean): void {
    this.othersPace = this.othersReach = Infinity
    marks.forEach((mark, at) => {
      if (at === worker || (mark === undefined && !awaitsAll)) return
      this.othersPace = Math.min(this.othersPace, mark?.pace ?? -Infinity)
      this.othersReach = Math.min(this.othersReach, mark?.reach ?? -Infinity)
    })
  }

  /** The partition to take a chunk from. */
  choose(partitions: ReadonlyArray<Partition<A>>): Partition<A> | undefined {
    this.behind = Infinity
    for (const partition of partitions) {
      if (!partition.isReady && !partition.isQuiet) this.behind = Math.min(this.behind, partition.watermark)
    }
    let chosen: Partition<A> | undefined = undefined
    let turn = Infinity
    this.isWaiting = false
    for (const partition of partitions) {
      if (!partition.isReady || (chosen !== undefined && partition.watermark > chosen.watermark)) continue
      const runner = this.runnerOf(partition)
      if (partition.watermark <= this.limitOf(runner)) runner.lead = 0
      if (runner.lead >= slack) this.isWaiting = true
      else if (chosen === undefined || partition.watermark < chosen.watermark || runner.turn < turn) {
        chosen = partition
        turn = runner.turn
      }
    }
    return chosen
  }

  /** The chosen partition has sent this many records. */
  sent(partition: Partition<A>, count: number): void {
    const runner = this.runnerOf(partition)
    runner.turn = ++this.turns
    if (partition.watermark > this.limitOf(runner)) runner.lead += count
    this.lead = partition.watermark > this.othersReach ? this.lead + count : 0
    this.strode += count
  }

  /** What the other workers keep in step with. */
  position(partitions: ReadonlyArray<Partition<A>>, now: number): Pick<Mark, "pace" | "reach"> {
    let pace = Infinity
    for (const partition of partitions) if (!partition.isQuiet) pace = Math.min(pace, partition.watermark)
    if (!Number.isFinite(pace)) return { pace, reach: pace }
    if (!(pace >= this.origin)) [this.origin, this.strideBegan] = [pace, now]
    if (this.strode >= (now - this.strideBegan < stride.millis ? stride.mostRecords : stride.leastRecords)) {
      this.span = pace - this.origin
      this.origin = pace
      this.strode = 0
      this.strideBegan = now
    }
    return { pace, reach: pace + Math.max(this.span, pace - this.origin) }
  }

  private limitOf({ headStart = 0 }: Runner): number {
    return Math.min(this.behind, this.othersReach + (this.lead < mostLead ? headStart : 0))
  }

  private runnerOf(partition: Partition<A>): Runner {
    let runner = this.runners.get(partition)
    if (runner === undefined) this.runners.set(partition, runner = { lead: 0, headStart: undefined, turn: 0 })
    if (runner.headStart === undefined && Number.isFinite(partition.began - this.othersPace)) {
      runner.headStart = Math.max(0, partition.began - this.othersPace)
    }
    return runner
  }
}
