/** One partition of a source: a fiber reads a little ahead, and the operator takes its chunks. */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as Schema from "effect/Schema"
import * as EffectStream from "effect/Stream"
import type { Context } from "../../../Operator.ts"
import type { Chunk, Source } from "../../../Source.ts"
import { slotOf } from "../../engine/runtime/index.ts"
import { type Portion, sizeOf, weightOf } from "./delivery.ts"
import { type ReadOptions, readPartition } from "./fieldsRead.ts"
import { splitChunk } from "./splitChunk.ts"
import type { ChunkTimes } from "./times.ts"

/** How many batches a partition reads ahead. */
const readAhead = 4

/** After so many milliseconds of silence, a partition is taken to be waiting for the world, and not to be at work. */
export const patience = 500

/** One that has given so many records without saying how many are left may never end. */
const manyRecords = 1 << 16

/** What has been sent of a partition. */
export interface Progress {
  readonly partition: string
  /** Empty before the first chunk. */
  readonly position: ReadonlyArray<unknown>
  /** How many records after that position have been sent too. */
  readonly ahead?: number
  readonly records: number
  readonly watermark: number
  readonly finished: boolean
  /** It ended in a run that stopped at the end of what was there, so the next run reads on. */
  readonly suspended?: boolean
}

export const unread = (partition: string): Progress => ({
  partition,
  position: [],
  ahead: 0,
  records: 0,
  watermark: -Infinity,
  finished: false
})

export const progressSchema = (position: Schema.Schema<unknown>) =>
  Schema.Struct({
    partition: Schema.String,
    position: Schema.Array(position),
    ahead: Schema.optionalKey(Schema.Int),
    records: Schema.Int,
    watermark: Schema.Number,
    finished: Schema.Boolean,
    suspended: Schema.optionalKey(Schema.Boolean)
  })

/** What is left to send of a chunk. */
interface Waiting<A> {
  readonly chunk: Chunk<A, unknown>
  /** Only if they gave the first watermark. Reading the rest as they are taken leaves their records in the cache. */
  readonly times: ChunkTimes | undefined
  /** How many of its records have been split off. */
  readonly sent: number
}

export class Partition<A> {
  readonly name: string
  /** No record that is still to be taken is on time before this. */
  watermark: number = -Infinity
  /** Its first watermark since it was opened. */
  began: number = -Infinity
  /** What the source last said is there to be read. */
  backlog: number | undefined = undefined
  /** How long it has had nothing to give: since it last had, and in all. */
  silent: number = 0
  /** By the Clock: when it was opened, or last gave a record. */
  gaveAt: number
  /** By the Clock: since when its next chunk has been waited for, while there is known to be one. */
  awaitedSince: number | undefined = undefined
  /** It will end, so it has no reason to be silent unless its backlog says so. */
  protected mustEnd: boolean = false
  private isPulling: boolean = false
  private waited: number = 0
  /** It had something to give during the time that is about to be counted. */
  private hasStirred: boolean = false
  private recordsBefore: number = 0
  private position: ReadonlyArray<unknown> = []
  private ahead: number = 0
  private records: number = 0
  private ended: boolean = false
  private weight: number = 0
  private readonly waiting: Array<Waiting<A>> = []
  protected readonly opened: Latch.Latch = Latch.makeUnsafe(false)
  private readonly room: Latch.Latch = Latch.makeUnsafe(true)
  protected readonly context: Context<number>
  private readonly disorder: number
  private readonly schema: Schema.Schema<A>
  private readonly timesOf: ((chunk: Chunk<A, unknown>) => ChunkTimes) | undefined

  constructor(
    name: string,
    context: Context<number>,
    disorder: number,
    schema: Schema.Schema<A>,
    timesOf: Partition<A>["timesOf"]
  ) {
    this.schema = schema
    this.timesOf = timesOf
    this.name = name
    this.context = context
    this.disorder = disorder
    this.gaveAt = context.now()
  }

  /** Whether it is this worker that saves its progress. */
  get isOwn(): boolean {
    return true
  }

  get isReady(): boolean {
    return this.waiting.length > 0
  }

  get isFinished(): boolean {
    return this.ended && !this.isReady
  }

  /** The records that have been sent since it was opened. */
  get gave(): number {
    return this.records - this.recordsBefore
  }

  /** It has nothing to give, as far as anyone can tell. Chunks that hold only a position do not count. */
  get isSilent(): boolean {
    return this.weight === this.waiting.length && !(this.backlog !== undefined && this.backlog > 0)
  }

  /** The others do not keep in step with it. */
  get isQuiet(): boolean {
    return this.isSilent && (this.backlog === 0 || this.silent >= patience)
  }

  /** It may never end, so it must not keep another from being opened. */
  get isLasting(): boolean {
    return this.waited >= patience || (this.backlog === undefined && this.gave >= manyRecords)
  }

  get progress(): Progress {
    const { ahead, isFinished: finished, name: partition, position, records, watermark } = this
    return { partition, position, ahead, records, watermark, finished }
  }

  restore({ ahead = 0, finished, position, records, watermark }: Progress): void {
    this.position = position
    this.ahead = ahead
    this.records = records
    this.watermark = watermark
    this.ended = finished
  }

  /** Called once its progress is restored, before it is read. */
  open(): void {
    this.recordsBefore = this.records
    this.began = this.watermark
    this.context.later(() => this.opened.openUnsafe())
  }

  read<E, R>(source: Source<A, E, R>, options: Omit<ReadOptions<unknown>, "from">): Effect.Effect<void, E, R> {
    const backlog = (amount: number): void => {
      const wasBehind = this.backlog !== undefined && this.backlog > 0
      if (wasBehind || amount > 0) this.stir()
      if (!(amount > 0) && this.backlog !== 0) this.context.activate()
      this.backlog = amount > 0 ? amount : 0
      this.pull(this.isPulling)
    }
    this.mustEnd = source.endless === false
    const chunks = EffectStream.suspend(() =>
      readPartition(source, this.name, { ...options, from: this.position[0], backlog })
    )
    return Effect.map(this.consume(chunks), () => this.end())
  }

  /** Notes that it has something to give. */
  stir(): void {
    this.silent = 0
    this.hasStirred = true
  }

  /** Counts some time that has passed, if it was silent throughout. */
  wait(millis: number): void {
    if (this.isSilent && !this.hasStirred) {
      this.silent += millis
      this.waited += millis
    }
    this.hasStirred = false
  }

  /** The next chunk, or as much of it as the context allows. */
  take(): Portion<A> {
    const { allowance } = this.context
    const taken = sizeOf(this.waiting[0].chunk) > allowance ? this.takePart(allowance) : this.takeRest()
    const { chunk, times = this.timesOf?.(chunk) } = taken
    const portion = { chunk, times, partition: this.name, offset: this.records, watermark: this.watermark }
    this.records += sizeOf(chunk)
    if (times !== undefined) this.watermark = Math.max(this.watermark, times.greatest - this.disorder)
    if (!this.room.isOpen() && this.hasRoom) this.context.later(() => this.hasRoom && this.room.openUnsafe())
    return portion
  }

  /** Adds the chunks that follow the position, without the records that have been sent ahead of it. */
  protected consume<E, R>(chunks: EffectStream.Stream<Chunk<A, unknown>, E, R>): Effect.Effect<void, E, R> {
    return Effect.suspend(() => {
      let toSkip = this.ahead
      const pull = Effect.sync(() => this.pull(true))
      this.pull(true)
      return EffectStream.runForEach(chunks, (chunk) =>
        Effect.suspend(() => {
          this.pull(false)
          slotOf(this.context).effects.done++
          const sent = Math.min(toSkip, sizeOf(chunk))
          toSkip -= sent
          this.add(sent === 0 ? chunk : splitChunk(this.schema, chunk, sent)[1], sent)
          return Effect.andThen(this.room.await, pull)
        })).pipe(Effect.map(() => this.pull(false)))
    })
  }

  protected end(): void {
    this.ended = true
    this.context.activate()
  }

  /** Waiting for a chunk that is known to be there is the reader's work. Any other wait may be for the world. */
  private pull(isPulling: boolean): void {
    this.isPulling = isPulling
    const isAwaited = isPulling && (this.backlog === undefined ? this.mustEnd : this.backlog > 0)
    if (isAwaited === (this.awaitedSince !== undefined)) return
    this.awaitedSince = isAwaited ? this.context.now() : undefined
    slotOf(this.context).effects[isAwaited ? "start" : "stop"]()
  }

  private get hasRoom(): boolean {
    return this.weight < readAhead * this.context.batchSize
  }

  private takePart(count: number): Omit<Waiting<A>, "sent"> {
    const { chunk, sent } = this.waiting[0]
    const [first, rest] = splitChunk(this.schema, chunk, count)
    const isPlaced = chunk.positionAt !== undefined
    this.waiting[0] = { chunk: rest, times: undefined, sent: isPlaced ? 0 : sent + count }
    this.ahead += isPlaced ? -sent : count
    if (isPlaced) this.position = [first.position]
    this.weight -= count
    return { chunk: first, times: undefined }
  }

  private takeRest(): Waiting<A> {
    const taken = this.waiting.shift()!
    this.position = [taken.chunk.position]
    this.ahead -= taken.sent
    this.weight -= weightOf(taken.chunk)
    return taken
  }

  private add(chunk: Chunk<A, unknown>, sent: number): void {
    const times = this.watermark === -Infinity ? this.timesOf?.(chunk) : undefined
    // A partition's first record is never late, so it gives a watermark before it is taken.
    if (times !== undefined) this.watermark = times.first - this.disorder
    if (this.began === -Infinity) this.began = this.watermark
    if (weightOf(chunk) > 1) {
      this.stir()
      this.gaveAt = this.context.now()
    }
    this.waiting.push({ chunk, times, sent })
    this.weight += weightOf(chunk)
    if (!this.hasRoom) this.room.closeUnsafe()
    this.context.activate()
  }
}
