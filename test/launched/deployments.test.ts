import { Effect } from "effect"
import { Checkpoint, Container, Stream, Worker } from "effect-dataflow"
import * as Network from "effect-dataflow/node/Network"
import * as Threads from "effect-dataflow/node/Threads"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "vitest"
import { open } from "../driver/board.ts"
import { endless, faulty, inputOf, named, parts, service } from "../driver/entry.ts"
import { multiset, programs } from "../driver/programs.ts"
import { everyTurns, makeDisk, silently, survives } from "../driver/support.ts"
import { scratch } from "../io/files/support.ts"

const entry = new URL("../driver/entry.ts", import.meta.url)
const { path } = scratch()

it("moves runs from threads to processes to fibers", async () => {
  const runs = [["partitions", "a loop around an aggregate"], ["array", "running totals"]].map(([source, program]) => ({
    job: named({ source, program, seed: 4 }),
    expected: multiset(programs[program].model(inputOf(4))),
    disk: makeDisk<unknown>()
  }))
  const attempt = (hazards: number) =>
    Effect.forEach(runs, ({ disk, job }) => {
      disk.crashAfter(hazards)
      return Effect.provide(survives(Stream.runInto(job, disk.sink)), everyTurns(disk.store, 1))
    }).pipe(Effect.provide([Container.layerBatchSize(2), silently]))
  const faults = Effect.forEach(["undeclared", "save"] as const, (fault) =>
    Stream.runDrain(faulty(fault)).pipe(
      Effect.provide([everyTurns(makeDisk().store, 1), Container.layerBatchSize(1)]),
      Effect.flip
    ))

  const folders = [path(), path()]
  const inParts = Effect.all([
    Stream.runDrain(parts(folders[0])),
    Effect.provide(Stream.runDrain(parts(folders[1])), Checkpoint.layer(Checkpoint.memoryStore())),
    Effect.flip(Stream.runDrain(parts(folders[0])))
  ])

  // Each life retries all the writes so far and makes ten more, with a checkpoint in their midst, and ends as a crash would.
  const store = Checkpoint.memoryStore()
  const serve = (writes: number) =>
    Effect.gen(function*() {
      const app = yield* open({}, service())
      for (let n = 0; n < writes; n++) {
        yield* app.add(`${n % 5}`, 1, `${n}`)
        if (n === writes - 4) yield* app.checkpoint
      }
      expect(Object.values(yield* app.totals)).toEqual(Array(5).fill(writes / 5))
    }).pipe(Effect.scoped, Effect.provide([Checkpoint.layer(store, { stopTimeout: 0 }), silently]))

  endless.isOn = true
  const [onThreads, errors, [, , again]] = await Effect.all([attempt(9), faults, inParts, serve(10), serve(20)]).pipe(
    Effect.provide([Threads.layer({ entry, workers: 3 }), Container.layerColumnar]),
    Effect.runPromise
  )
  expect(errors).toMatchObject([
    {
      kind: "Unsupported",
      reason: expect.stringContaining(`"n" of the operator "faulty" is not declared in the same`)
    },
    { _tag: "OperatorError", operator: "faulty", worker: 2 }
  ])
  expect(again).toMatchObject({ _tag: "FileError", kind: "Invalid" })
  for (const folder of folders) {
    const files = readdirSync(folder).map((name) => readFileSync(join(folder, name), "utf8").trim().split("\n"))
    expect([files.length, files.flat().length, new Set(files.flat()).size]).toEqual([3, 50, 50])
  }
  const onProcesses = await Effect.runPromise(
    Effect.provide(Effect.tap(attempt(8), serve(30)), Network.layerLocal({ entry, processes: 2 }))
  )
  endless.isOn = false
  const onFibers = await Effect.runPromise(
    Effect.provide(Effect.tap(attempt(Infinity), serve(40)), Worker.layerFibers(4))
  )

  expect([onThreads, onProcesses, onFibers]).toEqual([[false, false], [false, false], [true, true]])
  for (const { disk, expected } of runs) {
    expect(disk.opened.map((from) => typeof from)).toEqual(["undefined", "number", "number"])
    expect(multiset(disk.published)).toEqual(expected)
  }
})
