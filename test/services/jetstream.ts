import { jetstreamManager, type StreamConfig } from "@nats-io/jetstream"
import { connect } from "@nats-io/transport-node"
import { Effect } from "effect"
import * as Nats from "effect-dataflow/node/Nats"
import { inject, onTestFinished } from "vitest"
import { host } from "./servers.ts"
import { quietly, unique } from "./support.ts"

/** A new stream, which takes the subjects below its name. Its duplicate window is the shortest allowed. */
export const makeStream = async (config: Partial<StreamConfig> = {}, port: number = inject("nats")) => {
  const connection = await connect({ servers: `${host}:${port}`, reconnectTimeWait: 50, maxReconnectAttempts: -1 })
  onTestFinished(() => connection.close())
  const manager = await jetstreamManager(connection)
  const name = unique()
  const create = () => manager.streams.add({ name, subjects: [`${name}.>`], duplicate_window: 1e8, ...config })
  await create()
  const state = async () => (await manager.streams.info(name)).state
  return {
    name,
    port,
    connection,
    manager,
    create,
    count: async () => (await state()).messages,
    run: <A, E>(effect: Effect.Effect<A, E, Nats.Connection>) =>
      Effect.runPromise(quietly(Effect.provideService(effect, Nats.Connection, connection))),
    publish: async (subject: string, messages: ReadonlyArray<number | string | Uint8Array>) => {
      const client = manager.jetstream()
      for (let at = 0; at < messages.length; at += 500) {
        const some = messages.slice(at, at + 500).map((data) => typeof data === "number" ? `${data}` : data)
        await Promise.all(some.map((data) => client.publish(`${name}.${subject}`, data)))
      }
    },
    /** What a subject holds, read by the official client alone. */
    read: async <A = number>(subject: string): Promise<Array<A>> => {
      const [values, { last_seq, messages }] = [[] as Array<A>, await state()]
      if (messages === 0) return values
      for await (const message of await (await manager.jetstream().consumers.get(name)).consume()) {
        if (message.subject === `${name}.${subject}`) values.push(message.json())
        if (message.seq === last_seq) break
      }
      return values
    }
  }
}

export const range = (from: number, to: number): Array<number> => Array.from({ length: to - from }, (_, i) => from + i)

export const sorted = (numbers: ReadonlyArray<number>): Array<number> => numbers.toSorted((a, b) => a - b)
