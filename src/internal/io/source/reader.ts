/**
 * The operator that reads a worker's share of a source's partitions.
 *
 * Only its logic sends, and it saves only what it has sent, so a checkpoint can pause it by not running it.
 */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import type { Capability, Context, Logic, Output, State } from "../../../Operator.ts"
import type { Source } from "../../../Source.ts"
import { type Delivery, type Mark, meaningOf, type Portion, type Timing } from "./delivery.ts"
import { fieldsRead } from "./fieldsRead.ts"
import { watchForNewInput } from "./newInput.ts"
import { Partition, type Progress, progressSchema } from "./partition.ts"
import { partOf } from "./parts.ts"
import { timesReader } from "./times.ts"
import { relayOf, SharedPartition, sharingOf, type Turn } from "./turns.ts"

export interface ReaderOutputs<A> {
  readonly deliveries: Output<never, number, Delivery<A>>
  /** For the other workers, whose idle partitions follow it. */
  readonly marks: Output<Mark, number, unknown>
  /** For every worker, where partitions are read in turns. */
  readonly turns: Output<Turn, number, unknown>
}

/** Of a sequence, the one being sent and the next, whose first record says how far time may go meanwhile. */
const openInSequence = 2

/** Partitions that are sent one after another. */
interface Sequence<A> {
  readonly partitions: ReadonlyArray<Partition<A>>
  opened: number
  open: Array<Partition<A>>
}

class Reader<A> {
  private readonly context: Context<number>
  private readonly outputs: ReaderOutputs<A>
  private readonly timing: Timing
  private readonly capabilities: Record<keyof ReaderOutputs<A>, Capability<number>>
  private readonly shared: ReadonlyArray<SharedPartition<A>>
  private readonly idleAfter: number
  /** Those that have not ended. */
  private sequences: ReadonlyArray<Sequence<A>>
  private open: ReadonlyArray<Partition<A>> = []
  private turn: number = 0
  private greatest: number = -Infinity
  private sent: Mark | undefined = undefined

  constructor(
    context: Context<number>,
    outputs: ReaderOutputs<A>,
    timing: Timing,
    sequences: ReadonlyArray<ReadonlyArray<Partition<A>>>
  ) {
    const { minimum } = context.timestamp
    this.context = context
    this.outputs = outputs
    this.timing = timing
    this.sequences = sequences.map((partitions) => ({ partitions, opened: 0, open: [] }))
    this.capabilities = {
      deliveries: outputs.deliveries.initial(minimum),
      marks: outputs.marks.initial(minimum),
      turns: outputs.turns.initial(minimum)
    }
    this.shared = sequences.flat().filter((partition) => partition instanceof SharedPartition)
    this.idleAfter = timing._tag === "Event" ? timing.idle ?? Infinity : Infinity
  }

  readonly run = (): void => {
    while (this.sent?.finished !== true) {
      this.announce()
      this.replaceFinished()
      // The first records go at the watermark that they give, rather than at the minimum time.
      if (this.sent === undefined || this.sent.least === -Infinity) this.send(undefined)
      if (this.sent?.finished) return
      const portion = this.nextReady()?.take()
      this.announce()
      this.send(portion)
      if (portion === undefined) return this.setTimer()
      if (this.context.shouldYield()) return this.context.activate()
    }
  }

  private announce(): void {
    for (const partition of this.shared) {
      const turn = partition.announcement()
      if (turn !== undefined) this.outputs.turns.session(this.capabilities.turns).give(turn)
    }
  }

  private replaceFinished(): void {
    for (const { watermark } of this.open) this.greatest = Math.max(this.greatest, watermark)
    if (this.open.length > 0 && !this.open.some((partition) => partition.isFinished)) return
    for (const sequence of this.sequences) this.refill(sequence)
    this.sequences = this.sequences.filter(({ open }) => open.length > 0)
    this.open = this.sequences.flatMap(({ open }) => open)
  }

  private refill(sequence: Sequence<A>): void {
    sequence.open = sequence.open.filter((partition) => !partition.isFinished)
    while (sequence.opened < sequence.partitions.length && sequence.open.length < openInSequence) {
      const partition = sequence.partitions[sequence.opened++]
      this.greatest = Math.max(this.greatest, partition.watermark)
      if (partition.isFinished) continue
      partition.open()
      sequence.open.push(partition)
    }
  }

  private nextReady(): Partition<A> | undefined {
    const { sequences } = this
    for (let tried = 0; tried < sequences.length; tried++) {
      this.turn = (this.turn + 1) % sequences.length
      const [first] = sequences[this.turn].open
      if (first.isReady) return first
    }
    return undefined
  }

  private active(): ReadonlyArray<Partition<A>> {
    if (this.idleAfter === Infinity) return this.open
    const since = this.context.now() - this.idleAfter
    return this.open.filter((partition) => partition.isReady || partition.heardAt > since)
  }

  private mark(): Mark {
    const { context, greatest, timing } = this
    if (this.open.length === 0) return { least: Infinity, greatest, finished: true }
    const least = timing._tag === "Event"
      ? this.active().reduce((least, { watermark }) => Math.min(least, watermark), Infinity)
      : timing._tag === "Processing"
      ? context.now()
      : context.timestamp.initial
    return { least, greatest, finished: false }
  }

  private send(portion: Portion<A> | undefined): void {
    const { capabilities, outputs, sent } = this
    const mark = this.sent = this.mark()
    const moved = mark.least !== sent?.least || mark.greatest !== sent.greatest || mark.finished
    if (moved || portion !== undefined) {
      outputs.deliveries.session(capabilities.deliveries).giveContainer({ portion, mark })
    }
    if (moved && outputs.marks.hasReaders) outputs.marks.session(capabilities.marks).give(mark)
    if (mark.finished) Object.values(capabilities).forEach((capability) => capability.drop())
  }

  private setTimer(): void {
    const { context, idleAfter, timing } = this
    if (this.open.length === 0) return
    if (timing._tag === "Processing") context.activateAfter(timing.tick - context.now() % timing.tick)
    // This goes by the mark that was sent, since the last partition may have turned idle just after it.
    if (idleAfter === Infinity || this.sent?.least === Infinity) return
    const holding = this.open.filter(({ isReady, watermark }) => !isReady && watermark === this.sent?.least)
    if (holding.length === 0) return
    const heardAt = holding.reduce((last, partition) => Math.max(last, partition.heardAt), -Infinity)
    context.activateAfter(Math.max(1, heardAt + idleAfter - context.now()))
  }
}

const ownProgress = <A>(partitions: ReadonlyArray<Partition<A>>): Array<Progress> =>
  partitions.filter(({ isOwn }) => isOwn).map(({ progress }) => progress)

const stateOf = <A>(
  position: Schema.Schema<unknown>,
  timing: Timing,
  listed: ReadonlySet<string>,
  partitions: ReadonlyArray<Partition<A>>,
  onRestored: () => void
): State<Progress> => {
  /** Those that ended and are no longer listed. They are remembered so that they are not read again if they come back. */
  let gone: ReadonlyArray<Progress> = []
  return {
    name: "partitions",
    meaning: meaningOf(timing),
    schema: progressSchema(position),
    placement: "everywhere",
    save: () => [...ownProgress(partitions), ...gone],
    restore: (entries) => {
      gone = entries.filter(({ partition }) => !listed.has(partition))
      const lost = gone.find(({ finished }) => !finished)
      if (lost !== undefined) {
        throw new Error(
          `the checkpoint had not read the partition "${lost.partition}" to its end, and the source no longer has it; `
            + "bring it back, or delete the checkpoints to start over"
        )
      }
      const saved = new Map(entries.map((entry) => [entry.partition, entry]))
      for (const partition of partitions) if (saved.has(partition.name)) partition.restore(saved.get(partition.name)!)
      onRestored()
    }
  }
}

export const reader = <A, E, R>(
  source: Source<A, E, R>,
  timing: Timing,
  context: Context<number>,
  outputs: ReaderOutputs<A>
): Effect.Effect<Logic, E, R> =>
  Effect.gen(function*() {
    const names = yield* source.partitions
    const listed = new Set(names)
    if (listed.size < names.length) throw new Error("two of its partitions have the same name")
    const event = timing._tag === "Event" ? timing : undefined
    const timesOf = event && timesReader(source.schema, event.field, event.disorder)
    const isDealt = (index: number): boolean => index % context.peers === context.worker
    // Partitions are shared where dealing them would leave some workers without one.
    const isScarce = names.length < context.peers && (source.sequential !== true || names.length === 1)
    const sharing = isScarce ? sharingOf(source, timing) : undefined
    const Kind = sharing === undefined ? Partition<A> : SharedPartition<A>
    const partitions = names.filter((_, index) => sharing !== undefined || isDealt(index))
      .map((name) => new Kind(name, context, event?.disorder ?? 0, source.schema, timesOf))
    const fields = (): ReadonlySet<string> | undefined => fieldsRead(context, timing)
    const readings = yield* Effect.forEach(
      partitions,
      (partition, index): Effect.Effect<Effect.Effect<void, E, R>> =>
        partition instanceof SharedPartition
          ? partition.join(sharing!, relayOf(context, timing), isDealt(index), fields)
          : Effect.succeed(partition.read(source, fields))
    )
    let restored = false
    if (source.position !== undefined) {
      context.state(stateOf(source.position, timing, listed, partitions, () => restored = true))
    }
    yield* watchForNewInput(source, context, () => restored ? ownProgress(partitions) : [])
    for (const reading of readings) yield* context.fork(reading)
    const sequences = Arr.groupBy(
      partitions,
      ({ name }) => partOf(source, name).source.sequential === true ? `:${partOf(source, name).path}` : `/${name}`
    )
    return new Reader(context, outputs, timing, Object.values(sequences)).run
  })
