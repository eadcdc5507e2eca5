/** Lets the driver ask the sources of a run that has finished whether they have gained records since. */
import * as Effect from "effect/Effect"
import * as EffectStream from "effect/Stream"
import { sizeOf } from "./delivery.ts"
import { hasMore } from "./intake.ts"
import { unread } from "./partition.ts"
import type { Reading } from "./reading.ts"

/** What is new, in words. */
export type NewInput = Effect.Effect<string | undefined, unknown>

/** The key under which a worker's operators share their checks. */
export const newInputChecks: object = {}

/** Adds the check for the partitions that are listed for one worker. */
export const watchForNewInput = <A>(
  reading: Reading<A>,
  listed: Effect.Effect<ReadonlyArray<string>, unknown, unknown>
): Effect.Effect<void, never, unknown> =>
  Effect.map(Effect.context<unknown>(), (services) => {
    const { context, ledger, options, source } = reading
    const check = Effect.gen(function*() {
      for (const name of ledger.isRestored ? yield* listed : []) {
        const progress = ledger.get(name) ?? unread(name)
        if (progress.finished && !(yield* hasMore(reading, progress))) continue
        const news = yield* source.read(name, { ...options(), suspendsAtEnd: true, from: progress.position[0] }).pipe(
          EffectStream.filter((chunk) => sizeOf(chunk) > 0 || (chunk.rejected?.length ?? 0) > 0),
          EffectStream.runHead
        )
        if (news._tag === "Some") {
          return `"${name}" ${progress.finished ? "has grown" : "is new"} in the source "${source.name}"`
        }
      }
      return undefined
    })
    context.local(newInputChecks, (): Array<NewInput> => []).push(Effect.provideContext(check, services))
  })
