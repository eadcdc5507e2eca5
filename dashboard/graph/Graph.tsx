import type { VNode } from "preact"
import { useEffect, useMemo, useRef, useState } from "preact/hooks"
import { marksOf, type Output, type Run } from "../model.ts"
import { IconButton, type Select, type Size, useSize } from "../parts.tsx"
import { layOut, neighbour } from "./layout.ts"
import { GroupBox, Line, LineLabel, Node } from "./shapes.tsx"
import { fitScale, LEGIBLE, useViewport } from "./viewport.ts"

interface Props {
  readonly run: Run
  /** Records are flowing now, so the edges may show it. */
  readonly moving: boolean
  readonly selected: number | undefined
  readonly explained: Output | undefined
  readonly select: Select
}

/** Past this many edges, their movement is noise, and costly to paint. */
const MAX_MOVING = 60

const Drawing = (
  { explained, moving, run, select, selected, size }: Props & { size: Size }
): VNode => {
  const { snapshot } = run
  // A run's graph never changes, so it is laid out once each way.
  const [across, down] = useMemo(() => [layOut(snapshot, "LR"), layOut(snapshot, "TB")], [run.key])
  const layout = fitScale(across, size) > fitScale(down, size) ? across : down
  const { fit, handlers, isMoved, reveal, view, zoom } = useViewport(layout, size)
  const [focused, setFocused] = useState(0)
  const current = Math.min(focused, layout.nodes.length - 1)
  useEffect(fit, [layout === across])
  useEffect(() => {
    if (selected !== undefined) reveal(layout.nodes[selected])
  }, [selected])

  const litEdges = new Set(explained?.holders.flatMap(({ path }) => path))
  const litNodes = new Set([...litEdges].flatMap((edge) => [snapshot.edges[edge].from, snapshot.edges[edge].to]))
  const links = layout.links.map((link) => ({ link, snapshot, lit: link.edges.some((edge) => litEdges.has(edge)) }))

  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.ctrlKey || event.metaKey || event.altKey) return
    const next = neighbour(layout.nodes, current, event.key)
    if (next !== undefined) document.getElementById(`operator-${next}`)!.focus({ preventScroll: true })
    else if (event.key === "+" || event.key === "=") zoom(1.4)
    else if (event.key === "-") zoom(1 / 1.4)
    else if (event.key === "0") fit()
    else return
    event.preventDefault()
  }
  const classes = ["canvas", layout === across && "across", view.scale < LEGIBLE && "far", isMoved && "moved"]
  return (
    <div class={classes.filter(Boolean).join(" ")} onKeyDown={onKeyDown} {...handlers}>
      <div
        class="sheet"
        style={{ transform: `translate(${view.x}px, ${view.y}px) scale(${view.scale})`, "--scale": view.scale }}
      >
        {layout.groups.map((group) => <GroupBox key={group.id} group={group} />)}
        <svg width={layout.width} height={layout.height} aria-hidden="true">
          {["arrow", "lit-arrow"].map((id) => (
            <marker key={id} id={id} refX="7" refY="4" orient="auto" markerUnits="userSpaceOnUse" overflow="visible">
              <path d="M0,0L8,4L0,8z" />
            </marker>
          ))}
          {links.map((props, i) => <Line key={i} {...props} moving={moving && links.length <= MAX_MOVING} />)}
        </svg>
        {links.map((props, i) => <LineLabel key={i} {...props} />)}
        {snapshot.operators.map((operator, index) => (
          <Node
            key={index}
            operator={operator}
            box={layout.nodes[index]}
            marks={marksOf(snapshot, operator, explained)}
            lit={litNodes.has(index)}
            selected={index === selected}
            tabbable={index === current}
            onFocus={(element) => {
              setFocused(index)
              // Under a mouse, moving the node between the press and the release would lose the click.
              if (element.matches(":focus-visible")) reveal(layout.nodes[index])
            }}
            onClick={() => select(index === selected ? undefined : index)}
          />
        ))}
      </div>
      <div class="zoom">
        <IconButton icon="plus" label="Zoom in" onClick={() => zoom(1.4)} />
        <IconButton icon="minus" label="Zoom out" onClick={() => zoom(1 / 1.4)} />
        <IconButton icon="fit" label="Fit the whole graph" onClick={fit} />
      </div>
    </div>
  )
}

export const Graph = (props: Props): VNode => {
  const frame = useRef<HTMLDivElement>(null)
  const size = useSize(frame)
  const { operators } = props.run.snapshot
  const find = ({ currentTarget: { value } }: { currentTarget: HTMLInputElement }): void => {
    const matches = operators.filter(({ name }) => name.toLowerCase().includes(value.toLowerCase()))
    const found = matches.find(({ index }) => index > (props.selected ?? -1)) ?? matches[0]
    if (value !== "" && found !== undefined) props.select(found.index)
  }
  return (
    <section class="card graph" aria-label="Graph">
      <div class="frame" ref={frame}>{size !== undefined && <Drawing {...props} size={size} />}</div>
      <footer>
        <input
          type="search"
          placeholder="Find an operator"
          aria-label="Find an operator"
          onKeyDown={(event) => event.key === "Enter" && find(event)}
        />
        <span class="key series-0">busy</span>
        <span class="key series-1">blocked</span>
        <span class="hint">Drag to move, Ctrl and wheel to zoom, arrows to walk</span>
      </footer>
    </section>
  )
}
