/** Partitioned sources that can resume where they stopped. `Stream.fromSource` reads one. */
import * as Effect from "effect/Effect"
import * as Schema from "effect/Schema"
import * as EffectStream from "effect/Stream"
import type { Columns } from "./Columnar.ts"
import { readingFields, readPartition } from "./internal/io/source/fieldsRead.ts"
import { sequenceOf, Sequences } from "./internal/io/source/sequences.ts"
import { fromTheStart } from "./internal/operators/record/index.ts"

/** A row that could not be decoded. It fails the run, or is diverted. */
export class RowError extends Schema.TaggedError<RowError>()("RowError", {
  /** The file, subject or other origin. */
  source: Schema.String,
  /** The line, row or sequence number, from 1. */
  line: Schema.Int,
  field: Schema.UndefinedOr(Schema.String),
  reason: Schema.String,
  /** The row as it was read. */
  text: Schema.String
}) {
  override get message(): string {
    return `${this.source}:${this.line}: ${this.field === undefined ? "" : `${this.field}: `}${this.reason}`
  }
}

/** Some records of a partition, as rows or as columns. They must not change once they are emitted. */
export type Chunk<A, P> = ({ readonly records: ReadonlyArray<A> } | { readonly columns: Columns<A> }) & {
  /** Reading from here gives what follows this chunk. */
  readonly position: P
  readonly rejected?: ReadonlyArray<RowError> | undefined
  /** Where the record at an index came from, for errors. By default, its partition and its number there. */
  readonly locate?: ((index: number) => Pick<RowError, "source" | "line">) | undefined
}

/** Records in partitions, which are dealt to the workers in turn. */
export interface Source<A, E = never, R = never, P = unknown> {
  readonly name: string
  readonly schema: Schema.Schema<A>
  /** The Schema of positions. A source without one cannot resume, so a checkpointed run refuses it. */
  readonly position: Schema.Schema<P> | undefined
  /** Distinct names, the same list on every worker. */
  readonly partitions: Effect.Effect<ReadonlyArray<string>, E, R>
  /** Each partition follows the one before it in time, so a worker sends its own one at a time. */
  readonly sequential?: boolean | undefined
  read(partition: string, options: { readonly from: P | undefined }): EffectStream.Stream<Chunk<A, P>, E, R>
}

/** Infers a source's types from its parts. */
export const make = <A, P, E = never, R = never>(source: Source<A, E, R, P>): Source<A, E, R, P> => source

/** For a source of what a program already has. */
export interface Options<A> {
  readonly schema: Schema.Schema<A>
  readonly name?: string | undefined
}

const chunkSize = 2048

/** One partition, whose position is a count. */
const single = <A, E, R>(
  name: string,
  schema: Schema.Schema<A>,
  read: (from: number) => EffectStream.Stream<Chunk<A, number>, E, R>
): Source<A, E, R, number> => ({
  name,
  schema,
  position: Schema.Int,
  partitions: Effect.succeed([name]),
  read: (_, { from }) => read(from ?? 0)
})

/** Makes each chunk only when it is wanted. */
const lazily = <A>(chunks: () => Iterable<A>): EffectStream.Stream<A> =>
  EffectStream.suspend(() => EffectStream.fromIterable(chunks(), { chunkSize: 1 }))

/** One partition of records. To resume, they are iterated again and must be the same. */
export const fromIterable = <A>(records: Iterable<NoInfer<A>>, options: Options<A>): Source<A, never, never, number> =>
  single(options.name ?? "records", options.schema, (from) =>
    lazily(function*(): Iterable<Chunk<A, number>> {
      if (Array.isArray(records)) {
        for (let start = from; start < records.length; start += chunkSize) {
          const position = Math.min(start + chunkSize, records.length)
          yield { records: records.slice(start, position), position }
        }
        return
      }
      let chunk: Array<A> = []
      let position = 0
      for (const record of fromTheStart(records)) {
        if (position++ < from || chunk.push(record) < chunkSize) continue
        yield { records: chunk, position }
        chunk = []
      }
      if (chunk.length > 0) yield { records: chunk, position }
    }))

/** One partition of batches, which enter a columnar dataflow as they are. To resume, they are iterated again. */
export const fromColumns = <A>(
  batches: Iterable<Columns<NoInfer<A>>>,
  options: Options<A>
): Source<A, never, never, number> =>
  single(options.name ?? "columns", options.schema, (from) =>
    lazily(function*(): Iterable<Chunk<A, number>> {
      let position = 0
      for (const columns of fromTheStart(batches)) if (position++ >= from) yield { columns, position }
    }))

/** One partition of an Effect stream's records, pulled only as fast as they are taken. It cannot resume. */
export const fromEffectStream = <A, E, R>(
  stream: EffectStream.Stream<NoInfer<A>, E, R>,
  options: Options<A>
): Source<A, E, R, number> => ({
  ...single(
    options.name ?? "stream",
    options.schema,
    () => EffectStream.map(EffectStream.chunks(stream), (records) => ({ records, position: 0 }))
  ),
  position: undefined
})

/** The partitions of several sources of one Schema, each read as it would be alone. It can resume if they all can. */
export const merge = <A, E, R>(
  sources: readonly [Source<A, E, R>, ...ReadonlyArray<Source<A, E, R>>]
): Source<A, E, R> => {
  const positions = sources.flatMap(({ position }, index) =>
    position === undefined ? [] : [Schema.Struct({ source: Schema.Literal(index), position })]
  )
  const partitionsOf = (source: Source<A, E, R>, index: number): Effect.Effect<Array<string>, E, R> =>
    Effect.map(source.partitions, (names) => names.map((name) => `${index}:${name}`))
  const split = (partition: string): [source: number, name: string] => [
    Number.parseInt(partition),
    partition.slice(partition.indexOf(":") + 1)
  ]
  const merged = make<A, { readonly source: number; readonly position: unknown }, E, R>({
    name: [...new Set(sources.map(({ name }) => name))].join(", "),
    schema: sources[0].schema,
    position: positions.length === sources.length ? Schema.Union(positions) : undefined,
    partitions: Effect.map(Effect.forEach(sources, partitionsOf), (lists) => lists.flat()),
    read: readingFields((partition, { fieldsRead, from }) => {
      const [source, name] = split(partition)
      return EffectStream.map(
        readPartition(sources[source], name, { from: from?.position, fieldsRead }),
        (chunk) => ({ ...chunk, position: { source, position: chunk.position } })
      )
    })
  })
  return Object.assign(merged, {
    [Sequences]: (partition: string) => {
      const [source, name] = split(partition)
      return `${source}:${sequenceOf(sources[source], name)}`
    }
  })
}
