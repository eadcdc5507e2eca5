/**
 * Runs dataflows on several processes, each with one or more threads, over TCP. Process 0 runs the program under
 * `layer` and every other runs `serve`. `layerLocal` does both on one machine.
 */
import * as Config from "effect/Config"
import * as Deferred from "effect/Deferred"
import type * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { constVoid } from "effect/Function"
import type * as Layer from "effect/Layer"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import * as Schema from "effect/Schema"
import { randomBytes } from "node:crypto"
import type { PeerError } from "../DataflowError.ts"
import * as Worker from "../Worker.ts"
import { lead } from "./internal/network/local.ts"
import { configured, follow, join } from "./internal/network/member.ts"
import { formatAddress, isLoopback, LOOPBACK, parseAddress, type Settings } from "./internal/network/settings.ts"
import { entryUrl } from "./internal/threads/entry.ts"
import * as Check from "./internal/threads/options.ts"

/** What a deployment on one machine and one on several have in common. */
export interface CommonOptions {
  /** The module whose default export is a `Worker.entry`: a URL, or a path from the working directory. */
  readonly entry: URL | string
  /** The number of workers in each process, the same in all. 1 by default. */
  readonly threads?: number | undefined
  /** How long to wait for the entry module to load and the other processes to appear. One minute by default. */
  readonly startTimeout?: Duration.Input | undefined
  /** A process that falls silent fails the run within this time. The same in all; 10 seconds by default. */
  readonly silenceTimeout?: Duration.Input | undefined
  /** The largest message between processes. The same in all; 256 MiB by default. */
  readonly maxFrameBytes?: number | undefined
}

/** One process's place in a deployment. */
export interface Options extends CommonOptions {
  /** Where each process is reached, in the same order in all: `host:port`, or a port alone for loopback. */
  readonly addresses: ReadonlyArray<string>
  /** This process's index in `addresses`. 0, the leader, by default. */
  readonly process?: number | undefined
  /** Where to listen, if not at this process's own address. */
  readonly listen?: string | undefined
  /** At least 16 characters that every process knows. It authenticates connections, and does not encrypt them. */
  readonly secret?: Redacted.Redacted<string> | undefined
  /** Encrypts connections, and admits only processes with a certificate signed by `ca`. */
  readonly tls?: Tls | undefined
  /** Names this run or attempt. Processes of any other are refused. */
  readonly session?: string | undefined
}

/** A key, its certificate, and the authority that signed those of all processes, each in PEM. */
export interface Tls {
  readonly key: Redacted.Redacted<string>
  readonly cert: string
  readonly ca: string
}

/** A deployment on this machine. */
export interface LocalOptions extends CommonOptions {
  /** The number of processes, counting this one. */
  readonly processes: number
}

const MAX_PROCESSES = 255
const MIN_SECRET_LENGTH = 16
const MAX_SESSION_LENGTH = 256

const commonSettings = (
  options: CommonOptions
): Pick<Settings, "entry" | "threads" | "startMillis" | "silenceMillis" | "maxFrameBytes"> => {
  const silenceMillis = Math.round(Check.millis("silenceTimeout", options.silenceTimeout ?? "10 seconds"))
  return {
    entry: entryUrl(options.entry),
    threads: Check.integer("threads", options.threads ?? 1, 1, Check.MAX_THREADS),
    startMillis: Check.startMillis(options.startTimeout),
    silenceMillis: Check.integer("silenceTimeout in milliseconds", silenceMillis, 100, 2 ** 31 - 1),
    maxFrameBytes: Check.integer("maxFrameBytes", options.maxFrameBytes ?? 2 ** 28, 2 ** 14, 2 ** 30)
  }
}

const settingsOf = (options: Options): Settings => {
  const addresses = options.addresses.map(parseAddress)
  const processes = Check.integer("the number of addresses", addresses.length, 1, MAX_PROCESSES)
  const process = Check.integer("process", options.process ?? 0, 0, processes - 1)
  const repeated = addresses.map(formatAddress).find((address, i, all) => all.indexOf(address) < i)
  if (repeated !== undefined) throw new RangeError(`two processes have the address ${repeated}`)
  const listen = options.listen === undefined ? addresses[process] : parseAddress(options.listen)
  const session = options.session ?? ""
  Check.integer("the length of session", session.length, 0, MAX_SESSION_LENGTH)

  const secret = options.secret === undefined ? "" : Redacted.value(options.secret)
  if (options.secret !== undefined && secret.length < MIN_SECRET_LENGTH) {
    throw new RangeError(`secret must have at least ${MIN_SECRET_LENGTH} characters`)
  }
  const tls = options.tls && { key: Redacted.value(options.tls.key), cert: options.tls.cert, ca: options.tls.ca }
  // Without a `ca`, Node would admit any certificate from a public authority.
  if (tls !== undefined && !(tls.key && tls.cert && tls.ca)) throw new RangeError("tls needs a key, a cert and a ca")
  const exposed = [listen, ...addresses].find((address) => !isLoopback(address))
  if (exposed !== undefined && secret === "" && tls === undefined) {
    throw new RangeError(`${formatAddress(exposed)} is not a loopback address, so a secret or tls is required`)
  }
  return { ...commonSettings(options), addresses, processes, process, listen, session, secret, tls }
}

/** Makes this process the leader, process 0. It is ready once every other process has connected. */
export const layer = (options: Options): Layer.Layer<never, PeerError> =>
  Worker.layerTransport(Effect.gen(function*() {
    const settings = yield* Check.checked(() => {
      if ((options.process ?? 0) === 0) return settingsOf(options)
      throw new RangeError(`only process 0 runs the program: process ${options.process} calls Network.serve`)
    })
    return yield* join(settings, yield* Deferred.make<never, PeerError>(), configured(settings))
  }))

/** Runs the workers of a process other than 0. Succeeds when the leader's Layer is released; fails if a peer is lost. */
export const serve = (options: Options): Effect.Effect<void, PeerError> =>
  Effect.gen(function*() {
    const settings = yield* Check.checked(() => {
      if ((options.process ?? 0) !== 0) return settingsOf(options)
      throw new RangeError("process 0 does not serve: it runs the program under Network.layer")
    })
    yield* follow(settings, yield* Deferred.make<never, PeerError>(), configured(settings), constVoid)
  })

/** Makes this process the leader and starts the others as its children, on loopback. They never outlive it. */
export const layerLocal = (options: LocalOptions): Layer.Layer<never, PeerError> =>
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
