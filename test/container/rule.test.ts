/** A record is what its Schema describes: in every container, on any workers, and however it enters a stream. */
import { BigDecimal, Duration, Effect, Option, Result, Schema } from "effect"
import { Aggregate, Container, Source, Stream, Worker } from "effect-dataflow"
import * as Arrow from "effect-dataflow/Arrow"
import * as Testing from "effect-dataflow/Testing"
import { expect, it } from "vitest"
import { exactly } from "../support/schemas.ts"
import { boxed } from "./shapes.ts"

class Animal extends Schema.Class<Animal>("Animal")({ name: Schema.String }) {}
class Dog extends Animal.extend<Dog>("Dog")({ tricks: Schema.Int }) {}
const [dog, animal] = [new Dog({ name: "Rex", tricks: 2 }), new Animal({ name: "Rex" })]

/** Not made by `Container.make`, and its builder checks nothing. */
const bare: Container.Factory = <A>(schema: Schema.Schema<A>, options: Container.Options) => ({
  ...Container.array(schema, options),
  name: "bare",
  builder: () => Container.array<A>(undefined, options).builder()
})

const layers = [
  Container.layerArray,
  Container.layerColumnar,
  Arrow.layer,
  Container.layer("boxed", boxed),
  Container.layer("bare", bare)
]

/** What comes out under each Layer: on one fiber, and on three workers that send each other bytes. */
const everywhere = <A, E>(stream: Stream.Stream<A, E>) =>
  Effect.runPromise(Effect.forEach(layers, (layer) => {
    const run = Effect.provide(Stream.runCollect(stream), layer).pipe(
      Effect.match({ onSuccess: (records) => exactly(records), onFailure: (error) => String(error) })
    )
    return Effect.all([Effect.provide(run, Worker.layerFibers(1)), Testing.simulate(run, { seed: 1, workers: 3 })])
  })).then((results) => results.flat())

const expectEverywhere = async <A, E>(stream: Stream.Stream<A, E>, expected: ReadonlyArray<unknown>) =>
  expect(new Set(await everywhere(stream))).toEqual(new Set([exactly(expected)]))

const Tree: Schema.Codec<unknown> = Schema.Struct({ pet: Animal, rest: Schema.Array(Schema.suspend(() => Tree)) })
const kept = { price: BigDecimal.make(110n, 2), wait: Duration.nanos(1_000_000_000n), zero: -0 }

const cases: ReadonlyArray<readonly [string, Schema.Top, given: unknown, expected: unknown]> = [
  ["a subclass becomes its base", Animal, dog, animal],
  ["a subclass that a union names stays", Schema.Union([Animal, Dog]), dog, dog],
  ["an instance becomes a plain struct", Schema.Struct({ name: Schema.String }), dog, { name: "Rex" }],
  ["a Buffer becomes bytes", Schema.Uint8Array, Buffer.from([1]), Uint8Array.of(1)],
  [
    "scale, unit and sign stay",
    Schema.Struct({ price: Schema.BigDecimal, wait: Schema.Duration, zero: Schema.Number }),
    { ...kept, extra: 1 },
    kept
  ],
  [
    "so it is inside any other value",
    Schema.Tuple([
      Schema.Option(Animal),
      Schema.ReadonlyMap(Schema.Int, Animal),
      Schema.Result(Animal, Schema.Int),
      Tree
    ]),
    [Option.some(dog), new Map([[1, dog]]), Result.succeed(dog), { pet: animal, rest: [{ pet: dog, rest: [], x: 1 }] }],
    [Option.some(animal), new Map([[1, animal]]), Result.succeed(animal), {
      pet: animal,
      rest: [{ pet: animal, rest: [] }]
    }]
  ]
]

it.each(cases)("%s", (_, schema, given, expected) =>
  expectEverywhere(
    Stream.exchange(Stream.fromIterable([given], { schema: schema as Schema.Schema<unknown> }), () => 5),
    [expected]
  ))

const Row = Schema.Struct({ id: Schema.Int })
const one = Stream.fromIterable([1], { schema: Schema.Int })
const entrances: Record<string, (row: typeof Row.Type) => Stream.Stream<typeof Row.Type, unknown>> = {
  "a map": (row) => Stream.map(one, () => row, { schema: Row }),
  "a flatMap": (row) => Stream.flatMap(one, () => [row], { schema: Row }),
  "withSchema": (row) => Stream.withSchema(Stream.fromIterable([row]), Row),
  "a source": (row) => Stream.fromSource(Source.fromIterable([row], { schema: Row })),
  "a whole array": (row) =>
    Stream.fromBatches(({ worker }) => worker === 0 ? [{ time: 0, container: [row] }] : [], {
      schema: Row,
      container: Container.array
    }),
  "mapBatch": (row) => Stream.mapBatch(one, () => [row], { schema: Row, container: Container.array<typeof Row.Type> })
}

it.each(Object.entries(entrances))(
  "the operator fused after %s sees only what the Schema describes",
  async (_, enter) => {
    const extra = { id: 1, extra: 2 }
    await expectEverywhere(Stream.map(enter(extra), (row) => Object.keys(row).join(), { schema: Schema.String }), [
      "id"
    ])
    for (
      const outcome of await everywhere(Stream.aggregate(enter({ id: 0.5 }), { aggregate: { n: Aggregate.sum("id") } }))
    ) {
      expect(outcome).toContain("id: expected an integer")
    }
  }
)

it.each([
  [Animal, { name: "Rex" }, "expected an instance of Animal"],
  [Schema.Struct({ a: Schema.Option(Schema.BigDecimal) }), { a: Option.some(1) }, "a.value: expected BigDecimal"],
  [Schema.Record(Schema.String, Schema.Int), { k: "1" }, "k: expected an integer"],
  [Schema.Tuple([Schema.String, Schema.optionalKey(Schema.Int)]), [1], "[0]: expected a string"]
] as Array<[Schema.Schema<unknown>, unknown, string]>)("refuses a misfit (%#)", async (schema, record, reason) => {
  for (const outcome of await everywhere(Stream.fromIterable([record], { schema }))) expect(outcome).toContain(reason)
})

it("carries a value that cannot be serialized as it is, while it stays on its worker", async () => {
  const pattern = new WeakSet()
  const patterns = Stream.fromIterable([pattern], { schema: Schema.instanceOf(WeakSet) })
  const same = Stream.runCollect(Stream.map(patterns, (found) => found === pattern))
  for (const layer of layers) expect(await Effect.runPromise(Effect.provide(same, layer))).toEqual([true])
})
