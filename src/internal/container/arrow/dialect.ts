/** The mapping as tables in memory have it. A table holds the decoded side of a Schema, and nothing converts it. */
import * as BigDecimal from "effect/BigDecimal"
import * as Wire from "../../../Wire.ts"
import { codecOfShape, type Field, isNullish, isProduct, printDecimal, refuse, type Shape } from "../../value/index.ts"
import { version1Of } from "../../value/version1/index.ts"
import { BadCell, Instant, JsonText, Span, untyped } from "./cells.ts"
import { flattenedOf, productOf } from "./mapping.ts"
import { type Dialect, type Mapping, MISFIT } from "./types.ts"

const scalarOf = (cell: unknown): unknown => {
  if (cell instanceof BadCell) throw refuse(cell.reason)
  if (cell instanceof JsonText) return cell.text
  if (cell instanceof Instant) return cell.millis + cell.nanos / 1e6
  if (cell instanceof Span) return scalarOf(cell.count)
  if (typeof cell === "bigint") return Number.isSafeInteger(Number(cell)) ? Number(cell) : cell
  return BigDecimal.isBigDecimal(cell) ? numberOrDigits(cell) : cell
}

/** A decimal as plain data. It stays as its digits if the nearest number prints as another. */
export const numberOrDigits = (decimal: BigDecimal.BigDecimal): number | string => {
  const nearest = Number(printDecimal(decimal))
  return BigDecimal.equals(BigDecimal.fromNumberUnsafe(nearest), decimal) ? nearest : printDecimal(decimal)
}

/** Binary, in the encoding that crosses threads. */
const serialized = (shape: Shape): Mapping => {
  const [codec, writer] = [codecOfShape(shape), new Wire.Writer()]
  return {
    type: { kind: "Binary", nullable: false },
    toCell: (value) => {
      writer.reset()
      codec.write(writer, value)
      return writer.written().slice()
    },
    fromCell: (cell) => cell instanceof Uint8Array ? codec.read(new Wire.Reader(cell)) : MISFIT
  }
}

export const tableDialect = (decimalScale?: number): Dialect => ({
  decimalScale,
  file: false,
  serialized,
  adjust: (_, usual) => usual,
  stray: (cell) => untyped(cell, scalarOf)
})

const wasEncoded = (shape: Shape): boolean => {
  if (shape._tag !== "Union") return shape._tag === "Opaque"
  const present = shape.members.filter((member) => !isNullish(member))
  return present.length > 1 || present.some(wasEncoded)
}

/**
 * For columns with `LargeBinary` in them, in which version 0.1 encoded whatever it had no type for. A cell that is not
 * exactly one such value is another writer's bytes.
 */
export const version1Dialect: Dialect = {
  ...tableDialect(),
  adjust: (shape, usual) => {
    const former = version1Of(shape)
    if (!wasEncoded(former) && usual.type.kind !== "Binary") return usual
    const codec = codecOfShape(former)
    const fromCell = (cell: unknown): unknown => {
      if (!(cell instanceof Uint8Array)) return usual.fromCell(cell)
      try {
        const reader = new Wire.Reader(cell)
        const value = codec.read(reader)
        return reader.remaining === 0 ? value : usual.fromCell(cell)
      } catch {
        return usual.fromCell(cell)
      }
    }
    return { ...usual, fromCell }
  }
}

/** The one column of records that have no fields of their own. */
export const soleField = (shape: Shape): Field => ({ name: "value", shape, optional: false })

/** Records as a struct of their columns, if they are structs or a tagged union of them. */
export const recordMapping = (shape: Shape, dialect: Dialect): Mapping | undefined =>
  isProduct(shape) && shape.fields.length > 0
    ? productOf(shape, dialect)
    : shape._tag === "Union" && shape.discriminant !== undefined && shape.members.every(isProduct)
    ? flattenedOf(shape, dialect)
    : undefined
