import { BigDecimal, Schema } from "effect"
import { Container, Wire } from "effect-dataflow"
import { sendableVectors } from "effect-dataflow/internal/container/index"
import { expect, it } from "vitest"

const type = sendableVectors(
  [{ select: "0", numeric: true }, { select: "1", numeric: "usually" }, { select: "2" }],
  [Schema.Number, Schema.NullOr(Schema.Int), Schema.Union([Schema.String, Schema.BigDecimal])]
)(undefined, Container.makeOptions())

const encoded = (batch: Parameters<typeof type.count>[0]) => {
  const writer = new Wire.Writer()
  type.encode!(batch, writer)
  return writer.written()
}

const batchOf = (rows: ReadonlyArray<ReadonlyArray<unknown>>) => {
  const builder = type.builder!()
  for (const row of rows) builder.push(row)
  return builder.finish()!
}

it.each([false, true])("splits vectors and carries each part as it is, with absent keys: %s", (hasAbsent) => {
  const rows = Array.from({ length: 50 }, (_, i) => [
    [-0, NaN, i / 3][i % 3],
    hasAbsent && i % 7 === 0 ? null : i,
    i % 2 === 0 ? `\ud800é${i}`.repeat(i) : BigDecimal.make(BigInt(10 * i), 2)
  ])
  const parts = type.partition!(batchOf(rows), Uint16Array.from(rows, (_, i) => i % 5 === 0 ? 2 : 0), 3)
  expect(parts.map((part) => part && type.read!(type.decode!(new Wire.Reader(encoded(part))))))
    .toStrictEqual([rows.filter((_, i) => i % 5 !== 0), undefined, rows.filter((_, i) => i % 5 === 0)])
})

it("refuses vectors that are cut short", () => {
  const bytes = encoded(batchOf([[1, 2, "three"], [4, null, "six"]]))
  for (let length = 0; length < bytes.length; length++) {
    expect(() => type.decode!(new Wire.Reader(bytes.subarray(0, length))))
      .toThrow(expect.objectContaining({ _tag: "DecodeError" }))
  }
})
