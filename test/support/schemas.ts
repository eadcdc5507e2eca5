/** Seeded Schemas of every kind, nested, with values drawn from so few that equal ones turn up. */
import { BigDecimal, Chunk, DateTime, Duration, HashMap, HashSet, Option, Order, Result, Schema } from "effect"
import type { Random } from "./random.ts"

export interface Generated {
  readonly schema: Schema.Codec<unknown, unknown>
  /** A fresh value each time. */
  readonly value: () => unknown
  /** Made of Effect's own orders. Kinds for which Effect has none lack it. */
  readonly order?: Order.Order<unknown> | undefined
}

export interface Options {
  /** How many levels may nest. */
  readonly depth?: number
  readonly without?: ReadonlyArray<Kind>
  /** Leaves out what text cannot hold: lone surrogates, `-0`, `NaN`, infinite numbers, and an offset zone's seconds. */
  readonly tame?: boolean
}

const made = <A>(schema: Schema.Top, value: () => unknown, order?: Order.Order<A>): Generated =>
  ({ schema, value, order }) as Generated

const decimal = (value: bigint, scale: number) => () => BigDecimal.make(value, scale)
const zoned = (millis: number, timeZone: string | number) => () => DateTime.makeZonedUnsafe(millis, { timeZone })
const times = [0, -1, 3_600_000, 951_782_400_000, 1_735_689_599_999]

const leaves = ({ pick }: Random, tame: boolean) => {
  const among =
    <A>(schema: Schema.Top, order: Order.Order<A> | undefined, values: Array<A>, wild: Array<A> = []) => () =>
      made(schema, () => pick(tame ? values : [...values, ...wild]), order)
  const fresh = <A>(schema: Schema.Top, order: Order.Order<A> | undefined, makers: Array<() => A>) => () =>
    made(schema, () => pick(makers)(), order)
  return {
    Number: among(Schema.Number, Order.Number, [0, 1, 0.5, -1.25e-7, 2 ** 31], [-0, -Infinity]),
    Float: among(Schema.Number, undefined, [0.1, 1e300], [NaN, Infinity]),
    Int: among(Schema.Int, Order.Number, [0, -1, 9, 10, 2 ** 53 - 1]),
    Brand: among(Schema.Int.pipe(Schema.brand("Id")), Order.Number, [1, 2, 2 ** 40]),
    String: among(Schema.String, Order.String, ["a", "ab", "é😀", "a,\"b\"\n", "123456789"], ["", "a\0", "\ud800"]),
    Boolean: among(Schema.Boolean, Order.Boolean, [true, false]),
    BigInt: among(Schema.BigInt, Order.BigInt, [0n, -1n, 2n ** 63n - 1n], [2n ** 70n]),
    Literals: among(Schema.Literals(["x", "y", "z"]), Order.String, ["x", "y", "z"]),
    NumberFromString: among(Schema.NumberFromString, Order.Number, [1, 2.5]),
    Bytes: fresh(
      Schema.Uint8Array,
      undefined,
      [[1], [1, 0], [255, 254, 0]].map((bytes) => () => new Uint8Array(bytes))
    ),
    Date: fresh(Schema.Date, Order.Date, times.map((millis) => () => new Date(millis))),
    DateTimeUtc: fresh(Schema.DateTimeUtc, DateTime.Order, times.map((millis) => () => DateTime.makeUnsafe(millis))),
    DateTimeZoned: fresh(Schema.DateTimeZoned, DateTime.Order, [
      zoned(0, "Asia/Tokyo"),
      zoned(0, "America/Lima"),
      zoned(3_600_000, "America/Lima"),
      zoned(1_735_689_599_999, 19_800_000),
      ...tame ? [] : [zoned(0, -1000)]
    ]),
    Duration: fresh(Schema.Duration, Duration.Order, [
      () => Duration.seconds(1),
      () => Duration.nanos(1_000_000_000n),
      () => Duration.nanos(5n),
      () => Duration.seconds(100),
      () => Duration.millis(-3),
      () => Duration.zero,
      () => Duration.nanos(2n ** 70n + 1n),
      () => Duration.infinity,
      () => Duration.negativeInfinity
    ]),
    Decimal: fresh(Schema.BigDecimal, BigDecimal.Order, [
      decimal(9n, 0),
      decimal(10n, 0),
      decimal(1n, -1),
      decimal(10050n, 2),
      decimal(1005n, 1),
      decimal(0n, 3),
      decimal(0n, 0),
      decimal(-7n, 20),
      decimal(10n ** 30n + 1n, 18)
    ]),
    Unknown: fresh<unknown>(Schema.Unknown, undefined, [() => 1, () => "1", () => [1, null], () => ({ a: true })]),
    Opaque: fresh(Schema.URL, undefined, ["http://a.test/", "http://b.test/?q"].map((url) => () => new URL(url)))
  }
}

let classes = 0

const classOf = (fields: Schema.Struct.Fields, tag?: string) => {
  const name = `Class${classes++}`
  const Base = tag === undefined ? Schema.Class<object>(name)(fields) : Schema.TaggedClass<object>(name)(tag, fields)
  return class extends (Base as new(fields: object) => object) {
    get className() {
      return name
    }
  } as (new(fields: object) => object) & Schema.Top
}

const byFields = (fields: Record<string, Generated>): Order.Order<never> | undefined => {
  const sorted = Object.entries(fields).sort(([a], [b]) => a < b ? -1 : 1)
  if (sorted.some(([, { order }]) => order === undefined)) return undefined
  return Order.combineAll(sorted.map(([name, { order }]) => Order.mapInput(order!, (row: never) => row[name])))
}

const composites = ({ below, list, pick }: Random, part: () => Generated) => {
  const either = (schema: Schema.Top, ...makers: Array<() => unknown>) => made(schema, () => pick(makers)())
  const unary = (make: (a: Generated) => Generated) => () => make(part())
  const binary = (make: (a: Generated, b: Generated) => Generated) => () => make(part(), part())
  const entries = (a: Generated) => list(2, () => [pick(["k", "l", "m"]), a.value()] as const)
  return {
    NullOr: unary((a) => either(Schema.NullOr(a.schema), () => null, a.value, a.value)),
    Option: unary((a) =>
      made(
        Schema.Option(a.schema),
        () => below(3) === 0 ? Option.none() : Option.some(a.value()),
        a.order && Option.makeOrder(a.order)
      )
    ),
    OptionalKey: binary((a, b) =>
      either(
        Schema.Struct({ m: Schema.optionalKey(a.schema), z: b.schema }),
        () => ({ z: b.value() }),
        () => ({ m: a.value(), z: b.value() })
      )
    ),
    Struct: binary((b, a) =>
      made(Schema.Struct({ b: b.schema, a: a.schema }), () => ({ b: b.value(), a: a.value() }), byFields({ a, b }))
    ),
    Tuple: binary((a, b) =>
      made(Schema.Tuple([a.schema, b.schema]), () => [a.value(), b.value()], byFields({ 0: a, 1: b }))
    ),
    Class: binary((a, b) => {
      const Made = classOf({ a: a.schema, b: b.schema })
      return made(Made, () => new Made({ a: a.value(), b: b.value() }), byFields({ a, b }))
    }),
    TaggedUnion: binary((a, b) =>
      either(
        Schema.TaggedUnion({ A: { a: a.schema }, B: { Z: b.schema }, C: {} }),
        () => ({ _tag: "A", a: a.value() }),
        () => ({ _tag: "B", Z: b.value() }),
        () => ({ _tag: "C" })
      )
    ),
    ClassUnion: binary((a, b) => {
      const [A, B] = [classOf({ x: a.schema }, "A"), classOf({ x: b.schema }, "B")]
      return either(Schema.Union([A, B]), () => new A({ x: a.value() }), () => new B({ x: b.value() }))
    }),
    UntaggedUnion: binary((a, b) =>
      either(
        Schema.Union([Schema.Struct({ p: a.schema }), Schema.Struct({ q: b.schema }), Schema.Int]),
        () => ({ p: a.value() }),
        () => ({ q: b.value() }),
        () => below(2)
      )
    ),
    Array: unary((a) => made(Schema.Array(a.schema), () => list(2, a.value), a.order && Order.Array(a.order))),
    TupleWithRest: unary((a) =>
      either(
        Schema.TupleWithRest(Schema.Tuple([Schema.Boolean]), [a.schema]),
        () => [below(2) === 0, ...list(2, a.value)]
      )
    ),
    Record: unary((a) => either(Schema.Record(Schema.String, a.schema), () => Object.fromEntries(entries(a)))),
    Map: unary((a) => either(Schema.ReadonlyMap(Schema.String, a.schema), () => new Map(entries(a)))),
    Set: unary((a) => either(Schema.ReadonlySet(a.schema), () => new Set(list(2, a.value)))),
    HashMap: unary((a) => either(Schema.HashMap(Schema.String, a.schema), () => HashMap.fromIterable(entries(a)))),
    HashSet: () => either(Schema.HashSet(Schema.Int), () => HashSet.fromIterable(list(3, () => below(4)))),
    Chunk: unary((a) => either(Schema.Chunk(a.schema), () => Chunk.fromIterable(list(2, a.value)))),
    Result: unary((a) =>
      either(Schema.Result(a.schema, Schema.String), () => Result.succeed(a.value()), () => Result.fail("no"))
    ),
    Recursive: unary((a) => {
      const Tree: Schema.Top = Schema.Struct({ leaf: a.schema, rest: Schema.Array(Schema.suspend(() => Tree)) })
      const tree = (depth: number): unknown => ({ leaf: a.value(), rest: list(depth, () => tree(depth - 1)) })
      return made(Tree, () => tree(2))
    })
  }
}

export type Kind = keyof ReturnType<typeof leaves> | keyof ReturnType<typeof composites>

/** A Schema of any kind, and its values. */
export const generateSchema = (random: Random, options: Options = {}): Generated => {
  const { depth = 2, tame = false, without = [] } = options
  const part = () => generateSchema(random, { ...options, depth: depth - 1 })
  const kinds = depth > 0 && random.below(4) > 0 ? composites(random, part) : leaves(random, tame)
  return random.pick(Object.entries(kinds).filter(([kind]) => !without.includes(kind as Kind)))[1]()
}

/** A struct or a class of `columns` generated fields, named `c0`, `c1` and so on. */
export const generateRow = (random: Random, columns: number, options: Options = {}): Generated => {
  const parts = Array.from({ length: columns }, () => generateSchema(random, options))
  const named = <A>(get: (part: Generated) => A) => Object.fromEntries(parts.map((part, i) => [`c${i}`, get(part)]))
  const [fields, value] = [named(({ schema }) => schema), () => named(({ value }) => value())]
  if (options.without?.includes("Class") === true || random.below(3) > 0) return made(Schema.Struct(fields), value)
  const Row = classOf(fields)
  return made(Row, () => new Row(value()))
}

/**
 * Text that is the same only for values that nobody could tell apart, but for the order of fields and of the items of
 * maps and sets. With `forms: false`, a decimal's scale and a span's unit do not count.
 */
export const exactly = (value: unknown, { forms = true } = {}): string => {
  const spell = (part: unknown) => exactly(part, { forms })
  const unordered = (name: string, items: Iterable<unknown>) => `${name}(${Array.from(items, spell).sort().join()})`
  if (typeof value === "string") return JSON.stringify(value)
  if (typeof value !== "object" || value === null) {
    return Object.is(value, -0) ? "-0" : `${typeof value} ${String(value as number)}`
  }
  if (BigDecimal.isBigDecimal(value)) {
    const { scale, value: digits } = forms ? value : BigDecimal.normalize(BigDecimal.make(value.value, value.scale))
    return `decimal ${digits} at ${scale}`
  }
  if (Duration.isDuration(value)) {
    return `span ${String(forms || !Duration.isFinite(value) ? value : Duration.toNanosUnsafe(value))}`
  }
  if (DateTime.isDateTime(value)) {
    const zone = value._tag === "Utc" ? "" : value.zone._tag === "Named" ? value.zone.id : value.zone.offset
    return `${value._tag} ${value.epochMilliseconds} ${zone}`
  }
  if (Option.isOption(value)) return Option.isSome(value) ? `some(${spell(value.value)})` : "none"
  if (Result.isResult(value)) return `${value._tag}(${spell(Result.merge(value))})`
  if (value instanceof Date) return `date ${value.getTime()}`
  if (value instanceof URL) return `url ${value.href}`
  if (value instanceof Uint8Array) return `bytes ${value.join()}`
  if (value instanceof Map || value instanceof Set) return unordered(value.constructor.name, value)
  if (HashMap.isHashMap(value)) return unordered("HashMap", value)
  if (HashSet.isHashSet(value)) return unordered("HashSet", value)
  if (Chunk.isChunk(value)) return `Chunk${spell([...value])}`
  if (Array.isArray(value)) return `[${value.map(spell).join()}]`
  return unordered("className" in value ? String(value.className) : value.constructor?.name, Object.entries(value))
}
