/** `npm run example -- leaderboard --data DIR [--port N] [--workers N]` */
import { Effect, Logger } from "effect"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Threads from "effect-dataflow/node/Threads"
import { Command, Flag } from "effect/cli"
import { workers } from "../cli.ts"

const data = Flag.String("data").pipe(Flag.withDescription("The directory that keeps the scores"))
const port = Flag.Int("port").pipe(
  Flag.withDescription("The port to listen on, or 0 for any"),
  Flag.filter((port) => port >= 0 && port <= 65_535, (port) => `a port from 0 to 65535, not ${port}`),
  Flag.withDefault(3000)
)

export const command = Command.make("leaderboard", { data, port, workers }, ({ data, port, workers }) =>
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
    Effect.provideService(Logger.LogToStderr, true)
  )).pipe(Command.withDescription("Serve a durable leaderboard over HTTP, on loopback"))
