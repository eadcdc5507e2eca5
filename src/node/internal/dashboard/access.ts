/**
 * Who is answered. Without a token, the peer must be this machine, and `Host` must be a name of it: a page from
 * elsewhere can point its own name at 127.0.0.1, but cannot change the `Host` that its browser sends.
 */
import * as Effect from "effect/Effect"
import type { HttpServerRequest } from "effect/http/HttpServerRequest"
import * as Option from "effect/Option"
import * as Redacted from "effect/Redacted"
import { createHash, timingSafeEqual } from "node:crypto"
import { DeploymentError } from "../../../DataflowError.ts"
import type { Snapshot } from "../../../Diagnostics.ts"

export interface Access {
  readonly token?: Redacted.Redacted<string> | undefined
  readonly allowedHosts?: ReadonlyArray<string> | undefined
  readonly authorize?: ((request: HttpServerRequest) => Effect.Effect<boolean>) | undefined
  readonly rowText?: boolean | undefined
}

export interface Refusal {
  /** `token`: the request would be answered if it had the right credentials. */
  readonly lacks: "token" | "host" | "peer" | "authorization"
  readonly reason: string
}

export type Guard = (request: HttpServerRequest) => Effect.Effect<Refusal | undefined>

export const isLocal = (address: string): boolean =>
  ["127.0.0.1", "::1", "::ffff:127.0.0.1", "localhost"].includes(address)

const HOST = /^(\[[\da-f:.]+\]|[\w.-]+)(:\d{1,5})?$/i

/** Digests have one length, which `timingSafeEqual` needs. */
const digest = (text: string): Buffer => createHash("sha256").update(text).digest()

const presented = (authorization = ""): string => {
  const [, scheme = "", value = ""] = /^(bearer|basic) +(.*)$/i.exec(authorization) ?? []
  return scheme.toLowerCase() === "basic" ? Buffer.from(value, "base64").toString().replace(/^[^:]*:/, "") : value
}

const faultOf = ({ allowedHosts, authorize, token }: Access): string | undefined => {
  if (authorize !== undefined && (token ?? allowedHosts) !== undefined) {
    return "the dashboard's `authorize` replaces `token` and `allowedHosts`: give one or the other"
  }
  if (token !== undefined && !/^[!-~]+$/.test(Redacted.value(token))) {
    return "the dashboard's token must be printable ASCII, with no space or line break, and not empty"
  }
  const odd = allowedHosts?.find((name) => HOST.exec(name)?.[1] !== name)
  return odd === undefined
    ? undefined
    : `the dashboard's allowedHosts has ${JSON.stringify(odd)}: give a name alone, with no scheme, port or wildcard`
}

export const makeGuard = (access: Access): Effect.Effect<Guard, DeploymentError> => {
  const { allowedHosts, authorize, token } = access
  const reason = faultOf(access)
  if (reason !== undefined) return Effect.fail(new DeploymentError({ reason }))
  if (authorize !== undefined) {
    const refusal: Refusal = { lacks: "authorization", reason: "You may not see this dashboard." }
    return Effect.succeed((request) => Effect.map(authorize(request), (allowed) => allowed ? undefined : refusal))
  }
  const secret = token === undefined ? undefined : digest(Redacted.value(token))
  const hosts = ["localhost", "127.0.0.1", "[::1]", ...allowedHosts ?? []].map((name) => name.toLowerCase())
  const check = ({ headers, remoteAddress }: HttpServerRequest): Refusal | undefined => {
    const host = HOST.exec(headers.host ?? headers[":authority"] ?? "")?.[1].toLowerCase() ?? ""
    if ((secret === undefined || allowedHosts !== undefined) && !hosts.includes(host)) {
      return { lacks: "host", reason: "The dashboard does not answer to this Host. See its option allowedHosts." }
    }
    if (secret === undefined) {
      return Option.exists(remoteAddress, isLocal)
        ? undefined
        : { lacks: "peer", reason: "The dashboard answers only 127.0.0.1 and ::1, unless it is given a token." }
    }
    return timingSafeEqual(digest(presented(headers.authorization)), secret)
      ? undefined
      : { lacks: "token", reason: "Give the dashboard's token: as the password, with any name, or as a bearer token." }
  }
  return Effect.succeed((request) => Effect.sync(() => check(request)))
}

const HIDDEN = "Hidden, because row text is switched off."

/** Any message that came from an error may quote the record that caused it, and a position may be a record's key. */
export const withoutRowText = ({ checkpoints, failure, sources, ...rest }: Snapshot): Snapshot => ({
  ...rest,
  failure: failure && { ...failure, message: HIDDEN, cause: "" },
  sources: sources.map((source) => ({
    ...source,
    partitions: source.partitions.map((partition) => ({ ...partition, position: null })),
    badRows: source.badRows.map((row) => ({ ...row, reason: HIDDEN, row: null }))
  })),
  checkpoints: checkpoints &&
    { ...checkpoints, lastFailure: checkpoints.lastFailure && { ...checkpoints.lastFailure, reason: HIDDEN } }
})
