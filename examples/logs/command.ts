/** `npm run example -- logs DIR [--demo]` */
import { Console, Data, DateTime, Effect, Option } from "effect"
import { Stream } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Files from "effect-dataflow/node/Files"
import * as Threads from "effect-dataflow/node/Threads"
import { Argument, Command, Flag } from "effect/cli"
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { dashboard, printLines, withDashboard, workers } from "../cli.ts"
import { DAY, serve } from "./demo.ts"
import { entry, latencies, Latency, logging } from "./job.ts"

class UsageError extends Data.TaggedError("UsageError")<{ readonly message: string }> {}

const flags = {
  folder: Argument.String("dir"),
  files: Flag.String("files").pipe(
    Flag.withDescription("Which of its files to read"),
    Flag.withDefault("*access*log*")
  ),
  timeZone: Flag.String("time-zone").pipe(
    Flag.withDescription("Whose days to go by, such as Europe/Berlin. This machine's by default"),
    Flag.optional
  ),
  state: Flag.String("state").pipe(
    Flag.withDescription("The folder for checkpoints and latency.ndjson. DIR/.latency by default"),
    Flag.optional
  ),
  demo: Flag.Boolean("demo").pipe(
    Flag.withDescription("Write and rotate the logs too, and then stop"),
    Flag.withDefault(false)
  ),
  days: Flag.Int("days").pipe(Flag.withDescription("How many days the demo writes"), Flag.withDefault(6)),
  dayMillis: Flag.Int("day-millis").pipe(Flag.withDescription("How long each of them takes"), Flag.withDefault(720)),
  workers,
  dashboard
}

/** Prints the rows that are added to a file from now on, up to the first of the day `until`. */
const show = Effect.fnUntraced(function*(out: string, until: () => string | undefined) {
  const rows = (): Array<typeof Latency.Type> =>
    existsSync(out) ? readFileSync(out, "utf8").split("\n").slice(0, -1).map((line) => JSON.parse(line)) : []
  for (let shown = rows().length;; yield* Effect.sleep("250 millis")) {
    const all = rows()
    yield* printLines(all.slice(shown))
    shown = all.length
    if (all.some(({ day }) => day >= (until() ?? "never"))) return
  }
})

export const command = Command.make(
  "logs",
  flags,
  Effect.fnUntraced(function*({ dayMillis, days, demo, files, folder, workers, ...optional }) {
    const timeZone = Option.getOrElse(optional.timeZone, () => DateTime.zoneToString(DateTime.zoneMakeLocal()))
    const state = Option.getOrElse(optional.state, () => join(folder, ".latency"))
    const [out, counter] = [join(state, "latency.ndjson"), join(state, "demo-days")]
    const refusal = Option.isNone(DateTime.zoneMakeNamed(timeZone))
      ? `the time zone "${timeZone}" is unknown`
      : !demo && !existsSync(folder)
      ? `${folder}: no such folder`
      : demo && !existsSync(counter) && existsSync(folder) &&
          readdirSync(folder).some((name) => /^access\.log/.test(name))
      ? `${folder} has logs of its own; give the demo an empty folder`
      : days < 1
      ? "--days must be at least 1"
      : undefined
    if (refusal !== undefined) return yield* new UsageError({ message: refusal })
    yield* Effect.try({
      try: () => [folder, state].forEach((path) => mkdirSync(path, { recursive: true })),
      catch: (error) => new UsageError({ message: `${(error as Error).message}; see --state` })
    })
    yield* Console.error(
      `reading ${join(folder, files)}; each day's rows go to ${out} when it has ended in ${timeZone}`
    )

    const job = latencies({ files: join(folder, files), timeZone, realTime: !existsSync(counter) && !demo })
    const run = Stream.runInto(job, Files.ndjsonSink(out, Latency)).pipe(
      Effect.provide([
        CheckpointDirectory.layer(join(state, "checkpoints"), { every: demo ? "500 millis" : "5 seconds" }),
        Threads.layer({ workers, entry }),
        logging
      ])
    )
    // The last day that is sure to have ended, when the demo has stopped writing.
    let lastDay: string | undefined
    const writing = !demo ? Effect.void : Effect.map(serve(folder, counter, days, dayMillis), (end) => {
      lastDay = new Intl.DateTimeFormat("sv", { timeZone }).format(end - DAY - DAY / 12)
    })
    yield* Effect.raceFirst(run, Effect.all([show(out, () => lastDay), writing], { concurrency: 2 }))
  }, (program, flags) => withDashboard(flags.dashboard)(program))
).pipe(Command.withDescription("Follow the web logs in a folder, and give each route's latency for each local day"))
