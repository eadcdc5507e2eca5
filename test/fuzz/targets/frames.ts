/** The messages between workers. */
import { DataflowError } from "effect-dataflow"
import { equal, ok } from "node:assert/strict"
import { framesByContainer } from "../../testing/frames.ts"
import { mutate } from "../mutate.ts"
import { judge, type Target } from "../target.ts"

export default ((random) => {
  const { frames, meter, read } = random.pick(Object.values(framesByContainer))
  const [frame, held] = [mutate(random.pick(frames), random), meter.liveBytes]
  const outcome = judge(DataflowError.DecodeError, () => read(frame), (records) => {
    ok(records.length <= 8 * frame.length && JSON.stringify(records).length <= 100 * frame.length + 2)
  })
  equal(meter.liveBytes, held, "buffers were leaked")
  return outcome
}) satisfies Target
