/** Runs the job twice on threads, under checkpoints. The second run must add nothing. */
import { Effect, References } from "effect"
import { Dataflow } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Threads from "effect-dataflow/node/Threads"
import { readFileSync, writeFileSync } from "node:fs"
import { takings } from "./pipeline-job.ts"

writeFileSync("customers.csv", "ID,Country\n1,DE\n2,FR\n")
writeFileSync(
  "orders.csv",
  `Placed at;Customer;Amount
31.03.2024 00:30;1;1.200,10 €
31.03.2024 02:30;1;5,00 €
01.04.2024 00:10;2;7,50 €
31.03.2024 23:59;1;0,20 €
31.03.2024 12:00;1;3,00 €
31.03.2024 13:00;9;1,00 €
`
)

for (const workers of [2, 1]) {
  await Dataflow.run(takings()).pipe(
    Effect.provide([
      CheckpointDirectory.layer("takings-checkpoints"),
      Threads.layer({ workers, entry: new URL("./pipeline-job.ts", import.meta.url) })
    ]),
    Effect.provideService(References.MinimumLogLevel, "Warn"),
    Effect.runPromise
  )
}
console.log(readFileSync("days.csv", "utf8").trim().split("\n").sort().join("\n"))
console.log(readFileSync("bad.csv", "utf8").trim())
