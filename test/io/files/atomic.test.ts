import { Effect, Layer, Schema } from "effect"
import { Checkpoint, type Sink, Stream } from "effect-dataflow"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import { chmodSync, lstatSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs"
import { dirname } from "node:path"
import { describe, expect, it } from "vitest"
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
