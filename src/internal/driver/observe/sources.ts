/** The sources of a snapshot, from what each worker has said of its partitions. */
import type { PartitionDetails, SourceDetails, SourceStatistics } from "../../engine/runtime/index.ts"
import { mostPartitions, mostRejected, mostSetAside } from "../../io/source/index.ts"
import type { Snapshot } from "./snapshot.ts"
import { isMoment } from "./totals.ts"

type Source = Snapshot["sources"][number]
type Progress = Pick<
  SourceStatistics,
  "records" | "late" | "ahead" | "rejected" | "watermark" | "backlog" | "idleMillis"
>
type Placed = PartitionDetails & { readonly worker: number }

const progressOf = ({ ahead, backlog, idleMillis, late, records, rejected, watermark }: Progress, now?: number) => ({
  records,
  late,
  ahead,
  rejected,
  watermark: isMoment(watermark) ? watermark : null,
  lagMillis: isMoment(watermark) && now !== undefined ? now - watermark : null,
  backlog: Number.isFinite(backlog) ? backlog! : null,
  idleMillis: now === undefined ? null : idleMillis ?? null
})

/** A partition that is read in turns is on every worker, and the one that read it last knows where it is. */
const once = (listed: ReadonlyArray<Placed>): Array<Placed> => {
  const byName = new Map<string, Placed>()
  for (const one of listed) {
    const other = byName.get(one.name)
    byName.set(
      one.name,
      other === undefined ? one : {
        ...one.records > other.records ? one : other,
        late: one.late + other.late,
        ahead: one.ahead + other.ahead,
        rejected: one.rejected + other.rejected
      }
    )
  }
  return [...byName.values()]
}

const rank = ({ ahead, late, rejected, state }: Placed): number =>
  state === "open" ? 0 : state === "idle" ? 1 : late + ahead + rejected > 0 ? 2 : state === "waiting" ? 3 : 4

/** There is no `now` once the run has ended, when nothing lags any more. */
export const sourceOf = (
  name: string,
  totals: SourceStatistics,
  byWorker: ReadonlyArray<SourceDetails | undefined>,
  now: number | undefined
): Source => {
  const { finished, idle, open, operator, waiting } = totals
  const partitions = once(byWorker.flatMap((own, worker) => own?.partitions.map((one) => ({ ...one, worker })) ?? []))
    .sort((a, b) => rank(a) - rank(b) || a.watermark - b.watermark || 0)
  const bad = byWorker.flatMap((own) => own?.badRows ?? []).reverse().sort((a, b) => b.at - a.at)
  return {
    name,
    operator,
    ...progressOf(totals, now),
    partitionCounts: { waiting, open, idle, finished },
    partitions: partitions.slice(0, mostPartitions).map((one) => ({
      name: one.name,
      worker: one.worker,
      state: one.state,
      position: one.position ?? null,
      ...progressOf(one, one.state === "finished" ? undefined : now)
    })),
    badRows: [
      ...bad.filter(({ kind }) => kind === "rejected").slice(0, mostRejected),
      ...bad.filter(({ kind }) => kind !== "rejected").slice(0, mostSetAside)
    ].sort((a, b) => b.at - a.at).map((one) => ({ ...one, place: one.place ?? null }))
  }
}
