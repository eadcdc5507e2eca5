/** One partition of a source: a fiber reads a little ahead, and the operator takes its chunks. */
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import * as EffectStream from "effect/Stream"
import type { Context } from "../../../Operator.ts"
import type { Chunk, Source } from "../../../Source.ts"
import type { Times } from "../../operators/record/survey.ts"
import { type Parcel, sizeOf, weightOf } from "./delivery.ts"
import { readPartition } from "./fieldsRead.ts"

/** How many batches a partition reads ahead. */
const readAhead = 4

/** What has been sent of a partition. */
export interface Progress {
  readonly partition: string
  /** Empty before the first chunk. */
  readonly position: ReadonlyArray<unknown>
  readonly records: number
  readonly watermark: number
  readonly finished: boolean
}

export class Partition<A> {
  readonly name: string
  /** No record that is still to be taken is on time before this. */
  watermark: number = -Infinity
  /** The Clock's time when it was opened, or last had records. */
  heardAt: number = 0
  private position: ReadonlyArray<unknown> = []
  private records: number = 0
  private ended: boolean = false
  private weight: number = 0
  private readonly waiting: Array<{ readonly chunk: Chunk<A, unknown>; readonly times: Times | undefined }> = []
  private readonly opened: Latch.Latch = Latch.makeUnsafe(false)
  private readonly room: Latch.Latch = Latch.makeUnsafe(true)
  private readonly context: Context<number>
  private readonly disorder: number

  constructor(name: string, context: Context<number>, disorder: number) {
    this.name = name
    this.context = context
    this.disorder = disorder
  }

  get isReady(): boolean {
    return this.waiting.length > 0
  }

  get isFinished(): boolean {
    return this.ended && !this.isReady
  }

  get progress(): Progress {
    const { isFinished: finished, name: partition, position, records, watermark } = this
    return { partition, position, records, watermark, finished }
  }

  restore({ finished, position, records, watermark }: Progress): void {
    this.position = position
    this.records = records
    this.watermark = watermark
    this.ended = finished
  }

  /** Lets `read` begin. */
  open(): void {
    this.heardAt = this.context.now()
    this.context.later(() => this.opened.openUnsafe())
  }

  read<E, R>(
    source: Source<A, E, R>,
    timesOf: ((chunk: Chunk<A, unknown>) => Times) | undefined,
    fieldsRead: () => ReadonlySet<string> | undefined
  ): Effect.Effect<void, E, R> {
    const chunks = EffectStream.suspend(() =>
      readPartition(source, this.name, { from: this.position[0], fieldsRead: fieldsRead() })
    )
    const all = EffectStream.runForEach(chunks, (chunk) =>
      Effect.suspend(() => {
        this.add(chunk, timesOf?.(chunk))
        return this.room.await
      }))
    return Effect.map(Effect.andThen(this.opened.await, all), () => {
      this.ended = true
      this.context.activate()
    })
  }

  take(): Parcel<A> {
    const { chunk, times } = this.waiting.shift()!
    const parcel = { chunk, times, partition: this.name, offset: this.records, watermark: this.watermark }
    this.position = [chunk.position]
    this.records += sizeOf(chunk)
    this.weight -= weightOf(chunk)
    if (sizeOf(chunk) > 0) this.heardAt = this.context.now()
    if (times !== undefined) this.watermark = Math.max(this.watermark, times.greatest - this.disorder)
    if (!this.room.isOpen() && this.hasRoom) this.context.later(() => this.hasRoom && this.room.openUnsafe())
    return parcel
  }

  private get hasRoom(): boolean {
    return this.weight < readAhead * this.context.batchSize
  }

  private add(chunk: Chunk<A, unknown>, times: Times | undefined): void {
    // A partition's first record is never late, so it gives a watermark before it is taken.
    if (this.watermark === -Infinity && times !== undefined) this.watermark = times.first - this.disorder
    this.waiting.push({ chunk, times })
    this.weight += weightOf(chunk)
    if (!this.hasRoom) this.room.closeUnsafe()
    this.context.activate()
  }
}
