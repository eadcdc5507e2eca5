import type { VNode } from "preact"
import * as format from "../format.ts"
import type { Snapshot, Source } from "../model.ts"
import { OperatorLink, Pill, type Select, Table } from "../parts.tsx"

const states = { waiting: "plain", open: "good", idle: "warn", finished: "info" } as const

const Count = ({ value }: { value: number }): VNode => (
  <td class={value > 0 ? "number alarm" : "number muted"}>{format.exact(value)}</td>
)

const headings = "Partition,State,#Worker,Position,#Records,Watermark,#Lag,#Backlog,#Idle,#Late,#Ahead,#Rejected"

const Partitions = ({ source }: { source: Source }): VNode => (
  <Table label={`Partitions of ${source.name}`} headings={headings.split(",")}>
    {source.partitions.map((partition) => (
      <tr key={partition.name}>
        <th scope="row" class="cut" title={partition.name}>{partition.name}</th>
        <td>
          <span class={`dot ${states[partition.state]}`}>{partition.state}</span>
        </td>
        <td class="number">{partition.worker}</td>
        <td class="cut code" title={partition.position ?? ""}>{partition.position ?? format.NONE}</td>
        <td class="number">{format.exact(partition.records)}</td>
        <td>{format.time(partition.watermark)}</td>
        <td class="number">{format.duration(partition.lagMillis)}</td>
        <td class="number">{partition.backlog === null ? format.NONE : format.count(partition.backlog)}</td>
        <td class="number">{format.duration(partition.idleMillis)}</td>
        <Count value={partition.late} />
        <Count value={partition.ahead} />
        <Count value={partition.rejected} />
      </tr>
    ))}
  </Table>
)

const BadRows = ({ rowText, source }: { source: Source; rowText: boolean }): VNode => (
  <details class="bad-rows" open>
    <summary>Latest bad rows{!rowText && ", without their text, which is switched off"}</summary>
    <Table
      label={`Bad rows of ${source.name}`}
      headings={["Seen", "Kind", "Where", ...rowText ? ["Reason", "Row"] : []]}
    >
      {source.badRows.map(({ at, kind, partition, place, reason, row }, i) => (
        <tr key={i}>
          <td>{format.clock(at)}</td>
          <td>
            <Pill tone={kind === "rejected" ? "bad" : "warn"}>{kind}</Pill>
          </td>
          <td class="cut" title={partition}>{partition}{place !== null && `, ${place}`}</td>
          {rowText && <td class="wrap">{reason}</td>}
          {rowText && <td class="wrap code">{row ?? format.NONE}</td>}
        </tr>
      ))}
    </Table>
  </details>
)

export const Sources = (
  { rowText, select, snapshot }: { snapshot: Snapshot; rowText: boolean; select: Select }
): VNode | null =>
  snapshot.sources.length === 0 ? null : (
    <section class="card section" aria-label="Sources">
      <h2>Sources</h2>
      {snapshot.sources.map((source) => {
        const counts = Object.entries(source.partitionCounts).filter(([, count]) => count > 0)
        const all = counts.reduce((total, [, count]) => total + count, 0)
        return (
          <div key={source.operator} class="source">
            <h3>
              <OperatorLink operator={snapshot.operators[source.operator]} select={select} />
              <span class="muted">
                {format.plural(source.records, "record")} from {format.plural(all, "partition")}
                {counts.length > 0 && `: ${counts.map(([state, n]) => `${format.exact(n)} ${state}`).join(", ")}`}
                {all > source.partitions.length && `. ${source.partitions.length} are listed.`}
              </span>
            </h3>
            {source.partitions.length > 0 && <Partitions source={source} />}
            {source.badRows.length > 0 && <BadRows source={source} rowText={rowText} />}
          </div>
        )
      })}
    </section>
  )
