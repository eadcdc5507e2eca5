/** Records of the kinds that version 0.1 stored as JSON or in its own encoding, as the columns-v1 fixtures hold them. */
import { BigDecimal, DateTime, Duration, Option, Schema } from "effect"

export class Point extends Schema.Class<Point>("Point")({ x: Schema.Int }) {}

export const Kinds = Schema.Struct({
  id: Schema.Int,
  at: Schema.DateTimeUtc,
  zoned: Schema.DateTimeZoned,
  wait: Schema.Duration,
  price: Schema.NullOr(Schema.BigDecimal),
  raw: Schema.Uint8Array,
  maybe: Schema.Option(Schema.String),
  pair: Schema.Tuple([Schema.String, Schema.Date]),
  point: Point,
  either: Schema.Union([Schema.Int, Schema.String, Schema.Null]),
  side: Schema.optionalKey(Schema.Literals(["buy", "sell"])),
  counts: Schema.Record(Schema.String, Schema.Int),
  nested: Schema.Array(Schema.Struct({ tags: Schema.ReadonlySet(Schema.String), n: Schema.Option(Schema.Int) })),
  event: Schema.TaggedUnion({ Buy: { sku: Schema.String }, Leave: {} }),
  anything: Schema.Unknown
})

export const kinds = Array.from({ length: 4 }, (_, id): typeof Kinds.Type => ({
  id,
  at: DateTime.makeUnsafe(id * 1001),
  zoned: DateTime.makeZonedUnsafe(id, { timeZone: "Asia/Tokyo" }),
  wait: [Duration.millis(5), Duration.nanos(7n), Duration.infinity][id % 3],
  price: id === 1 ? null : BigDecimal.make(BigInt(101 + id), 2),
  raw: Uint8Array.of(id, 255),
  maybe: id % 2 === 0 ? Option.none() : Option.some("x"),
  pair: ["p", new Date(id)],
  point: new Point({ x: id }),
  either: [1, "1", null][id % 3],
  ...id > 0 && { side: "buy" },
  counts: { a: id },
  nested: [{ tags: new Set(["t"]), n: id % 2 === 0 ? Option.some(id) : Option.none() }],
  event: id % 2 === 0 ? { _tag: "Buy", sku: "s" } : { _tag: "Leave" },
  anything: [{ a: [1] }, "text", null, 2.5][id]
}))

export const Event = Schema.TaggedUnion({ A: { v: Schema.Int, at: Schema.Date }, B: { v: Schema.String } })

export const events = Array.from(
  { length: 4 },
  (_, v): typeof Event.Type => v % 2 === 0 ? { _tag: "A", v, at: new Date(v) } : { _tag: "B", v: String(v) }
)
