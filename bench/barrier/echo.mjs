import { parentPort } from "node:worker_threads"

parentPort.on("message", (round) => parentPort.postMessage(round + 1))
