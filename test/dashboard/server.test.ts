/** Every server here is on loopback. 127.0.0.2 stands for another address, as the dashboard counts it as one. */
import { Effect, Fiber, Layer, Redacted, Schema } from "effect"
import { Dataflow, Diagnostics, Stream } from "effect-dataflow"
import type * as Dashboard from "effect-dataflow/node/Dashboard"
import * as Network from "effect-dataflow/node/Network"
import * as Threads from "effect-dataflow/node/Threads"
import { TestClock } from "effect/testing"
import { spawnSync } from "node:child_process"
import { once } from "node:events"
import { type AddressInfo, connect, createServer } from "node:net"
import { describe, expect, it, onTestFinished } from "vitest"
import { events } from "../launched/observedEntry.ts"
import { closeGate } from "../support/gate.ts"
import { freePort } from "../support/ports.ts"
import * as payments from "./payments.ts"
import { ask, fragile, mount, serve, spelled } from "./support.ts"

const paths = ["/", "/state", "/snapshots", "/metrics", "/health"]
const statuses = async (url: string, options: Parameters<typeof ask>[1] = {}) =>
  (await Promise.all(paths.map((path) => ask(url + path, options)))).map(({ status }) => status)
const all = (status: number) => paths.map(() => status)
const json = async (url: string) => JSON.parse((await ask(url)).text)
const token = Redacted.make("s3cret")

const running = async (options: Dashboard.Options = {}) => {
  const program = await serve(options)
  await program.run(Dataflow.start(fragile("sums")))
  return program
}

describe("access", () => {
  it("listens on 127.0.0.1, and only reads", async () => {
    const { url } = await running()
    expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/)
    expect(await statuses(url)).toEqual(all(200))
    for (const method of ["POST", "PUT", "DELETE", "OPTIONS"]) expect(await statuses(url, { method })).toEqual(all(404))
    const { headers } = await ask(url)
    expect(headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'sha256-[^ ]+';/)
    expect(headers["access-control-allow-origin"]).toBeUndefined()
  })

  it("answers only to its own names and those allowed", async () => {
    const { url } = await running({ allowedHosts: ["Ops.example"] })
    for (const host of ["localhost:1", "LOCALHOST", "[::1]:80", "ops.example:8443"]) {
      expect(await statuses(url, { headers: { host } }), host).toEqual(all(200))
    }
    for (const host of ["other.example", "127.0.0.1.example", "localhost@example", "localhost:1.example"]) {
      expect(await statuses(url, { headers: { host } }), host).toEqual(all(403))
    }
  })

  it("needs a token on any other address, and tells a probe without one only the status", async () => {
    await expect(serve({ host: "127.0.0.2" })).rejects.toThrow(`the dashboard needs a token to listen on "127.0.0.2"`)
    const { url } = await running({ host: "127.0.0.2", token })
    for (const authorization of ["", "Bearer s3cre", "Bearer s3crett", "s3cret", `Basic ${btoa("s3cret:")}`]) {
      expect(await statuses(url, { headers: { authorization } })).toEqual([401, 401, 401, 401, 200])
    }
    for (const authorization of ["Bearer s3cret", `Basic ${btoa("me:s3cret")}`]) {
      expect(await statuses(url, { headers: { authorization } })).toEqual(all(200))
    }
    expect(await json(`${url}/health`)).toEqual({ status: "ready" })
  })

  it("checks Host as well as the token when it has a list", async () => {
    const { url } = await running({ token, allowedHosts: [] })
    expect(await statuses(url, { headers: { host: "other.example", authorization: "Bearer s3cret" } })).toEqual(
      all(403)
    )
  })

  it("names what is wrong with an option, or with the port", async () => {
    await expect(serve({ token: Redacted.make("") })).rejects.toThrow(/token must be/)
    await expect(serve({ token: Redacted.make("from a file\n") })).rejects.toThrow(/token must be/)
    await expect(serve({ allowedHosts: ["ops.example:80"] })).rejects.toThrow(/"ops.example:80": give a name alone/)
    await expect(serve({ port: 70_000 })).rejects.toThrow(/from 0 to 65535, not 70000/)
    const port = Number(new URL((await serve()).url).port)
    await expect(serve({ port })).rejects.toMatchObject({
      _tag: "DeploymentError",
      reason: expect.stringMatching(`cannot listen on port ${port}.*EADDRINUSE`)
    })
  })

  it.each([true, false])("lets row text out only if rowText is true: %s", async (rowText) => {
    const { run, url } = await serve({ rowText })
    await run(Dataflow.start(spelled("cards", "4111-1111")))
    const app = await run(Dataflow.start(fragile("sums", "cannot add 5500-0000")))
    await run(Effect.exit(app.write({ numbers: [-1] })))
    const people = Stream.fromIterable([{ name: "5500-0000" }])
    await run(Effect.exit(Stream.runDrain(Stream.tap(people, Effect.fail))))
    await expect.poll(async () => (await ask(`${url}/state`)).text).toMatch(/line 7.*"failed"/)
    const leaks = await Promise.all(paths.map(async (path) => {
      const { text } = await ask(url + path)
      return [text.includes("4111-1111"), text.includes("5500-0000")]
    }))
    expect(leaks).toEqual(paths.map((path) => Array(2).fill(rowText && /state|snapshots/.test(path))))
  })
})

describe("in the program's own router", () => {
  it("guards its own routes and no others, by the peer too", async () => {
    const { url } = await mount()
    expect(await statuses(`${url}/dataflow`)).toEqual(all(200))
    expect((await json(`${url}/dataflow/health`)).dataflows).toMatchObject([{ name: "sums", status: "running" }])
    for (const stranger of [{ localAddress: "127.0.0.2" }, { headers: { host: "other.example" } }]) {
      expect(await statuses(`${url}/dataflow`, stranger)).toEqual(all(403))
      expect((await ask(`${url}/hello`, stranger)).text).toBe("hello")
    }
  })

  it("takes a prefix, and the program's own rule", async () => {
    const authorize = ({ headers }: { headers: Record<string, string> }) => Effect.succeed(headers.cookie === "admin=1")
    const { url } = await mount({ prefix: "/admin/flows/", authorize })
    expect(await statuses(`${url}/admin/flows`)).toEqual([403, 403, 403, 403, 200])
    expect(await statuses(`${url}/admin/flows`, { headers: { cookie: "admin=1", host: "a.example" } })).toEqual(
      all(200)
    )
    await expect(mount({ authorize, token })).rejects.toThrow(/one or the other/)
  })
})

it("is ready once each dataflow's latest run is going or has finished", async () => {
  const { run, url } = await serve()
  const health = async (query = "") => {
    const { status, text } = await ask(`${url}/health${query}`)
    return `${status} ${JSON.parse(text).status}`
  }
  expect(await health()).toBe("503 starting")
  await run(Effect.scoped(Dataflow.start(fragile("one"))))
  expect(await health()).toBe("503 stopped")
  const [one, two] = await run(Effect.all([Dataflow.start(fragile("one")), Dataflow.start(fragile("two"))]))
  await run(Effect.andThen(one.inputs.numbers.close, one.await))
  expect(await health()).toBe("200 ready")
  await run(Effect.exit(Effect.andThen(two.write({ numbers: [-1] }), two.await)))
  await expect.poll(health).toBe("503 failed")
  expect(await health("?dataflow=one")).toBe("200 ready")
  expect(await health("?dataflow=one&dataflow=three")).toBe("503 starting")
  await run(Dataflow.start(fragile("one")))
  const retry = await run(Dataflow.start(fragile("two")))
  expect(await health()).toBe("200 ready")
  // The monitor forgets the retry before it forgets the failure.
  await run(Effect.andThen(retry.inputs.numbers.close, retry.await))
  for (let i = 0; i < 20; i++) await run(Effect.scoped(Dataflow.start(fragile("other"))))
  expect(await health()).toBe("200 ready")
})

it("goes by a run that is going, or has failed, and not by a shorter one of its name", async () => {
  const { run, url } = await serve()
  const main = await run(Dataflow.start(fragile("same")))
  await run(Effect.scoped(Dataflow.start(fragile("same"))))
  expect((await json(`${url}/health`)).status).toBe("ready")
  await run(Effect.asVoid(Dataflow.run(Dataflow.make({ name: "same", probes: { one: Stream.fromIterable([1]) } }))))
  await run(Effect.exit(Effect.andThen(main.write({ numbers: [-1] }), main.await)))
  expect((await json(`${url}/health`)).status).toBe("failed")
})

const entry = new URL("../launched/observedEntry.ts", import.meta.url)

it("answers a probe without waiting for a worker that is stuck", async () => {
  const gate = closeGate()
  // The clock stands still, so whatever waits for the worker waits until the gate opens.
  const layer = Layer.merge(Threads.layer({ workers: 2, entry }), TestClock.layer())
  const { run, url } = await serve({}, Layer.orDie(layer))
  await run(Effect.forkScoped(Stream.runDrain(events({ block: true }))))
  await expect.poll(gate.isReached).toBe(true)
  let hasSnapshots = false
  const snapshots = ask(`${url}/snapshots`).finally(() => hasSnapshots = true)
  await expect.poll(async () => (await ask(`${url}/health`)).status).toBe(200)
  expect(hasSnapshots).toBe(false)
  gate.open()
  expect((await snapshots).status).toBe(200)
})

it("is ready in a process that follows another, for as long as it does", async () => {
  const { run, url } = await serve()
  // A leader that accepts the connection, and says nothing.
  const leader = createServer((socket) => socket.on("error", () => {}).resume()).listen(0, "127.0.0.1")
  onTestFinished(() => void leader.close())
  await once(leader, "listening")
  const addresses = [(leader.address() as AddressInfo).port, await freePort()].map((port) => `127.0.0.1:${port}`)
  const old = await run(Dataflow.start(fragile("led before")))
  await run(Effect.exit(Effect.andThen(old.write({ numbers: [-1] }), old.await)))
  const serving = await run(Effect.forkScoped(Network.serve({ addresses, process: 1, threads: 1, entry })))
  await expect.poll(() => ask(`${url}/health?dataflow=job`))
    .toMatchObject({ status: 200, text: `{"status":"following","dataflows":[]}` })
  expect((await ask(`${url}/health`)).status).toBe(200)
  await run(Fiber.interrupt(serving))
  expect((await ask(`${url}/health`)).status).toBe(503)
})

it("gives snapshots that their Schema accepts, and a browser only what it has missed", async () => {
  const { url } = await running()
  expect(Schema.decodeUnknownSync(Schema.Array(Diagnostics.Snapshot))(await json(`${url}/snapshots`))).toHaveLength(1)
  await expect.poll(async () => (await json(`${url}/state`)).runs[0]?.points.length).toBeGreaterThan(1)
  const { sample, server } = await json(`${url}/state`)
  const next = await json(`${url}/state?server=${server}&after=${sample}`)
  expect(next.runs[0].points).toHaveLength(next.sample - sample)
  expect((await json(`${url}/state?server=another&after=${sample}`)).runs[0].points.length).toBeGreaterThan(2)
})

it("goes on, and shuts down, while a browser reads nothing", async () => {
  const { close, run, url } = await serve()
  const app = await run(Dataflow.start(fragile("sums")))
  const socket = connect(Number(new URL(url).port), "127.0.0.1").on("error", () => {})
  onTestFinished(() => void socket.destroy())
  await once(socket, "connect")
  // Far more pages than the kernel's buffers hold.
  socket.pause().write("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n".repeat(300))
  for (let i = 0; i < 20; i++) await run(app.write({ numbers: [i] }))
  await expect.poll(async () => (await json(`${url}/state`)).runs[0]?.snapshot.operators[0].total.recordsOut).toBe(20)
  await close()
  await expect(ask(url)).rejects.toThrow(/ECONNREFUSED/)
})

it("has metrics that promtool accepts, whatever the names", async () => {
  const { run, url } = await serve()
  await run(
    Effect.flatMap(
      Layer.build(payments.layer),
      (services) => Effect.provide(Dataflow.start(payments.dataflow), services)
    )
  )
  await run(Dataflow.start(spelled(`a "name",\\ with\n{all} é`)))
  await expect.poll(async () => (await ask(`${url}/metrics`)).text).toMatch(/^dataflow_checkpoint_bytes\{.*\} [1-9]/m)
  const { headers, text } = await ask(`${url}/metrics`)
  expect(headers["content-type"]).toMatch(/^text\/plain; version=0\.0\.4/)
  expect(text).toMatch(/^dataflow_checkpoint_age_seconds\{/m)
  expect(text).toContain(String.raw`a \"name\",\\ with\n{all} é`)
  const series = text.split("\n").filter((line) => /^\w/.test(line)).map((line) => line.replace(/ \S+$/, ""))
  expect(new Set(series).size).toBe(series.length)

  const check = (input: string) => {
    const { error, status, stderr } = spawnSync(process.env.PROMTOOL ?? "promtool", ["check", "metrics"], { input })
    if (error !== undefined) throw new Error("put promtool on the PATH, or set PROMTOOL", { cause: error })
    return { status, complaints: stderr.toString().split("\n").filter(Boolean) }
  }
  expect(check(`${text}broken{a="b} 1\n`).status).toBe(1)
  // Status 1 is text that cannot be parsed, and 3 is advice on style. Released names cannot take it.
  const { complaints, status } = check(text)
  expect([0, 3]).toContain(status)
  const released = /^dataflow_(records_in|records_out|busy_milliseconds|late_records) /
  expect(complaints.filter((line) => !released.test(line))).toEqual([])
})
