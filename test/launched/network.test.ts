import { ConfigProvider, Effect, Fiber, Layer, Redacted } from "effect"
import { Stream } from "effect-dataflow"
import * as Network from "effect-dataflow/node/Network"
import { spawn } from "node:child_process"
import { once } from "node:events"
import { connect } from "node:net"
import { connect as connectTls } from "node:tls"
import { fileURLToPath } from "node:url"
import { expect, it } from "vitest"
import { selfSigned } from "../node/network/certificate.ts"
import { checkRouting, entry } from "../node/threads/checks.ts"
import { act, route } from "../node/threads/entries/jobs.ts"
import { freePort } from "../support/ports.ts"

const freePorts = (count: number) => Promise.all(Array.from({ length: count }, async () => String(await freePort())))

/** Sends bytes to the leader under test, and waits for it to hang up. */
const babble = (port: string, bytes: Uint8Array) =>
  Effect.promise(() =>
    new Promise((resolve) =>
      connect(Number(port), "127.0.0.1").on("error", () => {}).on("close", resolve).resume().write(bytes)
    )
  )

const secret = Redacted.make("sixteen characters or more")
const startFailure = (options: Network.Options) => Effect.flip(Effect.scoped(Layer.build(Network.layer(options))))

it("runs jobs on 2 processes of 2 threads, tells a busy peer from a silent one, and names it", () =>
  Effect.gen(function*() {
    yield* checkRouting(4)
    expect(yield* Stream.runCollect(act({ worker: 2, act: "busy" }))).toEqual([0])
    const [pid] = yield* Stream.runCollect(act({ worker: 3, act: "pid" }))
    expect(pid).not.toBe(process.pid)
    process.kill(pid, "SIGSTOP")
    const error = yield* Effect.flip(Stream.runCollect(act({ worker: 3, act: "pid" })))
    expect(error.message).toMatch(/^worker 2: process 1 at 127.0.0.1:\d+ went silent/)
    return pid
  }).pipe(
    Effect.provide(Network.layerLocal({ processes: 2, threads: 2, entry, silenceTimeout: "2 seconds" })),
    Effect.map((pid) => expect(() => process.kill(pid, 0)).toThrow("ESRCH")),
    Effect.runPromise
  ))

it("starts in any order, and is not disturbed by strangers, stale attempts or garbage", async () => {
  const [first, second, third] = await freePorts(3)
  const options = { entry, addresses: [first, second], secret, session: "attempt 2" }
  await Effect.gen(function*() {
    const follower = yield* Effect.forkChild(Effect.exit(Network.serve({ ...options, process: 1 })))
    yield* Effect.sleep(300)
    yield* Effect.gen(function*() {
      yield* babble(first, Buffer.alloc(100, "GET / HTTP/1.1\r\n"))
      yield* babble(first, Buffer.concat([Buffer.from("EDFL\x01\0\0\0"), Buffer.alloc(100, 0xff)]))
      const stale = { ...options, process: 1, listen: third, session: "attempt 1", startTimeout: 700 }
      expect((yield* Effect.flip(Network.serve(stale))).message)
        .toContain(`the session is "attempt 2" there and "attempt 1" here`)
      yield* checkRouting(2)
    }).pipe(Effect.provide(Network.layer(options)))
    expect((yield* Fiber.join(follower))._tag).toBe("Success")
  }).pipe(Effect.runPromise)
})

it("runs over TLS, hangs up on a client without a certificate, and fails everywhere at too large a frame", async () => {
  const { cert, key } = selfSigned()
  const addresses = await freePorts(2)
  const options = { entry, addresses, tls: { key: Redacted.make(key), cert, ca: cert }, maxFrameBytes: 2 ** 14 }
  const rows = (size: number) => Array.from({ length: 16 }, (_, key) => ({ key, text: "x".repeat(size) }))
  const greetAnonymously = () =>
    new Promise((resolve) => {
      const socket = connectTls({ host: "127.0.0.1", port: Number(addresses[0]), ca: cert })
      socket.on("error", () => {}).on("data", () => resolve("answered")).on("close", () => resolve("closed"))
      socket.write(Buffer.concat([Buffer.from("EDFL\x01\0\0\0"), Buffer.alloc(32)]))
    })
  const leader = Effect.gen(function*() {
    expect(yield* Effect.promise(greetAnonymously)).toBe("closed")
    expect(yield* Stream.runCollect(route(rows(10)))).toHaveLength(16)
    return yield* Effect.flip(Stream.runCollect(route(rows(2 ** 14))))
  }).pipe(Effect.provide(Network.layer(options)))
  const follower = Effect.flip(Network.serve({ ...options, process: 1 }))
  for (const error of await Effect.runPromise(Effect.all([leader, follower], { concurrency: 2 }))) {
    expect(error.message).toMatch(/^worker 0: it sent a frame of \d+ bytes, and maxFrameBytes is 16384$/)
  }
})

it("takes its children with it when it is killed, even one that is stuck", async () => {
  const program = fileURLToPath(new URL("../node/network/leader.ts", import.meta.url))
  const leader = spawn(process.execPath, ["--import", "tsx", program], { stdio: ["ignore", "ignore", "pipe"] })
  const [line] = await once(leader.stderr, "data")
  leader.kill("SIGKILL")
  expect(String(line)).toMatch(/^stuck in \d+/)
  // The child shares the pipe, which closes only when both are gone.
  await once(leader.stderr.resume(), "close")
})

it.each<[Partial<Network.Options>, string]>([
  [{ addresses: ["1", "192.0.2.1:2"] }, "192.0.2.1:2 is not a loopback address, so a secret or tls is required"],
  [{ addresses: ["1", "127.0.0.1.invalid:2"] }, "is not a loopback address"],
  [{ listen: "0.0.0.0:1" }, "0.0.0.0:1 is not a loopback address"],
  [{ secret: Redacted.make("") }, "secret must have at least 16 characters"],
  [{ tls: { key: Redacted.make("key"), cert: "cert", ca: "" } }, "tls needs a key, a cert and a ca"],
  [{ addresses: ["1", "localhost:1"] }, "two processes have the address 127.0.0.1:1"],
  [{ addresses: ["1", "host"] }, `"host" is not an address`],
  [{ addresses: [] }, "the number of addresses must be"],
  [{ process: 1 }, "process 1 calls Network.serve"],
  [{ silenceTimeout: 0 }, "silenceTimeout must be a positive duration"]
])("refuses %j before it starts anything", (change, message) => {
  // It could not be run synchronously if it had started a thread or opened a socket.
  expect(Effect.runSync(startFailure({ entry, addresses: ["1", "2"], ...change })).message).toContain(message)
})

it("reads its options from Config", () => {
  const env = {
    DATAFLOW_ADDRESSES: "7000,[::1]:7001",
    DATAFLOW_PROCESS: "1",
    DATAFLOW_SECRET: "hidden",
    DATAFLOW_SILENCE_TIMEOUT: "3 seconds"
  }
  const options = Effect.runSync(Network.config.parse(ConfigProvider.fromEnv({ env })))
  expect(options).toMatchObject({ addresses: ["7000", "[::1]:7001"], process: 1, tls: undefined })
  expect(Redacted.value(options.secret!)).toBe("hidden")
})
