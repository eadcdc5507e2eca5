import { Schema } from "effect"
import { Container, DataflowError, Timestamp, Wire } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import { Core } from "effect-dataflow/internal/engine/runtime/core"
import {
  type Codecs,
  Kind,
  readControl,
  readTraffic,
  writeControl,
  writeTraffic
} from "effect-dataflow/internal/engine/runtime/frames"
import type { Link } from "effect-dataflow/internal/engine/runtime/link"
import type { Traffic } from "effect-dataflow/internal/engine/runtime/messages"
import { RealTime } from "effect-dataflow/internal/engine/runtime/pacing"
import { codecOf } from "effect-dataflow/internal/value/codec"
import { describe, expect, it } from "vitest"
import { random } from "../support/random.ts"

const Row = Schema.Struct({
  id: Schema.Int,
  name: Schema.String,
  tags: Schema.Array(Schema.Array(Schema.String)),
  nothings: Schema.Array(Schema.Null),
  score: Schema.NullOr(Schema.Number),
  seen: Schema.optionalKey(Schema.Boolean)
})
const rows: Array<typeof Row.Type> = [
  { id: 1, name: "é\ud800", tags: [["a", "b"], []], nothings: [null], score: null },
  { id: -7, name: "", tags: [], nothings: [], score: 0.5, seen: true }
]

const written = (write: (writer: Wire.Writer) => void) => {
  const writer = new Wire.Writer()
  write(writer)
  return writer.written().slice()
}

describe.each(Object.entries({ array: Container.array, columnar: Container.columnar, arrow: Arrow.arrow }))(
  "frames of %s",
  (_, kind) => {
    const options = Container.makeOptions()
    const types = [kind(Row, options), kind(Schema.Null, options)] as Array<Container.Container<unknown, unknown>>
    const time = codecOf(Timestamp.product(Timestamp.bigint, Timestamp.round).schema)
    const codecs: Codecs = { times: [time, time], channels: types.map((codec, location) => ({ location, codec })) }
    const data = (channel: number, records: ReadonlyArray<unknown>): Traffic => {
      const builder = types[channel].builder()
      for (const record of records) builder.push(record)
      return { _tag: "Data", channel, time: [5n, 1], sequence: 3, container: builder.finish() }
    }
    const traffic: Array<Traffic> = [
      data(0, rows),
      data(1, [null, null]),
      { _tag: "Credit", channel: 0, amount: 9 },
      {
        _tag: "Progress",
        updates: [{ location: 1, time: [2n, 0], delta: -1 }, { location: 0, time: [3n, 4], delta: 2 }]
      }
    ]
    const frames = [
      ...traffic.map((message) => written((writer) => writeTraffic(writer, 0, codecs, message))),
      written((writer) =>
        writeControl(writer, {
          _tag: "Answer",
          dataflow: 1,
          id: 2,
          answer: {
            _tag: "Details",
            value: { holdings: [{ location: 1, time: "3", count: 2, waiting: "paused" }], sources: [] }
          }
        })
      )
    ]

    /** Whether it decodes. What does is no larger than its bytes could hold, and can be read. */
    const decodes = (frame: Uint8Array) => {
      try {
        const reader = new Wire.Reader(frame)
        const kind = reader.u8()
        if (kind === Kind.control) return readControl(reader) !== undefined
        reader.u32()
        const message = readTraffic(reader, kind, codecs)
        if (message._tag !== "Data") return true
        const type = types[message.channel]
        expect(type.count(message.container)).toBeLessThanOrEqual(8 * frame.length)
        expect(JSON.stringify(type.read(message.container)).length).toBeLessThan(100 * frame.length)
        type.release(message.container)
        return true
      } catch (error) {
        if (error instanceof DataflowError.DecodeError) return false
        throw error
      }
    }

    it("are refused if cut short or made longer", () => {
      for (const frame of frames) {
        expect(decodes(frame)).toBe(true)
        expect([...frame.keys()].filter((length) => decodes(frame.slice(0, length)))).toEqual([])
        expect(decodes(Uint8Array.of(...frame, 0))).toBe(false)
      }
    })

    it("give a DecodeError or a small batch, whatever is flipped or claimed as a length", () => {
      const { below } = random(1)
      let refused = 0
      for (const frame of frames) {
        for (const at of frame.keys()) {
          const claims = [2 ** 32 - 1, 2 ** 31, 2 ** 24, 2 ** 16].map((length) => {
            const copy = frame.slice()
            new DataView(copy.buffer).setUint32(Math.min(at, frame.length - 4), length, true)
            return copy
          })
          const flips = [1, 128, 1 << below(8)].map((bit) => frame.with(at, frame[at] ^ bit))
          const noise = frame.map((byte, i) => i >= at && below(8) === 0 ? below(256) : byte)
          refused += [...claims, ...flips, noise].filter((damaged) => !decodes(damaged)).length
        }
      }
      expect(refused).toBeGreaterThan(1000)
      expect(options.allocator.meter.peakBytes).toBeLessThan(2 ** 16)
    })
  }
)

it("a frame that cannot be read fails the worker, and names its sender", () => {
  const link = { poll: (receive) => receive(Uint8Array.of(Kind.control, 255)) } as Link
  const core = new Core(0, [undefined, link], new RealTime())
  core.poll()
  expect(core.failure?.message).toMatch(/^worker 1: it sent a frame that cannot be read/)
})
