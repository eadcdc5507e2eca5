import type { Socket } from "node:net"
import type { Contender } from "../harness.ts"
import { type Message, side } from "./byHand.ts"
import { measure, type Row } from "./rows.ts"
import { dial, startPeer } from "./socket.ts"

const encode = (message: Message): string => {
  let text = ""
  for (const value of Array.isArray(message) ? message : [message]) text += JSON.stringify(value) + "\n"
  return text
}

const attach = (socket: Socket, rows: number, worker: number) => {
  const { receive, run } = side(rows, worker, (message) => socket.write(encode(message)))
  let rest = ""
  socket.setEncoding("utf8").on("data", (text: string) => {
    const lines = (rest + text).split("\n")
    rest = lines.pop()!
    let batch: Array<Row> = []
    for (const line of lines) {
      const value = JSON.parse(line)
      if (value.id !== undefined) batch.push(value)
      else {
        receive(batch)
        batch = []
        receive(value)
      }
    }
    receive(batch)
  })
  return run
}

export const serve = (rows: number, port: number) => attach(dial(port), rows, 1)

export const ndjson = (rows: number): Contender => ({
  prepare: async () => {
    const { close, socket } = await startPeer(import.meta.url, rows)
    return { run: measure(rows, attach(socket, rows, 0)), close }
  }
})
