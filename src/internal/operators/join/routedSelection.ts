/** What a join reads of one side, on the worker that owns each record's key. */
import * as Exchange from "../../../Exchange.ts"
import * as Key from "../../../Key.ts"
import type { Selector, Vectors } from "../../../Vectors.ts"
import { sendableVectors } from "../../container/index.ts"
import type { Stream } from "../../engine/graph/index.ts"
import { assertSerializable, hasherOf, hashNumber, shapeOf, workerOf } from "../../value/index.ts"
import { exchange, select, selectInto, type TimedStream } from "../record/index.ts"

export interface RoutedSelection {
  readonly stream: Stream<ReadonlyArray<unknown>, unknown, unknown, number, Vectors>
  /** For the input that reads it. */
  readonly contract: Exchange.Contract<ReadonlyArray<unknown>, Vectors>
}

let targets: Uint16Array = new Uint16Array(0)

const routeNumbers = (keys: Float64Array, peers: number, out: Uint16Array): void => {
  for (let i = 0; i < keys.length; i++) out[i] = workerOf(hashNumber(keys[i]), peers)
}

/**
 * The key is the selector at `keyAt`. Named fields are selected first, so that the rest are neither checked twice nor
 * sent, and a source need not read them. What a function gives may have no Schema to cross by, so there records cross.
 */
export const routedSelection = (
  stream: TimedStream,
  selectors: ReadonlyArray<Selector>,
  keyAt: number
): RoutedSelection => {
  const keys = selectors.map(({ select }) => select as Key.Key<unknown>)
  if (stream.schema === undefined || keys.some((key) => typeof key !== "string")) {
    return { stream: select(exchange(stream, keys[keyAt]), selectors), contract: Exchange.pipeline }
  }
  const schemas = keys.map((key) => Key.resolve(key, stream.schema).schema)
  for (const schema of schemas) assertSerializable(shapeOf(schema))
  const hash = hasherOf(shapeOf(schemas[keyAt]))
  return {
    stream: selectInto(stream, selectors, sendableVectors(selectors, schemas)),
    contract: Exchange.custom((batch, { containerType, peers }) => {
      if (peers === 1) return [batch]
      const column = batch.columns[keyAt]
      if (targets.length < batch.length) targets = new Uint16Array(batch.length)
      if (column instanceof Float64Array) routeNumbers(column, peers, targets)
      else for (let i = 0; i < column.length; i++) targets[i] = workerOf(hash(column[i]), peers)
      return containerType.partition!(batch, targets, peers)
    })
  }
}
