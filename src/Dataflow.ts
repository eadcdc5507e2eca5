/** Dataflows that a program feeds, reads and watches while they run. */
import * as Effect from "effect/Effect"
import * as Record from "effect/Record"
import type * as Scope from "effect/Scope"
import type { DataflowError } from "./DataflowError.ts"
import { type Dataflow, handleOf, type Inputs, prepare, type Streams } from "./internal/driver/dataflow.ts"
import * as Driver from "./internal/driver/driver.ts"
import { explain, type Explanation } from "./internal/driver/explain.ts"
import type { InputHandle } from "./internal/driver/inlet.ts"
import type { OutputHandle, ProbeHandle } from "./internal/driver/outlet.ts"
import type { ErrorOf, ServicesOf, Stream } from "./internal/engine/graph/index.ts"

export {
  type Dataflow,
  type Description,
  type Input,
  input,
  type Inputs,
  make,
  type Sinks,
  type Streams
} from "./internal/driver/dataflow.ts"
export type { InputHandle, SendOptions } from "./internal/driver/inlet.ts"
export type { OutputHandle, ProbeHandle } from "./internal/driver/outlet.ts"

/** The handles of a running dataflow, which all fail with `E` if it does. */
export interface Running<I extends Inputs, O extends Streams, P extends Streams, E = DataflowError> {
  readonly inputs: {
    readonly [K in keyof I]: I[K] extends Stream<infer A, never, never, infer T, infer C> ? InputHandle<A, T, C, E>
      : never
  }
  readonly outputs: {
    readonly [K in keyof O]: O[K] extends Stream<infer A, unknown, unknown, infer T> ? OutputHandle<A, T, E> : never
  }
  readonly probes: {
    readonly [K in keyof P]: P[K] extends Stream<unknown, unknown, unknown, infer T> ? ProbeHandle<T, E> : never
  }
  /** For each output and probe that has not ended, who holds its frontier where it is. */
  readonly explain: Effect.Effect<Array<Explanation>>
  /** Waits for the end, which comes once every input is closed and all work is done. */
  readonly await: Effect.Effect<void, E>
}

/** Adds a dataflow to the workers. Closing the scope drops it, finished or not, and leaves the others running. */
export const start = <I extends Inputs, O extends Streams, P extends Streams, S extends Streams = {}>(
  dataflow: Dataflow<I, O, P, S>
): Effect.Effect<
  Running<I, O, P, DataflowError | ErrorOf<O[keyof O] | P[keyof P] | S[keyof S]>>,
  DataflowError | ErrorOf<O[keyof O] | P[keyof P] | S[keyof S]>,
  Scope.Scope | ServicesOf<O[keyof O] | P[keyof P] | S[keyof S]>
> =>
  Effect.gen(function*() {
    const prepared = prepare(dataflow, "output")
    const started = yield* Driver.start(prepared)
    const handlesOf = (streams: Streams): object => Record.map(streams, (stream) => handleOf(started.execution, stream))
    return {
      inputs: handlesOf(prepared.inputs),
      outputs: handlesOf(prepared.outputs),
      probes: handlesOf(prepared.probes),
      explain: explain(started.execution, prepared.ends),
      await: started.await
    }
  }) as never

/** Runs a dataflow that has only sinks and probes to its end, as `Stream.runInto` does one stream. */
export const run = <P extends Streams, S extends Streams>(
  dataflow: Dataflow<Record<string, never>, Record<string, never>, P, S>
): Effect.Effect<void, DataflowError | ErrorOf<P[keyof P] | S[keyof S]>, ServicesOf<P[keyof P] | S[keyof S]>> =>
  Effect.suspend(() => Driver.run(prepare(dataflow, "output"))) as never
