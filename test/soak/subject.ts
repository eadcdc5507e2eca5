/** An example that runs as its own process, and can be asked what it holds. */
import { spawn } from "node:child_process"
import { once } from "node:events"
import { readdirSync, statSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { fileURLToPath } from "node:url"

export interface Sample {
  /** Live objects and buffers. */
  readonly heap: number
  readonly rss: number
  /** The job's own state: checkpoints and the input log, but neither its input files nor its output. */
  readonly disk: number
  readonly files: number
  readonly cpuMillis: number
}

export interface Subject {
  readonly name: string
  /** Also fails if the process has ended, or has given a wrong result. */
  sample(): Promise<Sample>
  /** Ends the load, checks every result, and says what was checked. */
  finish(): Promise<string>
}

/** So long that a busy machine is not taken for a hang. */
const patienceMillis = 180_000

export const until = async (what: string, isDone: () => boolean): Promise<void> => {
  for (const deadline = Date.now() + patienceMillis; !isDone(); await sleep(100)) {
    if (Date.now() > deadline) throw new Error(`gave up waiting for ${what}`)
  }
}

const bytesIn = (folder: string): number =>
  readdirSync(folder).reduce(
    (sum, name) => sum + (statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0),
    0
  )

export const launch = (args: ReadonlyArray<string>, state: string) => {
  const run = fileURLToPath(new URL("../../scripts/run.mjs", import.meta.url))
  const probe = new URL("probe.mjs", import.meta.url).href
  const child = spawn(process.execPath, ["--expose-gc", "--import", probe, run, "examples/main", ...args], {
    stdio: ["ignore", "pipe", "pipe", "ipc"]
  })
  const text = { stdout: "", stderr: "" }
  for (const name of ["stdout", "stderr"] as const) child[name]!.on("data", (chunk) => text[name] += chunk)
  const closed = once(child, "close")
  const checkAlive = (): void => {
    if (!child.connected) throw new Error(`${args[0]} ended by itself:\n${text.stderr.slice(-2000)}`)
  }
  return {
    text,
    checkAlive,
    async sample(): Promise<Sample> {
      checkAlive()
      child.send("sample")
      const [held] = await once(child, "message", { signal: AbortSignal.timeout(patienceMillis) })
      return { ...held, disk: bytesIn(state) }
    },
    async stop(): Promise<void> {
      child.kill("SIGTERM")
      await until(`${args[0]} to stop`, () => !child.connected)
      await closed
    }
  }
}
