import { Effect, Schema } from "effect"
import { Stream } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import { execFileSync, spawnSync } from "node:child_process"
import { writeFile } from "node:fs/promises"
import { gzipSync } from "node:zlib"
import { expect, it } from "vitest"
import { everywhere } from "../../support/deployments.ts"
import { fixture, read, scratch } from "./support.ts"

const { file, path } = scratch()
const A = Schema.Struct({ a: Schema.Int })
const input = `{"a":1}\n{"a":2iii}\n{"a":3}\n`

it("diverts a bad line and reads the rest, or else fails with it", () => {
  const at = file(input)
  return everywhere(() =>
    Effect.gen(function*() {
      const rows = Stream.fromSource(Files.ndjson(at, A))
      const both = Stream.concat(
        Stream.map(rows, ({ a }) => `a is ${a}`),
        Stream.map(rows.rejected, ({ line }) => `line ${line}`)
      )
      expect([...yield* Stream.runCollect(both)].sort()).toEqual(["a is 1", "a is 3", "line 2"])
      expect((yield* Effect.flip(Stream.runCollect(rows))).message).toContain(`${at}:2: not valid JSON`)
    })
  )
})

it("copies Parquet to CSV", () =>
  everywhere(() =>
    Effect.gen(function*() {
      const Row = Schema.Struct({ id: Schema.Int, kind: Schema.String, small: Schema.NullOr(Schema.Int) })
      const source = Parquet.source(fixture("snappy.parquet"), Row)
      yield* Stream.runInto(Stream.fromSource(source), Files.csvSink(path("copy.csv"), Row))
      const [copy, original] = yield* Effect.promise(() =>
        Promise.all([read(Files.csv(path("copy.csv"), Row)), read(source)])
      )
      expect(copy.records.toSorted((x, y) => x.id - y.id)).toEqual(original.records)
    })
  ))

it("pipes standard input to standard output", () => {
  const program = `
    import { Effect, Schema } from "effect"
    import { Stream } from "./src/index.ts"
    import * as Files from "./src/node/Files.ts"
    const A = Schema.Struct({ a: Schema.Int })
    await Effect.runPromise(Stream.runInto(Stream.fromSource(Files.csv("-", A)), Files.ndjsonSink("-", A)))`
  const run = spawnSync(process.execPath, ["--import", "tsx", "--input-type=module", "-e", program], {
    input: gzipSync("a\n1\n3\n"),
    encoding: "utf8"
  })
  expect([run.stdout, run.status], run.stderr).toEqual([`{"a":1}\n{"a":3}\n`, 0])
})

it("reads a named pipe", async () => {
  execFileSync("mkfifo", [path("pipe")])
  const [{ records }] = await Promise.all([read(Files.ndjson(path("pipe"), A)), writeFile(path("pipe"), input)])
  expect(records).toEqual([{ a: 1 }, { a: 3 }])
})
