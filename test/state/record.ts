/**
 * `npx tsx test/state/record.ts NAME...` stores a checkpoint of each of those programs in `stored.ts`. It is for
 * new programs: one that is stored stands for what users have on their disks.
 */
import { Deferred, Effect } from "effect"
import { Checkpoint, Stream } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { decode, type Manifest } from "../../src/internal/state/manifest.ts"
import { folder, inputs, listSink, programs } from "./stored.ts"

/** The first checkpoint of a run that has come to rest in the middle of its input. */
const record = (name: string) =>
  Effect.gen(function*() {
    const taken = yield* Deferred.make<Uint8Array>()
    const memory = Checkpoint.memoryStore()
    const acquire = Effect.map(memory.acquire, (lease): Checkpoint.Lease => ({
      ...lease,
      write: (_, bytes) => Effect.asVoid(Deferred.succeed(taken, bytes.slice()))
    }))
    const run = Stream.runInto(programs[name](inputs(true)), listSink(() => {}))
    const checkpointed = Effect.provide(run, Checkpoint.layer({ ...memory, acquire }))
    return yield* Effect.raceFirst(Deferred.await(taken), Effect.andThen(checkpointed, Effect.never))
  }).pipe(Testing.simulate({ seed: 0, workers: 2, batchSize: 2 }), Effect.runPromise)

for (const name of process.argv.slice(2)) {
  if (!Object.hasOwn(programs, name)) throw new Error(`${name} is not one of ${Object.keys(programs).join(", ")}`)
  const bytes = await record(name)
  writeFileSync(join(folder, `${name}.bin`), bytes)
  const states = (decode(bytes) as Manifest).states.map(({ operator, segments, state }) =>
    `${operator}: ${state} (${segments.flat().reduce((sum, { count }) => sum + count, 0)})`
  )
  console.log(`${name} has ${states.join(", ")}`)
}
