/** The package's command, `effect-dataflow`. */
import * as Cause from "effect/Cause"
import * as Config from "effect/Config"
import * as Effect from "effect/Effect"
import { parseArgs } from "node:util"
import * as Checkpoint from "../../../Checkpoint.ts"
import * as CheckpointSql from "../../../CheckpointSql.ts"
import * as CheckpointDirectory from "../../CheckpointDirectory.ts"
import { asJson, asText } from "./report.ts"

const usage = `Usage: effect-dataflow inspect [--json] DIRECTORY
       effect-dataflow inspect [--json] --postgres NAME

Shows the checkpoints in a directory, or those of a name in the PostgreSQL database
at DATABASE_URL: their states, Schemas, sizes and positions, and whether they are whole.
It changes nothing, and is safe beside a run that is going.

Exits with 0 if all is whole, 1 if something is not, and 2 if there is nothing to read.`

const flag = { type: "boolean" } as const

const inPostgres = Effect.fnUntraced(function*(name: string) {
  if (!process.env.DATABASE_URL) {
    return yield* Effect.fail(new Error("--postgres needs the server's URL in DATABASE_URL"))
  }
  const { PgClient } = yield* Effect.tryPromise({
    try: () => import("@effect/sql-pg"),
    catch: (cause) => new Error(`--postgres needs the package @effect/sql-pg: ${String(cause)}`)
  })
  const client = PgClient.layerConfig({ url: Config.Redacted("DATABASE_URL") })
  return yield* Effect.provide(Checkpoint.inspect(CheckpointSql.store(name)), client)
})

/** What to print, and the exit code. With a code of 2 the text is an error's. */
export const command = (args: ReadonlyArray<string>): Effect.Effect<{ readonly text: string; readonly code: number }> =>
  Effect.gen(function*() {
    const options = { help: { ...flag, short: "h" }, json: flag, postgres: flag }
    const { positionals, values } = yield* Effect.try({
      try: () => parseArgs({ args: [...args], options, allowPositionals: true }),
      catch: (cause) => new Error(`${(cause as Error).message}\n\n${usage}`)
    })
    if (values.help) return { text: usage, code: 0 }
    const [verb, place] = positionals
    if (verb !== "inspect" || positionals.length !== 2) return { text: usage, code: 2 }
    const inspection = yield* values.postgres ? inPostgres(place) : Checkpoint.inspect(CheckpointDirectory.store(place))
    if (inspection.checkpoints.length === 0 && inspection.log === undefined) {
      return { text: `effect-dataflow: ${inspection.location} has no checkpoints`, code: 2 }
    }
    return { text: values.json ? asJson(inspection) : asText(inspection), code: inspection.whole ? 0 : 1 }
  }).pipe(Effect.catchCause((cause) => {
    const text = Cause.hasDies(cause) ? Cause.pretty(cause) : (Cause.squash(cause) as Error).message
    return Effect.succeed({ text: `effect-dataflow: ${text}`, code: 2 })
  }))
