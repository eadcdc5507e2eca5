/** Asks the server for each new sample, for as long as the page is open. */
import { useEffect, useState } from "preact/hooks"
import type { Update } from "../src/node/internal/dashboard/protocol.ts"
import { applyUpdate, type Run } from "./model.ts"

export interface Connection {
  /** `closed`: the program said that it was ending. `refused`: it answers, but not to this browser. */
  readonly state: "connecting" | "live" | "lost" | "closed" | "refused"
  readonly heardAt: number | undefined
  readonly runs: ReadonlyArray<Run>
  /** The runs are of a program that has since restarted. */
  readonly outdated: boolean
  readonly rowText: boolean
}

/** The page may be under any prefix. The origin leaves out credentials in the address, which `fetch` refuses. */
export const base = location.origin + location.pathname.replace(/\/$/, "")

/** A sample is due each second. */
const PATIENCE = 6000

const follow = async (show: (change: (before: Connection) => Connection) => void): Promise<never> => {
  for (let cursor = "";;) {
    let failure: "lost" | "refused" = "lost"
    try {
      // Only the headers are timed: a long history may take its time over a slow link.
      const request = new AbortController()
      let timer = setTimeout(() => request.abort(), PATIENCE)
      const response = await fetch(`${base}/state${cursor}`, { signal: request.signal })
      clearTimeout(timer)
      timer = setTimeout(() => request.abort(), 10 * PATIENCE)
      if (response.status === 401 || response.status === 403) failure = "refused"
      if (!response.ok) throw new Error(response.statusText)
      const update: Update = await response.json()
      clearTimeout(timer)
      cursor = `?server=${update.server}&after=${update.sample}`
      show(({ runs }) => ({
        state: update.closed ? "closed" : "live",
        heardAt: Date.now(),
        runs: applyUpdate(runs, update),
        outdated: update.runs.length === 0 && runs.length > 0,
        rowText: update.rowText
      }))
      if (!update.closed) continue
    } catch {
      show((before) => before.state === "closed" && failure === "lost" ? before : { ...before, state: failure })
    }
    await new Promise((resume) => setTimeout(resume, failure === "refused" ? 30_000 : 1000))
  }
}

export const useConnection = (): Connection => {
  const [connection, show] = useState<Connection>({
    state: "connecting",
    heardAt: undefined,
    runs: [],
    outdated: false,
    rowText: true
  })
  useEffect(() => void follow(show), [])
  return connection
}
