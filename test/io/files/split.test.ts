/** A file that the workers read in turns gives what one reader does. */
import { Clock, Duration, Effect, Latch, Layer, Schema, Stream as EffectStream } from "effect"
import { Checkpoint, Operator, Sink, type Source, Stream } from "effect-dataflow"
import { csvFormat } from "effect-dataflow/internal/io/formats/csv/decode"
import { ndjsonFormat } from "effect-dataflow/internal/io/formats/json"
import { HEAD_BYTES } from "effect-dataflow/internal/io/formats/text"
import * as Files from "effect-dataflow/node/Files"
import { TextBlocks } from "effect-dataflow/node/internal/files/textBlocks"
import type { TextPosition } from "effect-dataflow/node/internal/files/textReader"
import { textSource } from "effect-dataflow/node/internal/files/textSource"
import { gzipSync } from "node:zlib"
import { expect, it } from "vitest"
import { crash, makeDisk, silently, survives } from "../../driver/support.ts"
import { deployment } from "../../support/deployments.ts"
import { type Random, random } from "../../support/random.ts"
import { chunksOf, recordsOf, scratch } from "./support.ts"

const { file } = scratch()
const Row = Schema.Struct({ at: Schema.NullOr(Schema.Int), text: Schema.String })
const formats = { csv: csvFormat<typeof Row.Type>(Row.ast, {}), ndjson: ndjsonFormat<typeof Row.Type>(Row.ast, {}) }

/** Rows that are late, bad and long, after enough to fill what the first worker reads by itself. */
const generate = (name: keyof typeof formats, { below, list, pick }: Random, count: number, isWhole = false) => {
  const end = pick(["\n", "\n", "\r\n", "\r"])
  const line = (at: number | null, text: string) =>
    (name === "csv" ? `${at ?? ""},"${text.replaceAll(`"`, `""`)}"` : JSON.stringify({ at, text })) + end
  const rows = Array.from({ length: count }, (_, i) => {
    const text = list(pick([3, 3, 30]), () => pick([`"`, "\n", "\n1,", "é", "😀", "a"])).join("")
    return line(below(8) === 0 ? pick([null, 0.5, i + 9, 0]) : i, text) + pick(["", "", "", end])
  })
  const text = [
    pick(["", "\ufeff"]),
    name === "csv" ? `at,text${end}` : "",
    line(0, "x".repeat(1.5 * HEAD_BYTES - 40)),
    ...rows
  ]
  return text.join("").slice(0, isWhole ? undefined : pick([undefined, undefined, -1, -3]))
}

/** Each record, with the worker that has it. */
const tagged = <A, E>(stream: Stream.Stream<A, E>, tag: (record: A) => string) =>
  Operator.make(
    { name: "tag", inputs: { stream }, outputs: { tags: { schema: Schema.Tuple([Schema.String, Schema.Int]) } } },
    ({ context, inputs, outputs }) => () =>
      inputs.stream.forEach((batch) => {
        for (const record of batch.records) outputs.tags.session(batch).give([tag(record), context.worker])
      })
  ).tags

const outcome = async (
  source: Source.Source<typeof Row.Type, Files.FileError>,
  layer: ReturnType<typeof deployment>
) => {
  const rows = Stream.fromSource(source, { eventTime: "at", disorder: 3 })
  const show = ({ at, text }: typeof Row.Type) => `${at} ${text.slice(0, 99)}`
  const all = tagged(rows, show).pipe(
    Stream.concat(tagged(rows.late, (row) => `late ${show(row)}`)),
    Stream.concat(tagged(rows.rejected, ({ message }) => message))
  )
  const run = <A, E>(stream: Stream.Stream<A, E>) =>
    Effect.runPromise(Effect.provide(EffectStream.runCollect(Stream.toEffectStream(stream)), layer))
  const tags = await run(all).catch((error) => [[String(error), -1] as const])
  return {
    found: [tags.map(([tag]) => tag).sort(), await run(Stream.concat(rows, rows.late)).then(() => "no error", String)],
    workers: new Set(tags.map(([, worker]) => worker)).size
  }
}

it.each(["csv", "ndjson"] as const)("%s has the same records, late records and errors on any workers", async (name) => {
  const spread = []
  for (let seed = 0; seed < Number(process.env.SEEDS ?? 2); seed++) {
    const rng = random(seed)
    const blocking = { blockBytes: rng.pick([24, 64, 200]), leastBytes: 0 }
    const source = textSource(file(generate(name, rng, 40)), Row, {}, formats[name], blocking)
    const alone = await outcome(source, deployment("array", 1))
    const shared = await outcome(source, deployment(rng.pick(["array", "columnar"] as const), 2 + rng.below(3), 4))
    expect(shared.found, `seed ${seed}`).toEqual(alone.found)
    spread.push(shared.workers)
  }
  expect(Math.max(...spread)).toBeGreaterThan(1)
})

it.each(["csv", "ndjson"] as const)(
  "%s can be cut at every byte, and one reader resumes from any block",
  async (name) => {
    const rng = random(name.length)
    const path = file(generate(name, rng, 8, true))
    const source = textSource(path, Row, {}, formats[name])
    const whole = await chunksOf(source, path)
    const summary = (chunks: typeof whole) => [
      chunks.flatMap(recordsOf).map(({ at }) => at),
      chunks.flatMap(({ rejected }) => rejected!.map(String))
    ]
    const shares = [0, 1].map(() => new TextBlocks(path, formats[name], { blockBytes: 1, leastBytes: 0, peers: 2 }))
    const chunks = []
    for await (const chunk of shares[0].start((async function*() {
      yield* whole as Array<Source.Chunk<typeof Row.Type, TextPosition>>
    })())) chunks.push(chunk)
    for (let last = chunks[0]; last.next !== undefined; last = chunks.at(-1)!) {
      for await (const chunk of shares[last.next.index % 2].read(last.position, last.next)) chunks.push(chunk)
    }
    await Promise.all(shares.map((share) => share.close()))
    expect(chunks.length).toBeGreaterThan(50)
    expect(summary(chunks)).toEqual(summary(whole))
    expect(chunks.at(-1)!.position).toEqual(whole.at(-1)!.position as TextPosition)
    for (const at of [1, chunks.length >> 1, chunks.length - 9]) {
      expect(summary(await chunksOf(source, path, chunks[at].position))).toEqual(summary(chunks.slice(at + 1)))
    }
  }
)

it("gives up a guess that finds mostly bad rows, and still reports those that are real", async () => {
  const text = `at,text\n0,${"x".repeat(1.5 * HEAD_BYTES - 40)}\n1,"${"a,line\n".repeat(3000)}"\n${
    "bad,row\n".repeat(600)
  }2,b\n`
  let errorsMade = 0
  const counting: typeof formats.csv = {
    ...formats.csv,
    open: (...args) => {
      const decode = formats.csv.open(...args)!
      return (bytes, final, progress) => {
        try {
          decode(bytes, final, progress)
        } finally {
          errorsMade += progress.rejected.length
        }
      }
    }
  }
  const rows = Stream.fromSource(textSource(file(text), Row, {}, counting, { blockBytes: 2048, leastBytes: 0 }))
  const lines = await Effect.runPromise(Effect.provide(Stream.runCollect(rows.rejected), deployment("columnar", 2)))
  expect(lines.map(({ line }) => line).sort((a, b) => a - b)).toEqual(Array.from({ length: 600 }, (_, i) => 3004 + i))
  expect(errorsMade).toBeLessThan(1200)
})

it("is split when it is large and plain, and not with split: false", async () => {
  const text = `at,text\n${Array.from({ length: 90 }, (_, at) => `${at},${"x".repeat(60_000)}\n`).join("")}`
  const workersOf = async (content: string | Uint8Array, options: Files.CsvOptions = {}) => {
    const rows = tagged(Stream.fromSource(Files.csv(file(content), Row, options)), ({ at }) => String(at))
    const tags = await Effect.runPromise(Effect.provide(Stream.runCollect(rows), deployment("columnar", 3)))
    return [new Set(tags.map(([tag]) => tag)).size, new Set(tags.map(([, worker]) => worker)).size]
  }
  expect(await workersOf(text)).toEqual([90, 3])
  expect(await workersOf(text, { split: false })).toEqual([90, 1])
  expect(await workersOf(gzipSync(text, { level: 0 }))).toEqual([90, 1])
})

it("gives each record once through crashes, on other workers each time", async () => {
  for (let seed = 0; seed < Number(process.env.SEEDS ?? 1); seed++) {
    const rng = random(seed)
    const source = textSource(file(generate("csv", rng, 60, true)), Row, {}, formats.csv, {
      blockBytes: 64,
      leastBytes: 0
    })
    const rows = Stream.fromSource(source, { eventTime: "at", disorder: 3 })
    const all = Stream.concat(Stream.map(rows, ({ at }) => `at ${at}`), Stream.map(rows.late, ({ at }) => `late ${at}`))
      .pipe(Stream.concat(Stream.map(rows.rejected, ({ line }) => `line ${line}`)))
    const expected = await Effect.runPromise(Stream.runCollect(all))
    const disk = makeDisk<string>()
    for (let done = false, attempt = 0; !done; attempt++) {
      // The one checkpoint of an attempt is due after a few records, and the attempt crashes once that is committed.
      const due = Latch.makeUnsafe(false)
      let left = 3 + rng.below(6)
      const counted = Stream.inspect(
        all,
        () => {
          if (--left === 0 && attempt < 3) queueMicrotask(() => due.openUnsafe())
        }
      )
      const every = Duration.hours(1)
      const clock = Layer.effect(
        Clock.Clock,
        Effect.map(
          Clock.Clock,
          (real): Clock.Clock =>
            Object.assign(Object.create(real), {
              sleep: (time: Duration.Duration) => time === every ? due.await : real.sleep(time)
            })
        )
      )
      const sink = Sink.make<string, number, typeof crash>({
        ...disk.sink,
        open: (options: Sink.OpenOptions<number>) =>
          Effect.map(disk.sink.open(options), (writer) => ({
            ...writer,
            commit: (state: number) =>
              Effect.andThen(writer.commit(state), due.isOpen() ? Effect.fail(crash) : Effect.void)
          }))
      })
      const layers = Layer.mergeAll(
        Checkpoint.layer(disk.store, { every }),
        clock,
        deployment("columnar", [3, 2, 1, 4][attempt], 4),
        silently
      )
      done = await Effect.runPromise(Effect.provide(survives(Stream.runInto(counted, sink)), layers))
    }
    expect(disk.published.toSorted(), `seed ${seed}`).toEqual(expected.toSorted())
    expect(disk.opened[1]).toBeLessThan(expected.length)
  }
})
