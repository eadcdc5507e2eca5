import { Effect, Fiber, Logger, Option, Schema } from "effect"
import { Aggregate, type Sink, Source, Stream, Window } from "effect-dataflow"
import * as ArrowFiles from "effect-dataflow/node/ArrowFiles"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import * as Fs from "node:fs"
import { describe, it } from "vitest"
import { A, compress, lines, range, running, until } from "./live.ts"
import { failure, read, scratch, write } from "./support.ts"

const { path } = scratch()
const options = { watch: true, settle: 40 }

const folderOf = (files: Record<string, string> = {}) => {
  const folder = path()
  Fs.mkdirSync(folder)
  for (const [name, content] of Object.entries(files)) Fs.writeFileSync(`${folder}/${name}`, content)
  return folder
}

const sorted = (records: ReadonlyArray<typeof A.Type>) => records.map(({ a }) => a).sort((x, y) => x - y)

type Format = [
  name: string,
  sink: <R>(path: string, schema: Schema.Codec<R, unknown>) => Sink.Sink<R, Files.FileError>,
  source: <R>(path: string, schema: Schema.Codec<R, unknown>, options?: object) => Source.Source<R, Files.FileError>
]
const formats: Array<Format> = [
  ["csv", Files.csvSink, Files.csv],
  ["ndjson", Files.ndjsonSink, Files.ndjson],
  ["ndjson.gz", Files.ndjsonSink, Files.ndjson],
  ["json", Files.jsonSink, Files.json],
  ["parquet", Parquet.sink, Parquet.source],
  ["arrow", ArrowFiles.sink, ArrowFiles.source]
]

/** Runs into a file under checkpoints, until that has `count` rows. */
const resume = async (stream: Stream.Stream<typeof A.Type, unknown>, state: string, count: number) => {
  const rows = () => Fs.existsSync(`${state}.out`) ? Fs.readFileSync(`${state}.out`, "utf8").match(/\d+/g) ?? [] : []
  const fiber = Stream.runInto(stream, Files.ndjsonSink(`${state}.out`, A)).pipe(
    Effect.provide([CheckpointDirectory.layer(state, { every: 10 }), Logger.layer([])]),
    Effect.runFork
  )
  await until(() => rows().length >= count || fiber.pollUnsafe() !== undefined, rows)
  if (fiber.pollUnsafe() !== undefined) await Effect.runPromise(Fiber.join(fiber))
  await Effect.runPromise(Fiber.interrupt(fiber))
  return rows().map(Number).sort((x, y) => x - y)
}

describe.concurrent("watching", () => {
  it.for(formats)(
    "takes up %s files, and waits for one that is half written",
    async ([name, sink, source], { expect }) => {
      const [folder, made] = [folderOf(), folderOf()]
      for (const a of [1, 2, 3]) await write(sink(`${made}/${a}.${name}`, A), [{ a }, { a: a + 10 }])
      const run = running(source(`${folder}/*.${name}`, A, { watch: true, settle: "30 seconds" }))
      const slow = Fs.readFileSync(`${made}/1.${name}`)
      Fs.writeFileSync(`${folder}/1.${name}`, slow.subarray(0, -2))
      Fs.renameSync(`${made}/2.${name}`, `${folder}/2.${name}`)
      await until(() => sorted(run.records).includes(12) || run.error !== undefined)
      Fs.appendFileSync(`${folder}/1.${name}`, slow.subarray(-2))
      Fs.renameSync(`${made}/3.${name}`, `${folder}/3.${name}`)
      await run.has(6).finally(run.stop)
      expect([sorted(run.records), run.notes, run.error]).toEqual([[1, 2, 3, 11, 12, 13], [], undefined])
    }
  )

  it("reads equal files each, renamed and compressed ones once, and grown ones on", async ({ expect }) => {
    const folder = folderOf({ "a.log": lines(1), "b.log": lines(1), "c.log": `{"a":2}`, "empty.log": "" })
    const run = running(Files.ndjson(`${folder}/*`, A, options))
    await run.has(3)
    Fs.renameSync(`${folder}/a.log`, `${folder}/z.log`)
    compress(`${folder}/b.log`, `${folder}/b.log.1.gz`)
    Fs.writeFileSync(`${folder}/a.log`, lines(3))
    Fs.appendFileSync(`${folder}/z.log`, lines(4))
    await run.has(5)
    Fs.writeFileSync(`${folder}/empty.log`, lines(5))
    await until(() => sorted(run.records).includes(5)).finally(run.stop)
    expect([sorted(run.records), run.notes]).toEqual([[1, 1, 2, 3, 4, 5], []])
  })

  it("refuses by name a file that is rewritten, and one that stays incomplete", async ({ expect }) => {
    const folder = folderOf({ "a.csv": "a\n1\n", "b.parquet": "PAR1" })
    const [text, parquet] = [
      running(Files.csv(`${folder}/*.csv`, A, options)),
      running(Parquet.source(`${folder}/*.parquet`, A, options))
    ]
    await text.has(1)
    Fs.writeFileSync(`${folder}/a.csv`, "a\n22\n")
    await until(() => text.error !== undefined && parquet.error !== undefined)
    expect(text.error).toContain("a.csv: the file was rewritten")
    expect(parquet.error).toContain("b.parquet: not valid Parquet")
  })

  it.for([false, true])(
    "lets time pass a finished file, which may then go (follow: %s)",
    async (follow, { expect }) => {
      const [folder, state] = [folderOf({ "day-2001-01-01.log": lines(1, 2) }), path()]
      const source = Files.ndjson(`${folder}/*.log`, A, { ...options, follow })
      const counts = Stream.fromSource(source, { eventTime: "a" }).pipe(
        Window.tumbling(10, { aggregate: { count: Aggregate.count } }),
        Stream.map(({ count, start }) => ({ a: start + count }), { schema: A })
      )
      Fs.writeFileSync(`${folder}/day-2001-01-02.log`, lines(11, 12, 13, 21))
      expect(await resume(counts, state, 2)).toEqual([2, 13])
      Fs.rmSync(`${folder}/day-2001-01-01.log`)
      Fs.writeFileSync(`${folder}/day-2001-01-03.log`, lines(31))
      expect(await resume(counts, state, 3)).toEqual([2, 13, 21])
    }
  )

  it("keeps time for more files than it opens at once, whatever their order", async ({ expect }) => {
    const folder = folderOf(Object.fromEntries(range(0, 70).map((i) => [`${i}.log`, lines(1000 - 10 * i)])))
    const counts = Stream.fromSource(Files.ndjson(`${folder}/*`, A, options), { eventTime: "a" }).pipe(
      Window.tumbling(1000, { aggregate: { a: Aggregate.count } }),
      Stream.map(({ a }) => ({ a }), { schema: A })
    )
    expect(await resume(counts, path(), 1)).toEqual([69])
  })

  it("reads on a finished file and a followed one, which both grew while it was down", async ({ expect }) => {
    const [folder, state] = [folderOf({ done: lines(1), live: lines(2) }), path()]
    const both = Stream.fromSource(
      Source.merge([Files.ndjson(`${folder}/done`, A), Files.ndjson(`${folder}/live`, A, { follow: true })])
    )
    expect(await resume(both, state, 2)).toEqual([1, 2])
    Fs.appendFileSync(`${folder}/done`, lines(3))
    Fs.appendFileSync(`${folder}/live`, lines(4))
    expect(await resume(both, state, 4)).toEqual([1, 2, 3, 4])
    Fs.writeFileSync(`${folder}/done`, lines(7, 8))
    expect(await failure(resume(both, state, 5))).toMatch(/^Changed/)
  })
})

describe.concurrent("folders named key=value", () => {
  const Row = Schema.Struct({
    a: Schema.Int,
    year: Schema.Int,
    cityName: Schema.String,
    on: Schema.Date,
    rate: Schema.Option(Schema.Number)
  })
  const Event = Schema.TaggedUnion({
    Sale: { a: Schema.Int, year: Schema.Int },
    Visit: { b: Schema.optionalKey(Schema.Int) }
  })

  it.for(formats)("are fields of %s files that lack them", async ([name, sink, source], { expect }) => {
    const folder = `${folderOf()}/year=1/a=0/year=2001/on=2001-01-31`
    await write(sink(`${folder}/city_name=S%C3%A3o%2F100%/rate=1.250/x=1.${name}`, A), [{ a: 1 }])
    await write(sink(`${folder}/city_name=007/rate=__HIVE_DEFAULT_PARTITION__/0.${name}`, A), [{ a: 2 }])
    await write(sink(`${folder}/city_name=x/rate=high/0.${name}`, A), [{ a: 3 }])
    const shared = { year: 2001, on: new Date("2001-01-31") }
    expect(await read(source(`${folder}/**/*.${name}`, Row))).toEqual({
      records: [
        { ...shared, a: 2, cityName: "007", rate: Option.none() },
        { ...shared, a: 1, cityName: "São/100%", rate: Option.some(1.25) }
      ],
      rejected: [expect.stringContaining(`rate: expected a number, found "high", in the name of a folder`)]
    })
    const tagged = `${folder}/_tag=Sale/0.${name}`
    await write(sink(tagged, A), [{ a: 4 }])
    expect(await read(source(tagged, Event))).toEqual({ records: [{ _tag: "Sale", a: 4, year: 2001 }], rejected: [] })
  })

  it("are fields of log lines", async ({ expect }) => {
    const folder = `${folderOf()}/host=web1`
    Fs.mkdirSync(folder)
    Fs.writeFileSync(`${folder}/log`, "took 5\n")
    const source = Files.lines(`${folder}/log`, Schema.Struct({ ...A.fields, host: Schema.String }), {
      pattern: /(?<a>\d+)/
    })
    expect((await read(source)).records).toEqual([{ a: 5, host: "web1" }])
  })
})
