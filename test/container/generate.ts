/** Generated Schemas, each with a generator of its values. */
import { Option, Schema } from "effect"
import * as Arrow from "effect-dataflow/Arrow"
import * as Container from "effect-dataflow/Container"
import type { Random } from "../support/random.ts"

export interface Generated {
  readonly schema: Schema.Codec<unknown>
  readonly value: () => unknown
}

export const kinds: ReadonlyArray<Container.Factory> = [Container.array, Container.columnar, Arrow.arrow]

export const names = ["a", "b", "__proto__", "constructor", "q\"u'o`te", "${x}\\", "", "0", "new\nline\u2028", "length"]

class Point extends Schema.Class<Point>("Point")({ x: Schema.Int }) {}

const manyLiterals = Array.from({ length: 300 }, (_, i) => `l${i}`)

const of = (schema: Schema.Top, value: () => unknown): Generated => ({ schema: schema as Schema.Codec<unknown>, value })

const leaves = ({ below, pick }: Random): ReadonlyArray<Generated> => [
  of(Schema.Number, () => pick([0, -0, NaN, 1.5, -Infinity, 2 ** 60, below(9)])),
  of(Schema.Int, () => pick([0, -0, -1, 2 ** 53 - 1, 2 ** 31, below(9)])),
  of(Schema.String, () => pick(["", "a", "\ud800", "\udc00", "é😀", "\ufeffx", "a rather longer string than most"])),
  of(Schema.String, () => `s${below(1000)}`),
  of(Schema.Boolean, () => below(2) === 0),
  of(Schema.BigInt, () => below(20) === 0 ? -(2n ** 200n) : pick([0n, -1n, 2n ** 63n - 1n])),
  of(Schema.Date, () => new Date(pick([0, -1, 8.64e15, below(1e9)]))),
  of(Schema.Null, () => null),
  of(Schema.Literals(["x", 1, true, 2n]), () => pick(["x", 1, true, 2n])),
  of(Schema.Literals(manyLiterals), () => pick(manyLiterals)),
  of(Schema.Option(Schema.Int), () => below(2) === 0 ? Option.none() : Option.some(below(9))),
  of(Schema.Record(Schema.String, Schema.Int), () => ({ [pick(names)]: below(9) })),
  of(Point, () => new Point({ x: below(9) }))
]

export const struct = (random: Random, depth: number, tag?: string): Generated => {
  const fields = [...new Set(random.list(4, () => random.pick(names)))]
    .map((name) => ({ name, optional: random.below(4) === 0, ...generate(random, depth - 1) }))
  if (tag !== undefined) fields.push({ name: "_tag", optional: false, ...of(Schema.Literal(tag), () => tag) })
  return of(
    Schema.Struct(
      Object.fromEntries(fields.map((f) => [f.name, f.optional ? Schema.optionalKey(f.schema) : f.schema]))
    ),
    () => Object.fromEntries(fields.filter((f) => !f.optional || random.below(2) === 0).map((f) => [f.name, f.value()]))
  )
}

export const generate = (random: Random, depth: number): Generated => {
  const union = (members: ReadonlyArray<Generated>) =>
    of(Schema.Union(members.map((member) => member.schema)), () => random.pick(members).value())
  const inner = () => generate(random, depth - 1)
  switch (depth <= 0 ? -1 : random.below(8)) {
    case 0:
    case 1:
      return struct(random, depth)
    case 2: {
      const elements = random.list(3, inner)
      return of(Schema.Tuple(elements.map((element) => element.schema)), () => elements.map(({ value }) => value()))
    }
    case 3: {
      const item = inner()
      return of(Schema.Array(item.schema), () => random.list(3, item.value))
    }
    case 4:
      return union([inner(), random.pick([of(Schema.Null, () => null), of(Schema.Undefined, () => undefined)])])
    case 5:
      return union([struct(random, depth, "A"), struct(random, depth, "B"), random.pick(leaves(random).slice(0, 8))])
    default:
      return random.pick(leaves(random))
  }
}

export const build = <A, C>(container: Container.Buildable<A, C>, records: ReadonlyArray<A>): Array<C> => {
  const builder = container.builder()
  for (const record of records) builder.push(record)
  return finish(builder)
}

export const finish = <C>(builder: Container.Builder<never, C>): Array<C> => {
  const batches: Array<C> = []
  for (let batch = builder.finish(); batch !== undefined; batch = builder.finish()) batches.push(batch)
  return batches
}
