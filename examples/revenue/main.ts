/** `npm run example -- revenue [--url URL] [--demo] [--drop]` */
import { Effect, Option } from "effect"
import { Command, Flag } from "effect/cli"
import { dashboard, withDashboard } from "../cli.ts"

const toggle = (name: string, description: string) =>
  Flag.Boolean(name).pipe(Flag.withDescription(description), Flag.withDefault(false))

export const command = Command.make(
  "revenue",
  {
    url: Flag.Redacted("url").pipe(
      Flag.withDescription("The database, as postgres://…. Without it, the demo runs on a throwaway server"),
      Flag.optional
    ),
    demo: toggle("demo", "Make the tables, keep changing them, and show the result"),
    drop: toggle("drop", "Remove the slot, the publication and the checkpoints, and exit"),
    dashboard
  },
  // The other examples should not pay for loading two database clients.
  ({ dashboard, url, ...flags }) =>
    Effect.flatMap(
      Effect.promise(() => import("./run.ts")),
      ({ run }) => run({ ...flags, url: Option.getOrUndefined(url) })
    ).pipe(withDashboard(flags.drop ? undefined : dashboard, console.log))
).pipe(Command.withDescription("Keep a table of revenue by region equal to a join of two others, in PostgreSQL"))
