import { Effect, Exit, Scope } from "effect"
import { Container, Stream, Worker } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Files from "effect-dataflow/node/Files"
import * as fs from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterEach, beforeEach, expect, it } from "vitest"
import { Event, multiset, programs, sources } from "./programs.ts"
import { captureLogs, everyTurns } from "./support.ts"

let folder: string
beforeEach(() => void (folder = fs.mkdtempSync(join(tmpdir(), "checkpoints-"))))
afterEach(() => fs.rmSync(folder, { recursive: true }))

const bytes = (...values: Array<number>) => Uint8Array.from(values)
const run = <A, E>(effect: Effect.Effect<A, E, Scope.Scope>) => Effect.runPromise(Effect.scoped(effect))
const acquire = () => CheckpointDirectory.store(folder).acquire
const ownerFile = (epoch: number) => join(folder, `lease-${epoch}`, "owner.json")
const rewriteOwner = (epoch: number, fields: object) =>
  fs.writeFileSync(
    ownerFile(epoch),
    JSON.stringify({ ...JSON.parse(fs.readFileSync(ownerFile(epoch), "utf8")), ...fields })
  )

it("lets one of several rivals in, and the next once it has left", () =>
  run(Effect.gen(function*() {
    const scope = yield* Scope.make()
    const rivals = Array.from(
      { length: 6 },
      () => Effect.match(acquire(), { onSuccess: (lease) => lease.epoch, onFailure: (error) => error.kind })
    )
    const outcomes = yield* Scope.provide(Effect.all(rivals, { concurrency: "unbounded" }), scope)
    expect(outcomes.map(String).sort()).toEqual(["1", "Locked", "Locked", "Locked", "Locked", "Locked"])
    yield* Scope.close(scope, Exit.void)
    expect((yield* acquire()).epoch).toBe(2)
    expect(fs.readdirSync(folder)).toEqual(["lease-2"])
  })))

it.runIf(process.platform === "linux")(
  "takes over from an owner whose process id was reused, and fences it",
  () =>
    run(Effect.gen(function*() {
      const stale = yield* acquire()
      yield* stale.write(1, bytes(1))
      rewriteOwner(1, { started: "0" })
      const fresh = yield* acquire()
      expect(yield* Effect.flip(stale.write(2, bytes(2)))).toMatchObject({ kind: "Fenced" })
      expect(yield* Effect.flip(stale.remove(1))).toMatchObject({ kind: "Fenced" })
      expect([fresh.epoch, yield* fresh.list, [...yield* fresh.read(1)]]).toEqual([2, [1], [1]])
    }))
)

it("hears the heartbeat of an owner on another machine", () =>
  run(Effect.gen(function*() {
    yield* acquire()
    rewriteOwner(1, { host: "elsewhere" })
    expect((yield* Effect.flip(acquire())).message).toContain(`process ${process.pid} on elsewhere`)
  })))

it.runIf(fs.existsSync("/dev/full"))(
  "fails on a full disk, and leaves the last checkpoint whole",
  () =>
    run(Effect.gen(function*() {
      const lease = yield* acquire()
      yield* lease.write(1, bytes(1, 2, 3))
      fs.symlinkSync("/dev/full", join(folder, "lease-1", "draft"))
      const error = yield* Effect.flip(lease.write(2, bytes(4)))
      expect(error).toMatchObject({ kind: "Storage", reason: expect.stringContaining("no space left") })
      expect([yield* lease.list, [...yield* lease.read(1)]]).toEqual([[1], [1, 2, 3]])
    }))
)

it("says so when the location is a file", async () => {
  fs.writeFileSync(join(folder, "file"), "")
  const error = await run(Effect.flip(CheckpointDirectory.store(join(folder, "file")).acquire))
  expect(error).toMatchObject({ kind: "Storage", location: join(folder, "file") })
})

it("rewinds a finished file when the last checkpoint turns out to be torn", async () => {
  const input = Array.from({ length: 600 }, (_, i) => ({ at: i >> 4, key: "abc"[i % 3], value: i }))
  const [out, logs] = [join(folder, "out.json"), captureLogs()]
  const stream = programs.aggregate.build(sources.partitions(input)) as Stream.Stream<Event, unknown>
  const attempt = async (workers: number) => {
    await Stream.runInto(stream, Files.jsonSink(out, Event)).pipe(
      Effect.provide([
        everyTurns(CheckpointDirectory.store(folder), 2),
        Worker.layerFibers(workers),
        Container.layerBatchSize(4),
        logs.layer
      ]),
      Effect.runPromise
    )
    expect(multiset(JSON.parse(fs.readFileSync(out, "utf8")))).toEqual(multiset(programs.aggregate.model(input)))
  }
  await attempt(2)
  await attempt(1)
  const kept = fs.readdirSync(folder).filter((name) => name.startsWith("checkpoint-")).sort()
  fs.truncateSync(join(folder, kept.at(-1)!), 40)
  await attempt(3)
  expect(logs.lines).toEqual(
    ["already finished", "is damaged", "resumes from"].map((words) => expect.stringContaining(words))
  )
})
