/** Operators on whole containers. They need nothing of a container but its count. */
import { admitted } from "../../container/index.ts"
import type { AnyStream, Format, Message } from "../../engine/graph/index.ts"
import { unary } from "./builder.ts"
import { keepingTimes } from "./lostTime.ts"
import { type Named } from "./record.ts"

export const inspectBatch = (
  self: AnyStream,
  f: (message: Message<unknown, unknown, unknown>) => void,
  options?: Named
): AnyStream =>
  keepingTimes(unary(
    self,
    { name: options?.name ?? "inspectBatch", output: self, stateless: true },
    ({ input, output }) => () =>
      input.forEach((message) => {
        f(message)
        output.session(message).giveContainer(message.container)
      })
  ))

export const inspectFrontier = (
  self: AnyStream,
  f: (frontier: ReadonlyArray<unknown>) => void,
  options?: Named
): AnyStream =>
  keepingTimes(unary(
    self,
    { name: options?.name ?? "inspectFrontier", output: self, stateless: true },
    ({ context, input, output }) => {
      let shown = input.frontier.elements
      return () => {
        input.forEach((message) => output.session(message).giveContainer(message.container))
        const { elements } = input.frontier
        if (
          elements.length === shown.length &&
          elements.every((time, i) => context.timestamp.compare(time, shown[i]) === 0)
        ) return
        f(shown = elements)
      }
    }
  ))

/** The format of `mapBatch`'s results. It must pin a container, since `f` makes them. */
export interface MapBatchOptions<B, D> extends Named, Format<B, D> {
  readonly container: NonNullable<Format<B, D>["container"]>
}

export const mapBatch = (
  self: AnyStream,
  f: (container: unknown, time: unknown) => unknown,
  options: MapBatchOptions<unknown, unknown>
): AnyStream =>
  unary(
    self,
    { name: options.name ?? "mapBatch", output: options, stateless: true },
    ({ input, output }) => () =>
      input.forEach((message) => {
        const result = f(message.container, message.time)
        output.session(message).giveContainer(admitted(output.containerType, result))
        if (result !== message.container) output.containerType.release?.(result)
      })
  )
