import { Effect, Fiber, Layer, Stream as EffectStream } from "effect"
import { Stream } from "effect-dataflow"
import * as Preload from "effect-dataflow/node/Preload"
import * as Threads from "effect-dataflow/node/Threads"
import { mkdtempSync, readFileSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { afterEach, expect, it, onTestFinished, vi } from "vitest"
import { checkRouting, entry } from "./checks.ts"
import { act } from "./entries/jobs.ts"

afterEach(() => {
  vi.restoreAllMocks()
  vi.unstubAllEnvs()
})

const captureStderr = () => {
  const write = vi.spyOn(process.stderr, "write").mockReturnValue(true)
  return () => write.mock.calls.map(([chunk]) => Buffer.from(chunk).toString()).join("")
}

const runningThreads = () => (process.report.getReport() as { workers: Array<unknown> }).workers.length

const startFailure = (options: Threads.Options) =>
  Effect.runPromise(Effect.flip(Effect.scoped(Layer.build(Threads.layer({ workers: 2, ...options })))))

it("starts no thread for one worker", () =>
  checkRouting(1).pipe(Effect.provide(Threads.layer({ workers: 1, entry: "never-loaded.js" })), Effect.runPromise))

it("runs jobs on three threads, outlives a throw, and fails when a thread exits mid-run", async () => {
  const stderr = captureStderr()
  vi.stubEnv("ANNOUNCE_RELEASE", "1")
  await Effect.gen(function*() {
    const thrown = yield* Effect.flip(Stream.runCollect(act({ worker: 2, act: "throw" })))
    expect(thrown).toMatchObject({ _tag: "OperatorError", operator: "act", worker: 2, cause: expect.any(SyntaxError) })
    yield* checkRouting(3)
    const exited = yield* Effect.flip(Stream.runCollect(act({ worker: 2, act: "exit" })))
    expect(exited).toMatchObject({ _tag: "PeerError", worker: 2, reason: "its thread exited with code 7" })
  }).pipe(Effect.provide(Threads.layer({ workers: 3, entry, ringBytes: 4096 })), Effect.runPromise)
  expect(stderr()).toBe("last words 0\nlast words 1\nlast words 2\nreleased\n")
  expect(runningThreads()).toBe(0)
})

it("runs jobs on two threads, and on interruption ends a thread that is stuck", async () => {
  const stderr = captureStderr()
  const fiber = Effect.andThen(checkRouting(2), Stream.runCollect(act({ worker: 1, act: "stuck" }))).pipe(
    Effect.provide(Threads.layer({ workers: 2, entry })),
    Effect.runFork
  )
  await Promise.race([
    vi.waitFor(() => expect(stderr()).toContain("stuck"), 50_000),
    Effect.runPromise(Fiber.join(fiber))
  ])
  await Effect.runPromise(Fiber.interrupt(fiber))
  expect(runningThreads()).toBe(0)
})

const broken = (how: string) => new URL(`./entries/broken.mjs?how=${how}`, import.meta.url)

it("fails with the cause when the entry module throws", async () => {
  expect(await startFailure({ entry: broken("throw") })).toMatchObject({
    worker: 1,
    reason: expect.stringMatching(/^could not load .*broken.*: no such table$/),
    cause: { name: "RangeError", stack: expect.stringContaining("broken.mjs"), cause: { message: "deeper" } }
  })
})

it("fails a run with that cause too, and with `awaitReady` the building of the Layer", async () => {
  const options = { entry: broken("throw"), workers: 2 }
  const failure = { _tag: "PeerError", reason: expect.stringContaining("no such table") }
  const run = Effect.flip(Stream.runCollect(act({ worker: 0, act: "pid" })))
  expect(await Effect.runPromise(Effect.provide(run, Threads.layer(options)))).toMatchObject(failure)
  const built = Effect.provide(Effect.die("it was built"), Threads.layer({ ...options, awaitReady: true }))
  expect(await Effect.runPromise(Effect.flip(built))).toMatchObject(failure)
})

it("takes over a preloaded thread, and gives worker 0's records while that is still loading", async () => {
  const folder = mkdtempSync(join(tmpdir(), "preload-"))
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const mark = join(folder, "loads")
  const options = { workers: 2, entry: new URL(`./entries/slow.mjs?mark=${mark}`, import.meta.url) }
  Preload.threads(options)
  const loads = await vi.waitFor(
    () => (expect(readFileSync(mark, "utf8")).not.toBe(""), readFileSync(mark, "utf8")),
    50_000
  )
  const first = Effect.tap(
    EffectStream.runHead(Stream.toEffectStream(act({ worker: 0, act: "pid" }))),
    () => Effect.sync(() => expect(runningThreads()).toBe(1))
  )
  expect(await Effect.runPromise(Effect.provide(first, Threads.layer(options)))).toMatchObject({ value: process.pid })
  expect([readFileSync(mark, "utf8"), runningThreads()]).toEqual([loads, 0])
})

it("blames no worker for a bad option", async () => {
  const error = await startFailure({ entry, workers: 0 })
  expect([error._tag, error.message]).toEqual([
    "DeploymentError",
    "workers must be a whole number from 1 to 256, not 0"
  ])
})

it.each([
  ["exits before the handshake", { entry: broken("exit") }, "worker 1: its thread exited with code 3"],
  ["exports something else", { entry: broken("wrong") }, "is not a Worker.entry"],
  ["never finishes loading", { entry: broken("hang"), startTimeout: 50 }, "its thread did not start within 50 ms"],
  ["has rings of no size", { entry, ringBytes: NaN }, "ringBytes must be a whole number"]
])("fails when the entry %s", async (_, options, message) => {
  expect((await startFailure(options)).message).toContain(message)
  expect(runningThreads()).toBe(0)
})
