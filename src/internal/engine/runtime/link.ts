/** What carries bytes between workers that do not share a heap. Threads, sockets and the simulator implement it. */
import { isTagged } from "effect/Predicate"
import type { PeerError } from "../../../DataflowError.ts"

export type { Link, Transport } from "../../../Exchange.ts"

/** By its tag, since a link and the worker that uses it may be from two copies of this library. */
export const isPeerError = (error: unknown): error is PeerError => isTagged(error, "PeerError") && "reason" in error
