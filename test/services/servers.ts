/** Real servers from Debian's packages, on loopback, in temporary folders. */
import { execFileSync, spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from "node:fs"
import { tmpdir } from "node:os"
import { delimiter, join } from "node:path"
import { freePort } from "../support/ports.ts"

export const host = "127.0.0.1"

const find = (program: string): string => {
  const versions = existsSync("/usr/lib/postgresql") ? readdirSync("/usr/lib/postgresql").sort().reverse() : []
  const folders = [
    ...versions.map((v) => `/usr/lib/postgresql/${v}/bin`),
    ...process.env.PATH!.split(delimiter),
    "/usr/sbin"
  ]
  const found = folders.map((folder) => join(folder, program)).find((path) => existsSync(path))
  if (found === undefined) throw new Error(`${program} is missing: apt-get install postgresql nats-server`)
  return found
}

/** The shell stops the server when its input closes, which it does even if this process is killed. */
const keeper = `signal=$1; shift; exec 3<&0; "$@" & server=$!; (read _ <&3; kill -$signal $server) 2>&- & wait $server`

const launch = (command: Array<string>, signal: string, ready: RegExp, options: { cwd: string; uid?: number }) =>
  new Promise<() => Promise<void>>((resolve, reject) => {
    const shell = spawn("sh", ["-c", keeper, "sh", signal, ...command], { ...options, detached: true })
    const exited = once(shell, "exit")
    let log: string | undefined = ""
    shell.stderr.on("data", (text) => {
      if (log === undefined || !ready.test(log += text)) return
      log = undefined
      resolve(async () => {
        shell.stdin.destroy()
        await exited
      })
    })
    exited.then(() => reject(new Error(`${command[0]} did not start:\n${log}`)), reject)
  })

export interface Server {
  readonly port: number
  /** Stops it and keeps its data. */
  halt(): Promise<void>
  resume(): Promise<void>
  /** Stops it and removes its data. */
  remove(): Promise<void>
}

const manage = async (
  prepare: (folder: string, port: number) => () => Promise<() => Promise<void>>
): Promise<Server> => {
  const [folder, port] = [mkdtempSync(join(tmpdir(), "dataflow-services-")), await freePort()]
  let stop = async () => {}
  const remove = async () => {
    await stop()
    rmSync(folder, { recursive: true, force: true })
  }
  try {
    const start = prepare(folder, port)
    const resume = async () => void (stop = await start())
    await resume()
    return { port, halt: () => stop(), resume, remove }
  } catch (error) {
    await remove()
    throw error
  }
}

export const startPostgres = (): Promise<Server> =>
  manage((cwd, port) => {
    const id = (flag: string) => Number(execFileSync("id", [flag, "postgres"]))
    // It refuses to run as root.
    const user = process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined
    if (user !== undefined) chownSync(cwd, user.uid, user.gid)
    const flags = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
    const made = spawnSync(find("initdb"), ["-D", "data", ...flags], { cwd, ...user, encoding: "utf8" })
    if (made.status !== 0) throw new Error(`initdb failed: ${made.error ?? made.stderr}`)
    const command = [find("postgres"), "-D", "data", "-h", host, "-p", `${port}`, "-k", "", "-F"]
    return () => launch(command, "INT", /ready to accept connections/, { cwd, ...user })
  })

export const startNats = (): Promise<Server> =>
  manage((cwd, port) => () =>
    launch([find("nats-server"), "-js", "-sd", cwd, "-a", host, "-p", `${port}`], "TERM", /Server is ready/, { cwd })
  )
