/** Carries the links between the workers of two processes over one socket, from the handshake to the farewell. */
import * as Arr from "effect/Array"
import * as Effect from "effect/Effect"
import type * as Fiber from "effect/Fiber"
import * as Latch from "effect/Latch"
import * as Schema from "effect/Schema"
import { PeerError } from "../../../DataflowError.ts"
import type { RingLink } from "../../../internal/driver/thread/index.ts"
import type { Channel } from "./channel.ts"
import { CONTROL, controlFrame, type FrameReader, FrameWriter, Kind } from "./frames.ts"
import { blame, type Settings } from "./settings.ts"

const BEATS_PER_SILENCE = 5
const MAX_REASON_LENGTH = 2_000

/** A process's last frame. Passing the failure on lets every process name the one that caused it. */
const Farewell = Schema.Struct({
  failure: Schema.NullOr(Schema.Struct({ worker: Schema.Int, reason: Schema.String }))
})
type Farewell = typeof Farewell.Type

const FarewellJson = Schema.fromJsonString(Farewell)

export const farewellFrame = (error: PeerError | undefined): Uint8Array => {
  const failure = error === undefined
    ? null
    : { worker: error.worker, reason: error.reason.slice(0, MAX_REASON_LENGTH) }
  return controlFrame(Kind.farewell, Buffer.from(Schema.encodeSync(FarewellJson)({ failure })))
}

export interface Connection {
  readonly settings: Settings
  readonly peer: number
  readonly channel: Channel
  /** The link from each local worker, to each worker of the peer. */
  readonly links: ReadonlyArray<ReadonlyArray<RingLink>>
  /** Waits until this process leaves, and gives the failure that made it. */
  readonly leaving: Effect.Effect<PeerError | undefined>
}

/** Socket to rings, until the peer's farewell. Credit bounds what the peer sends, so this never stops reading. */
const receive = ({ channel, links, peer, settings }: Connection): Effect.Effect<void, PeerError> => {
  const { maxFrameBytes, process, threads } = settings
  const deliver = (frames: FrameReader): Farewell | undefined => {
    for (let frame = frames.next(maxFrameBytes); frame !== undefined; frame = frames.next(maxFrameBytes)) {
      const { from, payload, to } = frame
      if (from === CONTROL && to === Kind.heartbeat) continue
      if (from === CONTROL && to === Kind.farewell) {
        return Schema.decodeSync(FarewellJson)(Buffer.from(payload).toString())
      }
      const link: RingLink | undefined = links[to - process * threads]?.[from - peer * threads]
      if (link === undefined) throw new RangeError(`it sent a frame from worker ${from} to worker ${to}`)
      link.send(payload)
    }
    return undefined
  }
  return channel.read(deliver).pipe(
    Effect.mapError((error) => blame(settings, peer, `was lost: ${error.reason}`)),
    Effect.flatMap(({ failure }) => failure === null ? Effect.void : Effect.fail(new PeerError(failure)))
  )
}

/** Rings to socket, until this process leaves. A write that fails is left for `receive` to explain. */
const transmit = Effect.fnUntraced(function*({ channel, leaving, links, peer, settings }: Connection) {
  const { maxFrameBytes, process, threads } = settings
  const writer = new FrameWriter()
  let oversized: PeerError | undefined
  const routes = links.flatMap((row, own) =>
    row.map((link, theirs) => {
      const from = process * threads + own
      const forward = (frame: Uint8Array): void => {
        if (frame.length > maxFrameBytes) {
          const reason = `it sent a frame of ${frame.length} bytes, and maxFrameBytes is ${maxFrameBytes}`
          oversized ??= new PeerError({ worker: from, reason })
        }
        if (oversized === undefined) writer.write(from, peer * threads + theirs, frame)
      }
      return { link, forward }
    })
  )
  const work = Latch.makeUnsafe(true)
  const wake = (): void => void work.openUnsafe()
  for (const { link } of routes) yield* Effect.forkChild(link.receiver(wake))
  const left = yield* Effect.forkChild(leaving)
  left.addObserver(wake)

  for (let last = false; !last;) {
    yield* work.await
    work.closeUnsafe()
    last = left.pollUnsafe() !== undefined
    for (const { forward, link } of routes) link.poll(forward)
    if (oversized !== undefined) return yield* oversized
    const chunks = writer.take()
    if (Arr.isArrayNonEmpty(chunks)) yield* Effect.ignore(channel.write(...chunks))
  }
})

/** Counts beats rather than time, so that a process that was itself suspended does not blame its peers at once. */
const watch = Effect.fnUntraced(function*({ channel, peer, settings }: Connection) {
  const heartbeat = controlFrame(Kind.heartbeat, new Uint8Array(0))
  let beating: Fiber.Fiber<void> | undefined
  for (let missed = 0; missed < BEATS_PER_SILENCE - 1;) {
    const arrivals = channel.arrivals()
    // A write to a peer that has stopped reading never ends, and must not stop the count.
    if (beating === undefined || beating.pollUnsafe() !== undefined) {
      beating = yield* Effect.forkChild(Effect.ignore(channel.write(heartbeat)))
    }
    yield* Effect.sleep(settings.silenceMillis / BEATS_PER_SILENCE)
    missed = channel.arrivals() === arrivals ? missed + 1 : 0
  }
  return yield* blame(settings, peer, `went silent (silenceTimeout is ${settings.silenceMillis} ms)`)
})

/**
 * Ends when the peer has said farewell or closed in answer to ours. Until then it reads on, because closing a socket
 * with unread bytes resets it, which could cost the peer our last frames. `fail` is told of any failure.
 */
export const carry = (connection: Connection, fail: (error: PeerError) => Effect.Effect<void>): Effect.Effect<void> => {
  const { channel, leaving } = connection
  const send = transmit(connection).pipe(
    Effect.catch(fail),
    Effect.andThen(leaving),
    Effect.flatMap((failure) => Effect.ignore(channel.write(farewellFrame(failure)))),
    Effect.andThen(Effect.never)
  )
  return Effect.catch(Effect.raceAllFirst([receive(connection), watch(connection), send]), fail)
}
