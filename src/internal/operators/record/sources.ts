/** Streams from what a program already has. */
import type * as Cause from "effect/Cause"
import * as Effect from "effect/Effect"
import * as Latch from "effect/Latch"
import type * as Queue from "effect/Queue"
import * as Schema from "effect/Schema"
import * as EffectStream from "effect/Stream"
import type { Timestamp } from "../../../Timestamp.ts"
import { admitted } from "../../container/index.ts"
import type { Capability, Context, Format, Logic, Output, Stream } from "../../engine/graph/index.ts"
import { source } from "./builder.ts"
import { fromTheStart } from "./iterator.ts"
import type { Named } from "./record.ts"

/** A source's Schema, container and kind of time. */
export interface SourceOptions<A, T, C> extends Named, Omit<Format<A, C>, "eventTime"> {
  readonly timestamp?: Timestamp<T> | undefined
}

/** For a source of single records. */
export interface RecordSourceOptions<A, T, C> extends SourceOptions<A, T, C> {
  /** Each record's time, which must never go back. Without it, all are at the initial time. */
  readonly time?: ((record: A) => NoInfer<T>) | undefined
}

const described = <A, T, C>(name: string, options: SourceOptions<A, T, C>) => ({
  name: options.name ?? name,
  timestamp: options.timestamp,
  output: { schema: options.schema, container: options.container } as Format<A, C>
})

/** Sends records in order, moving the capability along with their times. */
const sendInOrder = <A, T, C>(
  { timestamp }: Context<T>,
  output: Output<A, T, C>,
  capability: Capability<T>,
  records: ReadonlyArray<A>,
  timeOf: ((record: A) => T) | undefined
): void => {
  let session = output.session(capability)
  if (timeOf === undefined) return session.giveAll(records)
  for (const record of records) {
    const time = timeOf(record)
    if (!timestamp.lessEqual(time, capability.time) || timestamp.compare(time, capability.time) !== 0) {
      capability.downgrade(time)
      session = output.session(capability)
    }
    session.give(record)
  }
}

/** Calls `more` until it gives false, across as many activations as that takes. */
const untilDone = <T>(context: Context<T>, capability: Capability<T>, more: () => boolean): Logic => {
  let done = false
  return () => {
    while (!done) {
      done = !more()
      if (done) capability.drop()
      else if (context.shouldYield()) return context.activate()
    }
  }
}

export const empty = <A = never, T = number, C = unknown>(
  options: SourceOptions<A, T, C> = {}
): Stream<A, never, never, T, C> => source({ ...described("empty", options), stateless: true }, () => () => {})

/** A copy of a restored range of positions. Reading any other pair of numbers might never end. */
const checkedRange = ([from, to]: readonly [number, number]): [number, number] => {
  if (Number.isSafeInteger(from) && from >= 0 && from <= to && (Number.isSafeInteger(to) || to === Infinity)) {
    return [from, to]
  }
  throw new RangeError(`${from} to ${to} is not a range of positions`)
}

export const fromIterable = <A, T = number, C = unknown>(
  records: Iterable<A>,
  options: RecordSourceOptions<A, T, C> = {}
): Stream<A, never, never, T, C> =>
  source(described("fromIterable", options), ({ context, output }) =>
    Effect.gen(function*() {
      const { batchSize, peers, timestamp, worker } = context
      const array = Array.isArray(records) ? records as ReadonlyArray<A> : undefined
      const share = (index: number): number => Math.floor(index * array!.length / peers)
      // The positions that are left, in order. A restored worker may have several ranges.
      let ranges: Array<[from: number, to: number]> = array
        ? [[share(worker), share(worker + 1)]]
        : worker === 0
        ? [[0, Infinity]]
        : []
      context.state({
        name: "remaining",
        schema: Schema.Tuple([Schema.Number, Schema.Number]),
        placement: "anywhere",
        save: () => ranges,
        restore: (entries) => void (ranges = entries.map(checkedRange).sort((a, b) => a[0] - b[0]))
      })

      let iterator: Iterator<A> | undefined
      let position = 0
      yield* Effect.addFinalizer(() => Effect.sync(() => iterator?.return?.()))
      const slice = (from: number, to: number): ReadonlyArray<A> => {
        if (array !== undefined) return array.slice(from, to)
        iterator ??= fromTheStart(records)[Symbol.iterator]()
        const taken: Array<A> = []
        for (; position < to; position++) {
          const next = iterator.next()
          if (next.done) break
          if (position >= from) taken.push(next.value)
        }
        return taken
      }
      const capability = output.initial(options.time === undefined ? timestamp.initial : timestamp.minimum)
      return untilDone(context, capability, () => {
        if (ranges.length === 0) return false
        const [from, end] = ranges[0]
        const to = ranges[0][0] = Math.min(end, from + Math.min(batchSize, context.allowance))
        // A share starts where another ends, so that is where time could go back unseen.
        if (array && options.time && from > 0 && from < to) capability.downgrade(options.time(array[from - 1]))
        const batch = slice(from, to)
        sendInOrder(context, output, capability, batch, options.time)
        if (to === end || batch.length < to - from) ranges.shift()
        return ranges.length > 0
      })
    }))

/** Records or a whole container, at one time. */
export type Batch<A, T, C> =
  | { readonly time: T; readonly records: Iterable<A> }
  | { readonly time: T; readonly container: C }

export type Batches<A, T, C> = (share: { readonly worker: number; readonly peers: number }) => Iterable<Batch<A, T, C>>

export const fromBatches = <A, T, C>(
  batches: Batches<A, T, C>,
  options: SourceOptions<A, T, C> = {}
): Stream<A, never, never, T, C> =>
  source(
    described("fromBatches", options),
    ({ context, output }) =>
      Effect.gen(function*() {
        const iterator = batches({ worker: context.worker, peers: context.peers })[Symbol.iterator]()
        const capability = output.initial(context.timestamp.minimum)
        let records: Iterator<A> | undefined
        yield* Effect.addFinalizer(() => Effect.sync(() => [records, iterator].forEach((open) => open?.return?.())))
        return untilDone(context, capability, () => {
          if (records !== undefined) {
            const session = output.session(capability)
            for (let i = 0; i < context.batchSize && records !== undefined; i++) {
              const next = records.next()
              if (next.done) records = undefined
              else session.give(next.value)
            }
            return true
          }
          const next = iterator.next()
          if (next.done) return false
          const batch = next.value
          capability.downgrade(batch.time)
          if ("container" in batch) {
            output.session(capability).giveContainer(admitted(output.containerType, batch.container))
          } else if (Array.isArray(batch.records) && batch.records.length <= 4 * context.batchSize) {
            output.session(capability).giveAll(batch.records)
          } else records = batch.records[Symbol.iterator]()
          return true
        })
      })
  )

export const fromEffectStream = <A, E, R, T = number, C = unknown>(
  stream: EffectStream.Stream<A, E, R>,
  options: RecordSourceOptions<A, T, C> = {}
): Stream<A, E, R, T, C> =>
  source(
    described("fromEffectStream", options),
    ({ context, output }): Effect.Effect<Logic, E, R> =>
      Effect.gen(function*() {
        if (context.worker !== 0) return () => {}
        const { batchSize, timestamp } = context
        const capability = output.initial(options.time === undefined ? timestamp.initial : timestamp.minimum)
        const room = Latch.makeUnsafe(true)
        let waiting: Array<A> = []
        let sent = 0
        let ended = false
        const read = EffectStream.runForEachArray(stream, (records) =>
          Effect.suspend(() => {
            for (const record of records) waiting.push(record)
            if (waiting.length >= batchSize) room.closeUnsafe()
            context.activate()
            return room.await
          }))
        yield* context.fork(Effect.map(read, () => {
          ended = true
          context.activate()
        }))
        return () => {
          while (sent < waiting.length) {
            const batch = waiting.slice(sent, sent + batchSize)
            sent += batch.length
            sendInOrder(context, output, capability, batch, options.time)
            if (context.shouldYield()) return context.activate()
          }
          waiting = []
          sent = 0
          if (ended) capability.drop()
          else if (!room.isOpen()) context.later(() => room.openUnsafe())
        }
      })
  )

export const fromQueue = <A, E, T = number, C = unknown>(
  queue: Queue.Dequeue<A, E>,
  options: RecordSourceOptions<A, T, C> = {}
): Stream<A, Exclude<E, Cause.Done>, never, T, C> =>
  fromEffectStream(EffectStream.fromQueue(queue), { name: "fromQueue", ...options })

export const fromAsyncIterable = <A, E, T = number, C = unknown>(
  iterable: AsyncIterable<A>,
  onError: (error: unknown) => E,
  options: RecordSourceOptions<A, T, C> = {}
): Stream<A, E, never, T, C> =>
  fromEffectStream(EffectStream.fromAsyncIterable(iterable, onError), { name: "fromAsyncIterable", ...options })
