import { Effect, Schema } from "effect"
import { Collection, Loop, Source, Stream } from "effect-dataflow"
import * as Files from "effect-dataflow/node/Files"
import { expect, it } from "vitest"

class User extends Schema.Class<User>("User")({ id: Schema.Int }) {}

const of = (schema: Schema.Top, ...records: Array<unknown>) =>
  Stream.fromIterable(records, { schema: schema as Schema.Schema<unknown> })
const source = (schema: Schema.Top) => Source.fromIterable([], { schema: schema as Schema.Schema<unknown> })
const field = (id: Schema.Top) => Schema.Struct({ id })
const failure = (stream: Stream.Stream<unknown, Error>) => Effect.runPromise(Effect.flip(Stream.runDrain(stream)))

it.each<[Schema.Top, Schema.Top, string]>([
  [User, field(Schema.Int), "expected a User, got a plain object"],
  [field(Schema.Int), Schema.Struct({ key: Schema.Int }), "id: the field is missing"],
  [field(field(Schema.String)), field(field(Schema.Boolean)), "id.id: expected string, got boolean"],
  [field(Schema.Literals(["a", "b"])), field(Schema.Literal("c")), `got "c"`],
  [field(Schema.NullOr(Schema.Number)), field(Schema.NullOr(Files.EpochMicros)), "id: only one of them is EpochMicros"]
])("refuses records that cannot fit the first Schema, before any comes (%#)", async (first, second, reason) => {
  const streams = [
    Stream.concat(of(first), of(second)),
    Stream.concatAll([of(first), of(first), of(second)]),
    Collection.concat(Collection.fromStream(of(first)), Collection.fromStream(of(second))),
    Stream.fromSource(Source.merge([source(first), source(second)])),
    Loop.iterate(of(first), (current, enter) => ({ next: enter(of(second)), result: current }))
  ]
  const [error, ...others] = await Promise.all(streams.map(failure))
  expect(error.message).toContain("concat: the records of input 2 do not fit the Schema of the first: ")
  for (const { message, name } of [error, ...others]) {
    expect([name, message]).toEqual(["GraphError", expect.stringContaining(reason)])
  }
})

it.each<[Schema.Top, Schema.Top, unknown]>([
  [field(Schema.Int), Schema.Struct({ id: Schema.Number, more: Schema.String }), { id: 1, more: "" }],
  [field(Schema.Int), field(Schema.NullOr(Schema.Int)), { id: 1 }],
  [field(Schema.Int), field(Schema.Literal(1)), { id: 1 }],
  [field(Schema.Int), Schema.Unknown, { id: 1 }],
  [Schema.Struct({ id: Schema.Int, more: Schema.optionalKey(Schema.Int) }), User, new User({ id: 1 })]
])("takes records that do fit (%#)", async (first, second, record) => {
  expect(await Effect.runPromise(Stream.runCollect(Stream.concat(of(first), of(second, record))))).toEqual([{ id: 1 }])
})

it("checks each record where only some can fit", async () => {
  const error = await failure(Stream.concat(of(field(Schema.Int)), of(field(Schema.Number), { id: 1.5 })))
  expect(error.message).toMatch(/concat.*id: expected an integer/)
})
