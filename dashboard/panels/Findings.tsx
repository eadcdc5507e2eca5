/** What limits the run, and why each output waits. */
import type { VNode } from "preact"
import * as format from "../format.ts"
import { hasEnded, hottestWorker, isSkewed, type Operator, type Output, type Snapshot, toneOf } from "../model.ts"
import { Icon, OperatorLink, Pill, type Select } from "../parts.tsx"

interface Props {
  readonly snapshot: Snapshot
  readonly explained: Output | undefined
  readonly ask: (operator: number | null) => void
  readonly select: Select
}

const MAX_HOLDERS = 6
const MAX_SKEWED = 3

/** A sentence of the snapshot's, with the operator that it quotes as a link. */
const Naming = ({ operator, select, text }: { text: string; operator: Operator; select: Select }): VNode => {
  const quoted = `"${operator.name}"`
  const at = text.indexOf(quoted)
  return at < 0 ? <>{text}</> : (
    <>
      {text.slice(0, at)}
      <OperatorLink operator={operator} select={select} />
      {text.slice(at + quoted.length)}
    </>
  )
}

const Reasons = ({ output, select, snapshot }: Pick<Props, "snapshot" | "select"> & { output: Output }): VNode => (
  <div class="reasons">
    <p>{format.sentence(output.diagnosis)} It goes no further because:</p>
    <ul>
      {output.holders.slice(0, MAX_HOLDERS).map(({ operator, text, time }, i) => (
        <li key={i}>
          <Naming
            operator={snapshot.operators[operator]}
            select={select}
            text={format.sentence(text.replace(` ${time}`, () => ` ${format.time(time)}`))}
          />
        </li>
      ))}
    </ul>
    {output.holderCount > MAX_HOLDERS && <p>And {format.exact(output.holderCount - MAX_HOLDERS)} more.</p>}
  </div>
)

const OutputCard = ({ ask, explained, output, select, snapshot }: Props & { output: Output }): VNode => {
  const isOpen = output === explained
  const isDone = output.frontier.length === 0
  const waits = !isDone && !hasEnded(snapshot)
  return (
    <li class={isOpen && waits ? "finding open" : "finding"}>
      <div class="line">
        <h3>{output.name}</h3>
        {waits
          ? <Pill tone={toneOf(output.health)}>{output.health}</Pill>
          : <Pill tone="plain">{isDone ? "complete" : "incomplete"}</Pill>}
      </div>
      {!isDone && (
        <p class="muted">
          At {format.frontier(output.frontier)}
          {waits && output.stillMillis >= 2000 && `, for ${format.duration(output.stillMillis)}`}
        </p>
      )}
      {waits && (
        <button class="why" aria-expanded={isOpen} onClick={() => ask(isOpen ? null : output.operator)}>
          <Icon name="chevron" />Why is this output waiting?
        </button>
      )}
      {isOpen && waits && <Reasons output={output} snapshot={snapshot} select={select} />}
    </li>
  )
}

export const Findings = (props: Props): VNode => {
  const { select, snapshot } = props
  const { bottleneck, operators, outputs } = snapshot
  const skewed = operators.filter((operator) => isSkewed(snapshot, operator))
    .sort((a, b) => b.total.busyMillis - a.total.busyMillis).slice(0, MAX_SKEWED)
    .sort((a, b) => a.index - b.index)
  return (
    <>
      <h2 class="eyebrow">What limits it</h2>
      <ul class="findings">
        {bottleneck === null && skewed.length === 0 && <li class="muted">No bottleneck, and no skew.</li>}
        {bottleneck !== null && (
          <li class="finding bad">
            <h3>Bottleneck</h3>
            <p>
              <Naming
                operator={operators[bottleneck.operator]}
                select={select}
                text={format.sentence(bottleneck.text)}
              />
            </p>
          </li>
        )}
        {skewed.map((operator) => {
          const { share, worker } = hottestWorker(operator)
          return (
            <li key={operator.index} class="finding warn">
              <h3>Skew</h3>
              <p>
                <OperatorLink operator={operator} select={select} /> reads {format.percent(share)}{" "}
                of its records on worker {worker}. A hot key is the usual cause.
              </p>
            </li>
          )
        })}
      </ul>
      <h2 class="eyebrow">Outputs</h2>
      <ul class="findings">
        {outputs.map((output) => <OutputCard key={output.operator} {...props} output={output} />)}
      </ul>
    </>
  )
}
