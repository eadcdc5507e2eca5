/** Encoded batches, in both versions and every container. */
import { Container, DataflowError, Wire } from "effect-dataflow"
import { deepStrictEqual, equal } from "node:assert/strict"
import { EveryKind } from "../../container/everyKind.ts"
import { build, kinds } from "../../container/generate.ts"
import { exactly, generateSchema } from "../../support/schemas.ts"
import { mutate } from "../mutate.ts"
import { fixture, judge, type Target } from "../target.ts"

const stored = [1, 2].map((version) => fixture(`columns-every-kind-v${version}.bin`))

export default ((random) => {
  const generated = random.below(3) > 0 ? generateSchema(random, { depth: 3 }) : undefined
  const options = Container.makeOptions()
  const container = random.pick(kinds)(generated?.schema ?? EveryKind, options)
  const encode = (records: ReadonlyArray<unknown>) => {
    const [writer, [batch]] = [new Wire.Writer(), build(container, records)]
    container.encode(batch, writer)
    container.release(batch)
    return writer.written()
  }
  const decode = (bytes: Uint8Array) => {
    const batch = container.decode(new Wire.Reader(bytes))
    const records = [...container.read(batch)]
    container.release(batch)
    return records
  }
  const valid = generated ? encode(Array.from({ length: 1 + random.below(20) }, generated.value)) : random.pick(stored)
  // What is accepted must be records of the Schema, and so must travel on unchanged.
  const outcome = judge(DataflowError.DecodeError, () => decode(mutate(valid, random)), (records) => {
    const some = records.slice(0, 100)
    const [again, before] = [some.length > 0 ? decode(encode(some)) : [], some].map((all) => exactly(all).split(","))
    deepStrictEqual(again, before)
  })
  equal(options.allocator.meter.liveBytes, 0, "buffers were leaked")
  return outcome
}) satisfies Target
