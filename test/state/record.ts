/**
 * `npx tsx test/state/record.ts NAME...` stores a checkpoint of each of those programs in `stored.ts`, or of the one in
 * `kinds.ts` or `statistics.ts`. It is for new programs: one that is stored stands for what users have on their disks.
 */
import { Effect } from "effect"
import { Checkpoint, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { mkdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { contents } from "../driver/support.ts"
import * as kinds from "./kinds.ts"
import * as statistics from "./statistics.ts"
import { folders, inputs, listSink, programs } from "./stored.ts"

/** What the store holds once a run has been at rest in the middle of its input for a while. */
const record = (stream: Stream.Stream<unknown, unknown, never, unknown>, options: Checkpoint.Options) => {
  const store = Checkpoint.memoryStore()
  return Stream.runInto(stream, listSink(() => {})).pipe(
    Effect.provide(Checkpoint.layer(store, { stopTimeout: 0, keep: 1, ...options })),
    Effect.timeoutOption("15 seconds"),
    Effect.andThen(contents(store)),
    Testing.simulate({ seed: 0, workers: 2, batchSize: 2 }),
    Effect.runPromise
  )
}

const store = (folder: string, name: string, bytes: Uint8Array) => {
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, `${name}.bin`), bytes, { flag: "wx" })
}

for (const name of process.argv.slice(2)) {
  if (name === "kinds") {
    const stream = kinds.everyKind(kinds.source(kinds.stored.script, kinds.stored.middle))
    for (const [id, bytes] of await record(stream, { every: "4 seconds", segmentBytes: 4096 })) {
      store(kinds.stored.folder, String(id), bytes)
    }
  } else if (name === "statistics") {
    const [[, bytes]] = await record(statistics.program(statistics.middle), { segmentBytes: 2 ** 28 })
    store(join(folders[2], ".."), "statistics-v2", bytes)
  } else if (Object.hasOwn(programs, name)) {
    const [[, bytes]] = await record(programs[name](inputs(true)), { segmentBytes: 2 ** 28 })
    store(folders[2], name, bytes)
  } else throw new Error(`${name} is not one of kinds, statistics, ${Object.keys(programs).join(", ")}`)
}
