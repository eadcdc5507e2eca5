/** What a supervisor and the thread or process that it started say to each other. Dataflow traffic goes elsewhere. */
import * as Cause from "effect/Cause"
import { PeerError } from "../../../DataflowError.ts"
import { isPeerError } from "../../engine/runtime/index.ts"

export type Command =
  /** What it is to do. This comes first. */
  | { readonly _tag: "Assign"; readonly assignment: unknown }
  /** Where every process listens. */
  | { readonly _tag: "Connect"; readonly ports: ReadonlyArray<number> }
  | { readonly _tag: "Stop"; readonly failure: Failure | undefined }

export type Report =
  | { readonly _tag: "Listening"; readonly port: number }
  | { readonly _tag: "Ready" }
  | { readonly _tag: "Output"; readonly stream: "stdout" | "stderr"; readonly chunk: Uint8Array }
  | { readonly _tag: "Failed"; readonly failure: Failure }
  /** Its entry module threw, or if there are no causes, exports no entry. */
  | { readonly _tag: "Unloadable"; readonly module: string; readonly causes: Failure["causes"] }
  | { readonly _tag: "Stopping" }

/** A `PeerError` as plain data. Cloning would drop the names of errors, and messages that are getters. */
export interface Failure {
  readonly worker: number
  readonly reason: string
  /** The cause, its cause, and so on. */
  readonly causes: ReadonlyArray<{ readonly name: string; readonly message: string; readonly stack: string }>
}

const MAX_CAUSES = 8

export const messageOf = (cause: unknown): string =>
  cause instanceof Error ? cause.message || cause.name : String(cause)

/** The `PeerError` in `cause`, or else one that blames `worker` for it. */
export const toPeerError = (cause: Cause.Cause<unknown>, worker: number): PeerError => {
  if (Cause.hasInterruptsOnly(cause)) return new PeerError({ worker, reason: "it was interrupted" })
  const error = Cause.squash(cause)
  return isPeerError(error) ? error : new PeerError({ worker, reason: messageOf(error), cause: error })
}

export const toFailure = (error: PeerError): Failure => {
  const causes: Array<Failure["causes"][number]> = []
  let cause: unknown = error.cause
  while (cause !== undefined && causes.length < MAX_CAUSES) {
    const known = cause instanceof Error ? cause : undefined
    causes.push({ name: known?.name ?? "Error", message: messageOf(cause), stack: known?.stack ?? "" })
    cause = known?.cause
  }
  return { worker: error.worker, reason: error.reason, causes }
}

export const fromCauses = (causes: Failure["causes"]): Error | undefined =>
  causes.reduceRight<Error | undefined>(
    (cause, { message, name, stack }) => Object.assign(new Error(message, cause && { cause }), { name, stack }),
    undefined
  )

export const fromFailure = ({ causes, reason, worker }: Failure): PeerError =>
  new PeerError({ worker, reason, cause: fromCauses(causes) })
