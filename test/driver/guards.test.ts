import { Effect, Layer, Schema, Stream as EffectStream } from "effect"
import { Checkpoint, Job, Operator, type Sink, Stream, Worker } from "effect-dataflow"
import * as Testing from "effect-dataflow/Testing"
import { describe, expect, it } from "vitest"
import { Event, multiset, partitioned, programs, sources } from "./programs.ts"
import { captureLogs, type Disk, everyTurns, makeDisk, survives } from "./support.ts"

const input = Array.from({ length: 60 }, (_, i) => ({ at: i >> 2, key: "abc"[i % 3], value: i }))
const events = sources.array(input)
const sums = programs.aggregate.build(events)
const expected = multiset(programs.aggregate.model(input))

type AnyStream = Stream.Stream<unknown, unknown>

const simulated = <A, E>(effect: Effect.Effect<A, E>, layer: Layer.Layer<never>) => {
  const logs = captureLogs()
  return Effect.result(effect).pipe(
    Effect.provide([layer, logs.layer]),
    Testing.simulate({ seed: 1, workers: 2, batchSize: 1 }),
    Effect.map((result) => ({ logs: logs.lines, error: result._tag === "Failure" ? result.failure : undefined })),
    Effect.runPromise
  )
}

const run = (disk: Disk<unknown>, stream: AnyStream, sink: Sink.Sink<unknown, unknown> = disk.sink) => {
  disk.crashAfter(Infinity)
  return simulated(Stream.runInto(stream, sink), everyTurns(disk.store, 1))
}

/** A disk on which the stream crashed after committing so many checkpoints. */
const crashed = async (stream: AnyStream, checkpoints = 2) => {
  const disk = makeDisk<unknown>()
  disk.crashAfter(6 * checkpoints + 2 * Math.max(0, checkpoints - 3))
  await simulated(survives(Stream.runInto(stream, disk.sink)), everyTurns(disk.store, 1))
  expect([disk.written.length, disk.finished]).toEqual([checkpoints, false])
  return disk
}

const withLease = <A>(disk: Disk<unknown>, use: (lease: Checkpoint.Lease) => Effect.Effect<A, unknown>) =>
  Effect.runPromise(Effect.scoped(Effect.flatMap(disk.memory.acquire, use)))

const change = (disk: Disk<unknown>, id: number, f: (bytes: Uint8Array) => Uint8Array) =>
  withLease(disk, (lease) => Effect.flatMap(lease.read(id), (bytes) => lease.write(id, f(bytes))))

const tear = (bytes: Uint8Array) => bytes.subarray(0, bytes.length >> 1)

const refusal = (kind: string, words: string) => ({
  _tag: "CheckpointError",
  kind,
  reason: expect.stringContaining(words)
})

const keeping = (name: string, schema: Schema.Schema<unknown>, placement: "anywhere" | "everywhere" = "anywhere") =>
  Operator.unary(events, { name, output: events }, ({ context, input, output }) => {
    context.state({ name: "kept", schema, placement, save: () => [], restore: () => {} })
    return () => input.forEach((message) => output.session(message).giveContainer(message.container))
  })

describe("at the start", () => {
  const forgetful = Operator.unary(events, { name: "forgetful", output: events }, () => () => {})
  const once = Operator.source({ name: "once", stateless: true, output: events }, ({ output }) => {
    const capability = output.initial()
    return () => capability.drop()
  })
  it.each<[string, AnyStream]>([
    [`"forgetful" cannot be checkpointed: it neither declares`, forgetful],
    [`"fromEffectStream" cannot be checkpointed`, Stream.fromEffectStream(EffectStream.make(1))],
    [`"once" cannot be checkpointed: it is called stateless but starts with a capability`, once],
    [`its state "kept" cannot be encoded`, keeping("odd", Schema.instanceOf(WeakMap))]
  ])("refuses with: %s", async (words, stream) => {
    const disk = makeDisk<unknown>()
    expect((await run(disk, stream)).error).toMatchObject(refusal("Unsupported", words))
    expect([disk.opened, disk.written]).toEqual([[], []])
  })

  it("refuses a sink with no state", async () => {
    const disk = makeDisk<unknown>()
    const { error } = await run(disk, sums, { ...disk.sink, state: undefined })
    expect(error).toMatchObject(refusal("Unsupported", `the sink "list" cannot be checkpointed`))
  })

  it("refuses to hand records to the program", async () => {
    const { error } = await simulated(Stream.runCollect(sums), Checkpoint.layer(Checkpoint.memoryStore()))
    expect(error).toMatchObject(refusal("Unsupported", "Stream.runInto"))
  })

  it("refuses a second run at the same time, and a second stream afterwards", async () => {
    const slow = Stream.runDrain(Stream.tap(events, () => Effect.sleep(1)))
    const together = await simulated(
      Effect.all([slow, slow], { concurrency: 2 }),
      Checkpoint.layer(Checkpoint.memoryStore())
    )
    expect(together.error).toMatchObject(refusal("Locked", "another run"))
    const inTurn = await simulated(
      Effect.andThen(slow, Stream.runDrain(events)),
      Checkpoint.layer(Checkpoint.memoryStore())
    )
    expect(inTurn.error).toMatchObject(refusal("Mismatch", "already run another stream"))
  })

  it.each([{ every: 0 }, { timeout: -1 }, { keep: 0 }, { keep: 1.5 }, { logBytes: 0 }])(
    "refuses the options %o",
    (options) =>
      expect(Effect.runPromise(Effect.provide(Effect.void, Checkpoint.layer(Checkpoint.memoryStore(), options))))
        .rejects.toThrow(`\`${Object.keys(options)[0]}\` must be`)
  )
})

describe("a changed program", () => {
  it.each<[string, AnyStream]>([
    [`the state "kept" of the operator "one" was integer, and is now string`, keeping("one", Schema.String)],
    [`the state "kept" of the operator "one", which is missing`, keeping("two", Schema.Int)],
    [`was "anywhere", and is now "everywhere"`, keeping("one", Schema.Int, "everywhere")],
    [`the state "seen" of the operator "distinct", which is new`, Stream.distinct(keeping("one", Schema.Int))]
  ])("is refused with: %s", async (words, stream) => {
    const disk = await crashed(keeping("one", Schema.Int))
    expect((await run(disk, stream)).error).toMatchObject(refusal("Mismatch", words))
    expect(disk.opened).toHaveLength(1)
  })

  it("is refused for other arguments or another sink, even after it has finished", async () => {
    const job = Job.make("sums", {
      dataflow: ({ limit }: { path: string; limit: number }) => Stream.filter(events, ({ value }) => value > limit)
    })
    const disk = await crashed(job({ path: "a", limit: 1 }))
    for (const _ of ["crashed", "finished"]) {
      expect((await run(disk, job({ path: "b", limit: 1 }))).error).toMatchObject(refusal("Mismatch", `"sums" (path)`))
      expect((await run(disk, sums)).error).toMatchObject(refusal("Mismatch", "this run has no job"))
      const { error } = await run(disk, job({ path: "a", limit: 1 }), { ...disk.sink, name: "other" })
      expect(error).toMatchObject(refusal("Mismatch", `the sink "list", and this run has the sink "other"`))
      expect((await run(disk, job({ limit: 1, path: "a" }))).error).toBeUndefined()
    }
  })

  it("resumes when only stateless operators were added", async () => {
    const disk = await crashed(sums)
    await run(disk, programs.aggregate.build(Stream.exchange(Stream.filter(events, () => true), "value")))
    expect(multiset(disk.published)).toEqual(expected)
  })
})

describe("damage", () => {
  it.each<[string, (bytes: Uint8Array) => Uint8Array]>([
    ["torn", tear],
    ["empty", () => new Uint8Array()],
    ["changed in one bit", (bytes) => bytes.with(bytes.length - 9, bytes.at(-9)! ^ 1)],
    ["changed in its version", (bytes) => bytes.with(4, 3)]
  ])("falls back from a checkpoint that is %s", async (_, spoil) => {
    const disk = await crashed(sums, 3)
    await change(disk, 3, spoil)
    const { logs } = await run(disk, sums)
    expect(logs).toEqual([
      expect.stringMatching(/^Warn: Checkpoint 3 in memory is damaged/),
      "Info: dataflow resumes from checkpoint 2 in memory"
    ])
    expect(multiset(disk.published)).toEqual(expected)
    expect(await withLease(disk, (lease) => lease.list)).toEqual(disk.written.filter((id) => id !== 3).slice(-3))
  })

  it("does not fall back behind a sink that cannot rewind", async () => {
    const disk = await crashed(sums)
    await change(disk, 2, tear)
    const { error } = await run(disk, sums, { ...disk.sink, rewinds: false })
    expect(error).toMatchObject(refusal("Damaged", `the sink "list" cannot take back`))
  })

  it("falls back to the beginning only from the first checkpoint", async () => {
    const [early, late] = [await crashed(sums, 1), await crashed(sums, 4)]
    await change(early, 1, tear)
    await run(early, sums)
    expect(multiset(early.published)).toEqual(expected)
    for (const id of [2, 3, 4]) await change(late, id, tear)
    expect((await run(late, sums)).error).toMatchObject(refusal("Damaged", "(2, 3, 4)"))
  })
})

describe("while it runs", () => {
  it("does nothing more once it has finished", async () => {
    let seen = 0
    const stream = Stream.inspect(sums, () => seen++)
    const disk = makeDisk<unknown>()
    await run(disk, stream)
    const before = structuredClone([seen, disk.written, disk.published])
    expect((await run(disk, stream)).logs).toEqual([expect.stringContaining("has already finished")])
    expect([seen, disk.written, disk.published]).toEqual(before)
  })

  it("goes on with a warning when the dataflow does not come to rest in time", async () => {
    const disk = makeDisk<unknown>()
    const slow = Stream.tap(events, ({ value }) => Effect.sleep(value === 3 ? "5 seconds" : 1), { name: "slow" })
    const layer = Checkpoint.layer(disk.store, { every: 10, timeout: "1 second" })
    const { logs } = await simulated(Stream.runInto(slow, disk.sink), layer)
    expect(logs).toHaveLength(3)
    expect(logs[0]).toMatch(/^Warn: .* did not come to rest within 1s: "slow" on worker 0 holds a capability/)
    expect(multiset(disk.published)).toEqual(multiset(input))
  })

  it("skips checkpoints while an operator leaves records unread", async () => {
    const disk = makeDisk<unknown>()
    const patient = Operator.binary(
      events,
      events,
      { name: "patient", stateless: true, output: events },
      (ports) => () => {
        ports.right.forEach(() => {})
        if (!ports.right.frontier.isEmpty) return
        ports.left.forEach((message) => ports.output.session(message).giveContainer(message.container))
      }
    )
    expect((await run(disk, patient)).logs[0]).toMatch(/^Warn: .*"patient" on worker \d leaves records unread/)
    expect(multiset(disk.published)).toEqual(multiset(input))
  })

  it("cuts consistently past an operator that sends on a timer, even between two workers' saves", async () => {
    const drips: Array<() => void> = []
    let saves = 0
    const dripping = Operator.unary(events, { name: "drip", output: events }, ({ context, input, output }) => {
      const held: Array<{ event: Event; capability: Operator.Capability<number> }> = []
      let due = 0
      const drip = drips[context.worker] = () => {
        for (const { capability, event } of held.splice(0, 1)) {
          output.session(capability).give(event)
          capability.drop()
        }
        due = context.now() + 1
      }
      context.state({
        name: "held",
        schema: Event,
        placement: "anywhere",
        save() {
          if (context.worker === 0 && saves++ % 2 === 0) drips[1]()
          return held.map(({ event }) => event)
        },
        restore: (all) => held.push(...all.map((event) => ({ event, capability: output.initial(event.at) })))
      })
      return () => {
        input.forEach((message) =>
          held.push(...message.records.map((event) => ({ event, capability: output.retain(message) })))
        )
        if (context.now() >= due) drip()
        if (held.length > 0) context.activateAfter(due - context.now())
      }
    })
    const stream = programs.aggregate.build(dripping)
    const disk = makeDisk<unknown>()
    for (let seed = 0; !disk.finished; seed++) {
      disk.crashAfter(13 + seed % 7)
      await survives(Stream.runInto(stream, disk.sink)).pipe(
        Effect.provide([Checkpoint.layer(disk.store, { every: 1 }), captureLogs().layer]),
        Testing.simulate({ seed, workers: 2 + seed % 2 }),
        Effect.runPromise
      )
    }
    expect(disk.opened.length).toBeGreaterThan(3)
    expect(multiset(disk.published)).toEqual(expected)
  })

  it("takes no checkpoint past a row that fails the run, so the next attempt meets it too", async () => {
    const stream = Stream.fromSource(partitioned(input.slice(0, 12).with(1, { ...input[1], at: 9e15 })), {
      eventTime: "at"
    })
    for (let seed = 0; seed < Number(process.env.SCALE ?? 1) * 40; seed++) {
      const store = Checkpoint.memoryStore()
      const attempt = Effect.provide(Effect.flip(Stream.runDrain(stream)), [everyTurns(store, 1), captureLogs().layer])
      const errors = await Effect.runPromise(Testing.simulate(Effect.all([attempt, attempt]), { seed }))
      expect(errors, `seed ${seed}`).toMatchObject([{ _tag: "RowError" }, { _tag: "RowError" }])
    }
  })

  it("leaves alone the dataflows that its operators run", async () => {
    const disk = makeDisk<unknown>()
    const nested = Stream.mapEffect(Stream.fromIterable([1, 2]), (n) => Stream.runCollect(Stream.fromIterable([n, n])))
    const layers = Layer.merge(Checkpoint.layer(disk.store), Worker.layerSingle)
    await Effect.runPromise(Effect.provide(Stream.runInto(nested, disk.sink), layers))
    expect(disk.published).toEqual([[1, 1], [2, 2]])
  })
})
