import { Schema, Stream as EffectStream } from "effect"
import { Capture, Stream } from "effect-dataflow"
import { checksum } from "effect-dataflow/internal/value/checksum"
import { deepStrictEqual, ok } from "node:assert"
import { mutate } from "../mutate.ts"
import { fixture, judgeEffect, type Target } from "../target.ts"

const schema = Schema.Struct({ id: Schema.Int, tag: Schema.NullOr(Schema.String), at: Schema.Date })
const logs = [1, 2].map((version) => Buffer.from(fixture(`capture-v${version}.bin`)))
const rows = Array.from({ length: 12 }, (_, id) => ({ id, tag: id % 3 ? `t${id % 2}` : null, at: new Date(id * 1000) }))

const bodiesOf = (log: Buffer, at = 8): Array<Uint8Array> =>
  at === log.length ? [] : [log.subarray(at + 8, at += 8 + log.readUInt32LE(at)), ...bodiesOf(log, at)]

const sealed = (body: Uint8Array) => [new Uint8Array(Uint32Array.of(body.length, checksum(body)).buffer), body]

export default ((random) => {
  const log = random.pick(logs)
  const [bodies, isResealed] = [bodiesOf(log), random.below(4) > 0]
  const at = random.below(bodies.length)
  const pieces = isResealed
    ? [log.subarray(0, 8), ...bodies.with(at, mutate(bodies[at], random)).flatMap(sealed)]
    : [mutate(log, random)]
  const replay = Stream.runCollect(Capture.replay(EffectStream.fromIterable(pieces), { schema }))
  return judgeEffect(["DecodeError"], replay, (records) => {
    if (isResealed) ok(records.every(({ id }) => Number.isSafeInteger(id)))
    else deepStrictEqual(records.toSorted((a, b) => a.id - b.id), rows)
  })
}) satisfies Target
