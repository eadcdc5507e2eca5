/** Builds a worker's reader of a source: which partitions are its own, and what a checkpoint says of them. */
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import * as EffectStream from "effect/Stream"
import type { Context, Logic } from "../../../Operator.ts"
import type { Source, WatchOptions } from "../../../Source.ts"
import { Allocation, Allocator, defaultPolicy, Meter } from "../../container/index.ts"
import { slotOf } from "../../engine/runtime/index.ts"
import { commitsOf } from "./commits.ts"
import type { Timing } from "./delivery.ts"
import { Ledger } from "./ledger.ts"
import { linkOf } from "./link.ts"
import { listings } from "./listings.ts"
import { watchForNewInput } from "./newInput.ts"
import type { Progress } from "./partition.ts"
import { partOf } from "./parts.ts"
import { Reader, type ReaderOutputs } from "./reader.ts"
import type { Reading } from "./reading.ts"
import { spawnerOf } from "./spawner.ts"
import { timesReader } from "./times.ts"
import { relayOf, SharedPartition, sharingOf } from "./turns.ts"

const readingOf = Effect.fnUntraced(function*<A>(
  source: Source<A, unknown, unknown>,
  timing: Timing,
  context: Context<number>
): Effect.fn.Return<Reading<A>, unknown, unknown> {
  const [run, link] = [{}, linkOf(context, timing)]
  const { policy = defaultPolicy } = Option.getOrUndefined(yield* Effect.serviceOption(Allocation)) ?? {}
  // What is read ahead has its own bound, and whatever is left of it at the end is collected.
  const allocator = link.allocator = new Allocator({ ...policy, budget: Infinity }, new Meter())
  yield* Effect.addFinalizer(() => Effect.sync(() => allocator.close()))
  return {
    source,
    timing,
    context,
    link,
    ledger: new Ledger(),
    timesOf: timing._tag === "Event" ? timesReader(source.schema, timing, context) : undefined,
    options: () => ({ run, checkpointed: commitsOf(context).checkpointed, suspendsAtEnd: context.suspendsAtEnd }),
    needs: () => ({ fieldsRead: link.fieldsRead, forgets: !commitsOf(context).checkpointed, allocator }),
    spawn: yield* spawnerOf(context)
  }
})

/** The partitions of a sequence are at different times by design, and are dealt so that the workers keep abreast. */
const canAlign = <A>({ context, source, timing }: Reading<A>): boolean =>
  context.peers > 1 && timing._tag === "Event" && timing.disorder < Infinity && source.sequential !== true
  && source.together !== true

/** Where dealing would leave some workers without a partition, they read each in turns if the source allows. */
const sharedPartitions = Effect.fnUntraced(function*<A>(
  { context, needs, source, timesOf, timing }: Reading<A>,
  names: ReadonlyArray<string>
): Effect.fn.Return<Array<SharedPartition<A>>, unknown, unknown> {
  const isScarce = names.length < context.peers && (source.sequential !== true || names.length === 1)
  const sharing = isScarce && source.together !== true ? sharingOf(source, timing) : undefined
  if (sharing === undefined) return []
  const disorder = timing._tag === "Event" ? timing.disorder : 0
  const partitions = names.map((name) => new SharedPartition(name, context, disorder, source.schema, timesOf))
  for (const [index, partition] of partitions.entries()) {
    const first = index === context.worker
    yield* context.fork(yield* partition.join(sharing, relayOf(context, timing), first, needs))
  }
  return partitions
})

const lost = (partition: string): Error =>
  new Error(
    `the checkpoint had not read the partition "${partition}" to its end, and the source no longer has it; `
      + "bring it back, or delete the checkpoints to start over"
  )

/** How a kind of source starts. */
interface Start<A> {
  readonly reader: Reader<A>
  /** This worker's part of a checkpoint's partitions. */
  readonly share: (all: ReadonlyArray<Progress>) => ReadonlyArray<Progress>
  /** The partitions that this worker looks at when a finished run is started again. */
  readonly listed: Effect.Effect<ReadonlyArray<string>, unknown, unknown>
  /** Called at the first activation. */
  readonly begin: () => void
}

/** Every worker has the same list, and takes its turn of it. */
const fixed = Effect.fnUntraced(function*<A>(
  reading: Reading<A>,
  outputs: ReaderOutputs<A>,
  names: ReadonlyArray<string>
): Effect.fn.Return<Start<A>, unknown, unknown> {
  const { context: { peers, worker }, source, timing } = reading
  const isDealt = (name: string, index: number): boolean =>
    (partOf(source, name).source.together === true ? 0 : index % peers) === worker
  const own = names.filter(isDealt)
  const shared = yield* sharedPartitions(reading, names)
  const reader = new Reader(reading, outputs, shared, canAlign(reading) && shared.length === 0 && names.length > 1)
  for (const partition of shared) {
    // The turn must be in a ledger at once, as a cut may come before the reader next runs.
    relayOf(reading.context, timing).partitions.set(partition.name, {
      hear: (turn) => {
        partition.hear(turn)
        partition.stir()
        reader.record(partition)
      }
    })
  }
  const share = (all: ReadonlyArray<Progress>): Array<Progress> => {
    const [listed, dealt] = [new Set(names), new Set(own)]
    for (const progress of all) {
      if (!progress.finished && !listed.has(progress.partition)) throw lost(progress.partition)
      // The workers could not agree on `hasMore`, so the first to hold the turn reads on to find out.
      const finished = progress.finished && progress.suspended !== true && source.hasMore === undefined
      shared.find(({ name }) => name === progress.partition)?.restore({ ...progress, finished })
    }
    // Those that ended and are no longer listed are remembered, so that they are not read again if they come back.
    return all.filter(({ partition }) => listed.has(partition) ? dealt.has(partition) : worker === 0)
  }
  return { reader, share, listed: Effect.succeed(own), begin: () => reader.begin(own) }
})

/** Worker 0 has all the partitions until it deals them. */
const watched = <A>(reading: Reading<A>, outputs: ReaderOutputs<A>, names: ReadonlyArray<string>): Start<A> => {
  const { context, ledger, options, source, spawn } = reading
  const reader = new Reader(reading, outputs, [], canAlign(reading))
  if (context.worker > 0) return { reader, share: () => [], listed: Effect.succeed([]), begin: () => {} }
  const watching = (suspendsAtEnd: boolean | undefined) => {
    const known: WatchOptions<unknown>["known"] = new Map(
      Array.from(
        ledger.values(),
        ({ finished, partition, position }) => [partition, { position: position[0], finished }]
      )
    )
    const all = listings(source, names, { ...options(), suspendsAtEnd, known })
    return suspendsAtEnd === true ? EffectStream.take(all, 1) : all
  }
  const begin = (): void =>
    spawn(
      EffectStream.runForEach(watching(options().suspendsAtEnd), (changes) => reader.hear(changes))
        .pipe(Effect.andThen(reader.hear("end")))
    )
  const listed = Effect.suspend(() => EffectStream.runCollect(watching(true)))
  return { reader, share: (all) => all, listed: Effect.map(listed, ([{ added = [] }]) => added), begin }
}

export const buildReader = Effect.fnUntraced(function*<A>(
  source: Source<A, unknown, unknown>,
  timing: Timing,
  context: Context<number>,
  outputs: ReaderOutputs<A>
): Effect.fn.Return<Logic, unknown, unknown> {
  const names = source.watch !== undefined && context.worker > 0 ? [] : yield* source.partitions
  if (new Set(names).size < names.length) throw new Error("two of its partitions have the same name")
  const reading = yield* readingOf(source, timing, context)
  const { begin, listed, reader, share } = source.watch === undefined
    ? yield* fixed(reading, outputs, names)
    : watched(reading, outputs, names)
  if (source.position !== undefined) reading.ledger.declare(context, source.position, timing, share)
  yield* reading.ledger.tellOfCommits(context, source, reading.options)
  yield* watchForNewInput(reading, listed)
  const { idleAfter, lanes, shared } = reader
  reading.link.status.partitions = { reader: slotOf(context).index, ledger: reading.ledger, lanes, shared, idleAfter }
  let hasBegun = false
  return () => {
    if (!hasBegun) begin()
    hasBegun = true
    reader.run()
  }
})
