// Loaded into an example before it starts. It answers each message with what the process holds after a full collection.
import { readdirSync } from "node:fs"

if (process.send !== undefined) {
  process.on("message", () => {
    globalThis.gc()
    const { external, heapUsed, rss } = process.memoryUsage()
    const { system, user } = process.cpuUsage()
    const files = readdirSync("/dev/fd").length
    process.send({ heap: heapUsed + external, rss, files, cpuMillis: (user + system) / 1000 })
  })
  // Nothing may outlive a soak that was killed.
  process.on("disconnect", () => process.kill(process.pid, "SIGKILL"))
}
