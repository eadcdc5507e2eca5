import { Deferred, Effect, Fiber } from "effect"
import { PeerError } from "effect-dataflow/DataflowError"
import { allocateLink, RingLink } from "effect-dataflow/internal/driver/thread/link"
import { allocateRing, RingReader, RingWriter } from "effect-dataflow/internal/driver/thread/ring"
import { expect, it } from "vitest"
import { type Random, random } from "../../support/random.ts"

const hex = (bytes: Uint8Array) => Buffer.from(bytes).toString("hex")
const noise = (rng: Random, most: number) => Uint8Array.from(rng.list(most, () => rng.below(256)))

const pair = (ringBytes: number, lost: Effect.Effect<never, PeerError> = Effect.never) =>
  allocateLink(ringBytes).map((endpoint) => new RingLink(endpoint, lost))

it("delivers frames of any size whole, aligned and in order, however sends and polls interleave", () => {
  for (let seed = 0; seed < 200; seed++) {
    const rng = random(seed)
    const ringBytes = rng.pick([64, 100, 256, 1024])
    const [left, right] = pair(ringBytes)
    const [sent, received]: Array<Array<string>> = [[], []]
    const receive = (frame: Uint8Array) => received.push(frame.byteOffset % 8 === 0 ? hex(frame) : "unaligned")
    for (let step = 0; step < 40; step++) {
      const frame = Buffer.from(noise(rng, rng.pick([0, 9, ringBytes / 2, 3 * ringBytes])))
      sent.push(hex(frame))
      left.send(frame)
      frame.fill(0)
      if (rng.below(3) === 0) right.poll(receive)
    }
    for (let step = 0; step < 1000 && received.length < sent.length; step++) {
      left.poll(receive)
      right.poll(receive)
    }
    expect(received, `seed ${seed}`).toEqual(sent)
  }
})

it("lends a frame that fits in place", () => {
  const [left, right] = pair(256)
  const buffers: Array<unknown> = []
  for (let i = 0; i < 20; i++) {
    left.send(new Uint8Array(100))
    right.poll((frame) => buffers.push(frame.buffer))
  }
  expect(buffers.map((buffer) => buffer instanceof SharedArrayBuffer)).toEqual(Array(20).fill(true))
})

it("goes on after its counters overflow", () => {
  const memory = allocateRing(2 ** 16)
  const [writer, reader] = [new RingWriter(memory), new RingReader(memory)]
  const frame = new Uint8Array(30_000)
  let expected = 0
  for (let i = 0; i < 140_000; i++) {
    frame[0] = i
    if (writer.write(frame, 0) !== -1) break
    reader.read((received) => expected += received[0] === i % 256 ? 1 : 0)
  }
  expect(expected).toBe(140_000)
})

it("does not hand a frame over again after the receiver threw", () => {
  const [left, right] = pair(64)
  left.send(Uint8Array.of(1))
  left.send(Uint8Array.of(2))
  expect(() => right.poll(() => JSON.parse("{"))).toThrow()
  const received: Array<string> = []
  right.poll((frame) => received.push(hex(frame)))
  expect(received).toEqual(["02"])
})

it("wakes a sleeper for each piece of a large frame, and the sender when there is room", () =>
  Effect.gen(function*() {
    const [left, right] = pair(64)
    const frame = Uint8Array.from({ length: 2000 }, (_, i) => i)
    const received = yield* Deferred.make<string>()
    yield* Effect.forkChild(left.sender)
    const wake = () => right.poll((frame) => Deferred.doneUnsafe(received, Effect.succeed(hex(frame))))
    yield* Effect.forkChild(right.receiver(wake))
    yield* Effect.yieldNow
    left.send(frame)
    expect(yield* Deferred.await(received)).toBe(hex(frame))
  }).pipe(Effect.runPromise))

it("keeps a lost peer's last frames", () =>
  Effect.gen(function*() {
    const error = new PeerError({ worker: 1, reason: "gone" })
    const [left, right] = pair(64, Effect.fail(error))
    left.send(Uint8Array.of(7))
    expect(yield* Effect.flip(Fiber.join(yield* Effect.forkChild(right.receiver(() => {}))))).toBe(error)
    const received: Array<string> = []
    right.poll((frame) => received.push(hex(frame)))
    expect(received).toEqual(["07"])
  }).pipe(Effect.runPromise))
