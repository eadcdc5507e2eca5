/** The service that picks a container for each stream that has a Schema and pins none. */
import * as Context from "effect/Context"
import * as Layer from "effect/Layer"
import type { Factory } from "../../Container.ts"
import { array } from "./array.ts"
import { columnar } from "./columnar.ts"

export { acquireOptions, BatchSize, type Kind, makeOptions, type Options } from "./options.ts"
export { array, columnar, type Factory }

/** A named way to make a container type from a Schema. */
export interface Provider {
  readonly name: string
  readonly make: Factory
}

/** The containers in use. Arrays, unless a Layer says otherwise. */
export const Provider: Context.Reference<Provider> = Context.Reference<Provider>("effect-dataflow/Container", {
  defaultValue: () => ({ name: "array", make: array })
})

export const layer = (name: string, make: Factory): Layer.Layer<never> => Layer.succeed(Provider, { name, make })

export const layerArray: Layer.Layer<never> = layer("array", array)

export const layerColumnar: Layer.Layer<never> = layer("columnar", columnar)
