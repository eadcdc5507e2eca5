/** The state of every partition on a worker, for diagnostics. */
import type { Context } from "../../../Operator.ts"
import type { Tally } from "./link.ts"
import type { Partition } from "./partition.ts"
import type { Reading } from "./reading.ts"

export interface PartitionStatus extends Readonly<Tally> {
  readonly source: string
  readonly partition: string
  /** One that is `waiting` has not been given a place among the open ones yet. */
  readonly state: "waiting" | "open" | "idle" | "finished"
  readonly position: unknown
  readonly records: number
  readonly watermark: number
  /** What the source last said is there to be read, in its own unit. */
  readonly backlog: number | undefined
}

/** One function for each source, which is called only when somebody looks. */
export const statusesOf = (context: Pick<Context<unknown>, "local">): Array<() => Array<PartitionStatus>> =>
  context.local(statusesOf, () => [])

export const statusOf = <A>(
  { ledger, link, source, timing }: Reading<A>,
  open: ReadonlyArray<Partition<A>>
): Array<PartitionStatus> => {
  const byName = new Map(open.map((partition) => [partition.name, partition]))
  const idleAfter = timing._tag === "Event" ? timing.idle ?? Infinity : Infinity
  return Array.from(ledger.values(), ({ finished, partition, position, records, watermark }) => {
    const live = byName.get(partition)
    return {
      source: source.name,
      partition,
      state: finished ? "finished" : live === undefined ? "waiting" : live.silent >= idleAfter ? "idle" : "open",
      position: position[0],
      records,
      watermark,
      backlog: live?.backlog,
      ...link.tallies.get(partition) ?? { late: 0, ahead: 0, rejected: 0 }
    }
  })
}
