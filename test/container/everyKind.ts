/** Records with a field of every kind. Stored fixtures hold them, so they must not change. */
import { BigDecimal, Chunk, DateTime, Duration, HashMap, Option, Schema } from "effect"

export class Point extends Schema.Class<Point>("Point")({ x: Schema.Int, label: Schema.optional(Schema.String) }) {}

export const Event = Schema.TaggedUnion({ Buy: { sku: Schema.String, at: Schema.DateTimeUtc }, Leave: {} })

interface Tree {
  readonly children: ReadonlyArray<Tree>
}
const Tree: Schema.Codec<Tree> = Schema.Struct({ children: Schema.Array(Schema.suspend(() => Tree)) })

export const EveryKind = Schema.Struct({
  utc: Schema.DateTimeUtc,
  zoned: Schema.DateTimeZoned,
  span: Schema.Duration,
  money: Schema.NullOr(Schema.BigDecimal),
  maybe: Schema.Option(Schema.NullishOr(Schema.Int)),
  point: Point,
  event: Schema.optionalKey(Event),
  either: Schema.Union([Schema.Int, Schema.String, Schema.Null]),
  map: Schema.ReadonlyMap(Schema.String, Schema.Date),
  set: Schema.ReadonlySet(Schema.Int),
  hashMap: Schema.HashMap(Schema.Int, Schema.Boolean),
  chunk: Schema.Chunk(Schema.BigInt),
  record: Schema.Record(Schema.String, Schema.Number),
  bytes: Schema.Uint8Array,
  url: Schema.UndefinedOr(Schema.URL),
  tree: Tree,
  data: Schema.Unknown
})

export const everyKind = Array.from({ length: 6 }, (_, i): typeof EveryKind.Type => ({
  utc: DateTime.makeUnsafe(i * 1e11 - 1),
  zoned: DateTime.makeZonedUnsafe(i, { timeZone: i % 2 === 0 ? "Asia/Tokyo" : -9_000_000 }),
  span: [Duration.zero, Duration.seconds(1), Duration.nanos(5n), Duration.nanos(2n ** 70n), Duration.infinity][i % 5],
  money: i % 3 === 0 ? null : BigDecimal.make(-(7n ** BigInt(9 * i)), i),
  maybe: i % 4 === 0 ? Option.none() : Option.some([null, undefined, i][i % 3]),
  point: new Point(i % 2 === 0 ? { x: i } : { x: i, label: i > 1 ? "p" : undefined }),
  ...i > 0 && { event: i % 2 === 0 ? { _tag: "Leave" } : { _tag: "Buy", sku: `s${i}`, at: DateTime.makeUnsafe(i) } },
  either: [i, "é", null][i % 3],
  map: new Map(i === 0 ? [] : [["a", new Date(i)]]),
  set: new Set([i, 9]),
  hashMap: HashMap.make([i, true]),
  chunk: Chunk.fromArrayUnsafe([BigInt(i), 2n ** 64n]),
  record: Object.fromEntries(i % 2 === 0 ? [] : [["k", i / 2]]),
  bytes: new Uint8Array(i).fill(255),
  url: i % 2 === 0 ? undefined : new URL(`https://example.com/${i}`),
  tree: { children: i < 2 ? [] : [{ children: [] }] },
  data: [null, { a: [i] }, undefined][i % 3]
}))
