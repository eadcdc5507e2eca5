/** The limit: as many bytes each way as the columns take, with no routing, encoding or summing. */
import { once } from "node:events"
import type { Socket } from "node:net"
import { type Contender, timed } from "../harness.ts"
import { dial, startPeer } from "./socket.ts"

/** Three 8-byte numbers and a dictionary code. */
const ROW_BYTES = 25
const chunk = Buffer.alloc(2 ** 16)

/** A quarter of the rows cross in each direction. */
const chunksOf = (rows: number) => Math.ceil(rows / 4 * ROW_BYTES / chunk.length)

/** The peer answers each chunk's worth of bytes with a chunk of its own. */
export const serve = (_rows: number, port: number) => {
  let owed = 0
  const socket = dial(port).on("data", (bytes) => {
    for (owed += bytes.length; owed >= chunk.length; owed -= chunk.length) socket.write(chunk)
  })
}

const exchange = async (socket: Socket, chunks: number) => {
  let bytes = 0
  const received = new Promise((resolve) =>
    socket.on("data", ({ length }) => (bytes += length) >= chunks * chunk.length && resolve(undefined))
  )
  for (let i = 0; i < chunks; i++) if (!socket.write(chunk)) await once(socket, "drain")
  await received
  socket.removeAllListeners("data")
  const fraction = bytes / (chunks * chunk.length)
  return { rows: fraction, price: fraction }
}

export const bareSocket = (rows: number): Contender => ({
  prepare: async () => {
    const { close, socket } = await startPeer(import.meta.url, rows)
    return { run: () => timed(rows, () => exchange(socket, chunksOf(rows))), close }
  }
})
