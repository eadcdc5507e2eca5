/** Starts threads, perhaps before anything needs them. It imports nothing of Effect, which takes long to load. */
import { availableParallelism } from "node:os"
import { pathToFileURL } from "node:url"
import { Worker } from "node:worker_threads"
import { bootstrap, type Launch } from "./bootstrap.ts"
import { launchEntry } from "./launch.ts"

export const MAX_THREADS = 256

export const defaultWorkers = (): number => Math.min(availableParallelism(), MAX_THREADS)

/** A path is relative to the working directory. */
export const entryUrl = (entry: URL | string): string =>
  typeof entry === "string" && !entry.startsWith("file:") ? pathToFileURL(entry).href : String(entry)

/** It inherits Node's flags. An explicit list would be refused if it had any of V8's, such as the size of the heap. */
export const spawn = (launch: Launch): Worker => new Worker(bootstrap(launch))

/** Threads that have no assignment yet, with the URLs of their entry modules. */
const spare: Map<Worker, string> = new Map()

/** A spare thread that dies is forgotten: the one that is started in its place will meet the same fault, and be heard. */
export const addSpare = (entry: string): void => {
  const worker = spawn(launchEntry(entry))
  worker.on("error", () => spare.delete(worker)).on("exit", () => spare.delete(worker)).unref()
  spare.set(worker, entry)
}

/** A thread that has loaded an entry module, or is loading it. */
export const threadFor = (entry: string): Worker => {
  for (const [worker, url] of spare) {
    if (url !== entry) continue
    spare.delete(worker)
    worker.ref()
    return worker
  }
  return spawn(launchEntry(entry))
}
