/** The small pieces that every part of the page uses. */
import type { ComponentChildren, RefObject, VNode } from "preact"
import { useLayoutEffect, useState } from "preact/hooks"
import * as format from "./format.ts"
import type { Operator, Tone } from "./model.ts"

export type Select = (operator: number | undefined) => void

export const Pill = ({ children, tone }: { tone: Tone; children: ComponentChildren }): VNode => (
  <span class={`pill ${tone}`}>{children}</span>
)

/** Busy time, and after it the time blocked by backpressure. */
export const Load = ({ blocked, busy }: { busy: number; blocked: number }): VNode => (
  <span class="load" aria-hidden="true">
    <i class={busy >= 0.8 ? "busy hot" : "busy"} style={{ width: format.percent(busy) }} />
    <i class="blocked" style={{ width: format.percent(Math.max(0, Math.min(blocked, 1 - busy))) }} />
  </span>
)

export const OperatorLink = ({ operator, select }: { operator: Operator | undefined; select: Select }): VNode | null =>
  operator === undefined
    ? null
    : (
      <button class="link" title={operator.name} onClick={() => select(operator.index)}>
        {format.name(operator.name)}
      </button>
    )

export const Facts = ({ facts }: { facts: Record<string, ComponentChildren> }): VNode => (
  <dl class="facts">
    {Object.entries(facts).map(([term, value]) => (
      <div key={term}>
        <dt>{term}</dt>
        <dd>{value}</dd>
      </div>
    ))}
  </dl>
)

/** A table that scrolls by itself where it is too wide. A heading that starts with `#` is of a column of numbers. */
export const Table = (props: { label: string; headings: Array<string>; children: ComponentChildren }): VNode => (
  <div class="scroll" tabIndex={0} role="group" aria-label={props.label}>
    <table>
      <thead>
        <tr>
          {props.headings.map((text) => (
            <th key={text} scope="col" class={text.startsWith("#") ? "number" : ""}>{text.replace("#", "")}</th>
          ))}
        </tr>
      </thead>
      <tbody>{props.children}</tbody>
    </table>
  </div>
)

const icons = {
  source: "M3 4c0-2.5 10-2.5 10 0s-10 2.5-10 0v8c0 2.5 10 2.5 10 0V4M3 8c0 2.5 10 2.5 10 0",
  input: "M2 8h8M7 5l3 3-3 3M10 3h3v10h-3",
  operator: "M8 2l5 3v6l-5 3-5-3V5z",
  feedback: "M13 8a5 5 0 1 1-1.5-3.5M12 2v3H9",
  output: "M6 8h8M11 5l3 3-3 3M6 3H3v10h3",
  probe: "M1.5 8c3-6 10-6 13 0-3 6-10 6-13 0M8 7.5v1",
  sink: "M8 2v8M5 7l3 3 3-3M3 10v3h10v-3",
  close: "M4 4l8 8M12 4l-8 8",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  fit: "M2 6V2h4M10 2h4v4M14 10v4h-4M6 14H2v-4",
  theme: "M8 2a6 6 0 1 0 6 6 4.5 4.5 0 0 1-6-6",
  chevron: "M6 4l4 4-4 4",
  logo: "M2 5h2c4 0 3 3 7 3h3M2 11h2c4 0 3-3 7-3"
}

export const Icon = ({ name }: { name: keyof typeof icons }): VNode => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={icons[name]} />
  </svg>
)

export const IconButton = (props: { icon: keyof typeof icons; label: string; onClick: () => void }): VNode => (
  <button class="square" aria-label={props.label} title={props.label} onClick={props.onClick}>
    <Icon name={props.icon} />
  </button>
)

export interface Size {
  readonly width: number
  readonly height: number
}

export const useSize = (element: RefObject<HTMLElement | null>): Size | undefined => {
  const [size, setSize] = useState<Size>()
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect: { height, width } }]) => setSize({ width, height }))
    observer.observe(element.current!)
    return () => observer.disconnect()
  }, [element])
  return size
}
