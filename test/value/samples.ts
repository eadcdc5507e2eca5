/** The values in test/fixtures/kinds-v1.json, which the release wrote, and in kinds-v2.json. Never change one. */
import { BigDecimal, Chunk, DateTime, Duration, HashMap, HashSet, Option, Result, Schema } from "effect"

const { Array: List, Int, NullOr, String: Text, Struct, Union } = Schema

export class Cat extends Schema.Class<Cat>("Cat")({ name: Text, lives: Int }) {}
export class Dog extends Schema.Class<Dog>("Dog")({ name: Text, lives: Int }) {}
class Lion extends Cat.extend<Lion>("Lion")({ pride: Schema.Option(Text) }) {}
class Odd extends Schema.Class<Odd>("an odd, <name>")({ "a b": Schema.optional(Schema.Date) }) {}

export const Tree: Schema.Top = Struct({ size: Int, kids: List(Schema.suspend(() => Tree)) })
const Sum: Schema.Top = Union([
  Schema.TaggedStruct("Leaf", { amount: Schema.BigDecimal }),
  Schema.TaggedStruct("Add", { left: Schema.suspend(() => Sum), right: NullOr(Schema.suspend(() => Sum)) })
])
const generic = (item: Schema.Top): Schema.Top => Struct({ item, next: NullOr(Schema.suspend(() => generic(item))) })
export const leaf = (amount: bigint) => ({ _tag: "Leaf", amount: BigDecimal.make(amount, 0) })
export const nest = <A>(depth: number, last: A, wrap: (inner: A) => A): A =>
  depth === 0 ? last : wrap(nest(depth - 1, last, wrap))

const [tom, rex] = [new Cat({ name: "Tom", lives: 9 }), new Dog({ name: "Rex", lives: 1 })]

export const samples = {
  flat: [Struct({ id: Int, name: Text, kind: Schema.Literals(["a", 2]), note: Schema.optionalKey(Text) }), {
    id: 1,
    name: "x",
    kind: 2
  }],
  bytes: [Schema.Uint8Array, new Uint8Array([0, 255])],
  times: [Schema.Tuple([Schema.Date, NullOr(Schema.DateTimeUtc), Schema.DateTimeZoned]), [
    new Date(5),
    DateTime.makeUnsafe(-1),
    DateTime.makeZonedUnsafe(7, { timeZone: "Asia/Tokyo" })
  ]],
  durations: [List(Schema.Duration), [Duration.seconds(1), Duration.nanos(1_000_000_000n), Duration.negativeInfinity]],
  decimals: [List(Schema.BigDecimal), [BigDecimal.make(-1005n, 1), BigDecimal.make(10n ** 30n + 1n, 18)]],
  options: [List(Schema.Option(NullOr(Schema.BigInt))), [Option.none(), Option.some(null), Option.some(2n)]],
  cat: [Struct({ pet: Cat }), { pet: tom }],
  pets: [List(Union([Schema.Null, Union([Dog, Cat]), Lion])), [
    tom,
    rex,
    null,
    new Lion({ name: "Leo", lives: 2, pride: Option.some("p") })
  ]],
  odd: [Odd, new Odd({ "a b": undefined })],
  tagged: [List(Schema.TaggedUnion({ Buy: { sku: Text }, Sell: { at: Schema.DateTimeUtc } })), [
    { _tag: "Buy", sku: "s" },
    { _tag: "Sell", at: DateTime.makeUnsafe(1) }
  ]],
  untagged: [List(Union([Struct({ a: Int }), Struct({ a: Int, b: Int }), List(Int), List(Text)])), [
    { a: 1 },
    { a: 1, b: 2 },
    ["x"]
  ]],
  variadic: [Schema.TupleWithRest(Schema.Tuple([Cat]), [Int, Text]), [tom, 1, 2, "end"]],
  record: [Schema.Record(Text, Schema.Option(Cat)), { a: Option.some(tom), b: Option.none() }],
  open: [Schema.StructWithRest(Struct({ n: Int }), [Schema.Record(Text, Schema.Number)]), { n: 1, x: 0.5 }],
  collections: [
    Struct({
      map: Schema.ReadonlyMap(Text, Cat),
      set: Schema.ReadonlySet(Int),
      hashMap: Schema.HashMap(Text, Int),
      hashSet: Schema.HashSet(Text),
      chunk: Schema.Chunk(Dog)
    }),
    {
      map: new Map([["t", tom]]),
      set: new Set([2, 1]),
      hashMap: HashMap.make(["k", 1]),
      hashSet: HashSet.make("h"),
      chunk: Chunk.of(rex)
    }
  ],
  opaque: [Struct({ url: Schema.URL, symbol: Schema.Symbol, result: Schema.Result(Cat, Text), any: Schema.Unknown }), {
    url: new URL("http://a.test/"),
    symbol: Symbol.for("s"),
    result: Result.succeed(tom),
    any: { x: [1n] }
  }],
  tree: [Tree, nest<unknown>(6, { size: 0, kids: [] }, (kid) => ({ size: 1, kids: [kid] }))],
  sum: [
    Schema.Option(Sum),
    Option.some(nest<unknown>(6, leaf(1n), (left) => ({ _tag: "Add", left, right: leaf(2n) })))
  ],
  generic: [generic(Int), nest<unknown>(20, null, (next) => ({ item: 1, next }))]
} satisfies Record<string, readonly [Schema.Top, unknown]>
