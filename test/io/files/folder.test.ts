import { Effect, Schema } from "effect"
import { Checkpoint, Dataflow, type Source, Stream, Worker } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import { TestClock } from "effect/testing"
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { crash, silently, survives } from "../../driver/support.ts"
import { random } from "../../support/random.ts"
import { failure, fixture, read, scratch, write } from "./support.ts"

const { path } = scratch()
const Row = Schema.Struct({ n: Schema.Int, text: Schema.String })
const row = (n: number) => ({ n, text: `row, ${n}` })
const visible = (folder: string) => readdirSync(folder).filter((name) => !name.startsWith(".")).sort()
const numbersIn = async (
  folder: string,
  source: (paths: Array<string>, schema: typeof Row) => Source.Source<typeof Row.Type, Files.FileError>
) =>
  (await read(source(visible(folder).map((name) => join(folder, name)), Row))).records
    .map(({ n }) => n).sort((a, b) => a - b)

const formats = {
  parquet: [(folder: string) => Parquet.folderSink(folder, Row, { rollBytes: 300, rowGroupRows: 4 }), Parquet.source],
  csv: [(folder: string) => Files.csvFolderSink(folder, Row, { rollBytes: 100 }), Files.csv],
  gzip: [(folder: string) => Files.ndjsonFolderSink(folder, Row, { rollBytes: 150, compression: "gzip" }), Files.ndjson]
} as const

it.each(Object.entries(formats))("shows whole %s files only, with each record once", async (name, [sink, source]) => {
  const [rng, folder] = [random(name.length + Number(process.env.SINK_SEED ?? 0)), path()]
  const rows = Dataflow.input({ schema: Row })
  const flow = Dataflow.make({
    inputs: { rows },
    sinks: { out: Stream.writeTo(Stream.exchange(rows, "n"), sink(folder)) }
  })
  const store = Checkpoint.memoryStore()
  // The crash falls between the storing of a checkpoint and its commit, or else just before.
  let fuse = "none"
  const crashing: Checkpoint.Store = {
    ...store,
    acquire: Effect.map(store.acquire, (lease) => ({
      ...lease,
      write: (id, bytes) =>
        fuse === "none" ? lease.write(id, bytes) : Effect.andThen(
          fuse === "after" ? lease.write(id, bytes) : Effect.void,
          Effect.fail(crash as never)
        )
    }))
  }
  let [written, seen] = [0, [] as Array<number>]
  for (const [life, workers] of [3, 1, 2, 4, 2].entries()) {
    fuse = "none"
    await survives(Effect.gen(function*() {
      const app = yield* Dataflow.start(flow)
      for (let round = 0; round < 2; round++) {
        yield* app.write({ rows: Array.from({ length: 5 + rng.below(12) }, () => row(written++)) })
        if (round === 1 && life < 4) fuse = life % 2 === 0 ? "before" : "after"
        yield* app.checkpoint
      }
      yield* Effect.andThen(app.inputs.rows.close, app.await)
    })).pipe(
      Effect.scoped,
      Effect.provide([Checkpoint.layer(crashing, { stopTimeout: 0 }), Worker.layerFibers(workers), silently]),
      Effect.runPromise
    )
    const now = await numbersIn(folder, source)
    expect([new Set(now).size, now]).toEqual([now.length, expect.arrayContaining(seen)])
    seen = now
  }
  expect(seen).toEqual(Array.from({ length: written }, (_, n) => n))
  expect(visible(folder).length).toBeGreaterThan(4)
  await Dataflow.start(flow).pipe(
    Effect.flatMap((app) => app.await),
    Effect.scoped,
    Effect.provide([Checkpoint.layer(store), silently]),
    Effect.runPromise
  )
  expect([readdirSync(folder).sort(), await numbersIn(folder, source)]).toEqual([visible(folder), seen])
})

it("completes a file by time, with or without checkpoints, and when its run stops", async () => {
  for (const checkpointed of [false, true]) {
    const folder = path()
    await Effect.gen(function*() {
      const sink = Files.csvFolderSink(folder, Row, { rollEvery: "1 hour" })
      const writer = yield* sink.open({ from: undefined, checkpointed })
      const after = (minutes: number) =>
        Effect.gen(function*() {
          yield* TestClock.adjust(`${minutes} minutes`)
          // An empty step waits for what the timer has begun.
          yield* checkpointed ? Effect.flatMap(writer.prepare, writer.commit) : writer.commit(undefined)
          return visible(folder)
        })
      yield* Effect.andThen(after(30), writer.write([row(1)]))
      expect(yield* after(59)).toEqual([])
      expect(yield* after(1)).toEqual(["part-000-000000.csv"])
      expect(yield* after(120)).toHaveLength(1)
    }).pipe(Effect.scoped, Effect.provide(TestClock.layer()), Effect.runPromise)
  }
  const [folder, rows] = [path(), Dataflow.input({ schema: Row })]
  const flow = Dataflow.make({
    inputs: { rows },
    sinks: { out: Stream.writeTo(rows, Files.csvFolderSink(folder, Row)) }
  })
  await Effect.flatMap(Dataflow.start(flow), (app) => app.write({ rows: [row(1)] })).pipe(
    Effect.scoped,
    Effect.provide(Checkpoint.layer(Checkpoint.memoryStore())),
    Effect.runPromise
  )
  expect(await numbersIn(folder, Files.csv)).toEqual([1])
})

it("refuses another run's files and bad options, and leaves other files alone", async () => {
  const folder = path()
  await write(Files.csvFolderSink(folder, Row), [])
  writeFileSync(join(folder, "notes.txt"), "mine")
  await write(Files.csvFolderSink(folder, Row), [row(1)])
  expect(await failure(write(Files.csvFolderSink(folder, Row), [row(2)])))
    .toBe("Invalid: the folder has part-000-000000.csv from another run; empty it, or write to another")
  expect(readdirSync(folder).map((name) => readFileSync(join(folder, name), "utf8")))
    .toEqual(["mine", `n,text\n1,"row, 1"\n`])
  expect(await failure(write(Files.csvFolderSink(path(), Row, { rollBytes: 0 })))).toMatch(/^Invalid: the rollBytes/)
  expect(await failure(write(Files.csvFolderSink(path(), Row, { rollEvery: 0 })))).toMatch(/^Invalid: the rollEvery/)
  expect(await failure(write(Files.csvFolderSink(path(), Row, { compression: "zstd" as never }))))
    .toBe(`Invalid: the compression option must be "gzip", not "zstd"`)
})

it("resumes from version 1 of its state, unless the open file has changed", async () => {
  const from = JSON.parse(readFileSync(fixture("folder-v1.json"), "utf8"))
  const resume = (change: (file: string) => void) => {
    const folder = path()
    cpSync(fixture("folder-v1"), folder, { recursive: true })
    change(join(folder, ".part-000-000001.csv.pending"))
    return Effect.gen(function*() {
      const writer = yield* Files.csvFolderSink(folder, Row).open({ from, checkpointed: true })
      yield* Effect.all([writer.commit(from), writer.write([row(3)]), writer.finish])
    }).pipe(Effect.scoped, Effect.runPromise).then(() => numbersIn(folder, Files.csv))
  }
  expect(await resume(() => {})).toEqual([1, 2, 3])
  expect(await failure(resume((file) => rmSync(file)))).toMatch(/^Changed: the file has been removed/)
  expect(await failure(resume((file) => writeFileSync(file, "x".repeat(99))))).toMatch(/^Changed: the file has changed/)
})
