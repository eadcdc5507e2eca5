import { Effect, Schema } from "effect"
import { Aggregate, Checkpoint, Job, Source, Stream, Window, Worker } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import { command } from "effect-dataflow/node/internal/command/command"
import * as fs from "node:fs"
import { tmpdir } from "node:os"
import { join } from "node:path"
import { crc32 } from "node:zlib"
import { expect, it, onTestFinished } from "vitest"
import { life, open } from "./board.ts"
import { puppet, settle } from "./observe/support.ts"
import { contents, makeDisk, silently } from "./support.ts"

const fixtures = join(import.meta.dirname, "../fixtures")
const inspect = (store: Checkpoint.Store) => Effect.runPromise(Checkpoint.inspect(store))
const run = (...args: Array<string>) => Effect.runPromise(command(args))

const copyOf = (fixture: string) => {
  const folder = fs.mkdtempSync(join(tmpdir(), "inspected-"))
  onTestFinished(() => fs.rmSync(folder, { recursive: true }))
  fs.cpSync(join(fixtures, fixture), folder, { recursive: true })
  return folder
}

const holding = (bytes: Uint8Array): Checkpoint.Store => ({
  location: "fixture",
  acquire: Effect.die("it must not be taken"),
  peek: Effect.succeed({
    list: Effect.succeed([Buffer.from(bytes).readDoubleLE(8)]),
    read: () => Effect.succeed(bytes)
  })
})

it("reads every kept checkpoint of both versions, with its positions", async () => {
  const files = ["apart-v1", "collections-v1", "keyed-v1", "states-v1", "states-v2"]
    .flatMap((folder) => fs.readdirSync(join(fixtures, folder)).map((name) => join(folder, name)))
  for (const file of [
    ...files,
    "checkpoint-v1.bin",
    "files/followed-checkpoint-v1.bin",
    "replication-v1/checkpoint-000000001"
  ]) {
    const bytes = fs.readFileSync(join(fixtures, file))
    const { checkpoints: [found], whole } = await inspect(holding(bytes))
    expect([whole, found.version, found.bytes, found.notes], file).toEqual([true, bytes[4], bytes.length, []])
    const hasSource = found.states.some(({ name }) => /^(positions?|partitions)$/.test(name))
    expect(found.positions.length > 0, file).toBe(hasSource)
  }
  const { checkpoints: [{ positions }] } = await inspect(
    holding(fs.readFileSync(join(fixtures, "files/followed-checkpoint-v1.bin")))
  )
  expect(positions[0].position).toMatchObject({ offset: expect.any(Number) })
})

it("shows the states, sizes, arguments and positions of a run that is going, and leaves it going", () =>
  Effect.gen(function*() {
    const store = Checkpoint.memoryStore()
    const { give, source } = yield* puppet("a", "b", "c")
    const job = Job.make("visits", {
      args: Schema.Struct({ site: Schema.String }),
      dataflow: () =>
        Stream.fromSource(source, { eventTime: "at" })
          .pipe(Window.tumbling("1 hour", { name: "hourly", key: "at", aggregate: { visits: Aggregate.count } }))
    })
    yield* Effect.gen(function*() {
      yield* Effect.forkScoped(Stream.runInto(job({ site: "shop" }), makeDisk().sink))
      yield* Effect.all([give("a", [1, 2]), give("b", [5]), settle, Checkpoint.take])
      yield* Effect.all([give("a", [3]), settle, Checkpoint.take])
      const { checkpoints: [found], whole } = yield* Checkpoint.inspect(store)
      expect([whole, found]).toMatchObject([true, {
        id: 2,
        workers: 2,
        jobs: [{ name: "visits", schema: "{ site: string }", args: { site: "shop" } }],
        sinks: [{ name: "list", schema: "integer" }]
      }])
      expect(found.positions.toSorted((a, b) => a.partition < b.partition ? -1 : 1)).toMatchObject([
        { source: "events", partition: "a", position: 3, records: 3, watermark: 3, finished: false },
        { partition: "b", position: 2, records: 1, watermark: 5 },
        { partition: "c", position: undefined, records: 0 }
      ])
      expect(found.states.filter(({ operator }) => operator.startsWith("hourly")).some(({ entries }) => entries >= 4))
        .toBe(true)
      yield* Checkpoint.take
    }).pipe(Effect.scoped, Effect.provide(Checkpoint.layer(store, { keep: 1, segmentBytes: 16, stopTimeout: 0 })))
    const stored = [...(yield* contents(store)).values()].reduce((sum, { length }) => sum + length, 0)
    expect((yield* Checkpoint.inspect(store)).checkpoints).toMatchObject([{ id: 3, bytes: stored }])
  }).pipe(Effect.provide([Worker.layerFibers(2), silently]), Effect.runPromise))

it("does not take what a run removes meanwhile for damage", async () => {
  const store = Checkpoint.memoryStore()
  const found = await life(
    store,
    Effect.gen(function*() {
      const app = yield* open()
      const more = Effect.orDie(Effect.andThen(app.add("ada", 1), app.checkpoint))
      yield* more
      let reads = 0
      const overtaken = Effect.map(store.peek!, (contents) => ({
        ...contents,
        read: (id: number) => Effect.andThen(++reads === 2 ? more : Effect.void, contents.read(id))
      }))
      return yield* Checkpoint.inspect({ ...store, peek: overtaken })
    }),
    { keep: 1, segmentBytes: 1 }
  )
  expect(found).toMatchObject({ whole: true, checkpoints: [{ id: 2 }] })
})

const edit = (name: string, change: (bytes: Buffer) => Uint8Array) => (folder: string) =>
  fs.writeFileSync(join(folder, name), change(fs.readFileSync(join(folder, name))))

const [manifest, segment] = ["checkpoint-000000002", "segment-1000000002"]

it.each([
  [
    `segment 1000000002, of the state "ids" of the log: it is missing`,
    (folder: string) => fs.rmSync(join(folder, segment))
  ],
  ["of the log: its checksum is wrong", edit(segment, (bytes) => bytes.fill(0, 40, 50))],
  ["damage: its checksum is wrong", edit(manifest, (bytes) => bytes.subarray(0, 100))],
  ["Checkpoint 2 is NOT WHOLE: 0 bytes", edit(manifest, () => Buffer.alloc(0))],
  [
    "it is a copy of checkpoint 2",
    (folder: string) => fs.cpSync(join(folder, manifest), join(folder, "checkpoint-000000007"))
  ],
  ["reading checkpoint 9 failed: EISDIR", (folder: string) => fs.mkdirSync(join(folder, "checkpoint-000000009"))],
  [
    "The log is NOT WHOLE: part 3 of the log is corrupt at byte 0",
    edit("log-000000003", (bytes) => bytes.fill(7, 40, 44))
  ],
  [
    "it is in version 9 of the format",
    edit(manifest, (bytes) => {
      bytes[4] = 9
      return bytes.writeUInt32LE(crc32(bytes.subarray(0, -4)), bytes.length - 4), bytes
    })
  ]
])("names damage: %s", async (said, spoil) => {
  const folder = copyOf("log-v1")
  spoil(folder)
  expect(await run("inspect", folder)).toEqual({ code: 1, text: expect.stringContaining(said) })
})

it("changes nothing in a directory, and makes none", async () => {
  const folder = copyOf("log-v1")
  const stamps = () => ["", ...fs.readdirSync(folder)].map((name) => [name, fs.statSync(join(folder, name)).ctimeMs])
  const before = stamps()
  const { code, text } = await run("inspect", "--json", folder)
  expect([code, JSON.parse(text)]).toMatchObject([0, {
    whole: true,
    checkpoints: [{ id: 2, positions: [] }],
    log: { damage: null }
  }])
  expect(await run("inspect", join(folder, "absent"))).toEqual({ code: 2, text: expect.stringContaining("ENOENT") })
  expect(stamps()).toEqual(before)
})

it("says when there is nothing to read, or no way to", async () => {
  const said = async (...args: Array<string>) => Object.values(await run(...args)).join("\n")
  expect(await said("inspect", fixtures)).toMatch(/has no checkpoints\n2$/)
  expect(await said("inspect", "--jsn", fixtures)).toMatch(/Unknown option '--jsn'.*Usage.*2$/s)
  expect(await said()).toMatch(/^Usage.*2$/s)
  expect(await said("--help")).toMatch(/^Usage.*0$/s)
  const { acquire, location } = Checkpoint.memoryStore()
  await expect(inspect({ acquire, location })).rejects.toMatchObject({ kind: "Unsupported" })
})

it("prints a name as text", async () => {
  const folder = copyOf("collections-v1")
  const numbers = Stream.fromSource(Source.fromIterable([1], { schema: Schema.Int, name: "a\u001b[2J\nb" }))
  await Effect.runPromise(Effect.provide(Stream.runDrain(numbers), CheckpointDirectory.layer(folder)))
  expect((await run("inspect", folder)).text).toContain(String.raw`position of "a\u001b[2J\u000ab": 1, 1 record`)
})
