/** An open socket, read as frames. */
import * as Data from "effect/Data"
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import * as Socket from "effect/socket/Socket"
import { messageOf } from "../../../internal/driver/thread/index.ts"
import { FrameReader } from "./frames.ts"

/** Why a connection came to nothing. */
export class ConnectionError extends Data.TaggedError("ConnectionError")<{
  readonly reason: string
  /** Whether trying again cannot help. */
  readonly final: boolean
}> {}

export interface Channel {
  /** Pulls from the socket until `parse` finds what it is after. It throws at bytes that make no sense. */
  read<A>(parse: (frames: FrameReader) => A | undefined): Effect.Effect<A, ConnectionError>
  /** Each call's bytes stay together. */
  write(...chunks: [Uint8Array, ...Array<Uint8Array>]): Effect.Effect<void, ConnectionError>
  /** How many times bytes have arrived. */
  readonly arrivals: () => number
}

const fromSocketError = ({ reason }: Socket.SocketError): ConnectionError => {
  if (!("cause" in reason)) return new ConnectionError({ reason: "the connection was closed", final: false })
  const code = reason.cause instanceof Error && "code" in reason.cause ? String(reason.cause.code) : ""
  return new ConnectionError({ reason: messageOf(reason.cause), final: /CERT|SIGNATURE|SSL/.test(code) })
}

export const openChannel = Effect.fnUntraced(function*(
  socket: Socket.Socket
): Effect.fn.Return<Channel, ConnectionError, Scope.Scope> {
  const pull = Effect.mapError(yield* Effect.mapError(Socket.readerBytes(socket), fromSocketError), fromSocketError)
  const writer = yield* socket.writer
  const frames = new FrameReader()
  let arrivals = 0

  const read = Effect.fnUntraced(function*<A>(parse: (frames: FrameReader) => A | undefined) {
    const attempt = Effect.try({
      try: () => parse(frames),
      catch: (cause) => new ConnectionError({ reason: messageOf(cause), final: false })
    })
    while (true) {
      const parsed = yield* attempt
      if (parsed !== undefined) return parsed
      for (const chunk of yield* pull) frames.push(chunk)
      arrivals++
    }
  })
  return {
    read,
    write: (...chunks) => Effect.mapError(writer.writeAll(chunks), fromSocketError),
    arrivals: () => arrivals
  }
})
