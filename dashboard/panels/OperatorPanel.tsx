/** One operator: its figures over time, and how they differ between workers. */
import type { VNode } from "preact"
import { useEffect, useRef } from "preact/hooks"
import { Chart, type Series } from "../Chart.tsx"
import * as format from "../format.ts"
import { type Figure, isOrigin, isSkewed, marksOf, type Operator, type Run, samplesOf } from "../model.ts"
import { Facts, IconButton, OperatorLink, Pill, type Select, Table } from "../parts.tsx"

const Workers = ({ operator, skewed }: { operator: Operator; skewed: boolean }): VNode => {
  const { skew, workers } = operator
  const [rate, records] = isOrigin(operator) ? ["rateOut", "recordsOut"] as const : ["rateIn", "recordsIn"] as const
  // While nothing moves, skew goes by the whole run.
  const [figure, show] = operator.total[rate] > 0 ? [rate, format.rate] : [records, format.count]
  const most = Math.max(...workers.map((figures) => figures[figure])) || 1
  return (
    <section class="workers" aria-label="Workers">
      <div class="line">
        <h4>Workers</h4>
        {skew !== null && <span class="muted">the busiest reads {skew.toFixed(1)}× the mean</span>}
      </div>
      <Table label="Figures by worker" headings={["No.", "Records", "#Busy", "#Queue", "#State"]}>
        {workers.map((figures, worker) => (
          <tr key={worker}>
            <td>{worker}</td>
            <td class="share">
              <i
                class={skewed && figures[figure] === most ? "hot" : ""}
                style={{ width: format.percent(0.55 * figures[figure] / most) }}
              />
              {show(figures[figure])}
            </td>
            <td class="number">{format.percent(figures.busy)}</td>
            <td class="number">{format.count(figures.queued)}</td>
            <td class="number">{format.bytes(figures.stateBytes)}</td>
          </tr>
        ))}
      </Table>
    </section>
  )
}

export const OperatorPanel = ({ operator, run, select }: { run: Run; operator: Operator; select: Select }): VNode => {
  const { snapshot } = run
  const { index, kind, name, regions, total } = operator
  const title = useRef<HTMLDivElement>(null)
  // On a narrow screen the panel is below the graph, and may be out of sight.
  useEffect(() => {
    title.current!.scrollIntoView({ block: "nearest" })
  }, [index])
  const series = (label: string, figure: Figure): Series => ({ label, samples: samplesOf(run, [operator], figure) })
  const linked = (near: "from" | "to", far: "from" | "to"): Array<VNode> | string => {
    const others = new Set(snapshot.edges.filter((edge) => edge[near] === index).map((edge) => edge[far]))
    return others.size === 0
      ? format.NONE
      : [...others].map((other) => <OperatorLink key={other} operator={snapshot.operators[other]} select={select} />)
  }
  return (
    <>
      <div class="line title" ref={title}>
        <h2>{name}</h2>
        <IconButton icon="close" label="Close the operator's panel" onClick={() => select(undefined)} />
      </div>
      <p class="tags">
        <Pill tone="plain">{kind}</Pill>
        {marksOf(snapshot, operator, undefined).map(({ label, tone }) => <Pill key={label} tone={tone}>{label}</Pill>)}
        {regions.length > 0 && <span class="muted">in {regions.join(" / ")}</span>}
      </p>
      <Chart title="Records" series={[series("in", "rateIn"), series("out", "rateOut")]} show={format.rate} />
      <Chart
        title="Time"
        series={[series("busy", "busy"), series("blocked", "blocked")]}
        show={format.percent}
        top={1}
      />
      {operator.workers.length > 1 && <Workers operator={operator} skewed={isSkewed(snapshot, operator)} />}
      <Chart title="State" series={[series("size", "stateBytes")]} show={format.bytes} />
      <Chart title="Queue" series={[series("batches", "queued")]} show={format.count} />
      <Facts
        facts={{
          "Records in": format.exact(total.recordsIn),
          "Records out": format.exact(total.recordsOut),
          "Busy for": format.duration(total.busyMillis),
          "Blocked for": format.duration(total.blockedMillis),
          "State entries": format.exact(total.stateEntries),
          "Frontier": format.frontier(operator.frontier),
          "Reads": linked("to", "from"),
          "Feeds": linked("from", "to")
        }}
      />
    </>
  )
}
