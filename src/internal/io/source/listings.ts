/** A source's partitions over time. */
import * as Effect from "effect/Effect"
import * as EffectStream from "effect/Stream"
import type { PartitionChanges, Source, WatchOptions } from "../../../Source.ts"

/** There is always a first element, which has all that the source starts with. `names` are its `partitions`. */
export const listings = <A, E, R, P>(
  source: Source<A, E, R, P>,
  names: ReadonlyArray<string>,
  options: WatchOptions<P>
): EffectStream.Stream<PartitionChanges, E, R> => {
  const later = EffectStream.suspend(() => source.watch?.(options) ?? EffectStream.empty)
  const listed = EffectStream.succeed<PartitionChanges>({ added: names })
  return names.length > 0 && source.together !== true
    ? EffectStream.concat(listed, later)
    : mergeListings([listed, EffectStream.concat(later, EffectStream.succeed<PartitionChanges>({}))])
}

/** The first elements of several listings as one, and then the others as they come. */
export const mergeListings = <E, R>(
  all: ReadonlyArray<EffectStream.Stream<PartitionChanges, E, R>>
): EffectStream.Stream<PartitionChanges, E, R> =>
  EffectStream.unwrap(Effect.gen(function*() {
    const pulls = yield* Effect.forEach(all, (listing) => EffectStream.toPull(listing))
    // None is done before its first element.
    const heads = yield* (Effect.all(pulls) as Effect.Effect<Array<ReadonlyArray<PartitionChanges>>, E>)
    const first: PartitionChanges = {
      added: heads.flatMap(([{ added = [] }]) => added),
      removed: heads.flatMap(([{ removed = [] }]) => removed)
    }
    const rests = pulls.map((pull, at) =>
      EffectStream.concat(EffectStream.fromArray(heads[at].slice(1)), EffectStream.fromPull(Effect.succeed(pull)))
    ) as Array<EffectStream.Stream<PartitionChanges, E>>
    return EffectStream.concat(EffectStream.succeed(first), EffectStream.mergeAll(rests, { concurrency: "unbounded" }))
  }))
