/** Says in the log, and in a metric, when an output is not healthy. */
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import * as Metric from "effect/Metric"
import { type Health, healths } from "./health.ts"
import { Observer } from "./observer.ts"
import { CurrentWatchdog, type Sampler } from "./sampler.ts"

const looksPerPeriod = 4

const healthGauge = Metric.gauge("dataflow_health", {
  description: "What the watchdog sees: 0 for healthy, 1 for quiet, 2 for slow and 3 for hung"
})

const watch = Effect.fnUntraced(function*(sampler: Sampler, period: Duration.Duration): Effect.fn.Return<void> {
  const millis = Duration.toMillis(period)
  const observer = new Observer(sampler, 0, millis)
  const said: Array<Health> = []
  while (true) {
    const { health, name, outputs } = yield* observer.look
    if (sampler.hasEnded) return
    sampler.publisher?.own.set(healthGauge, healths.indexOf(health))
    for (const [at, { diagnosis, frontier, health, stillMillis, text }] of outputs.entries()) {
      const isNews = health !== "healthy" && health !== said[at]
      said[at] = health
      if (!isNews) continue
      const isStill = frontier.length > 0 && stillMillis >= millis
      const heading = isStill ? `has not advanced for ${Duration.format(period)}` : `is ${health}`
      yield* Effect.logWarning(`${name} ${heading}: ${text}\n  It is ${health}: ${diagnosis}`).pipe(
        Effect.annotateLogs({ health })
      )
    }
    yield* Effect.sleep(Math.max(1, millis / looksPerPeriod))
  }
}, (watching, { publisher }) => Effect.ensuring(watching, Effect.sync(() => publisher?.own.set(healthGauge, 0))))

/**
 * Logs a warning for each output, probe or sink that has been quiet, slow or hung for this long. It says which of those,
 * why, and who holds the output back. A job that is at work and keeps up gets none, even while its time stands still.
 */
export const layerWatchdog = (after: Duration.Input): Layer.Layer<never> =>
  Layer.sync(CurrentWatchdog, () => {
    const period = Duration.max(Duration.fromInputUnsafe(after), Duration.millis(1))
    return { afterMillis: Duration.toMillis(period), watch: (sampler) => watch(sampler, period) }
  })
