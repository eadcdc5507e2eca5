/** The dashboard's routes. Each is a GET, and none changes anything. */
import * as Effect from "effect/Effect"
import type { HttpRouter, PathInput } from "effect/http/HttpRouter"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Response from "effect/http/HttpServerResponse"
import * as PrometheusMetrics from "effect/observability/PrometheusMetrics"
import type * as Scope from "effect/Scope"
import type { DeploymentError } from "../../../DataflowError.ts"
import { Monitor, type Snapshot } from "../../../Diagnostics.ts"
import { CurrentMonitor } from "../../../internal/driver/index.ts"
import { type Access, makeGuard, type Refusal, withoutRowText } from "./access.ts"
import { type Feed, makeFeed } from "./feed.ts"
import { readiness } from "./health.ts"
import { loadPage } from "./page.ts"

type Handler = (query: URLSearchParams) => Effect.Effect<Response.HttpServerResponse>

const always = {
  "cache-control": "no-store",
  "x-content-type-options": "nosniff",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer"
}

const refuse = ({ lacks, reason }: Refusal): Response.HttpServerResponse =>
  Response.text(
    `${reason}\n`,
    lacks === "token" ? { status: 401, headers: { "www-authenticate": `Basic realm="dataflow"` } } : { status: 403 }
  )

export const addRoutes = Effect.fnUntraced(function*(
  router: HttpRouter,
  prefix: string,
  access: Access
): Effect.fn.Return<Feed, DeploymentError, Monitor | Scope.Scope> {
  const guard = yield* makeGuard(access)
  const { snapshots } = yield* Monitor
  const monitor = (yield* CurrentMonitor)!
  const { rowText = true } = access
  const show = rowText ? (snapshot: Snapshot) => snapshot : withoutRowText
  const feed = yield* makeFeed(snapshots, show, rowText)
  const page = yield* Effect.promise(loadPage)
  // The registry of metrics is the one that the Layer was built with, whatever a request's is.
  const metrics = Effect.provideContext(PrometheusMetrics.format(), yield* Effect.context<never>())

  const add = (path: string, handle: Handler, withoutCredentials?: Handler): Effect.Effect<void> =>
    router.add(
      "GET",
      (prefix.replace(/\/$/, "") + path || "/") as PathInput,
      (request: HttpServerRequest) =>
        Effect.flatMap(guard(request), (refusal) => {
          const query = new URLSearchParams(/\?(.*)/.exec(request.url)?.[1])
          if (refusal === undefined) return handle(query)
          const lesser = refusal.lacks === "token" || refusal.lacks === "authorization" ? withoutCredentials : undefined
          return lesser?.(query) ?? Effect.succeed(refuse(refusal))
        }).pipe(Effect.map(Response.setHeaders(always)))
    )

  const health = (detailed: boolean): Handler => (query) =>
    Effect.sync(() => {
      const { dataflows, status } = readiness(monitor, query.getAll("dataflow"))
      return Response.jsonUnsafe(detailed ? { status, dataflows } : { status }, {
        status: status === "ready" || status === "following" ? 200 : 503
      })
    })

  yield* add("", () =>
    Effect.succeed(Response.text(page.html, {
      contentType: "text/html; charset=utf-8",
      headers: { "content-security-policy": page.policy }
    })))
  yield* add("/state", (query) =>
    Effect.map(
      feed.after(query.get("server"), Number(query.get("after"))),
      // A connection that a page kept busy would keep its server from shutting down.
      (json) => Response.text(json, { contentType: "application/json", headers: { connection: "close" } })
    ))
  yield* add("/snapshots", () => Effect.map(snapshots, (all) => Response.jsonUnsafe(all.map(show))))
  yield* add(
    "/metrics",
    () =>
      Effect.map(metrics, (text) => Response.text(text, { contentType: "text/plain; version=0.0.4; charset=utf-8" }))
  )
  // A probe seldom has credentials, so it is told the status alone.
  yield* add("/health", health(true), health(false))
  return feed
})
