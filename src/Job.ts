/**
 * Named descriptions. Closures cannot cross threads, so other threads and processes make the dataflow again from its name.
 *
 * @module
 */
import type * as Schema from "effect/Schema"
import { keepingCode } from "./internal/container/index.ts"
import { type Description, markAsJob } from "./internal/driver/dataflow.ts"

/** A function from arguments to a stream or a dataflow, which every worker can call. */
export interface Job<in Args, out D extends Description> {
  (args: Args): D
  readonly name: string
  readonly args: Schema.Top | undefined
  readonly error: Schema.Top | undefined
}

/**
 * Threads and processes run what the job returns as it is: operators added to it afterwards would exist on this thread
 * only. A checkpoint knows the job and its arguments either way.
 *
 * @example
 * ```ts
 * import { Effect, Schema } from "effect"
 * import { Job, Stream } from "effect-dataflow"
 *
 * const upTo = Job.make("upTo", {
 *   args: Schema.Int,
 *   dataflow: (length) => Stream.fromIterable(Array.from({ length }, (_, n) => n + 1), { schema: Schema.Int })
 * })
 * console.log(await Effect.runPromise(Stream.runCollect(upTo(3)))) // => [ 1, 2, 3 ]
 * ```
 */
export const make = <D extends Description, Args = void>(name: string, options: {
  /** How the arguments reach the other workers. Without it they must be plain data. */
  readonly args?: Schema.Schema<Args>
  /** Errors that fit it come back from other workers as themselves. Others keep their tag, message and plain fields. */
  readonly error?: Schema.Top
  /** It must describe the same graph on every worker. */
  readonly dataflow: (args: Args) => D
}): Job<Args, D> => {
  const describe = keepingCode(options.args, (args: Args) => options.dataflow(args))
  const job = (args: Args): D => {
    const description = describe(args)
    markAsJob(description, { name, argsSchema: options.args, errorSchema: options.error, args })
    return description
  }
  return Object.assign(Object.defineProperty(job, "name", { value: name }), {
    args: options.args,
    error: options.error
  })
}
