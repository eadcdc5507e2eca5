/** `npm start -- [FILE] [--container array|columnar|arrow] [--workers N] [--json]` */
import { Console, Effect, Option, Stream as EffectStream } from "effect"
import { Container, Dataflow } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import * as Parquet from "effect-dataflow/node/Parquet"
import * as Threads from "effect-dataflow/node/Threads"
import { Argument, Command, Flag } from "effect/cli"
import { availableParallelism } from "node:os"
import { fileURLToPath } from "node:url"
import { printLines, runCommand } from "../cli.ts"
import { heading, lateWarning, progressBar, summary, tableRow } from "./display.ts"
import { Format, formatOf } from "./formats.ts"
import { job } from "./job.ts"

const containers = { array: Container.layerArray, columnar: Container.layerColumnar, arrow: Arrow.layer }

const flags = {
  file: Argument.String("file").pipe(
    Argument.withDescription("Flights in order of date, with the columns date, delay and origin; - is standard input"),
    Argument.withDefault(fileURLToPath(new URL("../data/flights-3m.parquet", import.meta.resolve("vega-datasets"))))
  ),
  format: Flag.Literals("format", Format.literals).pipe(
    Flag.withDescription("The file's format, if its name does not say"),
    Flag.optional
  ),
  disorder: Flag.Int("disorder").pipe(
    Flag.withDescription("How many minutes out of order a row may be"),
    Flag.withDefault(0)
  ),
  container: Flag.Literals("container", ["array", "columnar", "arrow"]).pipe(
    Flag.withDescription("What carries the records"),
    Flag.withDefault("columnar")
  ),
  workers: Flag.Int("workers").pipe(
    Flag.withDescription("How many threads to run on; by default, one for each core"),
    Flag.withDefault(availableParallelism())
  ),
  json: Flag.Boolean("json").pipe(Flag.withDescription("Print only lines of JSON"), Flag.withDefault(false))
}

/** Prints each day as the frontier passes it. */
const report = Effect.fn(function*(args: Parameters<typeof job>[0], json: boolean) {
  const bar = progressBar(args.format === "parquet" ? yield* Parquet.rowCount(args.file) : undefined)
  const started = performance.now()
  const { outputs } = yield* Dataflow.start(job(args))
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

Command.make(
  "flights",
  flags,
  ({ container, disorder, file, format, json, workers }) =>
    report({ file, format: Option.getOrElse(format, () => formatOf(file)), disorderMinutes: disorder }, json).pipe(
      Effect.provide([containers[container], Threads.layer({ workers, entry: new URL("./job.ts", import.meta.url) })])
    )
).pipe(
  Command.withDescription("For each day, the three airports with the most flights delayed by over 15 minutes"),
  runCommand
)
