/**
 * One partition that the workers read in turns, a stretch each.
 *
 * Only the worker that holds the turn sends, and it passes the turn on with the position, the count and the watermark
 * that it has reached. So what has been sent is always a prefix of the partition, and late records, errors and
 * checkpoints are those of one reader. The gain is that each worker can decode its next stretch while it waits.
 */
import * as Effect from "effect/Effect"
import * as Queue from "effect/Queue"
import * as Schema from "effect/Schema"
import type * as Scope from "effect/Scope"
import * as EffectStream from "effect/Stream"
import type { Context } from "../../../Operator.ts"
import type { Chunk, Source } from "../../../Source.ts"
import { isTime } from "../../operators/record/index.ts"
import type { Portion, Timing } from "./delivery.ts"
import type { Needs } from "./fieldsRead.ts"
import { Partition, type Progress, progressSchema } from "./partition.ts"

/** Which stretch comes next. The workers have one each in rotation. `facts` are for the source's own use. */
export const Stretch = Schema.Struct({ index: Schema.Int, facts: Schema.Array(Schema.Number) })
export type Stretch = typeof Stretch.Type

/** One worker's reader of a partition. */
export interface Share<A, E, P> {
  /**
   * Reads a stretch, or without one starts as `Source.read` does. The last chunk names the next stretch, unless the
   * partition ends with it.
   */
  read(
    from: P | undefined,
    stretch: Stretch | undefined
  ): EffectStream.Stream<Chunk<A, P> & { readonly next?: Stretch }, E>
}

export type Sharing<A, E, P> = (
  partition: string,
  options: Needs & { readonly peers: number }
) => Effect.Effect<Share<A, E, P>, never, Scope.Scope>

/** By a source's `read`, so that a user's source that wraps that function is not bypassed. */
const sharings = new WeakMap<object, unknown>()

/** Says that a source's partitions can be read in turns. */
export const shareable = <A, E, R, P>(source: Source<A, E, R, P>, sharing: Sharing<A, E, P>): Source<A, E, R, P> => {
  sharings.set((source as { read: object }).read, sharing)
  return source
}

/** How to read a source in turns, if it can be. Idleness and processing time are matters of one worker's clock. */
export const sharingOf = <A, E, R>(source: Source<A, E, R>, timing: Timing): Sharing<A, E, unknown> | undefined =>
  source.position === undefined || timing._tag === "Processing" ||
    (timing._tag === "Event" && timing.idle !== undefined)
    ? undefined
    : sharings.get((source as { read: object }).read) as Sharing<A, E, unknown> | undefined

/** What the holder of a turn tells every worker. With `next`, it passes the turn on. */
export interface Turn {
  readonly progress: Progress
  readonly next: Stretch | undefined
}

export const turnSchema = (position: Schema.Schema<unknown>): Schema.Schema<Turn> =>
  Schema.Struct({ progress: progressSchema(position), next: Schema.UndefinedOr(Stretch) })

/** What a source's two operators share on one worker. */
export interface Relay {
  /** The partitions that are read in turns, by name. */
  readonly partitions: Map<string, { hear(turn: Turn): void }>
  /** Whether a bad row is diverted, rather than failing the run. */
  diverts: boolean
}

const relayKeys = new WeakMap<Timing, object>()

/** A source's two operators share its `timing`, and no other source has the same one. */
export const relayOf = (context: Context<number>, timing: Timing): Relay => {
  if (!relayKeys.has(timing)) relayKeys.set(timing, {})
  return context.local(relayKeys.get(timing)!, () => ({ partitions: new Map(), diverts: false }))
}

export class SharedPartition<A> extends Partition<A> {
  private holds: boolean = false
  private relay: Relay | undefined = undefined
  /** Set once the last chunk of the stretch has been read. */
  private next: Stretch | undefined = undefined
  /** A bad row is about to fail the run. The turn stays, so that no later row fails it first. */
  private doomed: boolean = false
  private announced: number = -Infinity
  /** The stretches that this worker is given, and then `undefined`. */
  private stretches: Queue.Queue<Stretch | undefined> | undefined = undefined

  override get isOwn(): boolean {
    return this.holds
  }

  /** Gives the fiber that reads this worker's stretches. With `first`, it starts with the turn. */
  join<E>(
    sharing: Sharing<A, E, unknown>,
    relay: Relay,
    first: boolean,
    needs: () => Needs
  ): Effect.Effect<Effect.Effect<void, E>> {
    this.holds = first
    this.relay = relay
    relay.partitions.set(this.name, this)
    const read = Effect.fnUntraced(function*(self: SharedPartition<A>, stretches: Queue.Queue<Stretch | undefined>) {
      yield* self.opened.await
      const share = yield* sharing(self.name, { ...needs(), peers: self.context.peers })
      for (let starts = first;; starts = false) {
        const stretch = starts ? undefined : yield* Queue.take(stretches)
        if (!starts && stretch === undefined) return
        self.mustEnd = !starts
        let passes = false
        yield* self.consume(EffectStream.map(share.read(self.progress.position[0], stretch), (chunk) => {
          self.next = chunk.next
          passes = chunk.next !== undefined
          return chunk
        }))
        if (!passes) return self.end()
      }
    }, Effect.scoped)
    return Effect.map(Queue.unbounded<Stretch | undefined>(), (stretches) => read(this, this.stretches = stretches))
  }

  override take(): Portion<A> {
    const portion = super.take()
    const { chunk, times } = portion
    const isBad = (chunk.rejected?.length ?? 0) > 0 || (times?.orderly === false && !times.values.every(isTime))
    this.doomed ||= isBad && !this.relay!.diverts
    return portion
  }

  /** What the other workers must hear now, if anything. */
  announcement(): Turn | undefined {
    if (!this.holds || this.doomed) return undefined
    const next = this.isReady ? undefined : this.next
    const reached = this.isFinished ? Infinity : this.watermark
    if (next === undefined && reached === this.announced) return undefined
    this.announced = reached
    if (next !== undefined) [this.holds, this.next] = [false, undefined]
    return { progress: this.progress, next }
  }

  /** Announcements of different workers may overtake each other, but only one of them passes the turn. */
  hear({ next, progress }: Turn): void {
    const { context } = this
    const isMine = next !== undefined && next.index % context.peers === context.worker
    if (this.holds) return
    this.watermark = Math.max(this.watermark, progress.watermark)
    if (isMine || progress.finished) {
      this.restore(progress)
      this.holds = isMine
      context.later(() => Queue.offerUnsafe(this.stretches!, next))
    }
    context.activate()
  }
}
