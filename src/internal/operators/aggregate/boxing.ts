/** Aggregates take an `Option` from a column with no Schema, but an operator can store or send it only as plain data. */
import * as Option from "effect/Option"
import { shapeOf, unchanged } from "../../value/index.ts"
import { isOption } from "./absence.ts"
import type { Column } from "./types.ts"

export interface Boxing {
  readonly box: (value: unknown) => unknown
  readonly unbox: (value: unknown) => unknown
}

const BOX = "effect-dataflow/Option"

const box = (value: unknown): unknown => isOption(value) ? { [BOX]: Option.toArray(value).map(box) } : value

const unbox = (value: unknown): unknown =>
  typeof value === "object" && value !== null && BOX in value
    ? Option.fromIterable((value[BOX] as ReadonlyArray<unknown>).map(unbox))
    : value

export const boxingOf = ({ schema }: Column<unknown>): Boxing =>
  shapeOf(schema)._tag === "Data" ? { box, unbox } : { box: unchanged, unbox: unchanged }
