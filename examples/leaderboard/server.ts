/** A leaderboard behind HTTP that loses no score that it has acknowledged. */
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { ByteSize, Console, Effect, Layer, Option, Order, Schema } from "effect"
import { Dataflow, View } from "effect-dataflow"
import { HttpRouter, HttpServer, HttpServerRequest as Request, HttpServerResponse as Response } from "effect/http"
import { createServer } from "node:http"
import { leaderboard } from "./job.ts"

const Name = Schema.NonEmptyString.check(Schema.isMaxLength(100))
const Points = Schema.Int.check(Schema.isBetween({ minimum: -1e9, maximum: 1e9 }))
const Score = Schema.Struct({ id: Name, player: Name, points: Points })

const refuse = (status: number, error: string) => Response.json({ error }, { status })

export const serve = Effect.fnUntraced(function*(port: number) {
  const app = yield* Dataflow.start(leaderboard())
  const totals = yield* View.make(app.outputs.totals, {
    key: "player",
    order: Order.mapInput(Order.Number, (row) => -row.total)
  })
  yield* totals.caughtUp

  const post = Request.schemaBodyJson(Score).pipe(
    Effect.provideService(Request.MaxBodySize, ByteSize.kibibytes(4)),
    Effect.flatMap(({ id, ...score }) => app.write({ scores: [[score, 1]] }, { id })),
    Effect.as(Response.empty()),
    Effect.catchTags({
      SchemaError: ({ message }) => refuse(400, message),
      HttpServerError: ({ reason }) =>
        "reason" in reason && reason.reason === "BodyTooLarge"
          ? refuse(413, "the body is larger than 4 KiB")
          : refuse(400, "the body is not JSON"),
      CheckpointError: ({ message }) => refuse(503, message)
    })
  )
  const player = HttpRouter.params.pipe(
    Effect.flatMap(({ name = "" }) => totals.get(name)),
    Effect.flatMap(Option.match({ onSome: Response.json, onNone: () => refuse(404, "there is no such player") }))
  )
  const changes = ({ headers }: Request.HttpServerRequest) =>
    Effect.succeed(Response.stream(View.serverSentEvents(totals, { lastEventId: headers["last-event-id"] }), {
      contentType: "text/event-stream",
      headers: { "cache-control": "no-store" }
    }))

  const routes = Layer.mergeAll(
    HttpRouter.add("POST", "/scores", post),
    HttpRouter.add("GET", "/players/:name", player),
    HttpRouter.add("GET", "/leaders", Effect.flatMap(totals.page({ limit: 10 }), Response.json)),
    HttpRouter.add("GET", "/changes", changes)
  )
  const server = HttpRouter.serve(routes, { disableLogger: true, disableListenLog: true }).pipe(
    Layer.provideMerge(NodeHttpServer.layer(createServer, { host: "127.0.0.1", port, gracefulShutdownTimeout: 500 }))
  )
  yield* HttpServer.addressFormattedWith((url) => Console.log(`listening on ${url}`)).pipe(
    Effect.andThen(app.await),
    Effect.provide(server)
  )
}, Effect.scoped)
