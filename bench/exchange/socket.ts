/** What the baselines of `network` share: a second process, and a socket to it on loopback. */
import { fork } from "node:child_process"
import { once } from "node:events"
import { type AddressInfo, connect, createServer, type Socket } from "node:net"

export const dial = (port: number): Socket => connect({ host: "127.0.0.1", port, noDelay: true })

/** Runs `serve(rows, port)` of the module in another process, which ends when the socket does. */
export const startPeer = async (module: string, rows: number) => {
  const server = createServer({ noDelay: true }).listen(0, "127.0.0.1")
  await once(server, "listening")
  const { port } = server.address() as AddressInfo
  const child = fork(new URL("./peer.mjs", import.meta.url), [module, String(rows), String(port)], { execArgv: [] })
  const [socket] = await once(server, "connection") as [Socket]
  server.close()
  const close = async () => {
    socket.end()
    await once(child, "exit")
  }
  return { socket, close }
}
