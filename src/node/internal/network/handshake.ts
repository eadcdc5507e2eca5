/**
 * How two processes come to trust each other. Each sends a greeting with a fresh nonce, then a hello signed with the
 * secret over both nonces and its own role, so a hello can be neither replayed nor reflected. The listener says
 * nothing about itself until the dialer has proved that it knows the secret.
 */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import { createHmac, randomBytes, timingSafeEqual } from "node:crypto"
import { type Channel, ConnectionError } from "./channel.ts"
import { CONTROL, controlFrame, Kind } from "./frames.ts"

const PROTOCOL_VERSION = 2

const MAGIC = Buffer.from("EDFL")
const NONCE_BYTES = 32
const GREETING_BYTES = 8 + NONCE_BYTES
const SIGNATURE_BYTES = 32
/** All that a stranger can make this process hold. */
const MAX_HELLO_BYTES = 4096

const Hello = Schema.Struct({
  session: Schema.String,
  process: Schema.Int,
  processes: Schema.Int,
  threads: Schema.Int,
  maxFrameBytes: Schema.Int,
  silenceMillis: Schema.Int
})
export type Hello = typeof Hello.Type

const HelloJson = Schema.fromJsonString(Hello)

export interface Identity {
  readonly hello: Hello
  /** Empty where there is none. */
  readonly secret: string
}

type Role = "dialer" | "listener"

const greeting = (nonce: Uint8Array): Uint8Array => {
  const bytes = Buffer.concat([MAGIC, Buffer.alloc(4), nonce])
  bytes.writeUInt32LE(PROTOCOL_VERSION, MAGIC.length)
  return bytes
}

const readGreeting = (channel: Channel): Effect.Effect<Buffer, ConnectionError> =>
  Effect.flatMap(
    channel.read((frames) => frames.take(GREETING_BYTES)),
    (bytes) =>
      MAGIC.equals(bytes.subarray(0, MAGIC.length))
        ? Effect.succeed(Buffer.from(bytes))
        : Effect.fail(new ConnectionError({ reason: "the other side speaks another protocol", final: false }))
  )

const checkVersion = (greeting: Buffer): Effect.Effect<void, ConnectionError> => {
  const version = greeting.readUInt32LE(MAGIC.length)
  const reason = `the protocol version is ${version} there and ${PROTOCOL_VERSION} here`
  return version === PROTOCOL_VERSION ? Effect.void : Effect.fail(new ConnectionError({ reason, final: true }))
}

const sign = (secret: string, role: Role, greetings: Uint8Array, json: Uint8Array): Buffer =>
  createHmac("sha256", secret).update(role).update(greetings).update(json).digest()

const helloFrame = ({ hello, secret }: Identity, role: Role, greetings: Uint8Array): Uint8Array => {
  const json = Buffer.from(Schema.encodeSync(HelloJson)(hello))
  return controlFrame(Kind.hello, Buffer.concat([sign(secret, role, greetings, json), json]))
}

const readHello = Effect.fnUntraced(function*(channel: Channel, secret: string, role: Role, greetings: Uint8Array) {
  const { from, payload, to } = yield* channel.read((frames) => frames.next(MAX_HELLO_BYTES))
  const garbled = new ConnectionError({ reason: "the handshake is garbled", final: false })
  const stranger = new ConnectionError({ reason: "the secrets differ", final: true })
  if (from === CONTROL && to === Kind.refusal) return yield* stranger
  if (from !== CONTROL || to !== Kind.hello || payload.length < SIGNATURE_BYTES) return yield* garbled
  const json = payload.subarray(SIGNATURE_BYTES)
  if (!timingSafeEqual(payload.subarray(0, SIGNATURE_BYTES), sign(secret, role, greetings, json))) {
    return yield* stranger
  }
  return yield* Effect.mapError(Schema.decodeEffect(HelloJson)(Buffer.from(json).toString()), () => garbled)
})

/** The dialer's side. Gives the listener's hello, which is authentic but may disagree with ours. */
export const introduce = Effect.fnUntraced(function*(
  channel: Channel,
  identity: Identity,
  nonce: Uint8Array = randomBytes(NONCE_BYTES)
): Effect.fn.Return<Hello, ConnectionError> {
  const ours = greeting(nonce)
  yield* channel.write(ours)
  const theirs = yield* Effect.tap(readGreeting(channel), checkVersion)
  const greetings = Buffer.concat([ours, theirs])
  yield* channel.write(helloFrame(identity, "dialer", greetings))
  return yield* readHello(channel, identity.secret, "listener", greetings)
})

/** The listener's side. Gives the dialer's hello, which is authentic but may disagree with ours. */
export const answer = Effect.fnUntraced(function*(
  channel: Channel,
  identity: Identity,
  nonce: Uint8Array = randomBytes(NONCE_BYTES)
): Effect.fn.Return<Hello, ConnectionError> {
  const theirs = yield* readGreeting(channel)
  const ours = greeting(nonce)
  yield* channel.write(ours)
  yield* checkVersion(theirs)
  const greetings = Buffer.concat([theirs, ours])
  const hello = yield* Effect.tapError(
    readHello(channel, identity.secret, "dialer", greetings),
    (error) => error.final ? Effect.ignore(channel.write(controlFrame(Kind.refusal, new Uint8Array(0)))) : Effect.void
  )
  yield* channel.write(helloFrame(identity, "listener", greetings))
  return hello
})

const MUST_AGREE = [
  ["processes", "the number of processes"],
  ["threads", "the number of threads"],
  ["maxFrameBytes", "maxFrameBytes"],
  ["silenceMillis", "silenceTimeout in milliseconds"]
] as const

/** Another session is not final: what listens at an address may be an earlier attempt that is about to end. */
export const compare = (ours: Hello, theirs: Hello): Effect.Effect<void, ConnectionError> => {
  if (theirs.session !== ours.session) {
    const reason = `the session is ${JSON.stringify(theirs.session)} there and ${JSON.stringify(ours.session)} here`
    return Effect.fail(new ConnectionError({ reason, final: false }))
  }
  const differences = MUST_AGREE.filter(([key]) => theirs[key] !== ours[key])
    .map(([key, name]) => `${name} is ${theirs[key]} there and ${ours[key]} here`)
  return differences.length === 0
    ? Effect.void
    : Effect.fail(new ConnectionError({ reason: differences.join("; "), final: true }))
}
