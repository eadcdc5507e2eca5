/**
 * The cluster of the Kafka tests, and `kcat` as their independent client. That is librdkafka's mock, unless `KAFKA_BROKERS`
 * names real brokers, on which the tests make topics of their own and delete them.
 */
import { Admin } from "@platformatic/kafka"
import { Effect } from "effect"
import * as Kafka from "effect-dataflow/node/Kafka"
import { execFile, spawn } from "node:child_process"
import { once } from "node:events"
import { promisify } from "node:util"
import { afterAll, beforeAll, onTestFinished } from "vitest"
import { quietly, unique } from "./support.ts"

export const isReal = process.env.KAFKA_BROKERS !== undefined

/** The mock gives every topic this many. */
export const partitions = 4

/** It lasts while its input is open, and so not beyond this process. It connects only to itself. */
export const startMock = async (brokers: number) => {
  const mock = spawn("kcat", ["-P", "-b", "127.0.0.1:1", "-t", "idle", "-X", `test.mock.num.brokers=${brokers}`])
  const addresses = await new Promise<string>((resolve, reject) => {
    let log = ""
    mock.on("error", () => reject(new Error("kcat is missing: apt-get install kcat")))
    mock.stderr.on("data", (text) => {
      const found = /replaced with (\S+)\s/.exec(log += text)
      if (found !== null) resolve(found[1])
    })
  })
  const exited = once(mock, "exit")
  const stop = async () => {
    mock.kill("SIGKILL")
    await exited
  }
  return { brokers: addresses.split(","), stop }
}

/** A message as `kcat -J` shows it. */
interface Shown {
  partition: number
  offset: number
  ts: number
  key: string | null
  payload: string | null
  headers?: Array<string>
}

export const clientOf = (cluster: { readonly brokers: ReadonlyArray<string> }) => {
  const kcat = async (flags: Array<string>, input: string | Uint8Array = "") => {
    const running = promisify(execFile)("kcat", ["-b", cluster.brokers.join(","), ...flags], { maxBuffer: Infinity })
    running.child.stdin!.on("error", () => {}).end(input)
    return (await running).stdout
  }
  const admin = () => {
    const admin = new Admin({ clientId: "test", bootstrapBrokers: [...cluster.brokers] })
    onTestFinished(() => admin.close())
    return admin
  }
  const makeTopic = async (name: string = unique(), configs: Record<string, string> = {}, isMock = !isReal) => {
    if (isMock) await kcat(["-L", "-t", name])
    else {
      const client = admin()
      const list = Object.entries(configs).map(([name, value]) => ({ name, value }))
      await client.createTopics({ topics: [name], partitions, replicas: 1, configs: list })
      onTestFinished(() => client.deleteTopics({ topics: [name] }))
    }
    return {
      name,
      /** Each is `key|value` or a bare value, and an empty value is a tombstone. */
      publish: (partition: number, messages: ReadonlyArray<string | number>, ...flags: Array<string>) =>
        kcat(["-P", "-t", name, "-p", `${partition}`, "-K", "|", "-Z", ...flags], messages.join("\n") + "\n"),
      read: async () =>
        (await kcat(["-C", "-t", name, "-e", "-q", "-J", "-X", "fetch.wait.max.ms=10"])).split("\n").filter(Boolean)
          .map((line): Shown => JSON.parse(line))
    }
  }
  const run = <A, E>(effect: Effect.Effect<A, E, Kafka.Cluster>) =>
    Effect.runPromise(quietly(Effect.provide(effect, Kafka.layer({ brokers: cluster.brokers }))))
  return { cluster, admin, kcat, makeTopic, run }
}

/** One cluster for a file's tests. */
export const useCluster = () => {
  const cluster = { brokers: process.env.KAFKA_BROKERS?.split(",") ?? [], stop: async () => {} }
  beforeAll(async () => {
    if (!isReal) Object.assign(cluster, await startMock(3))
  })
  afterAll(() => cluster.stop())
  return clientOf(cluster)
}
