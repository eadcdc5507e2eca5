/**
 * How workers get the buffers behind columns. Without a Layer they are pooled. The garbage collector looks after
 * arrays of records and strings, which no policy or byte counter covers.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Allocation, Container, Stream } from "effect-dataflow"
 *
 * const numbers = Stream.fromIterable([1, 2, 3], { schema: Schema.Int })
 * const { liveBatches } = await Stream.runDrain(numbers).pipe(
 *   Effect.andThen(Allocation.counters),
 *   Effect.provide([Container.layerColumnar, Allocation.layer({ budget: 64e6, checking: true })]),
 *   Effect.runPromise
 * )
 * console.log(liveBatches) // => 0
 * ```
 *
 * @module
 */
import * as Effect from "effect/Effect"
import * as Layer from "effect/Layer"
import { defaultPolicy, Meter, type Policy } from "./internal/container/allocator.ts"
import { Allocation } from "./internal/container/options.ts"

export { BudgetError, type Policy } from "./internal/container/allocator.ts"
export type { Allocation }

/** Totals over this thread's workers since the Layer was built. */
export interface Counters {
  /** Buffers newly made. In a steady state this stops growing. */
  readonly allocated: number
  readonly allocatedBytes: number
  /** Buffers taken from a pool. */
  readonly reused: number
  /** Bytes in batches and builders now. */
  readonly liveBytes: number
  readonly peakBytes: number
  /** Batches not yet released. After a run, these are its leaks. Arrays count only under checking. */
  readonly liveBatches: number
}

/** The counters now, during a run or after it. */
export const counters: Effect.Effect<Counters, never, Allocation> = Effect.gen(function*() {
  const { allocated, allocatedBytes, liveBatches, liveBytes, peakBytes, reused } = (yield* Allocation).meter
  return { allocated, allocatedBytes, reused, liveBytes, peakBytes, liveBatches }
})

/** Any combination of the policies below. */
export const layer = (settings: Partial<Policy>): Layer.Layer<Allocation> =>
  Layer.sync(Allocation, () => {
    const policy = { ...defaultPolicy, ...settings }
    if (!(policy.budget > 0)) throw new RangeError(`a byte budget must be above zero, not ${policy.budget}`)
    return { policy, meter: new Meter() }
  })

/** Reuses released buffers, keeping up to 64 MiB of them per worker. */
export const layerPooled: Layer.Layer<Allocation> = layer({})

/** Makes every buffer afresh. */
export const layerUnpooled: Layer.Layer<Allocation> = layer({ pooled: false })

/** Pools within `bytes` per worker. A worker that needs more at once fails the run with `BudgetError`. */
export const layerBudget = (bytes: number): Layer.Layer<Allocation> => layer({ budget: bytes })

/** Poisons released batches, so that an operator which keeps one without retaining it fails. For tests. */
export const layerChecking: Layer.Layer<Allocation> = layer({ checking: true })
