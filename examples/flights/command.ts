/** The command line of `npm start`. */
import { Container, Dataflow, Stream } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import * as Parquet from "effect-dataflow/node/Parquet"
import * as Threads from "effect-dataflow/node/Threads"
import * as Arr from "effect/Array"
import * as Argument from "effect/cli/Argument"
import * as Command from "effect/cli/Command"
import * as Flag from "effect/cli/Flag"
import * as Console from "effect/Console"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as EffectStream from "effect/Stream"
import { readFile, stat } from "node:fs/promises"
import { availableParallelism } from "node:os"
import { join } from "node:path"
import { fileURLToPath } from "node:url"
import { dashboard, printLines, runCommand, withDashboard } from "../cli.ts"
import { heading, lateWarning, progressBar, summary, tableRow } from "./display.ts"
import { Format, formatOf } from "./formats.ts"
import { type Args, job, logging, Rank, ranksJob } from "./job.ts"

/** What few runs use is loaded only by those. */
const containers = {
  array: Container.layerArray,
  columnar: Container.layerColumnar,
  arrow: Layer.unwrap(Effect.promise(async () => (await import("effect-dataflow/Arrow")).layer))
}

/** Whether this runs as TypeScript or compiled. */
const entry = import.meta.url.replace(/command(?=\.[jt]s$)/, "entry")

const flags = {
  file: Argument.String("file").pipe(
    Argument.withDescription("Flights in order of date, with the columns date, delay and origin; - is standard input"),
    Argument.withDefault(fileURLToPath(new URL("../data/flights-3m.parquet", import.meta.resolve("vega-datasets"))))
  ),
  format: Flag.Literals("format", Format.literals).pipe(
    Flag.withDescription("The file's format, if its name does not say"),
    Flag.optional
  ),
  spelling: {
    dateOrder: Flag.Literals("date-order", ["DMY", "MDY", "YMD"]).pipe(
      Flag.withDescription("The dateOrder option: how to read 03/04/2001"),
      Flag.withDefault(undefined)
    ),
    decimal: Flag.Literals("decimal", [".", ","]).pipe(
      Flag.withDescription("The decimal mark, if the file does not show it"),
      Flag.withDefault(undefined)
    ),
    numericDates: Flag.Literals("numeric-dates", ["seconds", "milliseconds", "spreadsheet"]).pipe(
      Flag.withDescription("The numericDates option: what a date that is a bare number counts"),
      Flag.withDefault(undefined)
    ),
    encoding: Flag.String("encoding").pipe(
      Flag.withDescription("The encoding of text that is not Unicode, such as windows-1252"),
      Flag.withDefault(undefined)
    )
  },
  disorder: Flag.Int("disorder").pipe(
    Flag.withDescription("How many minutes out of order a row may be"),
    Flag.withDefault(0)
  ),
  skipBadRows: Flag.Boolean("skip-bad-rows").pipe(
    Flag.withDescription("Report each row that cannot be read on standard error, and go on without it"),
    Flag.withDefault(false)
  ),
  container: Flag.Literals("container", ["array", "columnar", "arrow"]).pipe(
    Flag.withDescription("What carries the records"),
    Flag.withDefault("columnar")
  ),
  workers: Flag.Int("workers").pipe(
    Flag.withDescription(
      "How many threads each process runs; by default one for each 64 MB of the file, if there are cores"
    ),
    Flag.optional
  ),
  processes: Flag.Int("processes").pipe(
    Flag.withDescription("How many processes to run on, joined over loopback"),
    Flag.withDefault(1)
  ),
  out: Flag.String("out").pipe(
    Flag.withDescription("Write the lines of --json to this file; with --checkpoint, each exactly once"),
    Flag.optional
  ),
  checkpoint: Flag.String("checkpoint").pipe(
    Flag.withDescription("Keep checkpoints in this directory, and resume from the last one there"),
    Flag.optional
  ),
  every: Flag.Int("checkpoint-every").pipe(
    Flag.withDescription("The milliseconds between checkpoints, 1000 by default"),
    Flag.filter((millis) => millis > 0, () => "at least 1 millisecond"),
    Flag.withDefault(undefined)
  ),
  json: Flag.Boolean("json").pipe(Flag.withDescription("Print only lines of JSON"), Flag.withDefault(false)),
  dashboard
}

/** Prints each day as the frontier passes it. */
const report = Effect.fn(function*(args: Args, json: boolean) {
  const bar = progressBar(args.format === "parquet" && !json ? yield* Parquet.rowCount(args.file) : undefined)
  const started = performance.now()
  const { outputs } = yield* Dataflow.start(job({ ...args, progress: !json }))
  const rows = { read: 0, late: 0 }
  let days = 0
  const print = EffectStream.runForEach(outputs.ranks.epochs, ({ records }) => {
    bar.clear()
    return json ? printLines(records) : Console.log((days++ === 0 ? `${heading}\n` : "") + tableRow(records))
  })
  const tally = (output: keyof typeof rows) =>
    EffectStream.runForEach(outputs[output].records, (count) =>
      Effect.sync(() => {
        rows[output] += count
        if (!json) bar.draw(rows.read + rows.late)
      }))
  yield* Effect.all([print, tally("read"), tally("late")], { concurrency: "unbounded" }).pipe(
    Effect.ensuring(Effect.sync(bar.clear))
  )
  if (!json) yield* Console.log(`\n${summary(rows.read + rows.late, performance.now() - started)}`)
  if (rows.late > 0) yield* Console.error(lateWarning(rows.late))
}, Effect.scoped)

const write = (args: Args, out: string) => Stream.runInto(ranksJob(args), Files.ndjsonSink(out, Rank))

/** What is printed cannot be taken back after a crash, so the ranks are kept beside the checkpoints until the end. */
const writeThenPrint = Effect.fn(function*(args: Args, directory: string, json: boolean) {
  const out = join(directory, "ranks.ndjson")
  yield* write(args, out)
  const lines = (yield* Effect.promise(() => readFile(out, "utf8"))).split("\n").slice(0, -1)
  const ranks = lines.map((line): typeof Rank.Type => JSON.parse(line))
  if (json) return yield* printLines(ranks)
  yield* Console.log([heading, ...Object.values(Arr.groupBy(ranks, ({ day }) => day)).map(tableRow)].join("\n"))
})

/** A thread must load and warm up before it helps, which takes about as long as reading this much. */
const BYTES_FOR_A_THREAD = 64e6

const threadsFor = async (file: string, processes: number): Promise<number> => {
  const bytes = await stat(file).then(({ size }) => size, () => 0)
  return Math.max(1, Math.floor(Math.min(availableParallelism(), bytes / BYTES_FOR_A_THREAD) / processes))
}

const deployment = (file: string, processes: number, workers: number | undefined) =>
  Layer.unwrap(Effect.promise(async () => {
    const threads = workers ?? await threadsFor(file, processes)
    if (processes === 1) return Threads.layer({ entry, workers: threads })
    const Network = await import("effect-dataflow/node/Network")
    return Network.layerLocal({ entry, processes, threads })
  }))

const checkpoints = (directory: string, every: number) =>
  Layer.unwrap(Effect.promise(async () => {
    const CheckpointDirectory = await import("effect-dataflow/node/CheckpointDirectory")
    return CheckpointDirectory.layer(directory, { every })
  }))

const withAdvice = ({ _tag, message }: { readonly _tag: string; readonly message: string }) => ({
  message: _tag === "RowError" ? `${message} (--skip-bad-rows goes on without such rows)` : message
})

Command.make(
  "flights",
  flags,
  ({ container, dashboard, disorder, every, file, format, json, processes, skipBadRows, spelling, ...optional }) => {
    const args = {
      file,
      format: Option.getOrElse(format, () => formatOf(file)),
      disorderMinutes: disorder,
      skipBadRows,
      spelling
    }
    const [out, checkpoint] = [Option.getOrUndefined(optional.out), Option.getOrUndefined(optional.checkpoint)]
    if (every !== undefined && checkpoint === undefined) {
      return Effect.fail({ message: "--checkpoint-every needs --checkpoint DIR" })
    }
    const run = out !== undefined
      ? write(args, out)
      : checkpoint !== undefined
      ? writeThenPrint(args, checkpoint, json)
      : report(args, json)
    return Effect.provide(run, [
      containers[container],
      deployment(file, processes, Option.getOrUndefined(optional.workers)),
      checkpoint === undefined ? Layer.empty : checkpoints(checkpoint, every ?? 1000),
      logging
    ]).pipe(Effect.mapError(withAdvice), withDashboard(dashboard, json ? console.error : console.log))
  }
).pipe(
  Command.withDescription("For each day, the three airports with the most flights delayed by over 15 minutes"),
  runCommand
)
