/** What a source says of the records that do not reach its stream: a warning, if nothing else reads them. */
import * as Effect from "effect/Effect"
import type * as Scope from "effect/Scope"
import type { Context } from "../../../Operator.ts"
import type { Gap, RowError } from "../../../Source.ts"
import { spawnerOf } from "./spawner.ts"

export interface Reports {
  late(count: number): void
  ahead(count: number): void
  missed(gap: Gap): void
  fail(error: RowError): void
}

export const reportsOf = Effect.fnUntraced(function*(
  context: Context<number>,
  outputs: Readonly<Record<"late" | "ahead" | "missed", { readonly hasReaders: boolean }>>
): Effect.fn.Return<Reports, RowError, Scope.Scope> {
  const warn = (message: string): Effect.Effect<void> => Effect.logWarning(`${context.name}: ${message}`)
  const spawn = yield* spawnerOf(context)
  const warnings: Array<string> = []
  const flush = Effect.suspend(() => Effect.forEach(warnings.splice(0), warn)).pipe(Effect.uninterruptible)
  const warnSoon = (message: string): void => {
    if (warnings.push(message) === 1) spawn(flush)
  }
  const leftOut = Effect.fnUntraced(
    function*(kind: "late" | "ahead", what: string, remedy: string) {
      let total = 0
      yield* Effect.addFinalizer(() =>
        total === 0 ? Effect.void : warn(`${what} left out on worker ${context.worker}: ${total}`)
      )
      return (count: number): void => {
        if (outputs[kind].hasReaders) return
        if (total === 0) {
          warnSoon(`${what} are being left out; ${remedy}, or read the source's \`${kind}\` stream`)
        }
        total += count
      }
    }
  )
  const late = yield* leftOut("late", "late records", "allow more `disorder`")
  const ahead = yield* leftOut("ahead", "records ahead of the clock", "raise `maxAhead`")
  // No warning is lost to the end of the run.
  yield* Effect.addFinalizer(() => flush)
  return {
    late,
    ahead,
    missed: ({ reason, source }) => {
      if (!outputs.missed.hasReaders) warnSoon(`records of ${source} were missed: ${reason}`)
    },
    fail: (error) => spawn(Effect.fail(error))
  }
})
