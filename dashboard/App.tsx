import type { VNode } from "preact"
import { useEffect, useState } from "preact/hooks"
import { useConnection } from "./connection.ts"
import { Graph } from "./graph/Graph.tsx"
import { Header } from "./Header.tsx"
import { type Choice, choiceOf, choose, conditionOf, hasEnded, type Run, worstOutput } from "./model.ts"
import { ConnectionNotice, RunNotice } from "./Notices.tsx"
import { Findings } from "./panels/Findings.tsx"
import { OperatorPanel } from "./panels/OperatorPanel.tsx"
import { Summary } from "./Summary.tsx"
import { Checkpoints } from "./tables/Checkpoints.tsx"
import { Operators } from "./tables/Operators.tsx"
import { Sources } from "./tables/Sources.tsx"

const Dataflow = ({ live, rowText, run }: { run: Run; live: boolean; rowText: boolean }): VNode => {
  const { snapshot } = run
  const [selected, setSelected] = useState<number>()
  /** The output whose wait is explained, by its operator. `null` is none, and `undefined` whichever is worst. */
  const [asked, ask] = useState<number | null>()
  const operator = selected === undefined ? undefined : snapshot.operators[selected]
  const explained = hasEnded(snapshot)
    ? undefined
    : asked === undefined
    ? worstOutput(snapshot)
    : snapshot.outputs.find((output) => output.operator === asked)

  const focusNode = (index: number | undefined) =>
    document.getElementById(`operator-${index}`)?.focus({ preventScroll: true })
  /** For links outside the graph, which may be far down the page or about to be replaced by the panel. */
  const jump = (index: number | undefined) => {
    setSelected(index)
    focusNode(index ?? selected)
    if (index !== undefined) document.querySelector(".stage")?.scrollIntoView({ block: "nearest" })
  }
  return (
    <div class="dataflow" onKeyDown={({ key }) => key === "Escape" && selected !== undefined && jump(undefined)}>
      <RunNotice snapshot={snapshot} select={jump} />
      {snapshot.operators.length > 0 && (
        <>
          <Summary run={run} />
          <div class="stage">
            <Graph
              run={run}
              moving={live && !hasEnded(snapshot)}
              selected={operator?.index}
              explained={explained}
              select={setSelected}
            />
            <aside class="card panel" aria-label={operator === undefined ? "Findings" : "Operator"}>
              {operator === undefined
                ? <Findings snapshot={snapshot} explained={explained} ask={ask} select={jump} />
                : <OperatorPanel run={run} operator={operator} select={jump} />}
            </aside>
          </div>
          <Sources snapshot={snapshot} rowText={rowText} select={jump} />
          <Checkpoints checkpoints={snapshot.checkpoints} />
          <Operators snapshot={snapshot} selected={operator?.index} select={jump} />
        </>
      )}
    </div>
  )
}

export const App = (): VNode => {
  const connection = useConnection()
  const { outdated, rowText, runs, state } = connection
  const [choice, setChoice] = useState<Choice>()
  const run = choose(runs, choice)
  const live = state === "live" && !outdated
  // The first run shown stays on show when it ends, though others go on.
  useEffect(() => {
    if (choice === undefined && run !== undefined) setChoice(choiceOf(runs, run))
    if (run !== undefined) document.title = `${run.snapshot.name} · ${live ? conditionOf(run.snapshot) : "offline"}`
  })
  return (
    <>
      <Header state={state} runs={runs} live={live} run={run} pick={(picked) => setChoice(choiceOf(runs, picked))} />
      <main>
        <ConnectionNotice connection={connection} />
        {run !== undefined
          ? <Dataflow key={run.snapshot.name} run={run} live={live} rowText={rowText} />
          : state === "live" && (
            <section class="card empty">
              <h2>No dataflow has started yet</h2>
              <p>Each one that runs under the dashboard's Layer will appear here.</p>
            </section>
          )}
      </main>
    </>
  )
}
