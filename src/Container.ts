/**
 * Containers carry records between operators, a batch at a time. A container type is a set of separate capabilities,
 * and a Layer chooses the type without any change to the dataflow.
 */
export { consolidating, convert, counted, type Definition, make } from "./internal/container/custom.ts"
export {
  array,
  columnar,
  type Factory,
  type Kind,
  layer,
  layerArray,
  layerBatchSize,
  layerColumnar,
  makeOptions,
  type Options
} from "./internal/container/provider.ts"
export type {
  Buildable,
  Builder,
  Container,
  Countable,
  Encodable,
  ExactBuilder,
  Minimal,
  Partitionable,
  Readable,
  Recyclable,
  Viewable
} from "./internal/container/types.ts"
