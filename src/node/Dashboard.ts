/**
 * A live page of every dataflow that runs under one Layer, with `/metrics` for Prometheus and `/health` for probes.
 *
 * @module
 */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as HttpRouter from "effect/http/HttpRouter"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Layer from "effect/Layer"
import type * as Redacted from "effect/Redacted"
import type { DeploymentError } from "../DataflowError.ts"
import { layerMonitor, type Monitor } from "../Diagnostics.ts"
import { addRoutes, listen } from "./internal/dashboard/index.ts"

/** Who may see the dashboard, and how much. */
export interface AccessOptions {
  /**
   * What a request must present: as a bearer token, or as the password that a browser asks for. Without one, only this
   * machine is answered. Either way, `/health` gives its status alone to a request that is refused elsewhere.
   */
  readonly token?: Redacted.Redacted<string> | undefined
  /**
   * The names that `Host` may have besides `localhost`, `127.0.0.1` and `[::1]`, without ports. With a token and no
   * list, any name is accepted.
   */
  readonly allowedHosts?: ReadonlyArray<string> | undefined
  /** `false` keeps bad rows, and the messages and positions that may quote a row, from leaving the process. */
  readonly rowText?: boolean | undefined
}

/** Where the dashboard's own server listens. */
export interface Options extends AccessOptions {
  /** 4400 by default. 0 picks a free one. */
  readonly port?: number | undefined
  /** `127.0.0.1` by default. Any other than that, `::1` and `localhost` needs a `token`. */
  readonly host?: string | undefined
}

/** Where the dashboard goes in a router. */
export interface RoutesOptions extends AccessOptions {
  /** The page's path, and the start of the others'. `/dataflow` by default. */
  readonly prefix?: `/${string}` | undefined
  /**
   * Your own rule for who is answered, such as a check of a session. It replaces `token` and `allowedHosts`. `/health`
   * gives its status alone to a request that fails it.
   */
  readonly authorize?: ((request: HttpServerRequest) => Effect.Effect<boolean>) | undefined
}

/** A dashboard that is listening. */
export interface Dashboard {
  /** Such as `http://127.0.0.1:4400`. */
  readonly url: string
}

/** A dashboard that is listening. */
export const Dashboard: Context.Service<Dashboard, Dashboard> = Context.Service<Dashboard>("effect-dataflow/Dashboard")

/**
 * Serves the dashboard of the dataflows that are started under this Layer, and logs its address. It only reads.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Dashboard from "effect-dataflow/node/Dashboard"
 *
 * export const main = Stream.runCollect(Stream.fromIterable([1, 2, 3])).pipe(
 *   Effect.provide(Dashboard.layer({ port: 4400 }))
 * )
 * ```
 */
export const layer = (options: Options = {}): Layer.Layer<Dashboard | Monitor, DeploymentError> =>
  Layer.effect(Dashboard, Effect.map(listen(options), (url) => ({ url }))).pipe(Layer.provideMerge(layerMonitor))

/** Adds the dashboard to your own router. It shows the dataflows that are started under this Layer. */
export const layerRoutes = (
  options: RoutesOptions = {}
): Layer.Layer<Monitor, DeploymentError, HttpRouter.HttpRouter> =>
  Layer.effectDiscard(
    Effect.flatMap(HttpRouter.HttpRouter, (router) => addRoutes(router, options.prefix ?? "/dataflow", options))
  ).pipe(Layer.provideMerge(layerMonitor))
