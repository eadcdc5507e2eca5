import { Effect, Result } from "effect"
import { readFileSync } from "node:fs"
import type { Random } from "../support/random.ts"

export type Outcome = "read" | "refused"

/** Damages one valid input and parses it. It throws unless the result is right, or is the parser's own typed error. */
export type Target = (random: Random) => Outcome | Promise<Outcome>

export const fixture = (name: string): Uint8Array =>
  new Uint8Array(readFileSync(new URL(`../fixtures/${name}`, import.meta.url)))

type ErrorClass = abstract new(...args: never) => unknown

/** "refused" if `parse` throws this kind of error. Otherwise `check` judges its value, and may throw no such excuse. */
export const judge = <A>(kind: ErrorClass, parse: () => A, check: (value: A) => void): Outcome => {
  const result = Result.try(parse)
  if (result._tag === "Failure" && !(result.failure instanceof kind)) throw result.failure
  if (result._tag === "Failure") return "refused"
  check(result.success)
  return "read"
}

/** The same for an effect, which must fail with one of these tags and never die. */
export const judgeEffect = async <A>(
  tags: ReadonlyArray<string>,
  parse: Effect.Effect<A, unknown>,
  check: (value: A) => void
): Promise<Outcome> => {
  const result = await Effect.runPromise(Effect.result(parse))
  if (result._tag === "Failure" && !tags.includes((result.failure as { _tag: string })._tag)) throw result.failure
  if (result._tag === "Failure") return "refused"
  check(result.success)
  return "read"
}
