/** What is drawn in the graph. Lines are SVG; whatever has text is HTML, which can cut it short. */
import type { VNode } from "preact"
import * as format from "../format.ts"
import { isEnd, type Mark, type Operator, type Snapshot, sum } from "../model.ts"
import { Icon, Load, Pill } from "../parts.tsx"
import { type Box, curve, type Group, type Link } from "./layout.ts"

const placed = ({ height, width, x, y }: Box) => ({
  left: `${x}px`,
  top: `${y}px`,
  width: `${width}px`,
  height: `${height}px`
})

export const GroupBox = ({ group }: { group: Group & Box }): VNode => (
  <div class={`group ${group.kind}`} style={placed(group)}>
    <span>{group.kind === "loop" && <Icon name="feedback" />}{group.name}</span>
  </div>
)

interface LinkProps {
  readonly link: Link
  readonly snapshot: Snapshot
  readonly lit: boolean
}

export const Line = ({ link, lit, moving, snapshot }: LinkProps & { moving: boolean }): VNode => {
  const edges = link.edges.map((index) => snapshot.edges[index])
  const rate = sum(edges, (edge) => edge.rate)
  const path = curve(link.points)
  const goesBack = edges[0].feedback || snapshot.operators[edges[0].from].kind === "feedback"
  const classes = ["edge", lit && "lit", goesBack && "feedback"]
  return (
    <g class={classes.filter(Boolean).join(" ")}>
      <path d={path} stroke-width={1.25 + Math.log10(1 + rate) / 4} marker-end={`url(#${lit ? "lit-" : ""}arrow)`} />
      {moving && rate > 0 && <path d={path} class="flow" />}
    </g>
  )
}

export const LineLabel = ({ link, lit, snapshot }: LinkProps): VNode => {
  const edges = link.edges.map((index) => snapshot.edges[index])
  // Beside the records, two operators may have an edge for their own messages. The tooltip has them all.
  const { container, exchange } = edges.reduce((most, edge) => edge.records > most.records ? edge : most)
  const lines = edges.map((edge) =>
    [edge.container, edge.exchange, `${format.plural(edge.records, "record")} in all`].filter(Boolean).join(", ")
  )
  return (
    <div
      class={lit ? "label lit" : "label"}
      style={{ left: `${link.label.x}px`, top: `${link.label.y}px` }}
      title={lines.join("\n")}
    >
      <b>{format.rate(sum(edges, (edge) => edge.rate))}</b>
      <span>{container}</span>
      {exchange !== null && <em>{exchange}</em>}
    </div>
  )
}

interface NodeProps {
  readonly operator: Operator
  readonly box: Box
  readonly marks: ReadonlyArray<Mark>
  readonly lit: boolean
  readonly selected: boolean
  /** The graph is one stop of the Tab key, and the arrows move within it. */
  readonly tabbable: boolean
  readonly onFocus: (element: HTMLElement) => void
  readonly onClick: () => void
}

export const Node = ({ box, lit, marks, onClick, onFocus, operator, selected, tabbable }: NodeProps): VNode => {
  const { index, kind, name, total } = operator
  const rate = format.rate(isEnd(operator) ? total.rateIn : total.rateOut)
  const load = total.blocked > total.busy && total.blocked >= 0.05
    ? `${format.percent(total.blocked)} blocked`
    : `${format.percent(total.busy)} busy`
  return (
    <button
      id={`operator-${index}`}
      class={["node", `is-${kind}`, lit && "lit", marks[0] && `marked ${marks[0].tone}`].filter(Boolean).join(" ")}
      style={placed(box)}
      title={name}
      tabIndex={tabbable ? 0 : -1}
      aria-pressed={selected}
      aria-label={[name, kind, ...marks.map(({ label }) => label)].join(", ")}
      onFocus={(event) => onFocus(event.currentTarget)}
      onClick={onClick}
    >
      <span class="marks">{marks.map(({ label, tone }) => <Pill key={label} tone={tone}>{label}</Pill>)}</span>
      <span class="kind">
        <Icon name={kind} />
      </span>
      <span class="name">{format.name(name)}</span>
      <span class="figures">
        <span>{rate}</span>
        <span>{load}</span>
      </span>
      <Load busy={total.busy} blocked={total.blocked} />
    </button>
  )
}
