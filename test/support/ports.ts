import { once } from "node:events"
import { createServer } from "node:net"

/** Below the ports that the system hands out by itself, any of which could be taken before a test listens on it. */
let next = 20_000 + process.pid % 100 * 100

/** A port of loopback that nothing listens on, and that this process has not been given before. */
export const freePort = async (): Promise<number> => {
  const port = next++
  const server = createServer().listen(port, "127.0.0.1")
  try {
    await once(server, "listening")
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") return freePort()
    throw error
  }
  await once(server.close(), "close")
  return port
}
