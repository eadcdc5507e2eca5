/** The five figures that say at a glance whether a run is well. */
import type { VNode } from "preact"
import { Lines } from "./Chart.tsx"
import * as format from "./format.ts"
import { entrancesOf, hasEnded, isEnd, type Run, type Samples, samplesOf, sum } from "./model.ts"

const Tile = (props: { title: string; value: string; note: string; samples?: Samples; alarm?: boolean }): VNode => (
  <div class={props.alarm ? "card tile alarm" : "card tile"}>
    <dt>{props.title}</dt>
    <dd>
      <strong>{props.value}</strong>
      <small>{props.note}</small>
      {props.samples !== undefined && <Lines series={[{ label: props.title, samples: props.samples }]} />}
    </dd>
  </div>
)

export const Summary = ({ run }: { run: Run }): VNode => {
  const { checkpoints, operators, sources } = run.snapshot
  const [origins, ends] = [entrancesOf(run.snapshot), operators.filter(isEnd)]
  const lags = sources.flatMap(({ lagMillis }) => lagMillis ?? [])
  const bad = sum(sources, ({ ahead, late, rejected }) => ahead + late + rejected)
  const latest = checkpoints?.recent[0]
  return (
    <dl class="summary">
      <Tile
        title="Records in"
        value={format.rate(sum(origins, ({ total }) => total.rateOut))}
        note={`${format.count(sum(origins, ({ total }) => total.recordsOut))} in all`}
        samples={samplesOf(run, origins, "rateOut")}
      />
      <Tile
        title="Records out"
        value={format.rate(sum(ends, ({ total }) => total.rateIn))}
        note={`${format.count(sum(ends, ({ total }) => total.recordsIn))} in all`}
        samples={samplesOf(run, ends, "rateIn")}
      />
      <Tile
        title="State"
        value={format.bytes(sum(operators, ({ total }) => total.stateBytes))}
        note={`${format.count(sum(operators, ({ total }) => total.stateEntries))} entries`}
        samples={samplesOf(run, operators, "stateBytes")}
      />
      <Tile
        title="Source lag"
        value={format.duration(lags.length === 0 ? null : Math.max(...lags))}
        note={sources.length === 0 ? "no sources" : format.plural(bad, "bad row")}
      />
      <Tile
        title="Checkpoint age"
        value={format.duration(checkpoints?.ageMillis ?? null)}
        note={checkpoints === null
          ? "no checkpoints"
          : checkpoints.failures > 0
          ? format.plural(checkpoints.failures, "failure")
          : latest === undefined
          ? "none stored yet"
          : `${format.bytes(latest.bytes)} in ${format.duration(latest.durationMillis)}`}
        alarm={checkpoints !== null && (checkpoints.lastFailure?.at ?? 0) > (latest?.at ?? 0) &&
          !hasEnded(run.snapshot)}
      />
    </dl>
  )
}
