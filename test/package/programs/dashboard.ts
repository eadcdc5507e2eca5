import { Effect, References } from "effect"
import { Stream } from "effect-dataflow"
import * as Dashboard from "effect-dataflow/node/Dashboard"

void Effect.gen(function*() {
  const { url } = yield* Dashboard.Dashboard
  yield* Stream.runCollect(Stream.fromIterable([1]))
  yield* Effect.promise(async () => {
    const page = await (await fetch(url)).text()
    console.log("the page has its script and licences:", /Why is this output waiting.*Chris Pettitt/s.test(page))
    console.log((await (await fetch(`${url}/health`)).json()).status)
  })
}).pipe(
  Effect.provide(Dashboard.layer({ port: 0 })),
  Effect.provideService(References.MinimumLogLevel, "Warn"),
  Effect.runPromise
)
