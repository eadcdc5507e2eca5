/** Figures over time. The lines are stretched to the element, and all text is outside them. */
import type { VNode } from "preact"
import { useState } from "preact/hooks"
import * as format from "./format.ts"
import type { Samples } from "./model.ts"

export interface Series {
  readonly label: string
  readonly samples: Samples
}

/** The least of 1, 2, 4, 6, 8 and 10 times a power of ten that is not below the value. */
const ceiling = (value: number): number => {
  const power = 10 ** Math.floor(Math.log10(Math.max(value, 1)))
  return [1, 2, 4, 6, 8, 10].find((step) => step * power >= value)! * power
}

const greatest = (series: ReadonlyArray<Series>): number =>
  Math.max(0, ...series.flatMap(({ samples }) => samples.map(([, value]) => value)))

const across = (samples: Samples, at: number): number =>
  100 * (at - samples[0][0]) / (samples.at(-1)![0] - samples[0][0] || 1)

export const Lines = ({ series, top }: { series: ReadonlyArray<Series>; top?: number }): VNode => {
  const scale = top ?? (greatest(series) * 1.15 || 1)
  return (
    <svg class="lines" viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true">
      {series.map(({ label, samples }, i) => {
        const line = samples.map(([at, value]) => `${across(samples, at)},${100 - 100 * value / scale}`).join(" ")
        return samples.length > 1 && (
          <g key={label} class={`series-${i}`}>
            <polygon points={`0,100 ${line} 100,100`} />
            <polyline points={line} />
          </g>
        )
      })}
    </svg>
  )
}

export const Chart = (
  { series, show, title, top }: { title: string; series: Array<Series>; show: (value: number) => string; top?: number }
): VNode => {
  const [pointed, point] = useState<number>()
  const { samples } = series[0]
  const scale = top ?? ceiling(greatest(series))
  const nearest = pointed === undefined ? -1 : samples.findIndex(([at]) => across(samples, at) >= pointed)
  return (
    <figure class="chart">
      <figcaption>
        <h4>{title}</h4>
        {series.map(({ label, samples }, i) => (
          <span key={label} class={`key series-${i}`}>
            {label} <b>{samples.length === 0 ? format.NONE : show(samples.at(nearest)![1])}</b>
          </span>
        ))}
      </figcaption>
      <div
        class="plot"
        onPointerMove={({ clientX, currentTarget }) => {
          const { left, width } = currentTarget.getBoundingClientRect()
          point(100 * (clientX - left) / width)
        }}
        onPointerLeave={() => point(undefined)}
      >
        <Lines series={series} top={scale} />
        {samples.length > 1 ? <span class="top">{show(scale)}</span> : <span class="none">Too few samples</span>}
        {nearest >= 0 && <i class="cursor" style={{ left: `${across(samples, samples[nearest][0])}%` }} />}
      </div>
      <div class="axis">
        {samples.length > 1 && [0, nearest].map((i) => <span key={i}>{format.clock(samples.at(i)![0])}</span>)}
      </div>
    </figure>
  )
}
