/** The service that picks a container for each stream that has a Schema and pins none. */
import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import type * as Schema from "effect/Schema"
import { array } from "./array.ts"
import { columnar } from "./columnar.ts"
import { BatchSize, checkBatchSize, type Options } from "./options.ts"
import type { Container } from "./types.ts"

export { acquireOptions, BatchSize, type Kind, makeOptions, type Options } from "./options.ts"
export { array, columnar }

/** Makes the container type for records of any Schema, as a Layer must. */
export type Factory = <A>(schema: Schema.Schema<A>, options: Options) => Container<A, unknown>

/** A named way to make a container type from a Schema. */
export interface Provider {
  readonly name: string
  readonly make: Factory
}

/** The containers in use. Arrays, unless a Layer says otherwise. */
export const Provider: Context.Reference<Provider> = Context.Reference<Provider>("effect-dataflow/Container", {
  defaultValue: () => ({ name: "array", make: array })
})

/** Carries records in the containers that `make` gives. */
export const layer = (name: string, make: Factory): Layer.Layer<never> => Layer.succeed(Provider, { name, make })

/** Carries records in arrays, as is the default. */
export const layerArray: Layer.Layer<never> = layer("array", array)

/** Carries records in columns. */
export const layerColumnar: Layer.Layer<never> = layer("columnar", columnar)

/** Sets the number of records in a full batch, from 1 to 2^20. The default is 2,048. */
export const layerBatchSize = (size: number): Layer.Layer<never> => Layer.sync(BatchSize, () => checkBatchSize(size))
