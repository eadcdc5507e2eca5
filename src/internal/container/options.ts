/** What a worker hands to every container that it makes. */
import * as Context from "effect/Context"
import * as Effect from "effect/Effect"
import * as Option from "effect/Option"
import type * as Scope from "effect/Scope"
import { Allocator, defaultPolicy, Meter, type Policy } from "./allocator.ts"

const OptionsTypeId = "~effect-dataflow/Container/Options"

/** One worker's settings and memory. Outside a worker, `makeOptions` gives some. */
export interface Options {
  readonly [OptionsTypeId]: typeof OptionsTypeId
  /** The number of records at which a builder's container is full. */
  readonly batchSize: number
  /** @internal */
  readonly allocator: Allocator
}

export type { Kind } from "../../Container.ts"

const defaultBatchSize = 2048
const largestBatchSize = 2 ** 20

/** The number of records in a full batch. */
export const BatchSize: Context.Reference<number> = Context.Reference<number>("effect-dataflow/BatchSize", {
  defaultValue: () => defaultBatchSize
})

export const checkBatchSize = (size: number): number => {
  if (Number.isInteger(size) && size >= 1 && size <= largestBatchSize) return size
  throw new RangeError(`the batch size must be an integer from 1 to ${largestBatchSize}, not ${size}`)
}

interface Metered {
  readonly policy: Policy
  /** @internal */
  readonly meter: Meter
}

/** The allocation policy, and the counters of the workers that follow it. */
export class Allocation extends Context.Service<Allocation, Metered>()(
  "effect-dataflow/Allocation"
) {}

export const makeOptions = (settings?: { readonly batchSize?: number }): Options => ({
  [OptionsTypeId]: OptionsTypeId,
  batchSize: checkBatchSize(settings?.batchSize ?? defaultBatchSize),
  allocator: new Allocator({ ...defaultPolicy, pooled: false }, new Meter())
})

/** One worker's options, from the Layers in context. Its pools go with the scope. */
export const acquireOptions: Effect.Effect<Options, never, Scope.Scope> = Effect.gen(function*() {
  const batchSize = checkBatchSize(yield* BatchSize)
  const { meter, policy } = Option.getOrElse(
    yield* Effect.serviceOption(Allocation),
    () => ({ policy: defaultPolicy, meter: new Meter() })
  )
  const allocator = new Allocator(policy, meter)
  yield* Effect.addFinalizer(() => Effect.sync(() => allocator.close()))
  return { [OptionsTypeId]: OptionsTypeId, batchSize, allocator }
})
