/** A function and the Schema of its results. The compiler checks this file, and the expected errors in it. */
import { Effect, Schema } from "effect"
import { Stream } from "effect-dataflow"
import { expect, expectTypeOf, it } from "vitest"

const numbers = Stream.fromIterable([1, 2], { schema: Schema.Int })
const Pair = Schema.Struct({ a: Schema.Int, b: Schema.String })
const Nested = Schema.Struct({ pairs: Schema.Array(Pair) })
const run = <A>(stream: Stream.Stream<A>) => Effect.runPromise(Stream.runCollect(stream))

it("refuses results that lack a field, when compiled and when run", async () => {
  const wrong: ReadonlyArray<Stream.Stream<unknown>> = [
    // @ts-expect-error: there is no `b`.
    numbers.pipe(Stream.map((a) => ({ a }), { schema: Pair })),
    // @ts-expect-error: there is no `b`.
    Stream.map(numbers, (a) => ({ pairs: [{ a }] }), { schema: Nested }),
    // @ts-expect-error: there is no `b`.
    Stream.flatMap(numbers, (a) => [{ a }], { schema: Pair }),
    // @ts-expect-error: there is no `b`.
    Stream.mapEffect(numbers, (a) => Effect.succeed({ a }), { schema: Pair }),
    // @ts-expect-error: there is no `b`.
    Stream.flatMapEffect(numbers, (a) => Effect.succeed([{ a }]), { schema: Pair }),
    // @ts-expect-error: there is no `b`.
    Stream.tryMap(numbers, (a) => ({ a }), { schema: Pair }).successes
  ]
  for (const stream of wrong) await expect(run(stream)).rejects.toThrow("b: the field is missing")
})

it("accepts results whose type is wider than the Schema's", async () => {
  interface Base {
    readonly a: number
  }
  const pair = (a: number) => ({ a, b: "x" })
  const Kind = Schema.Struct({ a: Schema.Int.pipe(Schema.brand("Id")), b: Schema.Literals(["x", "y"]) })
  const right: ReadonlyArray<Stream.Stream<unknown>> = [
    Stream.map(numbers, pair, { schema: Kind }),
    Stream.map(numbers, pair, { schema: Pair.pipe(Schema.brand("Pair")) }),
    Stream.map(numbers, pair, { schema: Schema.Struct({ ...Pair.fields, c: Schema.optional(Schema.Int) }) }),
    Stream.map(numbers, (a) => ({ ...pair(a), extra: 1 }), { schema: Pair }),
    Stream.map(numbers, (a) => a > 0 ? pair(a) : null, { schema: Pair }),
    Stream.map(numbers, (a): { a: number; b?: string } => pair(a), { schema: Pair }),
    Stream.map(numbers, (a): Base => pair(a), { schema: Pair }),
    Stream.map(numbers, (a): unknown => pair(a), { schema: Pair }),
    Stream.map(numbers, (a): object => pair(a), { schema: Pair }),
    Stream.map(numbers, (a): Record<string, unknown> => pair(a), { schema: Pair }),
    Stream.map(numbers, (a) => JSON.parse(JSON.stringify(pair(a))), { schema: Pair }),
    Stream.map<number, never, never, number, typeof Pair.Type>(numbers, pair, { schema: Pair })
  ]
  for (const stream of right) expect(await run(stream)).toStrictEqual([pair(1), pair(2)])
})

it("accepts generic functions, and keeps the type of the records", async () => {
  const mapped = <B>(f: (n: number) => B, schema: Schema.Schema<B>) => numbers.pipe(Stream.map(f, { schema }))
  const keyed = <K>(f: (n: number) => K, key: Schema.Schema<K>) =>
    Stream.map(numbers, (n) => ({ key: f(n), n }), { schema: Schema.Struct({ key, n: Schema.Int }) })
  const passed = <B>(f: (n: number) => B, options?: Stream.MapOptions<B>) => Stream.map(numbers, f, options)
  const ofSchema = <S extends Schema.Schema<unknown>>(schema: S, f: (n: number) => S["Type"]) =>
    Stream.map(numbers, f, { schema })
  expectTypeOf(mapped(String, Schema.String)).toEqualTypeOf<Stream.Stream<string>>()
  expect(await run(keyed(String, Schema.String))).toEqual([{ key: "1", n: 1 }, { key: "2", n: 2 }])
  expect([await run(passed(String)), await run(ofSchema(Schema.String, String))]).toEqual([["1", "2"], ["1", "2"]])
})
