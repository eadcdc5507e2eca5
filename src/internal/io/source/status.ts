/** What one worker can say of a source, for snapshots. The counts are of this run, and every list has a limit. */
import * as Formatter from "effect/Formatter"
import type { Context } from "../../../Operator.ts"
import type { RowError } from "../../../Source.ts"
import type { BadRow, PartitionDetails, SourceDetails, SourceStatistics } from "../../engine/runtime/index.ts"
import type { Partition, Progress } from "./partition.ts"

export const mostPartitions = 100
export const mostRejected = 20
export const mostSetAside = 5

/** The records that have been set aside. */
interface Tally {
  late: number
  ahead: number
  rejected: number
}

const noneSetAside: Readonly<Tally> = { late: 0, ahead: 0, rejected: 0 }

type Open = Pick<
  Partition<unknown>,
  "awaitedSince" | "backlog" | "gaveAt" | "isOwn" | "name" | "progress" | "silent" | "watermark"
>

/** What the operator that reads the source knows. */
export interface Partitions {
  readonly reader: number
  readonly ledger: {
    readonly size: number
    readonly finished: number
    get(partition: string): Progress | undefined
    values(): Iterable<Progress>
  }
  readonly lanes: { readonly open: ReadonlyArray<Open> }
  /** Those that the workers read in turns. They are open on all. */
  readonly shared: ReadonlyArray<Open>
  readonly idleAfter: number
}

export const shortened = (text: string, most: number): string =>
  text.length <= most ? text : `${text.slice(0, most - 3).replace(/\p{Surrogate}$/u, "")}...`

const mostInPosition = 200
const wherever = new Set(["path", "offset", "line", "row", "sequence"])

const placesIn = (value: unknown, depth: number): Array<string> =>
  typeof value !== "object" || value === null || ArrayBuffer.isView(value) || depth === 0
    ? []
    : Object.entries(value).flatMap(([key, inner]) =>
      wherever.has(key) && typeof inner !== "object"
        ? [`${key} ${Formatter.format(inner)}`]
        : placesIn(inner, depth - 1)
    )

/** A long position, such as a followed log's, is mostly checksums. Of such a one, the fields that say where are shown. */
const positionText = (position: unknown): string => {
  const whole = Formatter.format(position)
  return shortened(whole.length <= mostInPosition ? whole : placesIn(position, 8).join(", ") || whole, mostInPosition)
}

const keepLatest = <A>(list: Array<A>, item: A, most: number): void => {
  if (list.push(item) > most) list.shift()
}

export class Status {
  records: number = 0
  gaps: number = 0
  /** Of the partitions that have any. */
  readonly tallies: Map<string, Tally> = new Map()
  partitions: Partitions | undefined = undefined
  private readonly context: Context<number>
  private readonly total: Tally = { ...noneSetAside }
  /** They become text only when somebody looks. */
  private readonly rejected: Array<{ readonly at: number; readonly partition: string; readonly error: RowError }> = []
  private readonly setAside: Array<BadRow> = []

  constructor(context: Context<number>) {
    this.context = context
  }

  count(kind: keyof Tally, partition: string, count: number): void {
    const { tallies } = this
    if (!tallies.has(partition)) tallies.set(partition, { ...noneSetAside })
    tallies.get(partition)![kind] += count
    this.total[kind] += count
  }

  reject(partition: string, error: RowError): void {
    this.count("rejected", partition, 1)
    keepLatest(this.rejected, { at: this.context.now(), partition, error }, mostRejected)
  }

  /** Keeps one such row a second at most, since it may have to be built from columns. */
  example(describe: () => Omit<BadRow, "at">): void {
    const at = this.context.now()
    if (at - (this.setAside.at(-1)?.at ?? -Infinity) < 1000) return
    keepLatest(this.setAside, { at, ...describe() }, mostSetAside)
  }

  statistics(operator: number, watermark: number | undefined): SourceStatistics {
    const { context, gaps, partitions, records } = this
    const now = context.now()
    let [open, idle, own] = [0, 0, 0]
    let backlog: number | undefined, idleMillis: number | undefined, overdue: SourceStatistics["overdue"]
    for (const partition of partitions?.lanes.open ?? []) {
      const millis = now - (partition.awaitedSince ?? Infinity)
      if (millis > (overdue?.millis ?? 0)) overdue = { partition: partition.name, millis }
      if (partition.backlog !== undefined) backlog = (backlog ?? 0) + partition.backlog
      idleMillis = Math.min(idleMillis ?? Infinity, now - partition.gaveAt)
      if (partition.isOwn) own++
      if (context.worker > 0 && partitions!.shared.includes(partition)) continue
      if (partition.silent >= partitions!.idleAfter) idle++
      else open++
    }
    const { finished = 0, size = 0 } = partitions?.ledger ?? {}
    const counts = { waiting: Math.max(0, size - finished - own), open, idle, finished }
    const reader = partitions?.reader
    return { operator, reader, records, gaps, watermark, backlog, idleMillis, overdue, ...counts, ...this.total }
  }

  details(): SourceDetails {
    const rejected = this.rejected.map(({ at, error: { field, line, reason, source, text }, partition }): BadRow => ({
      at,
      kind: "rejected",
      partition,
      place: placeOf(partition, { source, line }),
      reason: field === undefined ? reason : `${field}: ${reason}`,
      row: text
    }))
    return {
      partitions: this.listed(),
      badRows: [...rejected, ...this.setAside].map((bad) => ({
        ...bad,
        reason: shortened(bad.reason, 500),
        row: shortened(bad.row, 500)
      }))
    }
  }

  private listed(): Array<PartitionDetails> {
    if (this.partitions === undefined) return []
    const { idleAfter, lanes, ledger } = this.partitions
    const now = this.context.now()
    const listed = new Map<string, PartitionDetails>()
    const add = ({ finished, partition: name, position, records, watermark }: Progress, live?: Open) =>
      listed.has(name) || listed.set(name, {
        name,
        state: finished ? "finished" : live === undefined ? "waiting" : live.silent >= idleAfter ? "idle" : "open",
        position: position[0] === undefined ? undefined : positionText(position[0]),
        records,
        watermark,
        backlog: live?.backlog,
        idleMillis: live && now - live.gaveAt,
        ...this.tallies.get(name) ?? noneSetAside
      })
    const behind = (partition: Open): number => partition.silent >= idleAfter ? Infinity : partition.watermark
    const open = lanes.open.toSorted((a, b) => behind(a) - behind(b) || 0)
    for (const partition of open.slice(0, mostPartitions)) add(partition.progress, partition)
    for (const name of this.tallies.keys()) {
      if (listed.size >= mostPartitions) break
      const progress = ledger.get(name) ?? this.partitions.shared.find((other) => other.name === name)?.progress
      if (progress !== undefined) add(progress)
    }
    for (const progress of ledger.values()) {
      if (listed.size >= mostPartitions) break
      add(progress)
    }
    return [...listed.values()]
  }
}

export const placeOf = (partition: string, { line, source }: Pick<RowError, "source" | "line">): string =>
  source === partition ? `line ${line}` : shortened(`${source}:${line}`, 500)
