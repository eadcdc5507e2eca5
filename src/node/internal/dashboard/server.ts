/** The dashboard's own server. Its router and server are not services, so they cannot be taken for the program's. */
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import * as Effect from "effect/Effect"
import * as HttpMiddleware from "effect/http/HttpMiddleware"
import * as HttpRouter from "effect/http/HttpRouter"
import type * as Scope from "effect/Scope"
import { createServer } from "node:http"
import type { AddressInfo } from "node:net"
import { DeploymentError } from "../../../DataflowError.ts"
import type { Monitor } from "../../../Diagnostics.ts"
import { type Access, isLocal } from "./access.ts"
import { addRoutes } from "./routes.ts"

const MAX_CONNECTIONS = 256

/** Gives the URL, once it is listening. */
export const listen = Effect.fnUntraced(function*(
  { host = "127.0.0.1", port = 4400, ...access }: Access & { host?: string | undefined; port?: number | undefined }
): Effect.fn.Return<string, DeploymentError, Monitor | Scope.Scope> {
  if (!Number.isInteger(port) || port < 0 || port > 65_535) {
    return yield* new DeploymentError({ reason: `the dashboard's port must be from 0 to 65535, not ${port}` })
  }
  if (!isLocal(host) && access.token === undefined) {
    return yield* new DeploymentError({ reason: `the dashboard needs a token to listen on "${host}"` })
  }
  const router = yield* HttpRouter.make
  const feed = yield* addRoutes(router, "", access)
  const node = Object.assign(createServer(), { maxConnections: MAX_CONNECTIONS })
  const server = yield* Effect.mapError(
    NodeHttpServer.make(() => node, { host, port, disablePreemptiveShutdown: true }),
    ({ cause }) =>
      new DeploymentError({ reason: `the dashboard cannot listen on port ${port}: ${(cause as Error).message}` })
  )
  // A request each second would bury the program's own spans.
  yield* Effect.provideService(server.serve(router.asHttpEffect()), HttpMiddleware.TracerDisabledWhen, () => true)
  // This runs before the server's own finalizers, which would wait for a browser that does not read.
  yield* Effect.addFinalizer(() => Effect.map(feed.close, () => node.close().closeAllConnections()))

  const { address, family, port: chosen } = node.address() as AddressInfo
  const url = `http://${family === "IPv6" ? `[${address}]` : address}:${chosen}`
  yield* Effect.logInfo(`dashboard on ${url}`)
  return url
})
