/** Frames of every kind, and their reader. */
import { Schema } from "effect"
import { Container, Timestamp, Wire } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import {
  type Codecs,
  Kind,
  readControl,
  readTraffic,
  writeControl,
  writeTraffic
} from "effect-dataflow/internal/engine/runtime/frames"
import type { Traffic } from "effect-dataflow/internal/engine/runtime/messages"
import { codecOf } from "effect-dataflow/internal/value/codec"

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

const framesOf = (kind: Container.Factory) => {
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

  /** The records that a frame has, if any. */
  const read = (frame: Uint8Array): ReadonlyArray<unknown> => {
    const reader = new Wire.Reader(frame)
    const kind = reader.u8()
    if (kind === Kind.control) return (readControl(reader), [])
    reader.u32()
    const message = readTraffic(reader, kind, codecs)
    if (message._tag !== "Data") return []
    const type = types[message.channel]
    const records = [...type.read(message.container)]
    type.release(message.container)
    return records
  }
  return { frames, read, meter: options.allocator.meter }
}

export const framesByContainer = {
  array: framesOf(Container.array),
  columnar: framesOf(Container.columnar),
  arrow: framesOf(Arrow.arrow)
}
