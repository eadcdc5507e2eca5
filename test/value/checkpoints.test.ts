import { Effect, Schema, Stream as EffectStream } from "effect"
import { Checkpoint, Keyed, Sink, Source, Stream, Worker } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Testing from "effect-dataflow/Testing"
import { copyFileSync, mkdtempSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { expect, it, onTestFinished } from "vitest"
import { silently } from "../driver/support.ts"
import { containers } from "../support/deployments.ts"
import { random } from "../support/random.ts"
import { exactly, generateSchema } from "../support/schemas.ts"
import { middle, programs, source, tally } from "./apart.ts"

it.each(Object.keys(programs))("merges what the release kept under keys that are equal: %s", async (name) => {
  const [reads, outputs]: [Array<number>, Array<unknown>] = [[], []]
  const stream = programs[name](source(false, (from) => reads.push(from)))
  const run = Stream.runInto(stream, tally((counts) => outputs.push(counts)))
  await Effect.runPromise(run)
  for (const [container, workers] of [[containers.array, 1], [containers.columnar, 3]] as const) {
    const directory = mkdtempSync(join(tmpdir(), "apart-"))
    onTestFinished(() => rmSync(directory, { recursive: true }))
    copyFileSync(join(import.meta.dirname, `../fixtures/apart-v1/${name}.bin`), join(directory, "checkpoint-000000001"))
    await Effect.runPromise(
      Effect.provide(run, [CheckpointDirectory.layer(directory), Worker.layerFibers(workers), container, silently])
    )
  }
  expect(reads).toEqual([0, middle, middle])
  expect(outputs).toEqual([outputs[0], outputs[0], outputs[0]])
})

it("gives back keys and states of every kind from a checkpoint, on other workers", async () => {
  for (let seed = 0; seed < Number(process.env.SEEDS ?? 30); seed++) {
    const rng = random(seed)
    const [key, value] = [generateSchema(rng), generateSchema(rng)]
    const schema = Schema.Struct({ key: key.schema, value: value.schema })
    const records = Array.from({ length: 8 }, () => ({ key: key.value(), value: value.value() }))
    const [reads, groups]: [Array<number>, Array<Array<string>>] = [[], []]
    const events = Source.make({
      name: "events",
      schema,
      position: Schema.Int,
      partitions: Effect.succeed(["only"]),
      read: (_, { from = 0 }: { readonly from: number | undefined }) => {
        reads.push(from)
        const rest = from === 0 ? EffectStream.never : EffectStream.empty
        return EffectStream.concat(
          EffectStream.make({ records: records.slice(from, from + 5), position: from + 5 }),
          rest
        )
      }
    })
    const collected = Keyed.process(Stream.fromSource(events), {
      key: "key",
      time: () => 0,
      state: Schema.Array(value.schema),
      initial: () => [],
      onRecord: (cell, record) => {
        cell.state = [...cell.state, record.value]
        cell.setTimer(1)
      },
      onTimer: (cell) => cell.emit(cell.state.map((held) => exactly(held)).sort())
    })
    const sink = Sink.make<Array<string>, null>({
      name: "groups",
      state: Schema.Null,
      open: () =>
        Effect.succeed({
          write: (rows) => Effect.sync(() => void groups.push(...rows)),
          prepare: Effect.succeed(null),
          commit: () => Effect.void,
          finish: Effect.void
        })
    })
    const run = Effect.provide(Stream.runInto(collected, sink), [
      Checkpoint.layer(Checkpoint.memoryStore(), { stopTimeout: 0, every: "1 second" }),
      rng.pick(Object.values(containers)),
      silently
    ])
    for (const workers of [1 + rng.below(3), 1 + rng.below(3)]) {
      await Effect.runPromise(Testing.simulate(Effect.timeoutOption(run, "3 seconds"), { seed, workers }))
    }
    const same = Schema.toEquivalence(key.schema)
    const expected = records.filter((record, at) => records.findIndex((other) => same(other.key, record.key)) === at)
      .map((first) => records.filter((record) => same(record.key, first.key)).map(({ value }) => exactly(value)).sort())
    expect([reads, groups.map(String).sort()], `seed ${seed}`).toEqual([[0, 5], expected.map(String).sort()])
  }
})
