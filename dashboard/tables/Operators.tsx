/** Every operator in a row, which for a large graph is the quickest way to the busiest or the biggest. */
import type { VNode } from "preact"
import { useState } from "preact/hooks"
import * as format from "../format.ts"
import { marksOf, type Operator, type Snapshot } from "../model.ts"
import { Icon, OperatorLink, Pill, type Select } from "../parts.tsx"

type Column = readonly [title: string, value: (operator: Operator) => number, show: (value: number) => string]

const columns: ReadonlyArray<Column> = [
  ["In", ({ total }) => total.rateIn, format.rate],
  ["Out", ({ total }) => total.rateOut, format.rate],
  ["Busy", ({ total }) => total.busy, format.percent],
  ["Blocked", ({ total }) => total.blocked, format.percent],
  ["Queue", ({ total }) => total.queued, format.count],
  ["Entries", ({ total }) => total.stateEntries, format.count],
  ["State", ({ total }) => total.stateBytes, format.bytes],
  ["Skew", ({ skew }) => skew ?? 0, (skew) => skew === 0 ? format.NONE : `${skew.toFixed(1)}×`]
]

export const Operators = (
  { select, selected, snapshot }: { snapshot: Snapshot; selected: number | undefined; select: Select }
): VNode => {
  const [order, setOrder] = useState<Column>()
  const [filter, setFilter] = useState("")
  const rows = snapshot.operators
    .filter(({ name, regions }) => [name, ...regions].join("\n").toLowerCase().includes(filter.toLowerCase()))
    .sort((a, b) => order === undefined ? 0 : order[1](b) - order[1](a))
  return (
    <section class="card section" aria-label="Operators">
      <div class="line">
        <h2>Operators</h2>
        <input
          type="search"
          placeholder="Filter by name or region"
          aria-label="Filter by name or region"
          onInput={({ currentTarget }) => setFilter(currentTarget.value)}
        />
      </div>
      <div class="scroll tall">
        <table>
          <thead>
            <tr>
              <th scope="col">Name</th>
              {columns.map((column) => (
                <th key={column[0]} scope="col" class="number" aria-sort={column === order ? "descending" : "none"}>
                  <button onClick={() => setOrder(column === order ? undefined : column)}>{column[0]}</button>
                </th>
              ))}
              <th scope="col">Frontier</th>
            </tr>
          </thead>
          <tbody>
            {rows.map((operator) => (
              <tr key={operator.index} class={operator.index === selected ? "selected" : ""}>
                <th scope="row">
                  <span class="tags">
                    <Icon name={operator.kind} />
                    <OperatorLink operator={operator} select={select} />
                    {marksOf(snapshot, operator, undefined).map(({ label, tone }) => (
                      <Pill key={label} tone={tone}>{label}</Pill>
                    ))}
                  </span>
                </th>
                {columns.map(([title, value, show]) => (
                  <td key={title} class={value(operator) === 0 ? "number muted" : "number"}>{show(value(operator))}</td>
                ))}
                <td class="cut">{format.frontier(operator.frontier)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {rows.length === 0 && <p class="muted">No operator matches.</p>}
    </section>
  )
}
