import { BigDecimal, DateTime, Duration, Schema } from "effect"
import { DataflowError, Key, Value, Wire } from "effect-dataflow"
import { codecOf } from "effect-dataflow/internal/value/codec"
import { exactOrderOf } from "effect-dataflow/internal/value/order"
import { shapeOf } from "effect-dataflow/internal/value/shape"
import { describe, expect, it } from "vitest"
import { random } from "../support/random.ts"
import { exactly, generateSchema } from "../support/schemas.ts"

const cases = Array.from({ length: Number(process.env.SEEDS ?? 300) }, (_, seed) => {
  const { order, schema, value } = generateSchema(random(seed), { depth: seed % 4 })
  return { seed, schema, oracle: order, values: Array.from({ length: 7 }, value) }
})

const encode = (schema: Schema.Schema<unknown>, value: unknown) => {
  const writer = new Wire.Writer()
  codecOf(schema).write(writer, value)
  return writer.written()
}
const decode = (schema: Schema.Schema<unknown>, bytes: Uint8Array) => codecOf(schema).read(new Wire.Reader(bytes))

describe("Schemas of every kind", () => {
  it("compare as Effect does, in a total order, and hash equal values alike", () => {
    for (const { oracle, schema, seed, values } of cases) {
      const [hash, equals, order] = [Value.hash(schema), Value.equivalence(schema), Value.order(schema)]
      const same = Schema.toEquivalence(schema)
      const copies = values.slice(0, 2).map((value) => decode(schema, encode(schema, value)))
      const sorted = [...values, ...copies].sort(order)
      const faults = sorted.flatMap((a, i) =>
        sorted.flatMap((b, j) =>
          equals(a, b) === same(a, b) && (!same(a, b) || hash(a) === hash(b))
            && order(a, b) === (same(a, b) ? 0 : Math.sign(i - j)) && order(a, b) === (oracle ?? order)(a, b)
            ? []
            : [[exactly(a), exactly(b)]]
        )
      )
      expect(faults, `seed ${seed}`).toEqual([])
    }
  })

  it("come back from the wire as they went in, and give a DecodeError for damaged bytes", () => {
    const { below } = random(0)
    for (const { schema, seed, values } of cases) {
      const encoded = values.map((value) => encode(schema, value))
      expect(encoded.map((bytes) => exactly(decode(schema, bytes))), `seed ${seed}`)
        .toEqual(values.map((value) => exactly(value)))
      for (const bytes of encoded) {
        try {
          bytes[below(bytes.length)] = below(256)
          decode(schema, bytes)
        } catch (error) {
          expect(error, `seed ${seed}`).toBeInstanceOf(DataflowError.DecodeError)
        }
      }
    }
  })

  it("are reported as the same keys, and chosen as the same least value, in any order of arrival", () => {
    for (const { schema, seed, values } of cases) {
      const exact = exactOrderOf(shapeOf(schema))
      const [forwards, backwards] = [values, values.toReversed()].map((arrivals) => {
        const index = Key.index(schema)
        const ids = arrivals.map((value) => index.intern(value))
        const least = arrivals.reduce((a, b) => exact(a, b) <= 0 ? a : b)
        return [exactly(least).replaceAll("-0", "number 0"), ...ids.map((id) => exactly(index.keyAt(id))).sort()]
      })
      expect(backwards, `seed ${seed}`).toEqual(forwards)
    }
  })
})

it("hashes times, decimals and whole milliseconds as their JSON forms, as every version has", () => {
  const { below } = random(1)
  const hashes = Array.from({ length: 2000 }, (_, i) => {
    const millis = (below(2 ** 31) - 2 ** 30) * 10 ** (i % 7) + below(1000)
    const decimal = BigDecimal.make(
      BigInt(below(2001) - 1000) * 10n ** BigInt(below(i % 2 === 0 ? 20 : 7)),
      below(50) - 20
    )
    return [
      Value.hash(Schema.DateTimeUtc)(DateTime.makeUnsafe(millis)) - Value.hash()(new Date(millis).toISOString()),
      Value.hash(Schema.BigDecimal)(decimal) - Value.hash()(BigDecimal.format(decimal)),
      Value.hash(Schema.Duration)(Duration.millis(millis)) - Value.hash()({ _tag: "Millis", value: millis })
    ]
  })
  expect(new Set(hashes.flat())).toEqual(new Set([0]))
})
