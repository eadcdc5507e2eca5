import { Effect, Stream as EffectStream } from "effect"
import { Aggregate, Checkpoint, Stream, Window } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { generateCase, generateProgram } from "../operators/collection/programs.ts"
import { cases as joins } from "../operators/join/cases.ts"
import {
  expectedRows,
  generatePartitions,
  generateShape,
  sortOut,
  sourceOf,
  windowOf
} from "../operators/window/oracle.ts"
import { type Random, random } from "../support/random.ts"
import { events, multiset, programs, sources } from "./programs.ts"
import { makeDisk, silently, survives, throughCrashes } from "./support.ts"

type Case = (random: Random) => readonly [stream: Stream.Stream<unknown, unknown>, expected: ReadonlyArray<unknown>]

/** `SCALE=50` runs that many times more seeds. */
const scale = Number(process.env.SCALE ?? 1)

const check = async (seeds: number, generate: Case) => {
  let resumed = 0
  for (let seed = 0; seed < seeds * scale; seed++) {
    const rng = random(seed)
    const [stream, expected] = generate(rng)
    const { published, resumedMidway } = await throughCrashes(stream, rng)
    expect(multiset(published), `seed ${seed}`).toEqual(multiset(expected))
    resumed += resumedMidway
  }
  expect(resumed).toBeGreaterThan(2)
}

it.each(Object.keys(programs))("resumes %s on other workers and containers", (name) =>
  check(4, (rng) => {
    const input = events(rng, 70, 40)
    return [programs[name].build(rng.pick(Object.values(sources))(input)), programs[name].model(input)]
  }))

it("resumes windows of every kind, and finds the same records late", () =>
  check(24, (rng) => {
    const [shape, partitions, disorder] = [generateShape(rng), generatePartitions(rng, 12), rng.pick([0, 1, 4, 100])]
    const { late, onTime } = sortOut(partitions, disorder)
    const source = Stream.fromSource(sourceOf(partitions), { eventTime: "at", disorder })
    const rows = windowOf(source, shape, rng.pick([undefined, 1]))
    const finals = Stream.flatMap(rows, ({ final, ...row }): Array<unknown> => final === false ? [] : [row])
    return [Stream.concat(finals, Stream.map(source.late, (event): unknown => event)), [
      ...expectedRows(onTime, shape),
      ...late
    ]]
  }))

it("resumes joins and keyed operators", () =>
  check(16, (rng) => {
    const { expected, stream } = rng.pick(Object.values(joins))(rng, 24)
    return [stream, expected]
  }))

it("resumes collections, with their arrangements and loops", async () => {
  let resumed = 0
  for (let seed = 0; seed < 16 * scale; seed++) {
    const rng = random(seed)
    const { contents, description, expected, rows } = generateCase(rng, generateProgram(rng), seed % 4 === 3)
    const { published, resumedMidway } = await throughCrashes(Stream.withTime(rows), rng)
    const updates = published.map(({ record, time }) => ({ time, records: [record] }))
    expect(contents(updates), `seed ${seed}: ${description.program}`).toEqual(expected)
    resumed += resumedMidway
  }
  expect(resumed).toBeGreaterThan(2)
})

it("fires a window once after a crash, though its key never comes again", async () => {
  const chunks = [[{ at: 1, user: "once", value: 1 }], [{ at: 25, user: "other", value: 1 }]]
  const source = sourceOf([chunks])
  const reads: Array<number | undefined> = []
  const stream = Stream.fromSource(
    {
      ...source,
      read: (partition, options: { readonly from: number | undefined }) => {
        reads.push(options.from)
        const wait = ({ position }: { position: number }) => Effect.sleep(position === 2 ? "1 minute" : 0)
        return EffectStream.tap(source.read(partition, options), wait)
      }
    },
    { eventTime: "at" }
  ).pipe(Window.tumbling(10, { key: "user", aggregate: { count: Aggregate.count } }))
  const disk = makeDisk<unknown>()
  const attempt = (hazards: number, workers: number) => {
    disk.crashAfter(hazards)
    return survives(Stream.runInto(stream, disk.sink)).pipe(
      Effect.provide([Checkpoint.layer(disk.store), silently]),
      Testing.simulate({ seed: 0, workers }),
      Effect.runPromise
    )
  }
  expect([await attempt(6, 1), disk.published]).toEqual([false, []])
  expect([await attempt(Infinity, 3), reads]).toEqual([true, [undefined, 1]])
  expect(multiset(disk.published)).toEqual(multiset([
    { start: 0, end: 10, user: "once", count: 1 },
    { start: 20, end: 30, user: "other", count: 1 }
  ]))
})
