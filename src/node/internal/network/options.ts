/** A deployment's options, and the checks that turn them into settings. */
import type * as Duration from "effect/Duration"
import * as Redacted from "effect/Redacted"
import { Check, entryUrl, MAX_THREADS } from "../threads/index.ts"
import { formatAddress, isLoopback, parseAddress, type Settings } from "./settings.ts"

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

export const MAX_PROCESSES = 255
const MIN_SECRET_LENGTH = 16
const MAX_SESSION_LENGTH = 256

export const commonSettings = (
  options: CommonOptions
): Pick<Settings, "entry" | "threads" | "startMillis" | "silenceMillis" | "maxFrameBytes"> => {
  const silenceMillis = Math.round(Check.millis("silenceTimeout", options.silenceTimeout ?? "10 seconds"))
  return {
    entry: entryUrl(options.entry),
    threads: Check.integer("threads", options.threads ?? 1, 1, MAX_THREADS),
    startMillis: Check.startMillis(options.startTimeout),
    silenceMillis: Check.integer("silenceTimeout in milliseconds", silenceMillis, 100, 2 ** 31 - 1),
    maxFrameBytes: Check.integer("maxFrameBytes", options.maxFrameBytes ?? 2 ** 28, 2 ** 14, 2 ** 30)
  }
}

export const settingsOf = (options: Options): Settings => {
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
