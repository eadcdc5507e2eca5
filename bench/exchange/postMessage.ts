import { parentPort, Worker } from "node:worker_threads"
import type { Contender } from "../harness.ts"
import { side } from "./byHand.ts"
import { measure } from "./rows.ts"

export const serve = (rows: number) => {
  parentPort!.on("message", side(rows, 1, (message) => parentPort!.postMessage(message)).receive)
}

export const postMessage = (rows: number): Contender => ({
  prepare: async () => {
    const worker = new Worker(new URL("./peer.mjs", import.meta.url), { argv: [import.meta.url, rows] })
    const { receive, run } = side(rows, 0, (message) => worker.postMessage(message))
    worker.on("message", receive)
    return { run: measure(rows, run), close: () => worker.terminate().then(() => {}) }
  }
})
