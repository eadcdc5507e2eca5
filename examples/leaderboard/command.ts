/** `npm run example -- leaderboard --data DIR [--port N] [--workers N] [--dashboard PORT]` */
import { Effect, Logger } from "effect"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Threads from "effect-dataflow/node/Threads"
import { Command, Flag } from "effect/cli"
import { dashboard, port, withDashboard, workers } from "../cli.ts"

const data = Flag.String("data").pipe(Flag.withDescription("The directory that keeps the scores"))
const flags = {
  data,
  port: Flag.withDefault(port("port", "The port to listen on, or 0 for any"), 3000),
  workers,
  dashboard
}

export const command = Command.make("leaderboard", flags, ({ dashboard, data, port, workers }) =>
  // The other examples need not load an HTTP server.
  Effect.flatMap(Effect.promise(() => import("./server.ts")), ({ serve }) => serve(port)).pipe(
    Effect.provide([
      CheckpointDirectory.layer(data),
      Threads.layer({ workers, entry: import.meta.url.replace(/command(?=\.[jt]s$)/, "job") })
    ]),
    Effect.catchTags({
      CheckpointError: ({ kind, message }) => Effect.fail(new Error(`${kind}: ${message}`)),
      ServeError: ({ cause }) => Effect.fail(new Error(`cannot listen on port ${port}: ${String(cause)}`))
    }),
    Effect.provideService(Logger.LogToStderr, true),
    withDashboard(dashboard, console.log)
  )).pipe(Command.withDescription("Serve a durable leaderboard over HTTP, on loopback"))
