/** What `rows`, `scale` and `wordcount` have in common. */
import { Effect, type Schema, Stream as EffectStream } from "effect"
import { Aggregate, Container, Stream } from "effect-dataflow"

export const BATCH = 2048

/** Records in batches, each made from its position. */
export const batchesOf = <A>(count: number, make: (index: number) => A): Array<Array<A>> =>
  Array.from(
    { length: Math.ceil(count / BATCH) },
    (_, batch) => Array.from({ length: Math.min(BATCH, count - batch * BATCH) }, (_, i) => make(batch * BATCH + i))
  )

/** The records as the container's own builder batches them. */
export const preload = <A, C>(
  kind: (schema: Schema.Schema<A>, options: Container.Options) => Container.Container<A, C>,
  schema: Schema.Schema<A>,
  count: number,
  make: (index: number) => A
): Array<C> => {
  const builder = kind(schema, Container.makeOptions()).builder()
  for (let i = 0; i < count; i++) builder.push(make(i))
  const containers: Array<C> = []
  for (let full = builder.finish(); full !== undefined; full = builder.finish()) containers.push(full)
  return containers
}

type Other = Record<string, number>

/** Half a dozen closures and record types for operators to see first, as they would have in a real program. */
export const unrelated: ReadonlyArray<{
  readonly map: (n: number) => Other
  readonly keep: (record: Other) => boolean
  readonly value: (record: Other) => number
}> = [
  { map: (n) => ({ a: n + 1 }), keep: (r) => r.a > 3, value: (r) => r.a },
  { map: (n) => ({ b: n * 2, c: n }), keep: (r) => r.b % 3 === 0, value: (r) => r.c },
  { map: (n) => ({ d: n / 2 }), keep: (r) => r.d < 9000, value: (r) => r.d * 3 },
  { map: (n) => ({ e: -n, f: 1, g: 2 }), keep: (r) => r.e !== -7, value: (r) => r.f + r.g },
  { map: (n) => ({ h: n % 7 }), keep: (r) => r.h > 0, value: (r) => r.h },
  { map: (n) => ({ i: n & 255, j: 0.5 }), keep: (r) => r.i < 200, value: (r) => r.j }
]

export const numbers = Array.from({ length: 20_000 }, (_, n) => n)

export const warmOurs = async (): Promise<void> => {
  for (const [i, { keep, map, value }] of unrelated.entries()) {
    const records = Stream.fromIterable(numbers).pipe(Stream.map(map), Stream.filter(keep))
    const aggregate = { n: Aggregate.count, total: Aggregate.sum(value) }
    const totals = i % 2 === 0
      ? Stream.aggregate(records, { aggregate })
      : Stream.aggregate(records, { key: value, aggregate })
    await Effect.runPromise(Stream.runDrain(totals))
  }
}

export const warmEffectStream = async (): Promise<void> => {
  for (const { keep, map, value } of unrelated) {
    await EffectStream.fromArray(numbers).pipe(
      EffectStream.map(map),
      EffectStream.filter(keep),
      EffectStream.runFold(() => 0, (sum, record) => sum + value(record)),
      Effect.runPromise
    )
  }
}
