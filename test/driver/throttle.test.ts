import { Clock, Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Checkpoint, Columnar, Sink, Source, Stream, Window } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, it } from "vitest"
import { containers } from "../support/deployments.ts"
import { random } from "../support/random.ts"
import { throughCrashes } from "./support.ts"

const Row = Schema.Struct({ at: Schema.Int, key: Schema.Int })
type Row = typeof Row.Type
const rows = (length: number) => Array.from({ length }, (_, i): Row => ({ at: i, key: i % 10 }))
const from = (length: number) => Stream.fromIterable(rows(length), { schema: Row })
const taking = <A>(stream: Stream.Stream<A, unknown>, millis: number, concurrency = 1) =>
  Stream.tap(stream, () => Effect.sleep(millis), { concurrency })

interface Case {
  readonly stream: (workers: number) => Stream.Stream<unknown, unknown>
  /** How long the sink takes to write so many records. */
  readonly writing?: (records: number) => number
  /** How long it takes to prepare each commit. */
  readonly preparing?: (commit: number) => number
  readonly every?: number
}

/** On the simulator's clock: when each commit came, and how many records were written. */
const run = ({ every = 1000, preparing, stream, writing }: Case, workers: number, checkpointed: boolean) => {
  const seen = { commits: [0], records: 0 }
  const sink = Sink.make({
    name: "timed",
    state: Schema.Int,
    open: () =>
      Effect.succeed({
        write: ({ length }: ReadonlyArray<unknown>) => (seen.records += length, Effect.sleep(writing?.(length) ?? 0)),
        prepare: Effect.suspend(() =>
          Effect.as(preparing ? Effect.sleep(preparing(seen.commits.length)) : Effect.void, 0)
        ),
        commit: () => Effect.map(Clock.currentTimeMillis, (now) => void seen.commits.push(now)),
        finish: Effect.void
      })
  })
  const program = Stream.runInto(stream(workers), sink)
  return (checkpointed
    ? Effect.provide(program, Checkpoint.layer(Checkpoint.memoryStore(), { every }))
    : program)
    .pipe(
      Effect.provide(workers === 1 ? containers.array : containers.columnar),
      Testing.simulate({ seed: workers, workers, batchSize: 2048, maxSteps: 1e7 }),
      Effect.as(seen),
      Effect.runPromise
    )
}

const cases: Record<string, Case> = {
  "a tap of 1 ms": { stream: (workers) => taking(from(3000 * workers), 1) },
  "a tap of 1 ms after a source of large chunks": {
    stream: () => taking(Stream.fromSource(Source.fromIterable(rows(4000), { schema: Row }), { eventTime: "at" }), 1)
  },
  "a tap of 100 ms, after two exchanges that lead to one worker": {
    stream: () => taking(from(60).pipe(Stream.exchange("at"), Stream.exchange(() => 7)), 100)
  },
  "a tap of 100 ms, 100 at a time": { stream: (workers) => taking(from(3500 * workers), 100, 100) },
  "a tap after a flatMap": { stream: (workers) => taking(Stream.flatMap(from(25 * workers), () => rows(20)), 10) },
  "a tap after a window": {
    stream: () =>
      taking(
        Window.tumbling(Stream.fromIterable(rows(6000).values(), { schema: Row, time: ({ at }) => at }), 100, {
          time: "at",
          aggregate: { n: Aggregate.count }
        }),
        100
      )
  },
  "a slow branch beside a fast one": {
    stream: (workers) => Stream.concat(taking(from(50 * workers), 100), from(50_000))
  },
  "a sink of 1 ms a record": { stream: () => from(6000), writing: (records) => records }
}

describe.each([1, 3])("on %i workers, with a checkpoint every second", (workers) => {
  it.each(Object.entries(cases))("%s neither starves them nor slows down", async (_, each) => {
    const [free, { commits, records }] = [await run(each, workers, false), await run(each, workers, true)]
    const gaps = commits.slice(1).map((time, i) => time - commits[i])
    expect(records).toBe(free.records)
    expect(gaps.length).toBeGreaterThan(2)
    expect(Math.max(...gaps)).toBeLessThan(1700)
    expect(commits.at(-1)).toBeLessThan(1.15 * free.commits[1])
  })

  it.each([[50, 1.2], [2000, 2]])(
    "a sink that takes %i ms for any write slows down less than %f times",
    async (millis, most) => {
      const each = { stream: () => from(150_000), writing: () => millis }
      const [free, checked] = [await run(each, workers, false), await run(each, workers, true)]
      expect(checked.commits.at(-1)).toBeLessThan(most * free.commits[1])
    }
  )
})

it("does not take a disk that is slow to store checkpoints for a slow dataflow", async () => {
  const preparing = (commit: number) => [200, 900, 300][commit % 3]
  const { commits, records } = await run({ stream: () => from(5000), writing: () => 1, preparing, every: 1 }, 1, true)
  expect(records).toBe(5000)
  expect(commits.length).toBeLessThan(15)
})

it("resumes in the middle of a chunk, though the source then cuts its chunks elsewhere", async () => {
  const all = rows(120)
  let resumed = 0
  for (let seed = 0; seed < 11; seed++) {
    const rng = random(seed)
    const source = Source.make({
      name: "uneven",
      schema: Row,
      position: Schema.Int,
      partitions: Effect.succeed(["all"]),
      read: (_, { from = 0 }: { readonly from: number | undefined }) =>
        EffectStream.unfold(from, (start) => {
          const position = Math.min(all.length, start + rng.pick([1, 7, 100]))
          const records = all.slice(start, position)
          const chunk = seed % 2 === 0
            ? { records, position }
            : { columns: Columnar.fromRecords(Row, records), position }
          return Effect.succeed(
            start === position ? undefined : [chunk as Source.Chunk<Row, number>, position] as const
          )
        })
    })
    const { published, resumedMidway } = await throughCrashes(Stream.fromSource(source, { eventTime: "at" }), rng)
    expect(published, `seed ${seed}`).toEqual(all)
    resumed += resumedMidway
  }
  expect(resumed).toBeGreaterThan(8)
})
