/** Single values, and the text of the shapes that are stored beside them. */
import type { Schema } from "effect"
import { DataflowError, Wire } from "effect-dataflow"
import { codecOf } from "effect-dataflow/internal/value/codec"
import { storedReaderOf } from "effect-dataflow/internal/value/stored"
import { equal } from "node:assert/strict"
import { exactly } from "../../support/schemas.ts"
import { samples } from "../../value/samples.ts"
import { mutate } from "../mutate.ts"
import { fixture, judge, type Target } from "../target.ts"

const tokens = [
  "(",
  ")",
  "[",
  "]",
  "{ a: ",
  " }",
  " | ",
  "?",
  ", ",
  "<",
  ">",
  "Array<",
  "Opaque<",
  "#0",
  " where #0 = ",
  "..."
]

const stored = ([1, 2] as const).flatMap((version) =>
  Object.entries<{ shape: string; bytes: string }>(JSON.parse(String(Buffer.from(fixture(`kinds-v${version}.json`)))))
    .map(([name, sample]) => ({ ...sample, version, schema: samples[name as keyof typeof samples][0] as Schema.Top }))
)

export default ((random) => {
  const { schema, version, ...valid } = random.pick(stored)
  const [text, bytes] = [Buffer.from(valid.shape), Buffer.from(valid.bytes, "hex")]
  const isShape = random.below(3) === 0
  const reader = storedReaderOf(
    { version, shape: String(Buffer.from(isShape ? mutate(text, random, tokens) : text)) },
    schema
  )
  if ("difference" in reader) return "refused"
  const read = () => reader.read(new Wire.Reader(isShape ? bytes : mutate(bytes, random)))
  return judge(DataflowError.DecodeError, read, (value) => {
    const [codec, writer] = [codecOf(schema), new Wire.Writer()]
    codec.write(writer, value)
    equal(exactly(codec.read(new Wire.Reader(writer.written()))), exactly(value))
  })
}) satisfies Target
