/** Which worker gets each record, and what carries it there. */
import type { Contravariant } from "effect/Types"
import { type Distributor, pipeline as pipelineRoute, type Route } from "./internal/engine/graph/node.ts"
import type { Key } from "./Key.ts"

export type { Distributor } from "./internal/engine/graph/node.ts"
export type { Link, Transport } from "./internal/engine/runtime/link.ts"

/** How an input's records are routed. Every contract but `pipeline` needs the stream to have a Schema. */
export interface Contract<in A, in C = unknown> {
  readonly _tag: "Pipeline" | "Broadcast" | "ByKey" | "Gather" | "Custom"
  readonly "~accepts"?: Contravariant<readonly [A, C]>
}

const contract = <A, C>(route: Route): Contract<A, C> => route

/** Records stay on the worker that has them. This is the default. */
export const pipeline: Contract<unknown> = contract(pipelineRoute)

/** Every worker gets every record. */
export const broadcast: Contract<unknown> = contract({ _tag: "Broadcast" })

/** Worker 0 gets every record. */
export const gather: Contract<unknown> = contract({ _tag: "Gather", plain: false })

/** Records with equal keys meet on one worker, whichever streams and containers they come in. */
export const byKey = <A>(key: Key<A>): Contract<A> => contract({ _tag: "ByKey", key: key as Key<never> })

/** Part `i` of what the distributor returns goes to worker `i`. A part may be the batch itself, or `undefined`. */
export const custom = <A, C>(distribute: Distributor<A, C>): Contract<A, C> =>
  contract({ _tag: "Custom", distribute: distribute as Distributor<unknown, unknown> })
