/** A dataflow's lives between crashes. Each has a simulator of its own, with other workers, containers and batches. */
import { Context, Effect, Layer, Schema, type Scope, Stream as EffectStream } from "effect"
import { Checkpoint, Columnar, Container, Source, Stream } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import * as Testing from "effect-dataflow/Testing"
import { type Disk, everyTurns, faults, makeDisk, silently, survives } from "../driver/support.ts"
import type { Random } from "./scenario.ts"

export const containers = { array: Container.layerArray, columnar: Container.layerColumnar, arrow: Arrow.layer }

export const generateDeployment = (random: Random) => ({
  workers: 1 + random.below(4),
  container: random.pick(["array", "columnar", "arrow"] as const),
  batchSize: random.pick([2048, 8, 3, 2, 1])
})

/** The milliseconds between a partition's chunks, if checkpoints go by the clock. */
export const beat = 10
const Pace = Context.Reference<number>("Pace", { defaultValue: () => 0 })

export const generateLife = (random: Random, hazards: number) => ({
  ...generateDeployment(random),
  seed: random.below(2 ** 20),
  hazards,
  fault: random.pick(faults),
  /** A checkpoint starts along with every so many chunks or, with 0, after some turns of the scheduler. */
  beats: random.pick([2, 1, 3, 0]),
  turns: 2 + random.below(12),
  segmentBytes: random.pick([2 ** 20, 2 ** 20, 256])
})

export type Life = ReturnType<typeof generateLife>

/** A checkpoint takes six to eight hazards, so most of these crash after one or two. The last life does not crash. */
export const generateLives = (random: Random, most = 2): Array<Life> => [
  ...random.list(most, () => generateLife(random, 3 + random.below(16))),
  generateLife(random, Infinity)
]

/** Runs a program on the disk's store. The caller says which disk is to crash. */
export const live = <A, E>(
  program: Effect.Effect<A, E, Scope.Scope>,
  store: Checkpoint.Store,
  { batchSize, beats, container, seed, segmentBytes, turns, workers }: Life,
  more?: Checkpoint.Options
) => {
  const options = { segmentBytes, ...more }
  return Effect.scoped(program).pipe(
    Effect.provide(Layer.mergeAll(
      beats === 0 ? everyTurns(store, turns, options) : Checkpoint.layer(store, { ...options, every: beats * beat }),
      containers[container],
      silently
    )),
    Effect.provideService(Pace, beats === 0 ? 0 : beat),
    Testing.simulate({ batchSize, seed, workers })
  )
}

/** Fails if a life takes back what one of these disks had published. */
export const keepingPublished = <A, E>(life: Effect.Effect<A, E>, disks: ReadonlyArray<Disk<unknown>>) =>
  Effect.suspend(() => {
    const before = disks.map(({ published }) => [...published])
    const isKept = () => before.every((records, at) => records.every((one, i) => disks[at].published[i] === one))
    return Effect.filterOrFail(life, isKept, () => "published records were taken back")
  })

/** All that the stream's sink has published after these lives. */
export const published = Effect.fnUntraced(function*<A>(
  stream: Stream.Stream<A, unknown>,
  lives: ReadonlyArray<Life>,
  disk: Disk<unknown> = makeDisk(),
  options?: Checkpoint.Options
) {
  for (const life of lives) {
    disk.crashAfter(life.hazards, life.fault)
    const run = live(survives(Stream.runInto(stream, disk.sink)), disk.store, life, options)
    if (yield* keepingPublished(run, [disk])) break
  }
  return disk.finished ? disk.published as Array<A> : yield* Effect.fail("the sink was not finished")
})

/** Chunks of one size from `least` to `most`, dealt out in turn to one to three partitions. */
export const dealOut = <A>(
  random: Random,
  records: ReadonlyArray<A>,
  most: number,
  least = (most >> 1) + 1
): Array<Array<Array<A>>> => {
  const [partitions, size] = [1 + random.below(3), most - random.below(most - least + 1)]
  const chunks = Array.from(
    { length: Math.ceil(records.length / size) },
    (_, i) => records.slice(i * size, (i + 1) * size)
  )
  return Array.from({ length: partitions }, (_, part) => chunks.filter((_, i) => i % partitions === part))
}

interface Playing<A> {
  readonly name?: string
  /** By default every other chunk is in columns. */
  readonly columns?: (records: ReadonlyArray<A>) => ReturnType<typeof Columnar.fromRecords<A>>
  readonly onRead?: (partition: number, from: number) => void
  readonly endless?: boolean
}

/** Partitions that are sorted by `at`, a chunk of each on every beat. */
export const play = <A extends { readonly at: number }>(
  schema: Schema.Schema<A>,
  partitions: ReadonlyArray<ReadonlyArray<ReadonlyArray<A>>>,
  { columns, endless, name = "played", onRead }: Playing<A> = {}
): Stream.Stream<A, unknown> =>
  Stream.fromSource(
    Source.make<A, number>({
      name,
      schema,
      position: Schema.Int,
      partitions: Effect.succeed(partitions.map((_, index) => String(index))),
      read: (partition, { from = 0 }) => {
        const chunks = partitions[Number(partition)]
        onRead?.(Number(partition), from)
        return EffectStream.unfold(from, (at) => {
          if (at === chunks.length) return endless ? Effect.never : Effect.undefined
          const [records, position] = [chunks[at], at + 1]
          const chunk = columns === undefined && at % 2 === 1
            ? { records, position }
            : { columns: columns?.(records) ?? Columnar.fromRecords(schema, records), position }
          return Effect.as(Effect.flatMap(Pace, Effect.sleep), [chunk, position] as const)
        })
      }
    }),
    { eventTime: "at" as never }
  )
