// Kills this process once its parent is gone. It has a thread of its own, because the main one may be stuck in a loop.
import { workerData as parent } from "node:worker_threads"

const CHECK_MILLIS = 250

const parentLives = () => {
  try {
    // An orphan is adopted, except on Windows, where the signal fails instead.
    return process.ppid === parent && process.kill(parent, 0)
  } catch {
    return false
  }
}

setInterval(() => parentLives() || process.kill(process.pid, "SIGKILL"), CHECK_MILLIS)
