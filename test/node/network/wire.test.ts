import { Effect, Queue } from "effect"
import { DecodeError } from "effect-dataflow/DataflowError"
import { farewellFrame } from "effect-dataflow/node/internal/network/connection"
import { type Frame, FrameReader, FrameWriter } from "effect-dataflow/node/internal/network/frames"
import { compare, type Hello } from "effect-dataflow/node/internal/network/handshake"
import { describe, expect, it } from "vitest"
import { type Random, random } from "../../support/random.ts"
import { channel, dial, dialer, fixture, hello, listen, listener, recorded, replay, secret } from "./handshake.ts"

const hex = (bytes: Uint8Array) => Buffer.from(bytes).toString("hex")
const noise = (rng: Random, most: number) => Uint8Array.from(rng.list(most, () => rng.below(256)))

describe("frames", () => {
  it("come back as they were written, wherever the stream is cut", () => {
    for (let seed = 0; seed < 200; seed++) {
      const rng = random(seed)
      const payload = () => rng.below(100) === 0 ? Buffer.alloc(300_001, seed) : noise(rng, 50)
      const sent = rng.list(12, () => ({ from: rng.below(65536), to: rng.below(65536), payload: payload() }))
      const writer = new FrameWriter()
      const chunks = sent.flatMap((frame) => {
        writer.write(frame.from, frame.to, frame.payload)
        return rng.below(2) === 0 ? writer.take() : []
      })
      const stream = Buffer.concat([...chunks, ...writer.take()])
      const reader = new FrameReader()
      const received = []
      for (let at = 0; at < stream.length;) {
        reader.push(stream.subarray(at, at += 1 + rng.below(rng.pick([3, 40, 9000]))))
        for (let frame = reader.next(2 ** 20); frame; frame = reader.next(2 ** 20)) received.push(frame)
      }
      const show = (frames: Array<Frame>) => frames.map((frame) => `${frame.from} ${frame.to} ${hex(frame.payload)}`)
      expect(show(received), `seed ${seed}`).toEqual(show(sent))
    }
  })

  it("are refused from the header alone when they are too large", () => {
    const reader = new FrameReader()
    reader.push(Buffer.from("ffffffff00000100", "hex"))
    expect(() => reader.next(1024)).toThrow(DecodeError)
  })
})

describe("the handshake", () => {
  it("is as the fixture has it, and never carries the secret", () => {
    expect(replay(listen, dialer)).toEqual({ outcome: { ...hello, process: 1 }, written: listener })
    expect(replay(dial, listener)).toEqual({ outcome: hello, written: dialer })
    expect(hex(farewellFrame(undefined))).toBe(fixture.farewell)
    expect(Buffer.concat([dialer, listener]).includes(secret)).toBe(false)
  })

  it("fails on both sides when the secrets differ", () =>
    Effect.gen(function*() {
      const [there, back] = [yield* Queue.unbounded<Uint8Array>(), yield* Queue.unbounded<Uint8Array>()]
      const errors = yield* Effect.all([
        Effect.flip(dial(channel(Queue.take(back), (chunk) => Queue.offerUnsafe(there, chunk)), "another")),
        Effect.flip(listen(channel(Queue.take(there), (chunk) => Queue.offerUnsafe(back, chunk))))
      ], { concurrency: 2 })
      expect(errors.map((error) => error.reason)).toEqual(["the secrets differ", "the secrets differ"])
    }).pipe(Effect.runPromise))

  it("cannot be replayed or reflected, and tells a stranger nothing", () => {
    const replayed = replay((channel) => listen(channel, 3), dialer)
    expect(replayed.outcome).toBe("the secrets differ")
    expect(replayed.written.includes("session")).toBe(false)
    const reflected = Buffer.concat([listener.subarray(0, 40), dialer.subarray(40)])
    expect(replay(dial, reflected).outcome).toBe("the secrets differ")
  })

  it("is refused if any byte is changed or missing", () => {
    const rng = random(1)
    for (const [side, input] of [[listen, dialer], [dial, listener]] as const) {
      for (let at = 0; at < input.length; at++) {
        const changed = Buffer.from(input)
        changed[at] ^= 1 << rng.below(8)
        expect(replay(side, changed).outcome, `byte ${at}`).toBeTypeOf("string")
        expect(replay(side, input.subarray(0, at)).outcome, `${at} bytes`).toBe("closed")
      }
    }
  })

  it("refuses a process of version 1, and greets it so that it can say why too", () => {
    const old = recorded(1)
    const outcome = "the protocol version is 1 there and 2 here"
    expect(replay(listen, Buffer.from(old.dialer, "hex"))).toEqual({ outcome, written: listener.subarray(0, 40) })
    expect(replay(dial, Buffer.from(old.listener, "hex"))).toEqual({ outcome, written: dialer.subarray(0, 40) })
  })

  it("says what differs", () => {
    const later = Buffer.from(listener)
    later[4] = 3
    expect(replay(dial, later).outcome).toBe("the protocol version is 3 there and 2 here")
    const difference = (change: Partial<Hello>) => Effect.runSync(Effect.flip(compare(hello, { ...hello, ...change })))
    expect(difference({ processes: 3, threads: 1 }).reason)
      .toBe("the number of processes is 3 there and 2 here; the number of threads is 1 there and 2 here")
    expect(difference({ session: "two" }).reason).toBe(`the session is "two" there and "one" here`)
  })
})
