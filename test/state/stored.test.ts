/** Checkpoints that a release wrote must resume for good. If a test here fails, change the code and not the fixture. */
import { Effect, Schema } from "effect"
import { Checkpoint, Source, Stream, Worker } from "effect-dataflow"
import { decode } from "effect-dataflow/internal/state/manifest"
import { describeShape, shapeOf } from "effect-dataflow/internal/value/shape"
import { storedReaderOf } from "effect-dataflow/internal/value/stored"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Files from "effect-dataflow/node/Files"
import * as Nats from "effect-dataflow/node/Nats"
import * as Parquet from "effect-dataflow/node/Parquet"
import * as Postgres from "effect-dataflow/Postgres"
import * as Testing from "effect-dataflow/Testing"
import { copyFileSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { basename, join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { contents, silently } from "../driver/support.ts"
import { containers } from "../support/deployments.ts"
import { folder, folders, inputs, listSink, middle, programs } from "./stored.ts"

const names = readdirSync(folder).map((file) => basename(file, ".bin"))

const stored = ([1, 2] as const).flatMap((version) =>
  readdirSync(folders[version]).map((file) => [basename(file, ".bin"), version] as const)
)

it("has a checkpoint of each program in the present version", () => {
  expect(stored.filter(([, version]) => version === 2).map(([name]) => name).sort()).toEqual(
    Object.keys(programs).sort()
  )
})

it.each(stored)(
  "resumes %s from version %i",
  async (name, version) => {
    const reads: Array<number> = []
    const outputs: Array<ReadonlyArray<string>> = []
    const stream = programs[name](inputs(false, (from) => reads.push(from)))
    const run = Stream.runInto(stream, listSink((lines) => outputs.push(lines)))
    await Effect.runPromise(run)
    for (const [index, container] of Object.values(containers).entries()) {
      const directory = mkdtempSync(join(tmpdir(), "stored-"))
      onTestFinished(() => rmSync(directory, { recursive: true }))
      copyFileSync(join(folders[version], `${name}.bin`), join(directory, "checkpoint-000000001"))
      await Effect.runPromise(
        Effect.provide(run, [CheckpointDirectory.layer(directory), Worker.layerFibers(index + 1), container, silently])
      )
      expect(outputs[index + 1]).toEqual(outputs[0])
    }
    expect(reads.slice(1).filter((from) => from !== middle)).toEqual([])
  }
)

it.each(names)("checkpoints %s from version 1 as version 2, and resumes from that", async (name) => {
  const outputs: Array<ReadonlyArray<string>> = []
  const run = (recording: boolean) =>
    Stream.runInto(programs[name](inputs(recording)), listSink((lines) => outputs.push(lines)))
  const store = Checkpoint.memoryStore()
  const under = (workers: number, seconds: number, recording: boolean) =>
    Effect.timeoutOption(run(recording), 1000 * seconds).pipe(
      Effect.provide([
        Checkpoint.layer(store, { stopTimeout: 0, every: "1 second", keep: 1, segmentBytes: 512 }),
        silently
      ]),
      Testing.simulate({ seed: workers, workers, batchSize: 2 })
    )
  await Effect.runPromise(Effect.gen(function*() {
    yield* run(false)
    const fixture = readFileSync(join(folder, `${name}.bin`))
    yield* Effect.scoped(Effect.flatMap(store.acquire, (lease) => lease.write(1, fixture)))
    yield* under(3, 2.5, true)
    const [[id, bytes]] = yield* contents(store)
    expect(decode(bytes)).toMatchObject({ id, version: 2, finished: false })
    yield* under(2, Infinity, false)
  }))
  expect(outputs).toEqual([outputs[0], outputs[0]])
})

it("describes each position and sink state as version 1 did, but for a file's stamp, and reads those", () => {
  const Row = Schema.Struct({ a: Schema.Int })
  const schemas = {
    "Files.csv": Files.csv("a", Row).position,
    "Files.ndjson": Files.ndjson("a", Row).position,
    "Files.json": Files.json("a", Row).position,
    "Files.lines": Files.lines("a", Row, { pattern: /(?<a>.*)/ }).position,
    "Parquet.source": Parquet.source("a", Row).position,
    "ArrowFiles.source": ArrowFiles.source("a", Row).position,
    "Nats.source": Nats.source("a", Row).position,
    "Source.fromIterable": Source.fromIterable([], { schema: Row }).position,
    "Source.fromColumns": Source.fromColumns([], { schema: Row }).position,
    "Source.merge": Source.merge([Source.fromIterable([], { schema: Row }), Files.csv("a", Row)]).position,
    "Files.csvSink": Files.csvSink("a", Row).state,
    "Nats.sink": Nats.sink("a", Row).state,
    "Postgres.sink": Postgres.sink("a", Row).state
  }
  const released = JSON.parse(readFileSync(join(folder, "../shapes-v1.json"), "utf8"))
  const shapes = Object.entries(schemas)
    .map(([name, schema]) => [name, describeShape(shapeOf(schema)).replace(", stamp?: string", "")])
  expect(Object.fromEntries(shapes)).toEqual(released)
  const followed = {
    "Files.csv": Files.csv("a", Row, { follow: true }).position,
    "ArrowFiles.source": ArrowFiles.source("a", Row, { follow: true }).position,
    "Source.merge":
      Source.merge([Source.fromIterable([], { schema: Row }), Files.csv("a", Row, { follow: true })]).position
  }
  for (const [name, schema] of [...Object.entries(schemas), ...Object.entries(followed)]) {
    expect(storedReaderOf({ version: 1, shape: released[name] }, schema), name).toMatchObject({ drops: false })
  }
})
