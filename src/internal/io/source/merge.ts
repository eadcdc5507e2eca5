/** Several sources as one. A partition's name and its positions say which of them it belongs to. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as EffectStream from "effect/Stream"
import type { PartitionChanges, RunOptions, Source, WatchOptions } from "../../../Source.ts"
import { readingFields, readPartition } from "./fieldsRead.ts"
import { listings, mergeListings } from "./listings.ts"
import { Members, type Part, partOf, Parts } from "./parts.ts"

interface Position {
  readonly source: number
  readonly position: unknown
}

const named = (index: number, names: ReadonlyArray<string> = []): Array<string> =>
  names.map((name) => `${index}:${name}`)

const split = (partition: string): [index: number, name: string] => [
  Number.parseInt(partition),
  partition.slice(partition.indexOf(":") + 1)
]

export const merged = <A, E, R>(sources: ReadonlyArray<Source<A, E, R>>): Source<A, E, R> => {
  const positions = sources.flatMap(({ position }, index) =>
    position === undefined ? [] : [Schema.Struct({ source: Schema.Literal(index), position })]
  )
  const any = (method: "watch" | "hasMore" | "earliest" | "committed"): boolean =>
    sources.some((source) => source[method] !== undefined)
  // A source that is merged twice is run twice.
  const runs = new WeakMap<object, ReadonlyArray<object>>()
  const within = <O extends RunOptions>(index: number, options: O): O => {
    if (options?.run === undefined) return options
    if (!runs.has(options.run)) runs.set(options.run, sources.map(() => ({})))
    return { ...options, run: runs.get(options.run)![index] }
  }
  const listingsOf = (index: number, options: WatchOptions<Position>): EffectStream.Stream<PartitionChanges, E, R> => {
    const known = new Map(
      [...options.known].filter(([partition]) => split(partition)[0] === index)
        .map(([partition, { finished, position }]) => [split(partition)[1], { finished, position: position?.position }])
    )
    return EffectStream.unwrap(
      Effect.map(
        sources[index].partitions,
        (names) => listings(sources[index], names, { ...within(index, options), known })
      )
    ).pipe(EffectStream.map(({ added, removed }) => ({ added: named(index, added), removed: named(index, removed) })))
  }
  const whole: Source<A, E, R, Position> = {
    name: [...new Set(sources.map(({ name }) => name))].join(", "),
    schema: sources[0].schema,
    position: positions.length === sources.length ? Schema.Union(positions) : undefined,
    // Time must wait for a part that makes its first listing in `watch`, so then they all do.
    partitions: any("watch") ? Effect.succeed([]) : Effect.map(
      Effect.forEach(sources, (source) => source.partitions),
      (lists) => lists.flatMap((names, index) => named(index, names))
    ),
    read: readingFields((partition, options) => {
      const [source, name] = split(partition)
      return EffectStream.map(
        readPartition(sources[source], name, { ...within(source, options), from: options.from?.position }),
        ({ position, positionAt, ...chunk }) => ({
          ...chunk,
          position: { source, position },
          positionAt: positionAt && ((count) => ({ source, position: positionAt(count) }))
        })
      )
    })
  }
  if (any("watch")) whole.watch = (options) => mergeListings(sources.map((_, index) => listingsOf(index, options)))
  if (any("hasMore")) {
    whole.hasMore = (partition, from, options) => {
      const [index, name] = split(partition)
      return sources[index].hasMore?.(name, from?.position, within(index, options)) ?? Effect.succeed(false)
    }
  }
  if (any("earliest")) {
    whole.earliest = function(partition, eventTime) {
      // A source that wraps `read` may have changed the names and the times.
      if (this.read !== whole.read) return Effect.succeed(undefined)
      const [index, name] = split(partition)
      return sources[index].earliest?.(name, eventTime) ?? Effect.succeed(-Infinity)
    }
  }
  if (any("committed")) {
    whole.committed = (partition, { position }, options) => {
      const [index, name] = split(partition)
      return sources[index].committed?.(name, position, within(index, options)) ?? Effect.void
    }
  }
  return Object.assign(whole, {
    [Members]: sources,
    [Parts]: (partition: string): Part => {
      const [index, name] = split(partition)
      const { path, source } = partOf(sources[index], name)
      return { source, path: `${index}:${path}` }
    }
  })
}
