import { Effect, Fiber, Layer, Logger, Schema, Stream as EffectStream, Struct } from "effect"
import { Checkpoint, Sink, Source, Stream, Worker } from "effect-dataflow"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import { chmodSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs"
import { dirname } from "node:path"
import { constants, gunzipSync, gzipSync } from "node:zlib"
import { describe, expect, it } from "vitest"
import { lines, until } from "./live.ts"
import { failure, read, scratch, write } from "./support.ts"

const { file, path } = scratch()
const A = Schema.Struct({ a: Schema.Int })
type AnySink = Sink.Sink<typeof A.Type, Files.FileError>

const rows = (...values: Array<number>) => values.map((a) => ({ a }))

const formats = [
  ["out.json", (at: string) => Files.jsonSink(at, A), Files.json],
  ["out.parquet", (at: string) => Parquet.sink(at, A, { rowGroupRows: 1 }), Parquet.source],
  ["out.arrow", (at: string) => ArrowFiles.sink(at, A, { batchRows: 1 }), ArrowFiles.source],
  ["out.csv.gz", (at: string) => Files.csvSink(at, A), Files.csv],
  ["out.csv", (at: string) => Files.csvSink(at, A, { atomic: true }), Files.csv],
  ["out.ndjson", (at: string) => Files.ndjsonSink(at, A, { atomic: true }), Files.ndjson]
] as const

/** Commits a batch, writes one record more, and stops there unless it is to finish. */
const attempt = (sink: AnySink, options: Sink.OpenOptions<unknown>, batch: Array<typeof A.Type>, finish = false) =>
  Effect.runPromise(Effect.scoped(Effect.gen(function*() {
    const writer = yield* sink.open(options)
    if (options.from !== undefined) yield* writer.commit(options.from)
    yield* writer.write(batch)
    const state = yield* writer.prepare
    yield* writer.commit(state)
    yield* finish ? writer.finish : writer.write(rows(-1))
    return state
  })))

describe.each(formats)("%s", (name, sink, source) => {
  it("keeps the last good output until a run ends well, and leaves nothing beside it", async () => {
    const at = `${path()}/${name}`
    await attempt(sink(at), { from: undefined, checkpointed: false }, rows(9))
    expect(readdirSync(dirname(at))).toEqual([])
    await write(sink(at), rows(1, 2))
    const good = readFileSync(at)

    await attempt(sink(at), { from: undefined, checkpointed: false }, rows(3))
    expect([readdirSync(dirname(at)), readFileSync(at)]).toEqual([[name], good])
    const first = await attempt(sink(at), { from: undefined, checkpointed: true }, rows(3))
    const second = await attempt(sink(at), { from: first, checkpointed: true }, rows(4))
    expect(readFileSync(at)).toEqual(good)

    const last = await attempt(sink(at), { from: second, checkpointed: true }, rows(5), true)
    // A run that starts again after its end, or from before it, is as harmless as any other.
    await attempt(sink(at), { from: second, checkpointed: true }, rows(5))
    expect((await read(source(at, A))).records).toEqual(rows(3, 4, 5))
    await attempt(sink(at), { from: last, checkpointed: true }, [], true)
    expect([readdirSync(dirname(at)), (await read(source(at, A))).records]).toEqual([[name], rows(3, 4, 5)])
  })
})

it.each([false, true])("keeps the old file through a failed run, with checkpoints: %s", async (checkpointed) => {
  const out = file("[]\n", `failed-${checkpointed}.json`)
  const copy = (from: string) =>
    Stream.runInto(Stream.fromSource(Files.json(from, A)), Files.jsonSink(out, A)).pipe(
      Effect.provide(checkpointed ? Checkpoint.layer(Checkpoint.memoryStore()) : Layer.empty),
      Effect.runPromise
    )
  await expect(copy(file(`[${`{"a":1},`.repeat(20_000)}{"a":"x"}]`))).rejects.toMatchObject({ _tag: "RowError" })
  expect(await failure(copy(out))).toMatch(/both an input and the output/)
  expect(readFileSync(out, "utf8")).toBe("[]\n")
})

it("resumes with the option changed, either way", async () => {
  const at = path("changed.csv.gz")
  let from: unknown
  for (const [a, atomic] of [false, true, false].entries()) {
    from = await attempt(Files.csvSink(at, A, { atomic }), { from, checkpointed: true }, rows(a))
    expect((await read(Files.csv(at, A))).records).toEqual(a < 2 ? rows(0) : rows(0, 1, 2))
  }
})

it("writes through links, keeps permissions, and refuses a directory", async () => {
  mkdirSync(path("real"))
  const [link, target] = [path("link.json"), path("real/target.json")]
  symlinkSync("real/target.json", link)
  await write(Files.jsonSink(link, A), rows(1))
  chmodSync(target, 0o660)
  await attempt(Files.jsonSink(link, A), { from: undefined, checkpointed: true }, rows(2), true)
  expect([lstatSync(link).isSymbolicLink(), statSync(target).mode & 0o777]).toEqual([true, 0o660])
  expect((await read(Files.json(target, A))).records).toEqual(rows(2))
  expect(await failure(write(Files.jsonSink(path("real"), A), rows(1)))).toBe("System: a directory, not a file")
})

describe.each([false, true])("a compressed output of a run that does not end, with checkpoints: %s", (checkpointed) => {
  const textOf = (at: string) => String(gunzipSync(readFileSync(at)))
  const layer = (store = path()) =>
    Layer.merge(Logger.layer([]), checkpointed ? CheckpointDirectory.layer(store, { every: 10 }) : Layer.empty)

  /** Gives the next number at each start, and then does as `rest` does. */
  const counter = (rest: EffectStream.Stream<never, string>, endless?: boolean) =>
    Source.make<typeof A.Type, number, string>({
      name: "counter",
      schema: A,
      position: Schema.Int,
      endless,
      partitions: Effect.succeed(["only"]),
      read: (_, { from = 0 }) =>
        EffectStream.concat(EffectStream.succeed({ records: rows(from + 1), position: from + 1 }), rest)
    })

  /** Interrupts a run once its sink has had a record. */
  const interrupt = async (source: Source.Source<typeof A.Type, unknown>, sink: AnySink, services = layer()) => {
    let written = false
    const open: AnySink["open"] = (options) =>
      Effect.map(sink.open(options), (writer) => ({
        ...writer,
        writeColumns: (columns) => Effect.map(writer.writeColumns!(columns), () => void (written = true)),
        write: (records) => Effect.map(writer.write(records), () => void (written = true))
      }))
    const fiber = Effect.runFork(Effect.provide(Stream.runInto(Stream.fromSource(source), { ...sink, open }), services))
    await until(() => written || fiber.pollUnsafe() !== undefined)
    await Effect.runPromise(Fiber.interrupt(fiber))
  }
  const old = () => file(gzipSync(lines(9)), `${Math.random()}.gz`)

  it("is kept when the run is interrupted, and resumed", async () => {
    const [at, store] = [old(), path()]
    await interrupt(counter(EffectStream.never), Files.ndjsonSink(at, A), layer(store))
    expect(textOf(at)).toBe(lines(1))
    await interrupt(counter(EffectStream.never), Files.ndjsonSink(at, A), layer(store))
    expect(textOf(at)).toBe(checkpointed ? lines(1, 2) : lines(1))
  })

  it.for(["interrupted", "failed"])("is kept from every worker, unless the run has failed: %s", async (end) => {
    const [parts, folder] = [[old(), old()], path()]
    let written = 0
    const counted = (sink: AnySink): AnySink =>
      Sink.perWorker(sink.name, (part, parts) => ({
        ...sink,
        open: (options) =>
          Effect.map(sink.part!(part, parts).open(options), (writer) => ({
            ...Struct.omit(writer, ["writeColumns"]),
            write: (records) => Effect.map(writer.write(records), () => void (written += records.length))
          }))
      }))
    const allWritten = Effect.promise(() => until(() => written === 4))
    const rest = EffectStream.fromEffect(Effect.andThen(allWritten, end === "failed" ? Effect.fail("") : Effect.never))
    const both = Stream.broadcast(Stream.fromSource(counter(rest)))
    const fiber = Stream.concat(
      Stream.writeTo(both, counted(Sink.perWorker("parts", (part) => Files.ndjsonSink(parts[part], A)))),
      Stream.writeTo(both, counted(Files.ndjsonFolderSink(folder, A, { compression: "gzip" })))
    ).pipe(Stream.runDrain, Effect.provide([layer(), Worker.layerFibers(2)]), Effect.runFork)
    await Effect.runPromise(Effect.andThen(allWritten, end === "failed" ? Fiber.await(fiber) : Fiber.interrupt(fiber)))
    const visible = readdirSync(folder).filter((name) => !name.startsWith(".")).map((name) => `${folder}/${name}`)
    expect([...parts, ...visible].map(textOf)).toEqual((end === "failed" ? [9, 9] : [1, 1, 1, 1]).map((a) => lines(a)))
  })

  it("is dropped if the run fails, was meant to end, or is atomic by choice", async () => {
    const at = old()
    const failing = counter(EffectStream.fromEffect(Effect.delay(Effect.fail("broken"), 30)))
    const run = Stream.runInto(Stream.fromSource(failing), Files.ndjsonSink(at, A))
    expect(await Effect.runPromise(Effect.flip(Effect.provide(run, layer())))).toBe("broken")
    await interrupt(counter(EffectStream.never, false), Files.ndjsonSink(at, A))
    await interrupt(counter(EffectStream.never), Files.ndjsonSink(at, A, { atomic: true }))
    expect(textOf(at)).toBe(lines(9))
  })

  it("grows in place while a source is followed", async () => {
    const [at, count] = [old(), checkpointed ? 1 : 40_000]
    const followed = Files.ndjson(file(lines(1).repeat(count)), A, { follow: true })
    const run = Stream.runInto(Stream.fromSource(followed), Files.ndjsonSink(at, A))
    const fiber = Effect.runFork(Effect.provide(run, layer()))
    const soFar = () => String(gunzipSync(readFileSync(at), { finishFlush: constants.Z_SYNC_FLUSH }))
    await until(() => soFar().startsWith(lines(1)))
      .finally(() => Effect.runPromise(Fiber.interrupt(fiber)))
    expect(lines(1).repeat(count).startsWith(textOf(at))).toBe(true)
  })
})

it("tells a sink whether the run's sources end", async () => {
  const told = (source: Source.Source<typeof A.Type, unknown>) =>
    Stream.runInto(Stream.fromSource(source), {
      name: "curious",
      state: undefined,
      open: ({ endless }) => Effect.fail(endless)
    }).pipe(Effect.flip, Effect.runPromise)
  const finite = Files.ndjson(file(lines(1)), A)
  const merged = [finite, Files.ndjson("-", A), { ...finite, endless: true }, Files.ndjson(path(), A, { watch: true })]
    .map((other) => Source.merge([finite, other]))
  expect(await Promise.all(merged.map(told))).toEqual([false, undefined, true, true])
})
