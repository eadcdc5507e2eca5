/** A process's network options, checked and reduced to data that can be posted to a thread. */
import { isIPv4, isIPv6 } from "node:net"
import { PeerError } from "../../../DataflowError.ts"
import type { Hello } from "./handshake.ts"

export interface Address {
  readonly host: string
  readonly port: number
}

export interface Settings extends Hello {
  readonly entry: string
  readonly addresses: ReadonlyArray<Address>
  readonly listen: Address
  /** Empty where there is none. */
  readonly secret: string
  readonly tls: { readonly key: string; readonly cert: string; readonly ca: string } | undefined
  readonly startMillis: number
}

export const LOOPBACK = "127.0.0.1"

/** Reads `host:port`, `[ipv6]:port`, or a port alone, which is on loopback. */
export const parseAddress = (text: string): Address => {
  const match = /^(?:(?:\[(.+)\]|([\w.-]+)):)?(\d{1,5})$/.exec(text.trim())
  const port = Number(match?.[3])
  if (match === null || port < 1 || port > 65535 || (match[1] !== undefined && !isIPv6(match[1]))) {
    throw new RangeError(`${JSON.stringify(text)} is not an address: write host:port, [ipv6]:port or a port`)
  }
  const host = match[1] ?? match[2] ?? LOOPBACK
  return { host: host.toLowerCase() === "localhost" ? LOOPBACK : host, port }
}

export const formatAddress = ({ host, port }: Address): string => `${isIPv6(host) ? `[${host}]` : host}:${port}`

/** Names are not resolved to decide this: what a name means can change. */
export const isLoopback = ({ host }: Address): boolean => host === "::1" || (isIPv4(host) && host.startsWith("127."))

/** An error about a whole process, laid on its first worker. */
export const blame = (settings: Settings, process: number, what: string): PeerError => {
  const address: Address | undefined = settings.addresses[process]
  const place = address === undefined || address.port === 0 ? "" : ` at ${formatAddress(address)}`
  return new PeerError({ worker: process * settings.threads, reason: `process ${process}${place} ${what}` })
}
