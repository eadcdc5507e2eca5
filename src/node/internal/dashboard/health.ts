/** Whether the program is ready for work. Only the latest run of each dataflow counts, so a retry makes up for a failure. */
import type { Snapshot } from "../../../Diagnostics.ts"

export interface Readiness {
  readonly status: "ready" | "starting" | "failed" | "stopped"
  readonly dataflows: ReadonlyArray<Pick<Snapshot, "name" | "status" | "health">>
}

export const readiness = (snapshots: ReadonlyArray<Snapshot>): Readiness => {
  const latest = new Map(snapshots.map(({ health, name, status }) => [name, { name, status, health }]))
  const dataflows = [...latest.values()]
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
