import { BigDecimal, Chunk, DateTime, Option, Schema } from "effect"
import { Key, Value } from "effect-dataflow"
import { keysMeet } from "effect-dataflow/internal/value/meet"
import { expect, it } from "vitest"

const { Array: List, Int, NullOr, Struct, Tuple, Union } = Schema
const [date, utc] = [(millis: number) => new Date(millis), (millis: number) => DateTime.makeUnsafe(millis)]
const tokyo = (millis: number) => DateTime.makeZonedUnsafe(millis, { timeZone: "Asia/Tokyo" })
class Visit extends Schema.Class<Visit>("Visit")({ id: Schema.Option(Int), at: Schema.DateTimeUtc }) {}

type Side = readonly [Schema.Top, ...Array<unknown>]

it.each<[Side, Side]>([
  [[NullOr(Schema.DateTimeUtc), utc(1), utc(2)], [Schema.DateTimeUtc, utc(1), utc(2)]],
  [[Schema.Option(Int), Option.some(1), Option.some(2)], [Int, 1, 2]],
  [[Schema.Option(Int), Option.none(), Option.some(2)], [NullOr(Schema.Number), null, 2]],
  [
    [Schema.Option(Schema.Date), Option.none(), Option.some(date(2))],
    [Schema.Option(Schema.DateTimeUtc), Option.none(), Option.some(utc(2))]
  ],
  [[Int, 1, 2], [Schema.Number, 1, 2]],
  [[Schema.Date, date(1), date(2)], [Schema.DateTimeUtc, utc(1), utc(2)]],
  [[Schema.DateTimeZoned, tokyo(1), tokyo(2)], [Schema.DateTimeUtc, utc(1), utc(2)]],
  [[Schema.Literals(["a", "b"]), "a", "b"], [Schema.String, "a", "b"]],
  [
    [Visit, new Visit({ id: Option.some(1), at: utc(1) }), new Visit({ id: Option.some(1), at: utc(2) })],
    [Struct({ at: Schema.Date, id: Schema.Number }), { id: 1, at: date(1) }, { id: 1, at: date(2) }]
  ],
  [
    [NullOr(Tuple([Int, Schema.Date])), [1, date(1)], [2, date(1)]],
    [Tuple([Schema.Option(Int), Schema.DateTimeZoned]), [Option.some(1), tokyo(1)], [Option.some(2), tokyo(1)]]
  ],
  [[Schema.Chunk(Schema.DateTimeUtc), Chunk.of(utc(1)), Chunk.empty()], [List(Schema.Date), [date(1)], []]],
  [[Union([Schema.String, Schema.DateTimeUtc]), "a", utc(1)], [Union([Schema.Date, Int, Schema.String]), "a", date(1)]],
  [[Value.Data, 1, null], [Schema.Option(Int), Option.some(1), Option.none()]],
  [
    [Struct({ a: Int, b: Schema.optionalKey(Int) }), { a: 1 }, { a: 2 }],
    [Struct({ a: Schema.Number }), { a: 1 }, { a: 2 }]
  ],
  [
    [NullOr(Schema.BigDecimal), BigDecimal.make(10n, 1), BigDecimal.make(2n, 0)],
    [Schema.BigDecimal, BigDecimal.make(1n, 0), BigDecimal.make(200n, 2)]
  ]
])("lets keys of two types meet by value (%#)", (first, second) => {
  for (const [[left, ...lefts], [right, ...rights]] of [[first, second], [second, first]]) {
    const meeting = keysMeet(left, right)
    if ("reason" in meeting) throw new Error(meeting.reason)
    const keys = [
      ...lefts.map((key) => (meeting.left ?? itself)(key)),
      ...rights.map((key) => (meeting.right ?? itself)(key))
    ]
    const index = Key.index(meeting.schema)
    expect(keys.map((key) => index.intern(key))).toEqual([0, 1, 0, 1])
    expect(keys.every(Schema.is(meeting.schema))).toBe(true)
  }
})

const itself = (key: unknown) => key

it.each<[Schema.Top, Schema.Top, string]>([
  [Int, Schema.String, "number on the left, string on the right"],
  [NullOr(Int), Schema.Option(Schema.BigInt), "number on the left, bigint on the right"],
  [Schema.BigDecimal, Schema.Number, "BigDecimal on the left, number on the right"],
  [Schema.Duration, Schema.Date, "Duration on the left, Date on the right"],
  [Schema.String, Schema.URL, "string on the left, Opaque<URL as string> on the right"],
  [Tuple([Int, Int]), Tuple([Int, Schema.DateTimeUtc]), "number on the left, DateTimeUtc on the right"],
  [Struct({ a: Int }), Struct({ b: Int }), "{ a: integer } on the left, { b: integer } on the right"],
  [List(Int), List(Schema.String), "Array<integer> on the left, Array<string> on the right"],
  [Value.Data, Schema.BigDecimal, "Key.make"]
])("says why keys cannot meet (%#)", (left, right, reason) => {
  expect(keysMeet(left, right)).toEqual({ reason: expect.stringContaining(reason) })
  expect(keysMeet(right, left)).toHaveProperty("reason")
})
