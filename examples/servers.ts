/** Throwaway servers from installed programs, on loopback, in temporary folders. Tests and benchmarks use them too. */
import { execFileSync, spawn, spawnSync } from "node:child_process"
import { once } from "node:events"
import { chownSync, existsSync, mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs"
import { type AddressInfo, createServer } from "node:net"
import { tmpdir } from "node:os"
import { delimiter, dirname, join } from "node:path"

export const host = "127.0.0.1"

/** Where Debian and Homebrew put servers, which is off the path. */
const HOMES = [
  ["/usr/lib/postgresql", /^\d/],
  ["/opt/homebrew/opt", /^postgresql/],
  ["/usr/local/opt", /^postgresql/]
] as const

export const find = (program: string, remedy: string): string => {
  const versions = HOMES.filter(([home]) => existsSync(home)).flatMap(([home, pattern]) =>
    readdirSync(home).filter((name) => pattern.test(name)).sort().reverse().map((name) => join(home, name, "bin"))
  )
  const folders = [...(process.env.PATH ?? "").split(delimiter), ...versions, "/usr/sbin"]
  const found = folders.map((folder) => join(folder, program)).find((path) => existsSync(path))
  if (found === undefined) throw new Error(`${program} is missing: ${remedy}`)
  return found
}

/** The shell stops the server when its input closes, which it does even if this process is killed. */
const keeper = `signal=$1; shift; exec 3<&0; "$@" & server=$!; (read _ <&3; kill -$signal $server) 2>&- & wait $server`

export const launch = (command: Array<string>, signal: string, ready: RegExp, options: { cwd: string; uid?: number }) =>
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

export const manage = async (
  port: number,
  prepare: (folder: string) => () => Promise<() => Promise<void>>
): Promise<Server> => {
  const folder = mkdtempSync(join(tmpdir(), "dataflow-server-"))
  let stop = async () => {}
  const remove = async () => {
    await stop()
    rmSync(folder, { recursive: true, force: true })
  }
  try {
    const start = prepare(folder)
    const resume = async () => void (stop = await start())
    await resume()
    return { port, halt: () => stop(), resume, remove }
  } catch (error) {
    await remove()
    throw error
  }
}

const unusedPort = async (): Promise<number> => {
  const server = createServer().listen(0, host)
  await once(server, "listening")
  const { port } = server.address() as AddressInfo
  await once(server.close(), "close")
  return port
}

export interface PostgresOptions {
  readonly port?: number
  /** Of the role `postgres`. Without one, every local user is let in. */
  readonly password?: string
  /** `fsync` is off unless these say otherwise. */
  readonly settings?: Readonly<Record<string, string>>
}

export const startPostgres = async ({ password, port: given, settings }: PostgresOptions = {}): Promise<Server> => {
  const port = given ?? await unusedPort()
  const remedy = "install PostgreSQL, with `apt-get install postgresql` or `brew install postgresql@17`"
  return manage(port, (cwd) => {
    // A package of clients alone can have an initdb, which is of no use without its server.
    const postgres = find("postgres", remedy)
    const initdb = join(dirname(realpathSync(postgres)), "initdb")
    const id = (flag: string) => Number(execFileSync("id", [flag, "postgres"]))
    // It refuses to run as root.
    const user = process.getuid?.() === 0 ? { uid: id("-u"), gid: id("-g") } : undefined
    if (user !== undefined) chownSync(cwd, user.uid, user.gid)
    if (password !== undefined) writeFileSync(join(cwd, "password"), password)
    const auth = password === undefined ? ["--auth=trust"] : ["--auth=scram-sha-256", "--pwfile=password"]
    const flags = ["--username=postgres", ...auth, "--encoding=UTF8", "--locale=C", "--no-sync"]
    const made = spawnSync(initdb, ["-D", "data", ...flags], { cwd, ...user, encoding: "utf8" })
    if (made.status !== 0) throw new Error(`initdb failed: ${made.error ?? made.stderr}`)
    const set = Object.entries({ fsync: "off", ...settings }).flatMap(([name, value]) => ["-c", `${name}=${value}`])
    const command = [postgres, "-D", "data", "-h", host, "-p", `${port}`, "-k", "", ...set]
    return () => launch(command, "INT", /ready to accept connections/, { cwd, ...user })
  })
}
