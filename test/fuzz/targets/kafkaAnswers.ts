/** The answers of a broker that are not left to the client. Whatever their parsers throw, a request fails with. */
import { Writer } from "@platformatic/kafka"
import { apiVersions, fetch, oldMetadata } from "effect-dataflow/node/internal/kafka/requests"
import { ok } from "node:assert"
import { answering, fetchAnswer } from "../kafka.ts"
import { mutate } from "../mutate.ts"
import type { Target } from "../target.ts"

const versions = Writer.create().appendInt16(0).appendInt32(1).appendInt16(3).appendInt16(0).appendInt16(12).buffer
const metadata = Writer.create()
  .appendInt32(1).appendInt32(0).appendString("host", false).appendInt32(9092).appendString("rack", false)
  .appendString("cluster", false).appendInt32(0)
  .appendInt32(1).appendInt16(0).appendString("t", false).appendBoolean(false)
  .appendInt32(1).appendInt16(0).appendInt32(0).appendInt32(0).appendInt32(1).appendInt32(0).appendInt32(0).buffer

/** Each with how to get the parts of what is read, none of which may be made up. */
const answers: ReadonlyArray<readonly [Buffer, (answer: Buffer) => Promise<Array<Buffer>>]> = [
  [
    versions,
    async (answer) =>
      Array.from((await apiVersions(answering(answer))).keys(), (key) => Writer.create().appendInt16(key).buffer)
  ],
  [metadata, async (answer) => {
    const { brokers, topics } = await oldMetadata(answering(answer))
    return [...brokers.map(({ host }) => host), ...topics.map(({ name }) => name!)]
      .filter((text) => /^[ -~]+$/.test(text)).map((text) => Writer.create().appendString(text, false).buffer)
  }],
  [fetchAnswer(Buffer.from("batches")), async (answer) => {
    const { bytes } = await fetch(answering(answer), "t", 0, 0)
    return [bytes.length === 0 ? bytes : Writer.create().appendBytes(bytes, false).buffer]
  }]
]

export default ((random) => {
  const [valid, partsOf] = random.pick(answers)
  // A list without end, in which a negative length leads back to bytes that were read before.
  const backwards = () => {
    const rest = Writer.create().appendInt32(2 ** 31 - 1).append(Buffer.alloc(2 * random.below(8)))
    return Buffer.concat([valid.subarray(0, 2 * random.below(8)), rest.appendInt16(-2 - 2 * random.below(6)).buffer])
  }
  const answer = random.below(2) === 0 ? backwards() : Buffer.from(mutate(valid, random))
  return partsOf(answer).then((parts) => {
    ok(parts.length <= answer.length && parts.every((part) => answer.includes(part)), "what was read was not sent")
    return "read" as const
  }, () => "refused" as const)
}) satisfies Target
