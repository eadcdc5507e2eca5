/**
 * Runs dataflows on several processes, each with one or more threads, over TCP. Process 0 runs the program under
 * `layer` and every other runs `serve`. `layerLocal` does both on one machine.
 *
 * @module
 */
import * as Config from "effect/Config"
import * as Deferred from "effect/Deferred"
import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"
import type * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { randomBytes } from "node:crypto"
import type { DeploymentError, PeerError } from "../DataflowError.ts"
import { following } from "../internal/driver/index.ts"
import * as Worker from "../Worker.ts"
import { lead } from "./internal/network/local.ts"
import { configured, follow, join } from "./internal/network/member.ts"
import {
  type CommonOptions,
  commonSettings,
  MAX_PROCESSES,
  type Options,
  settingsOf
} from "./internal/network/options.ts"
import { LOOPBACK, type Settings } from "./internal/network/settings.ts"
import { Check } from "./internal/threads/index.ts"

export type { CommonOptions, Options, Tls } from "./internal/network/options.ts"

/** A deployment on this machine. */
export interface LocalOptions extends CommonOptions {
  /** The number of processes, counting this one. */
  readonly processes: number
}

/**
 * Makes this process the leader, process 0. It is ready once every other process has connected.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Network from "effect-dataflow/node/Network"
 * import { countWords } from "./jobs.ts"
 *
 * const job = Stream.runCollect(countWords("to be"))
 *
 * // Every process runs this, each with its own DATAFLOW_PROCESS.
 * export const program = Effect.gen(function*() {
 *   const options = { ...yield* Network.config, entry: new URL("./jobs.ts", import.meta.url) }
 *   if (options.process > 0) return yield* Network.serve(options)
 *   yield* Effect.log(yield* Effect.provide(job, Network.layer(options)))
 * })
 * ```
 */
export const layer = (options: Options): Layer.Layer<never, DeploymentError | PeerError> =>
  Worker.layerTransport(Effect.gen(function*() {
    const settings = yield* Check.checked(() => {
      if ((options.process ?? 0) === 0) return settingsOf(options)
      throw new RangeError(`only process 0 runs the program: process ${options.process} calls Network.serve`)
    })
    return yield* join(settings, yield* Deferred.make<never, PeerError>(), configured(settings))
  }))

/** Runs the workers of a process other than 0. Succeeds when the leader's Layer is released; fails if a peer is lost. */
export const serve = (options: Options): Effect.Effect<void, DeploymentError | PeerError> =>
  Effect.gen(function*() {
    const settings = yield* Check.checked(() => {
      if ((options.process ?? 0) !== 0) return settingsOf(options)
      throw new RangeError("process 0 does not serve: it runs the program under Network.layer")
    })
    yield* following(1)
    yield* follow(settings, yield* Deferred.make<never, PeerError>(), configured(settings), constVoid)
  }).pipe(Effect.scoped)

/**
 * Makes this process the leader and starts the others as its children, on loopback. They never outlive it.
 *
 * @example
 * ```ts
 * import { Effect } from "effect"
 * import { Stream } from "effect-dataflow"
 * import * as Network from "effect-dataflow/node/Network"
 * import { countWords } from "./jobs.ts"
 *
 * const processes = Network.layerLocal({ processes: 2, threads: 1, entry: new URL("./jobs.ts", import.meta.url) })
 * console.log(await Stream.runCollect(countWords("to be")).pipe(Effect.provide(processes), Effect.runPromise))
 * // => [ 2 ]
 * ```
 */
export const layerLocal = (options: LocalOptions): Layer.Layer<never, DeploymentError | PeerError> =>
  Worker.layerTransport(Effect.flatMap(
    Check.checked((): Settings => {
      const processes = Check.integer("processes", options.processes, 1, MAX_PROCESSES)
      const listen = { host: LOOPBACK, port: 0 }
      const addresses = Array.from({ length: processes }, () => listen)
      const secret = randomBytes(32).toString("hex")
      return {
        ...commonSettings(options),
        addresses,
        processes,
        process: 0,
        listen,
        session: "",
        secret,
        tls: undefined
      }
    }),
    lead
  ))

const optional = <A>(self: Config.Config<A>): Config.Config<A | undefined> =>
  Config.map(Config.option(self), Option.getOrUndefined)

/** Every option but `entry`, from `DATAFLOW_ADDRESSES`, `DATAFLOW_PROCESS`, `DATAFLOW_SECRET` and so on. */
export const config: Config.Config<Omit<Options, "entry"> & { readonly process: number }> = Config.all({
  addresses: Config.Array(Schema.String, "ADDRESSES"),
  process: Config.Int("PROCESS"),
  threads: optional(Config.Int("THREADS")),
  listen: optional(Config.String("LISTEN")),
  secret: optional(Config.Redacted("SECRET")),
  tls: Config.all({
    key: optional(Config.Redacted("TLS_KEY")),
    cert: optional(Config.String("TLS_CERT")),
    ca: optional(Config.String("TLS_CA"))
  }).pipe(Config.map(({ ca, cert, key }) =>
    // Half a set is kept, to be refused, rather than quietly running without TLS.
    (key ?? cert ?? ca) === undefined ? undefined : { key: key ?? Redacted.make(""), cert: cert ?? "", ca: ca ?? "" }
  )),
  session: optional(Config.String("SESSION")),
  startTimeout: optional(Config.Duration("START_TIMEOUT")),
  silenceTimeout: optional(Config.Duration("SILENCE_TIMEOUT")),
  maxFrameBytes: optional(Config.Int("MAX_FRAME_BYTES"))
}).pipe(Config.nested("DATAFLOW"))
