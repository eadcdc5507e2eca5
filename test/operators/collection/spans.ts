/** The program of test/fixtures/collections-v1/spans.bin, which version 1 took after three records. It must not change. */
import { Duration, Effect, Schema, Stream as EffectStream } from "effect"
import { Aggregate, Collection, Source, Stream } from "effect-dataflow"

const Row = Schema.Struct({ at: Schema.Int, span: Schema.Duration })
const [second, sameSecond] = [Duration.seconds(1), Duration.nanos(1_000_000_000n)]
const rows = [second, sameSecond, Duration.zero, Duration.zero].map((span, at) => ({ at: 10 * at, span }))

/** Version 1 kept the two forms of one second apart, and had sent a row for each. No more of them come afterwards. */
export const spans = (recording: boolean) => {
  const source = Source.make({
    name: "rows",
    schema: Row,
    position: Schema.Int,
    partitions: Effect.succeed(["only"]),
    read: (_, { from = 0 }: { readonly from: number | undefined }) =>
      EffectStream.range(from, rows.length - 1, 1).pipe(
        EffectStream.tap((i) => recording && i === 3 ? Effect.never : Effect.void),
        EffectStream.map((i) => ({ records: [rows[i]], position: i + 1 }))
      )
  })
  const all = Collection.fromStream(Stream.delay(Stream.fromSource(source, { eventTime: "at" }), ({ at }) => at))
  const lines = <A>(collection: Collection.Collection<A, unknown>, print: (record: A) => string) =>
    Collection.map(collection, print, { schema: Schema.String })
  const counts = Collection.count(Collection.map(all, ({ span }) => span, { schema: Schema.Duration }))
  const latest = Collection.aggregate(all, { key: "span", aggregate: { at: Aggregate.max("at") } })
  return Collection.concat(
    lines(counts, ([span, count]) => `${count} of ${Duration.toMillis(span)}`),
    lines(latest, ({ at, span }) => `${Duration.toMillis(span)} at ${at}`)
  )
}
