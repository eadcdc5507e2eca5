/** Real servers from Debian's packages. */
import * as Servers from "../../examples/servers.ts"
import { find, host, launch, manage, type Server } from "../../examples/servers.ts"
import { freePort } from "../support/ports.ts"

export { host, type Server }

export const startPostgres = async (options?: Servers.PostgresOptions): Promise<Server> =>
  Servers.startPostgres({ port: await freePort(), settings: { wal_level: "logical" }, ...options })

export const startNats = async (): Promise<Server> => {
  const port = await freePort()
  return manage(port, (cwd) => {
    const command = [find("nats-server", "apt-get install nats-server"), "-js", "-sd", cwd, "-a", host, "-p", `${port}`]
    return () => launch(command, "TERM", /Server is ready/, { cwd })
  })
}
