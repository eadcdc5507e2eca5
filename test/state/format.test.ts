import { Effect, Schema } from "effect"
import { Checkpoint, Exchange, Job, Operator, Stream, Worker } from "effect-dataflow"
import { decode, encode, type Manifest } from "effect-dataflow/internal/state/manifest"
import { isSegment } from "effect-dataflow/internal/state/numbers"
import { readdirSync, readFileSync } from "node:fs"
import { join } from "node:path"
import { crc32 } from "node:zlib"
import { describe, expect, it } from "vitest"
import { makeDisk, silently } from "../driver/support.ts"
import * as kinds from "./kinds.ts"
import { listSink } from "./stored.ts"

/** Checkpoint 7 of the job below on two workers, whose entries are in the first test. */
const fixture = new Uint8Array(readFileSync(new URL("../fixtures/checkpoint-v1.bin", import.meta.url)))

const Count = Schema.Struct({ word: Schema.String, count: Schema.Int })

/** Sends what each worker restores, and for comparison where an exchange takes each word. */
const job = Job.make("fixture", {
  args: Schema.Struct({ limit: Schema.Int }),
  dataflow: () =>
    Operator.unary(
      Stream.empty({ schema: Schema.String }),
      { name: "counts", contract: Exchange.byKey((word: string) => word), output: Operator.records<unknown>() },
      ({ context, output }) => {
        const restore = (state: string) => (entries: ReadonlyArray<unknown>) => {
          const capability = output.initial()
          output.session(capability).giveAll(entries.map((entry) => ({ state, entry, worker: context.worker })))
          capability.drop()
        }
        const save = () => []
        context.state<typeof Count.Type>({
          name: "keyed",
          schema: Count,
          placement: { key: "word" },
          save,
          restore: restore("keyed")
        })
        context.state({ name: "loose", schema: Schema.Int, placement: "anywhere", save, restore: restore("loose") })
        context.state({ name: "shared", schema: Schema.Int, placement: "everywhere", save, restore: restore("shared") })
        return () => {}
      }
    )
})

const resume = (bytes: Uint8Array, workers: number) =>
  Effect.gen(function*() {
    const disk = makeDisk<unknown>()
    yield* Effect.scoped(Effect.flatMap(disk.memory.acquire, (lease) => lease.write(7, bytes)))
    yield* Effect.provide(
      Stream.runInto(job({ limit: 3 }), disk.sink),
      Checkpoint.layer(disk.store, { segmentBytes: workers % 2 === 0 ? 8 : undefined })
    )
    return disk.published as Array<{ state: string; entry: unknown; worker: number }>
  }).pipe(Effect.provide([Worker.layerFibers(workers), silently]))

it.each([1, 2, 3, 7])("restores a checkpoint of version 1 on %i workers", async (workers) => {
  const restored = await Effect.runPromise(resume(fixture, workers))
  const of = (name: string) => restored.filter(({ state }) => state === name)
  const counts = ["a", "b", "c", "é\ud800"].map((word, i) => ({ word, count: i + 1 }))
  const routed = await Operator.unary(
    Stream.fromIterable(counts, { schema: Count }),
    { name: "where", contract: Exchange.byKey("word"), output: Operator.records<unknown>() },
    ({ context, input, output }) => () =>
      input.forEach((message) =>
        output.session(message).giveAll(
          message.records.map((entry) => ({ state: "keyed", entry, worker: context.worker }))
        )
      )
  ).pipe(Stream.runCollect, Effect.provide(Worker.layerFibers(workers)), Effect.runPromise)
  expect(new Set(of("keyed"))).toEqual(new Set(routed))
  expect(of("loose").map(({ entry }) => Number(entry)).sort((a, b) => a - b)).toEqual([10, 20, 30])
  // One worker saved 5, 5, 6 and the other 5, 7.
  for (let worker = 0; worker < workers; worker++) {
    expect(of("shared").filter((own) => own.worker === worker).map(({ entry }) => entry)).toEqual([5, 5, 6, 7])
  }
})

it("notices every truncation and every changed byte", () => {
  for (let at = 0; at < fixture.length; at++) {
    expect(() => decode(fixture.subarray(0, at))).toThrow(/byte/)
    expect(() => decode(fixture.with(at, fixture[at] ^ 16))).toThrow(/byte/)
  }
})

it("refuses a whole checkpoint of another version, and does not fall back", async () => {
  const later = Buffer.from(fixture.with(4, 3))
  later.writeUint32LE(crc32(later.subarray(0, -4)), later.length - 4)
  const error = await Effect.runPromise(Effect.flip(resume(later, 1)))
  expect(error).toMatchObject({ kind: "Mismatch", reason: expect.stringContaining("version 3 of the format") })
})

describe("version 2", () => {
  const { folder, script } = kinds.stored
  const stored = readdirSync(folder).map((file) =>
    [parseInt(file), new Uint8Array(readFileSync(join(folder, file)))] as const
  )
  const [, manifest] = stored.find(([id]) => !isSegment(id))!

  it.each([1, 2, 3])("restores every kind of state on %i workers", async (workers) => {
    const store = Checkpoint.memoryStore()
    let published: ReadonlyArray<string> = []
    // Only the checkpoint can know what the first commands did.
    const rest = script.map((commands, at) => at < kinds.stored.middle ? [] : commands)
    await Effect.runPromise(Effect.gen(function*() {
      yield* Effect.scoped(
        Effect.flatMap(store.acquire, (lease) => Effect.forEach(stored, ([id, bytes]) => lease.write(id, bytes)))
      )
      yield* Stream.runInto(kinds.everyKind(kinds.source(rest)), listSink((lines) => published = lines)).pipe(
        Effect.provide([Checkpoint.layer(store), Worker.layerFibers(workers), silently])
      )
    }))
    expect(published.map((line) => JSON.parse(line)).sort((a, b) => a < b ? -1 : 1)).toEqual(kinds.model(script))
  })

  it("writes the same bytes again", () => {
    const read = decode(manifest) as Manifest
    expect(read.states.flatMap(({ segments }) => segments.flat()).some(({ deadCount }) => deadCount > 0)).toBe(true)
    expect(encode(read)).toEqual(manifest)
  })
})
