/**
 * The logic of the operator that reads a worker's share of a source's partitions.
 *
 * Only this sends, and the ledger has only what it has sent, so a checkpoint can pause it by not running it.
 */
import * as Effect from "effect/Effect"
import type { Capability, Output } from "../../../Operator.ts"
import type { PartitionChanges } from "../../../Source.ts"
import { type Deal, Dealer } from "./dealer.ts"
import { type Delivery, type Mark, type Portion, sizeOf } from "./delivery.ts"
import { sharesTime } from "./gate.ts"
import { Intake } from "./intake.ts"
import { Lanes } from "./lanes.ts"
import { Partition, patience, type Progress } from "./partition.ts"
import type { Reading } from "./reading.ts"
import { Silence } from "./silence.ts"
import { Step } from "./step.ts"
import type { SharedPartition, Turn } from "./turns.ts"

export interface ReaderOutputs<A> {
  readonly deliveries: Output<never, number, Delivery<A>>
  /** For the other workers, which keep in step with this one, and follow it while they have nothing to read. */
  readonly marks: Output<Mark, number, unknown>
  /** For every worker, where partitions are read in turns. */
  readonly turns: Output<Turn, number, unknown>
  /** From worker 0 to every worker, where the source is watched. */
  readonly deals: Output<Deal, number, unknown>
}

/** How long a worker that has not been heard from is waited for. One that is still loading takes longer. */
const grace = 100

/** While time follows the Clock, it moves at least this often. */
const clockTick = 1000

const holdsTime = (a: Mark, b: Mark | undefined): boolean =>
  a.least === b?.least && a.greatest === b.greatest && a.clock === b.clock && a.rounds === b.rounds
  && a.finished === b.finished

export class Reader<A> {
  readonly lanes: Lanes<A>
  private readonly reading: Reading<A>
  private readonly outputs: ReaderOutputs<A>
  private readonly capabilities: Record<keyof ReaderOutputs<A>, Capability<number>>
  private readonly intake: Intake<A>
  private readonly dealer: Dealer
  private readonly step: Step<A> = new Step()
  private readonly silence: Silence
  readonly shared: ReadonlyArray<SharedPartition<A>>
  /** It keeps in step with the other workers. */
  private readonly isAligned: boolean
  readonly idleAfter: number
  /** What the watch has given, on worker 0, that is not dealt yet. */
  private readonly changes: Array<PartitionChanges | "end"> = []
  private hasLastDeal: boolean = false
  /** By `silence`, when there was last a record or a new partition. */
  private heardAt: number = 0
  /** In a run that stops at the end, the least watermark of the partitions that had records in it. They may get more. */
  private suspendedAt: number = Infinity
  private sent: Mark | undefined = undefined

  constructor(
    reading: Reading<A>,
    outputs: ReaderOutputs<A>,
    shared: ReadonlyArray<SharedPartition<A>>,
    isAligned: boolean
  ) {
    const { context, link, source, timing } = reading
    const { minimum } = context.timestamp
    this.reading = reading
    this.outputs = outputs
    this.shared = shared
    this.isAligned = isAligned
    this.lanes = new Lanes(source)
    this.intake = new Intake(reading, this.lanes)
    this.dealer = new Dealer(source, context.peers)
    this.idleAfter = timing._tag === "Event" ? timing.idle ?? Infinity : Infinity
    this.silence = new Silence(context, Math.min(this.idleAfter, patience))
    this.capabilities = {
      deliveries: outputs.deliveries.initial(minimum),
      marks: outputs.marks.initial(minimum),
      turns: outputs.turns.initial(minimum),
      deals: outputs.deals.initial(minimum)
    }
    link.onMark = () => this.step.isWaiting && context.activate()
    link.onDeal = ({ allotments, last }) => {
      this.intake.accept(allotments[context.worker])
      this.hasLastDeal = last
      context.activate()
    }
  }

  /** Starts on a source whose partitions are known: those that this worker reads alone, and those read in turns. */
  begin(added: ReadonlyArray<string>): void {
    this.hasLastDeal = true
    if (this.shared.length === 0) return this.intake.accept({ restored: [], removed: [], added })
    this.intake.rounds++
    for (const partition of this.shared) {
      if (!partition.isFinished) partition.open()
      this.lanes.adopt(partition)
      this.record(partition)
    }
  }

  hear(changes: PartitionChanges | "end"): Effect.Effect<void> {
    return Effect.sync(() => {
      this.changes.push(changes)
      this.reading.context.activate()
    })
  }

  /** Brings the ledger up to date with a partition. */
  record(partition: Partition<A>): void {
    const { context, ledger } = this.reading
    if (!partition.isOwn) return ledger.delete(partition.name)
    const { progress } = partition
    ledger.set(progress.finished && context.suspendsAtEnd ? { ...progress, suspended: true } : progress)
  }

  run(): void {
    const { lanes, reading: { context, link }, step } = this
    if (this.sent?.finished) return
    const waited = this.silence.lap()
    for (const partition of lanes.open) partition.wait(waited)
    this.deal()
    if (this.isAligned) step.hear(link.marks, context.worker, this.silence.total < grace)
    while (true) {
      this.announce()
      this.refill()
      // The first records go at the watermark that they give, rather than at the minimum time.
      if (this.sent === undefined || this.sent.least === -Infinity) this.send(undefined)
      if (this.sent!.finished) return
      const portion = this.take()
      this.announce()
      this.send(portion)
      if (portion === undefined) return this.isExhausted ? this.rest() : this.setTimer()
      if (context.shouldYield()) return context.activate()
    }
  }

  private get isExhausted(): boolean {
    return this.hasLastDeal && !this.intake.isBusy && this.lanes.isEmpty
  }

  private rest(): void {
    if (this.reading.context.suspendsAtEnd) this.reading.context.reachedEnd()
  }

  private deal(): void {
    for (const changes of this.changes.splice(0)) {
      const deal = this.dealer.deal(changes, this.reading.ledger)
      if (deal !== undefined) this.outputs.deals.session(this.capabilities.deals).give(deal)
    }
  }

  private announce(): void {
    for (const partition of this.shared) {
      const turn = partition.announcement()
      if (turn === undefined) continue
      this.outputs.turns.session(this.capabilities.turns).give(turn)
      this.record(partition)
    }
  }

  private refill(): void {
    if (this.intake.admit()) this.heardAt = this.silence.total
    this.lanes.refill(this.close, this.open)
  }

  private readonly open = (progress: Progress): Partition<A> => {
    const { context, needs, options, source, spawn, timesOf, timing } = this.reading
    const disorder = timing._tag === "Event" ? timing.disorder : 0
    const partition = new Partition(progress.partition, context, disorder, source.schema, timesOf)
    partition.restore(progress)
    partition.open()
    spawn(partition.read(source, { ...options(), ...needs() }))
    return partition
  }

  private readonly close = (partition: Partition<A>): void => {
    if (partition.gave > 0 && this.reading.context.suspendsAtEnd) {
      this.suspendedAt = Math.min(this.suspendedAt, partition.watermark)
    }
    this.record(partition)
    this.intake.release(partition.name)
  }

  private take(): Portion<A> | undefined {
    const partition = this.step.choose(this.lanes.heads)
    if (partition === undefined) return undefined
    const portion = partition.take()
    const count = sizeOf(portion.chunk)
    if (count > 0) this.heardAt = this.silence.total
    this.step.sent(partition, count)
    this.record(partition)
    return portion
  }

  private leastWatermark(): number {
    if (this.intake.rounds === 0) return -Infinity
    let least = Math.min(this.lanes.watermark, this.suspendedAt)
    for (const { silent, watermark } of this.lanes.open) if (silent < this.idleAfter) least = Math.min(least, watermark)
    return least
  }

  private mark(): Mark {
    const { intake: { rounds }, reading: { context, ledger, timing } } = this
    // What a stopped run's partitions get later is still to come, so time does not move on without them.
    const greatest = context.suspendsAtEnd ? -Infinity : ledger.greatest
    if (this.isExhausted && !context.suspendsAtEnd) {
      return { least: Infinity, greatest, clock: Infinity, pace: Infinity, reach: Infinity, rounds, finished: true }
    }
    const least = timing._tag === "Event"
      ? this.leastWatermark()
      : timing._tag === "Processing"
      ? context.now()
      : context.timestamp.initial
    const clock = this.followsClock(least) && this.silence.total - this.heardAt >= this.idleAfter
      ? context.now() - this.clockLag!
      : -Infinity
    const { pace, reach } = this.isAligned && rounds > 0
      ? this.step.position(this.lanes.heads, context.now())
      : unstarted
    return { least, greatest, clock, pace, reach, rounds, finished: false }
  }

  private get clockLag(): number | undefined {
    const { context, timing } = this.reading
    return timing._tag === "Event" && !context.suspendsAtEnd ? timing.followClock : undefined
  }

  private followsClock(least: number): boolean {
    return least === Infinity && this.clockLag !== undefined
  }

  private send(portion: Portion<A> | undefined): void {
    const { capabilities, outputs, reading: { context, source, timing }, sent } = this
    const mark = this.sent = this.mark()
    const moved = !holdsTime(mark, sent)
    if (moved || portion !== undefined) {
      outputs.deliveries.session(capabilities.deliveries).giveContainer({ portion, mark })
    }
    const isNews = this.isAligned ? moved || mark.reach !== sent?.reach : moved && sharesTime(source, timing, context)
    if (isNews && context.peers > 1) outputs.marks.session(capabilities.marks).give(mark)
    if (mark.finished) Object.values(capabilities).forEach((capability) => capability.drop())
  }

  /** Wakes for whatever the passing of time alone can change. */
  private setTimer(): void {
    const { idleAfter, lanes, reading: { context, timing }, silence } = this
    // What is left of the first wait of each kind to run out.
    let [toIdle, toQuiet] = [Infinity, Infinity]
    const isAwaited = timing._tag === "Event" && (this.isAligned || lanes.heads.length > 1)
    for (const partition of lanes.open) {
      if (!partition.isSilent) continue
      if (partition.silent < idleAfter) toIdle = Math.min(toIdle, idleAfter - partition.silent)
      if ((isAwaited && !partition.isQuiet) || (lanes.isCrowded && !partition.isLasting)) {
        toQuiet = Math.min(toQuiet, patience - partition.silent)
      }
    }
    if (this.step.isWaiting && silence.total < grace) toQuiet = Math.min(toQuiet, grace - silence.total)
    let delay = timing._tag === "Processing" ? timing.tick - context.now() % timing.tick : Infinity
    if (this.sent!.clock > -Infinity) delay = Math.min(idleAfter, clockTick)
    else if (this.followsClock(this.sent!.least)) toIdle = this.heardAt + idleAfter - silence.total
    if (toQuiet < Infinity) {
      delay = Math.min(delay, silence.nap(Math.min(patience, idleAfter), Math.min(toQuiet, toIdle)))
    } else if (toIdle < Infinity) delay = Math.min(delay, silence.nap(idleAfter, toIdle))
    if (delay < Infinity) context.activateAfter(delay)
  }
}

const unstarted = { pace: -Infinity, reach: -Infinity }
