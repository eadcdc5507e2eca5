/** Operators with several outputs, and those that divert bad records to a stream of their own. */
import { dual } from "effect/Function"
import * as Result from "effect/Result"
import * as Schema from "effect/Schema"
import type { Format } from "../../engine/graph/node.ts"
import type { AnyStream, Stream } from "../../engine/graph/stream.ts"
import type { Agreeing } from "./agreement.ts"
import { checked, make } from "./builder.ts"
import { isDataFirst, map, type Named } from "./record.ts"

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
  ))

const maxParts = 4096

/** Splits into `parts` streams, by the index that `f` gives each record. */
export const partition: {
  <A>(
    parts: number,
    f: (record: NoInfer<A>) => number,
    options?: Named
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Array<Stream<A, E, R, T, C>>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    parts: number,
    f: (record: A) => number,
    options?: Named
  ): Array<Stream<A, E, R, T, C>>
} = dual(
  isDataFirst,
  (self: AnyStream, parts: number, f: (record: never) => number, options?: Named): Array<AnyStream> => {
    const name = options?.name ?? "partition"
    if (Number.isInteger(parts) && parts >= 1 && parts <= maxParts) {
      return split(self, name, Array.from({ length: parts }, () => self), f)
    }
    return [checked(name, self, () => {
      throw new Error(`the number of parts must be from 1 to ${maxParts}, not ${parts}`)
    })]
  }
)

/** The two sides of a condition. */
export interface Branches<S> {
  readonly whenTrue: S
  readonly whenFalse: S
}

/** Splits by a condition on records. */
export const branch: {
  <A>(
    f: (record: NoInfer<A>) => boolean,
    options?: Named
  ): <E, R, T, C>(self: Stream<A, E, R, T, C>) => Branches<Stream<A, E, R, T, C>>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    f: (record: A) => boolean,
    options?: Named
  ): Branches<Stream<A, E, R, T, C>>
} = dual(isDataFirst, (self: AnyStream, f: (record: never) => boolean, options?: Named): Branches<AnyStream> => {
  const [whenTrue, whenFalse] = split(self, options?.name ?? "branch", [self, self], (record) => f(record) ? 0 : 1)
  return { whenTrue, whenFalse }
})

/** Splits by a condition on times, a whole batch at once. */
export const branchWhen: {
  <T>(
    f: (time: NoInfer<T>) => boolean,
    options?: Named
  ): <A, E, R, C>(self: Stream<A, E, R, T, C>) => Branches<Stream<A, E, R, T, C>>
  <A, E, R, T, C>(
    self: Stream<A, E, R, T, C>,
    f: (time: T) => boolean,
    options?: Named
  ): Branches<Stream<A, E, R, T, C>>
} = dual(isDataFirst, (self: AnyStream, f: (time: unknown) => boolean, options?: Named): Branches<AnyStream> =>
  make(
    {
      name: options?.name ?? "branchWhen",
      inputs: { self },
      outputs: { whenTrue: self, whenFalse: self },
      stateless: true
    },
    ({ inputs, outputs: { whenFalse, whenTrue } }) => () =>
      inputs.self.forEach((message) => {
        const output = f(message.time) ? whenTrue : whenFalse
        output.session(message).giveContainer(message.container)
      })
  ))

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

// Inferred piece by piece, since a conditional's `Result<A, never> | Result<never, F>` matches no one `Result<A, F>`.
type SuccessOf<X> = X extends { readonly success: infer A } ? A : never
type FailureOf<X> = X extends { readonly failure: infer F } ? F : never

/** Splits `Result`s into their successes and their failures. */
export const splitResults: {
  <X extends AnyResult>(
    options?: NoInfer<SplitOptions<SuccessOf<X>, FailureOf<X>>>
  ): <E, R, T>(self: Stream<X, E, R, T>) => Outcomes<SuccessOf<X>, FailureOf<X>, E, R, T>
  <X extends AnyResult, E, R, T>(
    self: Stream<X, E, R, T>,
    options?: NoInfer<SplitOptions<SuccessOf<X>, FailureOf<X>>>
  ): Outcomes<SuccessOf<X>, FailureOf<X>, E, R, T>
} = dual(isDataFirst, (self: AnyStream, options: SplitOptions<unknown, unknown> = {}): AnyOutcomes => {
  const formats = [{ schema: options.success }, { schema: options.failure }]
  const side = (result: AnyResult): number => Result.isSuccess(result) ? 0 : 1
  const [successes, failures] = split(self, options.name ?? "splitResults", formats, side, Result.merge)
  return { successes, failures }
})

/** Replaces each success. `f` may give a failure instead. */
export const flatMapSuccess: {
  <X extends AnyResult, Y extends AnyResult>(
    f: (success: SuccessOf<X>) => Y
  ): <E, R, T>(self: Stream<X, E, R, T>) => Stream<Result.Result<SuccessOf<Y>, FailureOf<X | Y>>, E, R, T>
  <X extends AnyResult, E, R, T, Y extends AnyResult>(
    self: Stream<X, E, R, T>,
    f: (success: SuccessOf<X>) => Y
  ): Stream<Result.Result<SuccessOf<Y>, FailureOf<X | Y>>, E, R, T>
} = dual(
  2,
  (self: Stream<AnyResult>, f: (success: unknown) => AnyResult): AnyStream =>
    map(self, Result.flatMap(f), { name: "flatMapSuccess" })
)

/** Replaces each success, and passes failures on. */
export const mapSuccess: {
  <X extends AnyResult, B>(
    f: (success: SuccessOf<X>) => B
  ): <E, R, T>(self: Stream<X, E, R, T>) => Stream<Result.Result<B, FailureOf<X>>, E, R, T>
  <X extends AnyResult, E, R, T, B>(
    self: Stream<X, E, R, T>,
    f: (success: SuccessOf<X>) => B
  ): Stream<Result.Result<B, FailureOf<X>>, E, R, T>
} = dual(
  2,
  (self: Stream<AnyResult>, f: (success: unknown) => unknown): AnyStream =>
    map(self, Result.map(f), { name: "mapSuccess" })
)

/** Replaces each failure, and passes successes on. */
export const mapFailure: {
  <X extends AnyResult, G>(
    f: (failure: FailureOf<X>) => G
  ): <E, R, T>(self: Stream<X, E, R, T>) => Stream<Result.Result<SuccessOf<X>, G>, E, R, T>
  <X extends AnyResult, E, R, T, G>(
    self: Stream<X, E, R, T>,
    f: (failure: FailureOf<X>) => G
  ): Stream<Result.Result<SuccessOf<X>, G>, E, R, T>
} = dual(
  2,
  (self: Stream<AnyResult>, f: (failure: unknown) => unknown): AnyStream =>
    map(self, Result.mapError(f), { name: "mapFailure" })
)

/** A record that was diverted, and why. */
export interface Rejected<A> {
  readonly record: A
  readonly reason: string
}

/** Like `map`, but a record for which `f` throws is diverted, and the run goes on. */
export const tryMap: {
  <A, E, R, T, B, S = B>(
    self: Stream<A, E, R, T>,
    f: (record: A) => B,
    options?: Named & { readonly schema?: Schema.Schema<B> } & Agreeing<B, S>
  ): Outcomes<B, Rejected<A>, E, R, T>
  <A, B, S = B>(
    f: (record: A) => B,
    options?: Named & { readonly schema?: Schema.Schema<B> } & Agreeing<B, S>
  ): <E, R, T>(self: Stream<A, E, R, T>) => Outcomes<B, Rejected<A>, E, R, T>
} = dual(
  isDataFirst,
  (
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
)
