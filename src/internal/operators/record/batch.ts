/** Operators on whole containers. They need nothing of a container but its count. */
import { dual } from "effect/Function"
import { admitted } from "../../container/array.ts"
import type { Message } from "../../engine/graph/handles.ts"
import type { Format } from "../../engine/graph/node.ts"
import type { AnyStream, Stream } from "../../engine/graph/stream.ts"
import { unary } from "./builder.ts"
import { isDataFirst, type Named } from "./record.ts"

/** Shows each message to `f`. */
export const inspectBatch: {
  <A, T, C>(
    f: (message: Message<NoInfer<A>, NoInfer<T>, NoInfer<C>>) => void,
    options?: Named
  ): <E, R>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    f: (message: Message<A, T, C>) => void,
    options?: Named
  ): Stream<A, E, R, T, C>
} = dual(
  isDataFirst,
  (self: AnyStream, f: (message: Message<unknown, unknown, unknown>) => void, options?: Named): AnyStream =>
    unary(
      self,
      { name: options?.name ?? "inspectBatch", output: self, stateless: true },
      ({ input, output }) => () =>
        input.forEach((message) => {
          f(message)
          output.session(message).giveContainer(message.container)
        })
    )
)

/** Shows `f` the frontier, on each worker, whenever it has moved. */
export const inspectFrontier: {
  <T>(
    f: (frontier: ReadonlyArray<NoInfer<T>>) => void,
    options?: Named
  ): <A, E, R, C>(self: Stream<A, E, R, T, C>) => Stream<A, E, R, T, C>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    f: (frontier: ReadonlyArray<T>) => void,
    options?: Named
  ): Stream<A, E, R, T, C>
} = dual(
  isDataFirst,
  (self: AnyStream, f: (frontier: ReadonlyArray<unknown>) => void, options?: Named): AnyStream =>
    unary(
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
    )
)

/** The format of `mapBatch`'s results. It must pin a container, since `f` makes them. */
export interface MapBatchOptions<B, D> extends Named, Format<B, D> {
  readonly container: NonNullable<Format<B, D>["container"]>
}

/** Replaces each container. `f` borrows the one that it is given, and the engine takes over the one that it returns. */
export const mapBatch: {
  <C, T, B, D>(
    f: (container: NoInfer<C>, time: NoInfer<T>) => NoInfer<D>,
    options: MapBatchOptions<B, D>
  ): <E, R>(self: Stream<unknown, E, R, T, C>) => Stream<B, E, R, T, D>
  <E, R, T, C, B, D>(
    self: Stream<unknown, E, R, T, C>,
    f: (container: C, time: T) => NoInfer<D>,
    options: MapBatchOptions<B, D>
  ): Stream<B, E, R, T, D>
} = dual(
  3,
  (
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
)
