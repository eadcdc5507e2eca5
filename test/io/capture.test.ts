import { Effect, Schema, Stream as EffectStream } from "effect"
import { Capture, Loop, Stream, Timestamp } from "effect-dataflow"
import { readFileSync } from "node:fs"
import { expect, it } from "vitest"
import { deployment, deployments } from "../support/deployments.ts"
import { random } from "../support/random.ts"

const Row = Schema.Struct({ id: Schema.Int, tag: Schema.NullOr(Schema.String), at: Schema.Date })
const rows = Array.from({ length: 12 }, (_, id) => ({
  id,
  tag: id % 3 === 0 ? null : `t${id % 2}`,
  at: new Date(id * 1000)
}))
const timed = Stream.fromIterable(rows, { schema: Row, time: (row) => row.id >> 2 })
const epochs = [0, 1, 2].map((time) => ({ time, records: rows.filter((row) => row.id >> 2 === time) }))

const logOf = <T>(stream: Stream.Stream<typeof Row.Type, never, never, T>) =>
  Effect.map(Stream.runCollect(Capture.capture(stream)), (pieces) => new Uint8Array(Buffer.concat(pieces)))

const replayed = <T = number>(pieces: Array<Uint8Array>, timestamp?: Timestamp.Timestamp<T>) =>
  Effect.map(
    Stream.runCollectEpochs(Capture.replay(EffectStream.fromIterable(pieces), { schema: Row, timestamp })),
    (all) => all.map(({ records, time }) => ({ time, records: records.toSorted((a, b) => a.id - b.id) }))
  )

it("replays on other workers and containers, from pieces of any size", async () => {
  const rng = random(1)
  for (const { layer } of deployments) {
    const log = await Effect.runPromise(Effect.provide(logOf(timed), layer))
    const cuts = [0, ...rng.list(30, () => rng.below(log.length)).sort((a, b) => a - b), log.length]
    const pieces = cuts.slice(1).map((end, i) => log.subarray(cuts[i], end))
    expect(await Effect.runPromise(Effect.provide(replayed(pieces), rng.pick(deployments).layer))).toEqual(epochs)
  }
})

it("keeps partially ordered times", async () => {
  const scope = Loop.scope(timed)
  const inner = Stream.delay(scope.enter(timed), (row, [outer]) => [outer, row.id % 2] as const)
  const log = await Effect.runPromise(Effect.provide(logOf(inner), deployment("array", 3, 2)))
  expect(await Effect.runPromise(replayed([log], scope.timestamp))).toEqual(
    epochs.flatMap(({ records, time }) =>
      [0, 1].map((round) => ({ time: [time, round], records: records.filter((row) => row.id % 2 === round) }))
    )
  )
})

const stored = new Uint8Array(readFileSync(new URL("../fixtures/capture-v1.bin", import.meta.url)))

it("opens a stored version 2 capture", async () => {
  const log = new Uint8Array(readFileSync(new URL("../fixtures/capture-v2.bin", import.meta.url)))
  expect(await Effect.runPromise(replayed([log]))).toEqual(epochs)
})

it("opens a stored version 1 capture", async () => expect(await Effect.runPromise(replayed([stored]))).toEqual(epochs))

it("passes on progress before the log has ended", async () => {
  const unfinished = EffectStream.concat(EffectStream.make(stored.subarray(0, -1)), EffectStream.never)
  const [first] = await Stream.toEpochs(Capture.replay(unfinished, { schema: Row })).pipe(
    EffectStream.take(1),
    EffectStream.runCollect,
    Effect.runPromise
  )
  expect(first).toEqual(epochs[0])
})

it("refuses a log that is cut, flipped, too long or of something else", async () => {
  const refusal = (bytes: Uint8Array) => Effect.runPromise(Effect.flip(replayed([bytes])))
  for (let at = 0; at < stored.length; at += at < 100 ? 1 : 7) {
    expect((await refusal(stored.subarray(0, at)))._tag).toBe("DecodeError")
    expect((await refusal(stored.with(at, stored[at] ^ (1 << at % 8))))._tag).toBe("DecodeError")
  }
  expect((await refusal(Uint8Array.of(...stored, 0))).message).toMatch(/after the end/)
  expect((await refusal(stored.with(4, 3))).message).toMatch(/version 3/)
  expect((await refusal(stored.with(11, 255))).message).toMatch(/over the limit/)
  const other = Capture.replay(EffectStream.make(stored), { schema: Schema.Struct({ id: Schema.Int }) })
  expect((await Effect.runPromise(Effect.flip(Stream.runDrain(other)))).message).toMatch(
    /the capture has.*tag.*being read with/
  )
})
