/** Real servers from Debian's packages. */
import { writeFileSync } from "node:fs"
import { join } from "node:path"
import * as Servers from "../../examples/servers.ts"
import { find, host, launch, manage, type Server } from "../../examples/servers.ts"
import { freePort } from "../support/ports.ts"

export { host, type Server }

export const startPostgres = async (options?: Servers.PostgresOptions): Promise<Server> =>
  Servers.startPostgres({ port: await freePort(), settings: { wal_level: "logical" }, ...options })

export const startNats = async (config: string = "debug: false"): Promise<Server> => {
  const port = await freePort()
  return manage(port, (cwd) => {
    writeFileSync(join(cwd, "nats.conf"), config)
    const command = [find("nats-server", "apt-get install nats-server"), "-js", "-sd", cwd, "-a", host, "-p", `${port}`]
    return () => launch([...command, "-c", "nats.conf"], "TERM", /Server is ready/, { cwd })
  })
}
