/** Which part of the graph is in sight. It fits the whole graph until the user moves it. */
import { useRef, useState } from "preact/hooks"
import type { Size } from "../parts.tsx"
import type { Box, Point } from "./layout.ts"

export interface View extends Point {
  readonly scale: number
}

/** Below this scale, figures cannot be read, so only names are drawn. */
export const LEGIBLE = 0.5

export const fitScale = (content: Size, frame: Size): number =>
  Math.min(1.1, frame.width / content.width, frame.height / content.height)

const centred = (box: Box, frame: Size, scale: number): View => ({
  x: frame.width / 2 - (box.x + box.width / 2) * scale,
  y: frame.height / 2 - (box.y + box.height / 2) * scale,
  scale
})

export interface Viewport {
  readonly view: View
  readonly isMoved: boolean
  readonly fit: () => void
  readonly zoom: (factor: number) => void
  /** Moves only if the box cannot be read where it is. */
  readonly reveal: (box: Box) => void
  readonly handlers: {
    readonly onWheel: (event: WheelEvent) => void
    readonly onPointerDown: (event: PointerEvent) => void
    readonly onPointerMove: (event: PointerEvent) => void
    readonly onPointerUp: (event: PointerEvent) => void
    readonly onPointerCancel: (event: PointerEvent) => void
  }
}

export const useViewport = (content: Size, frame: Size): Viewport => {
  const [moved, move] = useState<View>()
  const pointers = useRef(new Map<number, Point>()).current
  const whole = centred({ x: 0, y: 0, width: content.width, height: content.height }, frame, fitScale(content, frame))
  const view = moved ?? whole

  const zoomAt = (factor: number, { x, y }: Point): void =>
    move((before = whole) => {
      const scale = Math.min(2, Math.max(whole.scale / 2, before.scale * factor))
      const ratio = scale / before.scale
      return { x: x - (x - before.x) * ratio, y: y - (y - before.y) * ratio, scale }
    })
  const within = ({ clientX, clientY, currentTarget }: MouseEvent): Point => {
    const { left, top } = (currentTarget as Element).getBoundingClientRect()
    return { x: clientX - left, y: clientY - top }
  }
  const release = ({ pointerId }: PointerEvent): void => void pointers.delete(pointerId)

  return {
    view,
    isMoved: moved !== undefined,
    fit: () => move(undefined),
    zoom: (factor) => zoomAt(factor, { x: frame.width / 2, y: frame.height / 2 }),
    reveal: (box) => {
      const { scale } = view
      const [left, top] = [view.x + box.x * scale, view.y + box.y * scale]
      const inSight = left >= 0 && top >= 0 && left + box.width * scale <= frame.width &&
        top + box.height * scale <= frame.height
      if (!inSight || scale < LEGIBLE) move(centred(box, frame, scale < LEGIBLE ? 0.9 : scale))
    },
    handlers: {
      // The wheel alone scrolls the page. A touchpad's pinch arrives with Ctrl.
      onWheel: (event) => {
        if (!event.ctrlKey && !event.metaKey) return
        event.preventDefault()
        zoomAt(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 100), within(event))
      },
      onPointerDown: (event) => {
        if (event.button !== 0 || (event.target as Element).closest("button") !== null) return
        const canvas = event.currentTarget as Element
        canvas.setPointerCapture(event.pointerId)
        pointers.set(event.pointerId, within(event))
      },
      onPointerMove: (event) => {
        const [from, to] = [pointers.get(event.pointerId), within(event)]
        if (from === undefined) return
        pointers.set(event.pointerId, to)
        const other = [...pointers.values()].find((point) => point !== to)
        if (other === undefined) {
          return move((before = whole) => ({ ...before, x: before.x + to.x - from.x, y: before.y + to.y - from.y }))
        }
        const apart = ({ x, y }: Point): number => Math.hypot(x - other.x, y - other.y) || 1
        zoomAt(apart(to) / apart(from), other)
      },
      onPointerUp: release,
      onPointerCancel: release
    }
  }
}
