/** The inputs of a started dataflow, as writes and the log know them. */
import * as Effect from "effect/Effect"
import type * as Schema from "effect/Schema"
import { OperatorError } from "../../DataflowError.ts"
import * as Timestamp from "../../Timestamp.ts"
import type { AnyStream } from "../engine/graph/index.ts"
import { handleOf, type Prepared } from "./dataflow.ts"
import type { Execution } from "./execution.ts"
import type { Inlet } from "./inlet.ts"

export interface Target {
  /** Its key under `inputs`, which identifies it from run to run. */
  readonly name: string
  readonly index: number
  readonly stream: AnyStream
  readonly schema: Schema.Schema<unknown> | undefined
  readonly timestamp: Timestamp.Timestamp<unknown>
  readonly inlet: Inlet
  /** Its times are numbers, which a write moves on. */
  readonly counted: boolean
}

export const targetsOf = ({ inputs }: Prepared, execution: Execution): Array<Target> =>
  Object.entries(inputs).map(([name, stream], index) => {
    const { schema, timestamp } = stream
    const inlet = handleOf<Inlet>(execution, stream)
    const counted = timestamp.schema === Timestamp.number.schema && !inlet.timesItself
    return { name, index, stream, schema, timestamp, inlet, counted }
  })

/** Fails one call, and leaves the dataflow running. */
export const rejected = (operator: string, cause: unknown): Effect.Effect<never, OperatorError> =>
  Effect.fail(new OperatorError({ operator, worker: 0, time: undefined, cause }))
