/** Records whose keys and values are of generated kinds. Effect's own equivalences say which of them are equal. */
import { BigDecimal, Duration, Option, Schema } from "effect"
import { exactly, generateSchema } from "../support/schemas.ts"
import type { Random } from "./scenario.ts"

export interface Valued {
  readonly at: number
  /** Its place in the input. */
  readonly n: number
  readonly key: unknown
  readonly value: unknown
  readonly price: BigDecimal.BigDecimal
  readonly span: Duration.Duration
}

/** What an `Option` holds, or `null` for any absent value. */
export const present = (value: unknown): unknown =>
  Option.isOption(value) ? present(Option.getOrNull(value)) : value ?? null

export const groupBy = <A>(items: ReadonlyArray<A>, of: (item: A) => unknown): Array<Array<A>> =>
  [...new Set(items.map(of))].map((own) => items.filter((item) => of(item) === own))

/** Names a value by the first of `values` that it equals, since a key may be reported in any of its forms. */
const namer = (schema: Schema.Codec<unknown, unknown>, values: ReadonlyArray<unknown>) => {
  const same = Schema.toEquivalence(schema)
  const isValid = Schema.is(schema)
  const known = new Map(values.map((value) => [value, values.findIndex((other) => same(other, value))]))
  return (value: unknown): number =>
    known.get(value) ?? (isValid(value) ? values.findIndex((other) => same(other, value)) : -1)
}

/** Only a batch of 256 rows or more is read a column at a time, so `inBulk` gives enough for one. */
export const generateValued = (random: Random, inBulk = false) => {
  const [key, value] = [0, 0].map(() => generateSchema(random, { depth: random.pick([0, 1, 1, 2]) }))
  const schema = Schema.Struct({
    at: Schema.Int,
    n: Schema.Int,
    key: key.schema,
    value: value.schema,
    price: Schema.BigDecimal,
    span: Schema.Duration
  }) as Schema.Schema<Valued>
  const keys: Array<unknown> = []
  let at = 0
  const record = (): Valued => {
    // Nested keys would seldom meet by chance.
    keys.push(keys.length > 0 && random.below(2) === 0 ? random.pick(keys) : key.value())
    return {
      at: at += inBulk ? Number(random.below(100) === 99) : random.pick([0, 0, 1, 3]),
      n: keys.length - 1,
      key: keys.at(-1),
      value: value.value(),
      price: BigDecimal.make(BigInt(random.below(200) - 50), random.below(3)),
      span: random.pick([Duration.millis, (n: number) => Duration.nanos(BigInt(n))])(random.below(9))
    }
  }
  const records = [
    ...random.list(12, record),
    ...random.list(12, record),
    ...Array.from({ length: inBulk ? 260 : 0 }, record)
  ]
  return {
    key,
    value,
    schema,
    records,
    keyName: namer(key.schema, keys),
    valueName: namer(value.schema, records.map(({ value }) => value)),
    /** Spelled only if it is shown. */
    description: { [Symbol.for("nodejs.util.inspect.custom")]: () => records.map((one) => exactly(one)) }
  }
}

export type Input = ReturnType<typeof generateValued>
