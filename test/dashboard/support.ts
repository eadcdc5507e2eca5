import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { Effect, Exit, Layer, ManagedRuntime, Metric, References, Schema, Scope, Stream as EffectStream } from "effect"
import { Dataflow, Source, Stream } from "effect-dataflow"
import * as Dashboard from "effect-dataflow/node/Dashboard"
import { HttpRouter, HttpServer, HttpServerResponse } from "effect/http"
import { createServer, type IncomingHttpHeaders, request, type RequestOptions } from "node:http"
import { onTestFinished } from "vitest"

/** Builds a Layer for one test, with metrics of its own. What `run` starts lasts until `close`, or the test's end. */
const under = <R, E>(layer: Layer.Layer<R, E>) => {
  const runtime = ManagedRuntime.make(Layer.provideMerge(
    layer,
    Layer.mergeAll(Layer.succeed(References.MinimumLogLevel, "None"), Layer.succeed(Metric.MetricRegistry, new Map()))
  ))
  const scope = Scope.makeUnsafe()
  const close = async () => {
    await Effect.runPromise(Scope.close(scope, Exit.void))
    await runtime.dispose()
  }
  onTestFinished(close)
  return {
    close,
    run: <A, E2>(effect: Effect.Effect<A, E2, R | Scope.Scope>) => runtime.runPromise(Scope.provide(effect, scope))
  }
}

export const serve = async (options: Dashboard.Options = {}, layer: Layer.Layer<never> = Layer.empty) => {
  const program = under(Layer.provideMerge(Dashboard.layer({ port: 0, ...options }), layer))
  return { ...program, url: await program.run(Dashboard.Dashboard.useSync(({ url }) => url)) }
}

/** A program with a server of its own, whose shutdown waits for every connection. */
export const mount = async (options: Dashboard.RoutesOptions = {}) => {
  const routes = Layer.merge(
    HttpRouter.add("GET", "/hello", HttpServerResponse.text("hello")),
    Dashboard.layerRoutes(options)
  )
  const program = under(Layer.provideMerge(
    HttpRouter.serve(routes),
    NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0, gracefulShutdownTimeout: "1 hour" })
  ))
  await program.run(Dataflow.start(fragile("sums")))
  return { ...program, url: await program.run(HttpServer.addressFormattedWith(Effect.succeed)) }
}

/** Unlike `fetch`, this sends any `Host`. */
export const ask = (url: string, options: RequestOptions = {}) =>
  new Promise<{ status: number; headers: IncomingHttpHeaders; text: string }>((resolve, reject) => {
    request(url, { agent: false, ...options }, async (response) => {
      const text = Buffer.concat(await response.toArray()).toString()
      resolve({ status: response.statusCode!, headers: response.headers, text })
    }).on("error", reject).end()
  })

/** An endless source that gives the same records every 50 ms. */
export const repeating = <A>(name: string, schema: Schema.Schema<A>, records: ReadonlyArray<A>) =>
  Stream.fromSource(Source.make({
    name,
    schema,
    position: Schema.Int,
    endless: true,
    partitions: Effect.succeed(["all"]),
    read: () => EffectStream.map(EffectStream.tick("50 millis"), (_, position) => ({ records, position }))
  }))

/** A dataflow that waits for its input `numbers`, and fails at a negative one with the given message. */
export const fragile = (name: string, message = "a negative number") => {
  const numbers = Dataflow.input({ name: "numbers", schema: Schema.Int })
  const checked = Stream.inspect(numbers, (number) => {
    if (number < 0) throw new Error(message)
  }, { name: "check sign" })
  return Dataflow.make({ name, inputs: { numbers }, probes: { checked } })
}

/** A dataflow in which `text` is every name, and a bad row with its reason. */
export const spelled = (text: string, row = text) => {
  const rejected = [new Source.RowError({ source: text, line: 7, field: undefined, reason: `bad ${row}`, text: row })]
  const read = Stream.fromSource(Source.make({
    name: text,
    schema: Schema.Int,
    position: Schema.String,
    endless: true,
    partitions: Effect.succeed([text]),
    read: () => EffectStream.concat(EffectStream.make({ records: [1], position: row, rejected }), EffectStream.never)
  }))
  const seen = Stream.region(read, text, (inner) => Stream.tap(inner, () => Effect.void, { name: text }))
  return Dataflow.make({ name: text, probes: { [text]: seen, rejected: read.rejected } })
}
