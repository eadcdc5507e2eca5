import * as Schema from "effect/Schema"
import type { Timestamp } from "../../../Timestamp.ts"
import { describeValue } from "../../value/index.ts"

/** Why a value is no time. `<=` would take a string or a Date for a number, and only another thread would refuse it. */
export const timeProblem = ({ schema }: Timestamp<unknown>, time: unknown): string | undefined => {
  const type = schema === Schema.Number ? "number" : schema === Schema.BigInt ? "bigint" : undefined
  const fits = type === undefined ? time !== undefined : typeof time === type && !Number.isNaN(time)
  return fits ? undefined : `${describeValue(time)} is not a time${type === undefined ? "" : `: it must be a ${type}`}`
}

export const checkTime = <T>(timestamp: Timestamp<T>, time: T): T => {
  const problem = timeProblem(timestamp as Timestamp<unknown>, time)
  if (problem !== undefined) throw new Error(problem)
  return time
}
