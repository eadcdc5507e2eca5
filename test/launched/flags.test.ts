import { spawnSync } from "node:child_process"
import { expect, it } from "vitest"
import { entry } from "../node/threads/checks.ts"

it("starts threads from a program that Node evaluates, under flags that are for the whole process", () => {
  const program = `
    import { Effect } from "effect"
    import { Stream } from "effect-dataflow"
    import * as Threads from "effect-dataflow/node/Threads"
    import { route } from ${JSON.stringify(entry)}
    const rows = Array.from({ length: 20 }, (_, key) => ({ key, text: "" }))
    const threads = Threads.layer({ workers: 2, entry: ${JSON.stringify(entry)} })
    const routed = await Effect.runPromise(Effect.provide(Stream.runCollect(route(rows)), threads))
    process.stdout.write([...new Set(routed.map(({ worker }) => worker))].sort().join())`
  const flags = ["--max-old-space-size=512", "--title=dataflow", "--import", "tsx", "--input-type=module"]
  const run = spawnSync(process.execPath, [...flags, "-e", program], { encoding: "utf8" })
  expect([run.stdout, run.status], run.stderr).toEqual(["0,1", 0])
})
