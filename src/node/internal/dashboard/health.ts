/** Whether the program is ready for work. Only the latest run of each dataflow counts, so a retry makes up for a failure. */
import type { Snapshot } from "../../../Diagnostics.ts"

export interface Readiness {
  readonly status: "ready" | "starting" | "failed" | "stopped"
  readonly dataflows: ReadonlyArray<Pick<Snapshot, "name" | "status" | "health">>
}

/** The monitor keeps a failure for longer than the run that made up for it. An ended run is always the same object. */
const superseded = new WeakSet<Snapshot>()

export const readiness = (snapshots: ReadonlyArray<Snapshot>): Readiness => {
  const latest = new Map(snapshots.map((run) => [run.name, run]))
  for (const run of snapshots) if (run.status === "failed" && latest.get(run.name) !== run) superseded.add(run)
  const dataflows = [...latest.values()].filter((run) => !superseded.has(run))
    .map(({ health, name, status }) => ({ name, status, health }))
  const some = (status: Snapshot["status"]): boolean => dataflows.some((run) => run.status === status)
  const status = some("failed")
    ? "failed"
    : some("starting") || dataflows.length === 0
    ? "starting"
    : some("running") || some("finished")
    ? "ready"
    : "stopped"
  return { status, dataflows }
}
