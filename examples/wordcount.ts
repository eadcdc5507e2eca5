/** Counts the words of a text file, commonest first. */
import * as NodeFileSystem from "@effect/platform-node/NodeFileSystem"
import { Effect, FileSystem, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Job, Stream, Worker } from "effect-dataflow"
import * as Threads from "effect-dataflow/node/Threads"
import { Argument, Command } from "effect/cli"
import { dashboard, printLines, withDashboard, workers } from "./cli.ts"

const lines = (file: string) =>
  EffectStream.unwrap(Effect.map(FileSystem.FileSystem, (fs) => fs.stream(file))).pipe(
    EffectStream.decodeText(),
    EffectStream.splitLines
  )

const words = (line: string): ReadonlyArray<string> =>
  line.toLowerCase().match(/[\p{L}\p{M}\p{N}]+(?:['’]\p{L}+)*/gu) ?? []

const wordcount = Job.make("wordcount", {
  args: Schema.String,
  dataflow: (file) =>
    Stream.fromEffectStream(lines(file), { schema: Schema.String }).pipe(
      Stream.exchange((line) => line.length),
      Stream.flatMap(words),
      Stream.map((word) => ({ word }), { schema: Schema.Struct({ word: Schema.String }) }),
      Stream.aggregate({ key: "word", aggregate: { count: Aggregate.count } })
    )
})

export default Worker.entry({ jobs: [wordcount], layer: NodeFileSystem.layer })

export const command = Command.make(
  "wordcount",
  { file: Argument.String("file"), workers, dashboard },
  ({ dashboard, file, workers }) =>
    Stream.runCollect(wordcount(file)).pipe(
      Effect.flatMap((counts) => printLines(counts.sort((a, b) => b.count - a.count || (a.word < b.word ? -1 : 1)))),
      Effect.provide(Threads.layer({ workers, entry: new URL(import.meta.url) })),
      withDashboard(dashboard)
    )
).pipe(Command.withDescription("Count the words of a text file"))
