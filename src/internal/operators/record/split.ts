/** Operators with several outputs, and those that divert bad records to a stream of their own. */
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { AnyStream, Format, Stream } from "../../engine/graph/index.ts"
import { checked, make } from "./builder.ts"
import { ownTimeOf } from "./eventTimes.ts"
import { keepingTimes } from "./lostTime.ts"
import { map, type Named } from "./record.ts"
import { byTime } from "./time.ts"

/** Sends each record, as `pick` makes it, to the output that `choose` gives. */
const split = (
  self: AnyStream,
  name: string,
  formats: ReadonlyArray<Format<unknown>>,
  choose: (record: never) => number,
  pick: (record: never) => unknown = (record) => record
): Array<AnyStream> =>
  Object.values(make(
    { name, inputs: { self }, outputs: Object.fromEntries(formats.entries()), stateless: true },
    ({ inputs, outputs }) => {
      const ports = Object.values(outputs)
      return () =>
        inputs.self.forEach((message) => {
          const sessions = ports.map((port) => port.session(message))
          for (const record of message.records as ReadonlyArray<never>) {
            const part = choose(record)
            const session = sessions[part]
            if (session === undefined) throw new Error(`there is no part ${part}: they are 0 to ${ports.length - 1}`)
            session.give(pick(record))
          }
        })
    }
  )).map(keepingTimes)

const maxParts = 4096

export const partition = (
  self: AnyStream,
  parts: number,
  f: (record: never) => number,
  options?: Named
): Array<AnyStream> => {
  const name = options?.name ?? "partition"
  if (Number.isInteger(parts) && parts >= 1 && parts <= maxParts) {
    return split(self, name, Array.from({ length: parts }, () => self), f)
  }
  return [checked(name, self, () => {
    throw new Error(`the number of parts must be from 1 to ${maxParts}, not ${parts}`)
  })]
}

/** The two sides of a condition. */
export interface Branches<S> {
  readonly whenTrue: S
  readonly whenFalse: S
}

export const branch = (self: AnyStream, f: (record: never) => boolean, options?: Named): Branches<AnyStream> => {
  const [whenTrue, whenFalse] = split(self, options?.name ?? "branch", [self, self], (record) => f(record) ? 0 : 1)
  return { whenTrue, whenFalse }
}

export const branchWhen = (self: AnyStream, f: (time: unknown) => boolean, options?: Named): Branches<AnyStream> => {
  const [name, ownTime] = [options?.name ?? "branchWhen", ownTimeOf(self)]
  if (ownTime !== undefined) return branch(self, (record) => f(ownTime(record, -Infinity)), { name })
  return make(
    {
      name,
      inputs: { self: byTime(self) },
      outputs: { whenTrue: self, whenFalse: self },
      stateless: true
    },
    ({ inputs, outputs: { whenFalse, whenTrue } }) => () =>
      inputs.self.forEach((message) => {
        const output = f(message.time) ? whenTrue : whenFalse
        output.session(message).giveContainer(message.container)
      })
  )
}

/** Good records and bad ones. A stream that nobody reads is discarded. */
export interface Outcomes<A, F, E, R, T> {
  readonly successes: Stream<A, E, R, T>
  readonly failures: Stream<F, E, R, T>
}

/** The Schemas of the two sides. */
export interface SplitOptions<A, F> extends Named {
  readonly success?: Schema.Schema<A> | undefined
  readonly failure?: Schema.Schema<F> | undefined
}

type AnyResult = Result.Result<unknown, unknown>
type AnyOutcomes = Outcomes<unknown, unknown, unknown, unknown, unknown>

export const splitResults = (self: AnyStream, options: SplitOptions<unknown, unknown> = {}): AnyOutcomes => {
  const formats = [{ schema: options.success }, { schema: options.failure }]
  const side = (result: AnyResult): number => Result.isSuccess(result) ? 0 : 1
  const [successes, failures] = split(self, options.name ?? "splitResults", formats, side, Result.merge)
  return { successes, failures }
}

export const flatMapSuccess = (self: Stream<AnyResult>, f: (success: unknown) => AnyResult): AnyStream =>
  map(self, Result.flatMap(f), { name: "flatMapSuccess" })

export const mapSuccess = (self: Stream<AnyResult>, f: (success: unknown) => unknown): AnyStream =>
  map(self, Result.map(f), { name: "mapSuccess" })

export const mapFailure = (self: Stream<AnyResult>, f: (failure: unknown) => unknown): AnyStream =>
  map(self, Result.mapError(f), { name: "mapFailure" })

/** A record that was diverted, and why. */
export interface Rejected<A> {
  readonly record: A
  readonly reason: string
}

export const tryMap = (
  self: AnyStream,
  f: (record: unknown) => unknown,
  options?: Named & { readonly schema?: Schema.Schema<unknown> }
): AnyOutcomes => {
  const name = options?.name ?? "tryMap"
  const attempt = (record: unknown): AnyResult =>
    Result.try({
      try: () => f(record),
      catch: (error): Rejected<unknown> => ({
        record,
        reason: error instanceof Error ? error.message : String(error)
      })
    })
  const failure = self.schema && Schema.Struct({ record: self.schema, reason: Schema.String })
  return splitResults(map(self, attempt, { name }), { name, success: options?.schema, failure })
}
