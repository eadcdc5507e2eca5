/** Stock reservations over HTTP, which outlast a restart, with the dashboard on the same server. */
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { Effect, Layer, Option, References, Schema } from "effect"
import { Aggregate, Collection, Dataflow, View, Worker } from "effect-dataflow"
import * as CheckpointDirectory from "effect-dataflow/node/CheckpointDirectory"
import * as Dashboard from "effect-dataflow/node/Dashboard"
import { HttpRouter, HttpServer, HttpServerRequest as Request, HttpServerResponse as Response } from "effect/http"
import assert from "node:assert/strict"
import { createServer } from "node:http"

const Movement = Schema.Struct({ sku: Schema.String, units: Schema.Int })
const deliveries = Collection.input({ schema: Movement })
const reservations = Collection.input({ schema: Movement })
const units = Aggregate.sum("units")
const available = Collection.map(reservations, (taken) => ({ ...taken, units: -taken.units })).pipe(
  Collection.concat(deliveries),
  Collection.aggregate({ key: "sku", aggregate: { units } })
)
const shop = Dataflow.make({ name: "shop", inputs: { deliveries, reservations }, outputs: { available } })

const routes = Layer.unwrap(Effect.gen(function*() {
  const app = yield* Dataflow.start(shop)
  const stock = yield* View.make(app.outputs.available, { key: "sku" })
  yield* stock.caughtUp
  const post = (input: "deliveries" | "reservations") =>
    HttpRouter.add(
      "POST",
      `/${input}`,
      Request.schemaBodyJson(Schema.Struct({ id: Schema.String, ...Movement.fields })).pipe(
        Effect.flatMap(({ id, ...movement }) => app.write({ [input]: [[movement, 1]] }, { id })),
        Effect.flatMap(Response.json)
      )
    )
  const left = HttpRouter.params.pipe(
    Effect.flatMap(({ sku = "" }) => stock.get(sku)),
    Effect.flatMap((row) => Response.json(Option.getOrNull(row)))
  )
  return Layer.mergeAll(post("deliveries"), post("reservations"), HttpRouter.add("GET", "/stock/:sku", left))
}))

const life = (workers: number, client: (url: string) => Promise<void>) =>
  HttpServer.addressFormattedWith((url) => Effect.promise(() => client(url))).pipe(
    Effect.provide(
      HttpRouter.serve(routes.pipe(Layer.provide(Dashboard.layerRoutes()))).pipe(
        Layer.provideMerge(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port: 0 })),
        Layer.provide([CheckpointDirectory.layer("shop-data"), Worker.layerFibers(workers)])
      )
    ),
    Effect.provideService(References.MinimumLogLevel, "Warn"),
    Effect.runPromise
  )

const ask = async (url: string, body?: object) =>
  (await fetch(url, body && { method: "POST", body: JSON.stringify(body) })).json()

await life(1, async (url) => {
  await ask(`${url}/deliveries`, { id: "d1", sku: "tea", units: 10 })
  await Promise.all(["r1", "r2", "r1"].map((id) => ask(`${url}/reservations`, { id, sku: "tea", units: 3 })))
  assert.deepEqual(await ask(`${url}/stock/tea`), { sku: "tea", units: 4 })
})
await life(3, async (url) => {
  await ask(`${url}/reservations`, { id: "r2", sku: "tea", units: 3 })
  console.log(await ask(`${url}/stock/tea`))
  console.log(JSON.stringify(await ask(`${url}/dataflow/health`)))
})
