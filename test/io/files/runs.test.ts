import { Effect, Layer, Schema } from "effect"
import { type Source, Stream } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import { readFileSync } from "node:fs"
import { relative } from "node:path"
import { describe, expect, it } from "vitest"
import { failure, read, scratch, write } from "./support.ts"

const { file, path } = scratch()
const A = Schema.Struct({ a: Schema.Int })

describe.each([false, true])("a sink's old file, with checkpoints: %s", (checkpointed) => {
  const old = `{"a":1}\n{"a":2}\n`
  const copy = (from: string, to: string) =>
    Stream.runInto(Stream.fromSource(Files.ndjson(from, A)), Files.ndjsonSink(to, A)).pipe(
      Effect.provide(checkpointed ? CheckpointDirectory.layer(path(), { every: 1000 }) : Layer.empty),
      Effect.runPromise
    )

  it("is kept if it is also the input, or if the input is missing", async () => {
    const out = file(old)
    expect(await failure(copy(relative(".", out), out))).toMatch(/^Invalid: .*both an input and the output/)
    expect(await failure(copy(path(), out))).toBe("NotFound: no such file")
    expect(readFileSync(out, "utf8")).toBe(old)
    expect((await read(Files.ndjson(out, A))).records).toHaveLength(2)
  })

  it.each(["", `{"a":3}\n`])("is replaced whole by %j", async (text) => {
    const out = file(old)
    await copy(file(text), out)
    expect(readFileSync(out, "utf8")).toBe(text)
  })
})

it("reads a file once, however its path is spelled", async () => {
  const csv = file("a\n1\n", "once.csv")
  expect((await read(Files.csv([path("once*"), relative(".", csv)], A))).records).toEqual([{ a: 1 }])
})

it("names the file and line of a row that has no event time", async () => {
  const Timed = Schema.Struct({ at: Schema.NullOr(Schema.Number), a: Schema.Int })
  const places = async (source: Source.Source<typeof Timed.Type, Files.FileError>) =>
    (await Effect.runPromise(Stream.runCollect(Stream.fromSource(source, { eventTime: "at" }).rejected)))
      .map(({ line, source }) => [source, line])
  const csv = file("Title\nat,a\n1,1\n\n2,x\n,3\n")
  expect(await places(Files.csv(csv, Timed))).toEqual([[csv, 5], [csv, 6]])
  const parquet = path()
  await write(Parquet.sink(parquet, Timed, { rowGroupRows: 2 }), [1, 2, 3, null].map((at) => ({ at, a: 0 })))
  expect(await places(Parquet.source(parquet, Timed))).toEqual([[parquet, 4]])
})
