/** Whether the program is ready for work. It waits for no worker, as a probe's patience is a second by default. */
import type { Monitoring, Standing } from "../../../internal/driver/index.ts"

export interface Readiness {
  readonly status: "ready" | "following" | "starting" | "failed" | "stopped"
  readonly dataflows: ReadonlyArray<Standing>
}

/** Of runs that share a name, the one whose status comes last here stands for all. */
const precedence: ReadonlyArray<Standing["status"]> = ["stopped", "finished", "starting", "running", "failed"]

/** With `names`, only those count, and each must have begun. */
export const readiness = (monitor: Monitoring, names: ReadonlyArray<string>): Readiness => {
  const follows = monitor.following > 0
  const runs = monitor.standings()
    .filter(({ name }) => names.length === 0 || names.includes(name))
    // A runner that has lost the lead still has the attempts that it led.
    .filter(({ status }) => !follows || status === "starting" || status === "running")
    .sort((a, b) => precedence.indexOf(a.status) - precedence.indexOf(b.status))
  const dataflows = [...new Map(runs.map((run) => [run.name, run])).values()]
  const some = (status: Standing["status"]): boolean => dataflows.some((run) => run.status === status)
  const lacksOne = dataflows.length < Math.max(1, new Set(names).size)
  const status = some("failed")
    ? "failed"
    : some("starting") || (lacksOne && !follows)
    ? "starting"
    : some("running") || some("finished")
    ? "ready"
    : follows
    ? "following"
    : "stopped"
  return { status, dataflows }
}
