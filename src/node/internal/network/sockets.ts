/** Finding the other processes: each listens, and dials those with a lower index. */
import * as NodeSocket from "@effect/platform-node/NodeSocket"
import * as NodeSocketServer from "@effect/platform-node/NodeSocketServer"
import * as Effect from "effect/Effect"
import * as Exit from "effect/Exit"
import * as Scope from "effect/Scope"
import type * as Socket from "effect/socket/Socket"
import type * as SocketServer from "effect/socket/SocketServer"
import { isIP } from "node:net"
import type { PeerError } from "../../../DataflowError.ts"
import { messageOf } from "../../../internal/driver/thread/index.ts"
import { type Channel, ConnectionError, openChannel } from "./channel.ts"
import { answer, compare, type Hello, type Identity, introduce } from "./handshake.ts"
import { type Address, blame, formatAddress, type Settings } from "./settings.ts"

const HANDSHAKE_MILLIS = 5_000
const FIRST_RETRY_MILLIS = 10
const MAX_RETRY_MILLIS = 500

const identityOf = (
  { maxFrameBytes, process, processes, secret, session, silenceMillis, threads }: Settings
): Identity => ({
  hello: { session, process, processes, threads, maxFrameBytes, silenceMillis },
  secret
})

const inTime = <A, R>(handshake: Effect.Effect<A, ConnectionError, R>): Effect.Effect<A, ConnectionError, R> =>
  Effect.timeoutOrElse(handshake, {
    duration: HANDSHAKE_MILLIS,
    orElse: () => Effect.fail(new ConnectionError({ reason: "the handshake timed out", final: false }))
  })

export const listen = (
  settings: Settings
): Effect.Effect<SocketServer.SocketServer["Service"], PeerError, Scope.Scope> => {
  const options = { ...settings.listen, noDelay: true }
  const mutual = { requestCert: true, rejectUnauthorized: true, handshakeTimeout: HANDSHAKE_MILLIS }
  const cannot = (cause: unknown): PeerError =>
    blame(settings, settings.process, `cannot listen on ${formatAddress(settings.listen)}: ${messageOf(cause)}`)
  const server = settings.tls === undefined
    ? NodeSocketServer.make(options)
    : NodeSocketServer.makeTls({ ...options, ...settings.tls, ...mutual })
  return server.pipe(
    Effect.mapError((error) => cannot(error.reason.cause)),
    // Node throws at a key or certificate that it cannot read.
    Effect.catchDefect((cause) => Effect.fail(cannot(cause)))
  )
}

/** The listener's handshake with whoever has connected. */
export const accept = (
  settings: Settings,
  socket: Socket.Socket
): Effect.Effect<{ readonly channel: Channel; readonly hello: Hello }, ConnectionError, Scope.Scope> =>
  inTime(Effect.gen(function*() {
    const channel = yield* openChannel(socket)
    return { channel, hello: yield* answer(channel, identityOf(settings)) }
  }))

const connect = ({ tls }: Settings, address: Address): Effect.Effect<Socket.Socket> =>
  tls === undefined
    ? NodeSocket.makeNet({ ...address, noDelay: true })
    : NodeSocket.makeTls({ ...address, ...tls, ...isIP(address.host) === 0 && { servername: address.host } })

const dialOnce = Effect.fnUntraced(function*(settings: Settings, peer: number) {
  const channel = yield* openChannel(yield* connect(settings, settings.addresses[peer]))
  const hello = yield* introduce(channel, identityOf(settings))
  yield* compare(settings, hello)
  if (hello.process === peer) return channel
  return yield* new ConnectionError({ reason: `process ${hello.process} answers at that address`, final: true })
}, inTime)

/** Tries until it is interrupted or refused for good, and tells `note` why each attempt failed. */
export const dial = Effect.fnUntraced(function*(
  settings: Settings,
  peer: number,
  note: (reason: string) => void
): Effect.fn.Return<Channel, PeerError, Scope.Scope> {
  for (let delay = FIRST_RETRY_MILLIS;; delay = Math.min(2 * delay, MAX_RETRY_MILLIS)) {
    const scope = yield* Scope.fork(yield* Effect.scope)
    const attempt = yield* Effect.result(Scope.provide(dialOnce(settings, peer), scope))
    if (attempt._tag === "Success") return attempt.success
    yield* Scope.close(scope, Exit.void)
    if (attempt.failure.final) return yield* blame(settings, peer, `cannot be joined: ${attempt.failure.reason}`)
    note(attempt.failure.reason)
    yield* Effect.sleep(delay)
  }
})
