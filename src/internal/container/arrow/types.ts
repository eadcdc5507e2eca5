/** The column types that Arrow and Parquet share, and what ties a shape to one. */
import type { Shape } from "../../value/index.ts"

/** An `Integer` has 64 bits, a `Timestamp` counts milliseconds in UTC, and `Micros` is one of microseconds. */
export type ScalarKind = "Float" | "Integer" | "Boolean" | "Text" | "Json" | "Binary" | "Timestamp" | "Micros"

export type ColumnType =
  & {
    readonly nullable: boolean
    /** What its text stands for, where that is not a string. Such a column is not shared with other text. */
    readonly spells?: "Decimal" | "BigInt" | "Bytes"
  }
  & (
    | { readonly kind: ScalarKind }
    | { readonly kind: "Decimal"; readonly scale: number }
    | { readonly kind: "List"; readonly item: ColumnType }
    | { readonly kind: "Map"; readonly key: ColumnType; readonly value: ColumnType }
    | { readonly kind: "Struct"; readonly fields: ReadonlyArray<NamedType> }
  )

export type NamedType = readonly [name: string, type: ColumnType]

export const structType = (fields: ReadonlyArray<NamedType>): ColumnType => ({
  kind: "Struct",
  fields,
  nullable: false
})

/** What `fromCell` gives for a cell of a type that its shape is not read from. */
export const MISFIT: unique symbol = Symbol("misfit")

/** How the values of one shape are stored. */
export interface Mapping {
  readonly type: ColumnType
  /** Null stands for `Option.none`, and so must not stand for anything else too. */
  readonly holdsNone?: boolean
  /**
   * What flechette's and hyparquet's writers take: a bigint for an integer, microseconds or an unscaled decimal, a number for a
   * timestamp, and pairs for a map. Throws `ValueError`.
   */
  readonly toCell: (value: unknown) => unknown
  /** The value, or `MISFIT`. A cell further inside that does not fit is left as the dialect's `stray` gives it. */
  readonly fromCell: (cell: unknown) => unknown
}

/** Where tables in memory and files differ. */
export interface Dialect {
  /** Makes decimals columns of this scale. */
  readonly decimalScale?: number | undefined
  /**
   * A file's values go on to a conversion that knows its spellings of text and of names. Its instants are cut to the
   * millisecond, even as numbers.
   */
  readonly file: boolean
  /** The dialect of a shape's parts, if it is not this one. */
  inside?(shape: Shape): Dialect | undefined
  /** For a shape that no column type describes. */
  serialized(shape: Shape): Mapping
  /** May replace the usual mapping of any shape. */
  adjust(shape: Shape, usual: Mapping): Mapping
  /** The value of a cell that does not fit, for whatever comes next to convert or to refuse. */
  stray(cell: unknown): unknown
}

/** Reads any cell: by the mapping if it fits, and otherwise as a stray. */
export const readerOf = ({ fromCell }: Mapping, dialect: Dialect) => (cell: unknown): unknown => {
  const value = fromCell(cell)
  return value === MISFIT ? dialect.stray(cell) : value
}

/** Why a `decimalScale` option is refused, if it is. */
export const whyNotScale = (scale: number | undefined): string | undefined =>
  scale === undefined || (Number.isInteger(scale) && scale >= 0 && scale <= 38)
    ? undefined
    : `the decimalScale option must be an integer from 0 to 38, not ${scale}`
