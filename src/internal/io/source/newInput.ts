/** Lets the driver ask the sources of a run that has finished whether they have gained records since. */
import * as Effect from "effect/Effect"
import * as EffectStream from "effect/Stream"
import type { Context } from "../../../Operator.ts"
import type { Source } from "../../../Source.ts"
import { sizeOf } from "./delivery.ts"
import type { Progress } from "./partition.ts"

/** What is new, in words. */
export type NewInput = Effect.Effect<string | undefined, unknown>

/** The key under which a worker's operators share their checks. */
export const newInputChecks: object = {}

/** Adds the check for one worker's partitions of a source, which `restored` gives as the last checkpoint had them. */
export const watchForNewInput = <A, E, R>(
  source: Source<A, E, R>,
  context: Context<number>,
  restored: () => ReadonlyArray<Progress>
): Effect.Effect<void, never, R> =>
  Effect.map(Effect.context<R>(), (services) => {
    const check = Effect.gen(function*() {
      for (const { finished, partition, position } of restored()) {
        const news = yield* source.read(partition, { from: position[0] }).pipe(
          EffectStream.filter((chunk) => sizeOf(chunk) > 0 || (chunk.rejected?.length ?? 0) > 0),
          EffectStream.runHead
        )
        if (news._tag === "Some") {
          return `"${partition}" ${finished ? "has grown" : "is new"} in the source "${source.name}"`
        }
      }
      return undefined
    })
    context.local(newInputChecks, (): Array<NewInput> => []).push(Effect.provideContext(check, services))
  })
