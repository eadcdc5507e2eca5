import { DataflowError } from "effect-dataflow"
import { decode, encode } from "effect-dataflow/internal/state/manifest"
import { deepStrictEqual } from "node:assert"
import { mutate, resealed } from "../mutate.ts"
import { fixture, judge, type Target } from "../target.ts"

const manifests = ["checkpoint-v1.bin", "checkpoint-v2/3.bin", "log-v1/checkpoint-000000002", "states-v2/count.bin"]
  .map(fixture)

export default ((random) => {
  const [valid, isResealed] = [random.pick(manifests), random.below(8) > 0]
  const bytes = isResealed ? resealed(mutate(valid, random)) : mutate(valid, random)
  return judge(DataflowError.DecodeError, () => decode(bytes), (manifest) => {
    if (!isResealed) deepStrictEqual(bytes, valid)
    if ("id" in manifest) deepStrictEqual(decode(encode(manifest)), { ...manifest, version: 2 })
  })
}) satisfies Target
