/** The recorded handshake, and each side of it played in memory. */
import { Effect } from "effect"
import { type Channel, ConnectionError } from "effect-dataflow/node/internal/network/channel"
import { FrameReader } from "effect-dataflow/node/internal/network/frames"
import { answer, type Hello, introduce } from "effect-dataflow/node/internal/network/handshake"
import { readFileSync } from "node:fs"

export const recorded = (version: number) =>
  JSON.parse(readFileSync(new URL(`../../fixtures/handshake-v${version}.json`, import.meta.url), "utf8"))
export const fixture = recorded(2)
export const [dialer, listener] = [Buffer.from(fixture.dialer, "hex"), Buffer.from(fixture.listener, "hex")]
export const hello: Hello = {
  session: "one",
  process: 0,
  processes: 2,
  threads: 2,
  maxFrameBytes: 65536,
  silenceMillis: 500
}
export const secret = "sixteen characters or more"
export const listen = (channel: Channel, nonce = 2, key = secret) =>
  answer(channel, { hello, secret: key }, Buffer.alloc(32, nonce))
export const dial = (channel: Channel, key = secret) =>
  introduce(channel, { hello: { ...hello, process: 1 }, secret: key }, Buffer.alloc(32, 1))

export const channel = (
  pull: Effect.Effect<Uint8Array, ConnectionError>,
  push: (chunk: Uint8Array) => void
): Channel => {
  const frames = new FrameReader()
  const failure = (cause: unknown) => new ConnectionError({ reason: String(cause), final: false })
  const read: Channel["read"] = (parse) =>
    Effect.flatMap(
      Effect.try({ try: () => parse(frames), catch: failure }),
      (parsed) => parsed ? Effect.succeed(parsed) : Effect.flatMap(pull, (chunk) => (frames.push(chunk), read(parse)))
    )
  return { read, write: (...chunks) => Effect.sync(() => chunks.forEach(push)), arrivals: () => 0 }
}

/** Plays `input` to one side in pieces, and gives its outcome and what it wrote. */
export const replay = (
  side: (channel: Channel) => Effect.Effect<Hello, ConnectionError>,
  input: Uint8Array,
  pieceBytes = input.length
) => {
  const [pending, written]: Array<Array<Uint8Array>> = [[], []]
  for (let at = 0; at < input.length; at += pieceBytes) pending.unshift(input.subarray(at, at + pieceBytes))
  const closed = new ConnectionError({ reason: "closed", final: false })
  const pull = Effect.suspend(() => pending.length > 0 ? Effect.succeed(pending.pop()!) : Effect.fail(closed))
  const outcome = side(channel(pull, (chunk) => written.push(chunk))).pipe(
    Effect.match({ onFailure: (error) => error.reason, onSuccess: (hello) => hello }),
    Effect.runSync
  )
  return { outcome, written: Buffer.concat(written) }
}
