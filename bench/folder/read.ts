/** `read.js PATTERN MODE ROWS`: reads so many rows, and prints what that took. */
import { Effect, Schema, Stream as EffectStream } from "effect"
import { Stream } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import { getHeapStatistics } from "node:v8"

const [pattern, mode, rows] = process.argv.slice(2)
const Reading = Schema.Struct({ at: Schema.Int, sensor: Schema.String, value: Schema.Number, shard: Schema.Int })
const source = Files.csv(pattern, Reading, {
  watch: mode === "watch" || mode === "dated",
  follow: mode === "follow" || mode === "dated"
})

let heap = 0
setInterval(() => heap = Math.max(heap, getHeapStatistics().used_heap_size), 50).unref()
const start = performance.now()
const sum = await Stream.fromSource(source, mode === "event-time" ? { eventTime: "at" } : {}).pipe(
  Stream.toEffectStream,
  EffectStream.take(Number(rows)),
  EffectStream.runFold(() => 0, (sum, { shard }) => sum + shard),
  Effect.runPromise
)
const millis = performance.now() - start
console.log(JSON.stringify({ sum, millis, heap: heap / 1e6, memory: process.resourceUsage().maxRSS / 1000 }))
