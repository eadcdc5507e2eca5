import { Effect, Layer } from "effect"
import { Container, Worker } from "effect-dataflow"

export const containers = { array: Container.layerArray, columnar: Container.layerColumnar }

export const deployment = (container: keyof typeof containers, workers: number, batchSize = 2048) =>
  Layer.mergeAll(containers[container], Worker.layerFibers(workers), Container.layerBatchSize(batchSize))

/** Every container, on one and several workers, with batches small enough to split the input. */
export const deployments = (["array", "columnar"] as const).flatMap((container) =>
  [[1, 2048], [2, 3], [3, 1], [4, 16]].map(([workers, batchSize]) => ({
    name: `${container}, ${workers} workers, batches of ${batchSize}`,
    workers,
    layer: deployment(container, workers, batchSize)
  }))
)

/** Runs a check under each deployment, and says under which one it failed. */
export const everywhere = async <E>(
  check: (workers: number) => Effect.Effect<unknown, E, import("effect").Scope.Scope>
) => {
  for (const { layer, name, workers } of deployments) {
    await Effect.runPromise(Effect.provide(Effect.scoped(check(workers)), layer)).catch((error) => {
      throw new Error(`${name}: ${error?.message ?? error}`, { cause: error })
    })
  }
}
