/** Vectors that can cross between workers, so that only what an operator reads of its records is routed and encoded. */
import type * as Schema from "effect/Schema"
import { Lease } from "./allocator.ts"
import { recordsCodec } from "./array.ts"
import { mapSteadily } from "./arrays.ts"
import { readNumbers } from "./columnCodec.ts"
import { gatherF64, gatherValues, groupRows } from "./gather.ts"
import type { Kind } from "./options.ts"
import { LeasedVectors, longVectors, type Selector, type Vectors, vectors } from "./vectors.ts"

/** No selector may be `coded` or `packed`. `schemas` describe the values of each. */
export const sendableVectors =
  (
    selectors: ReadonlyArray<Selector>,
    schemas: ReadonlyArray<Schema.Schema<unknown>>
  ): Kind<ReadonlyArray<unknown>, Vectors> =>
  (schema, options) => {
    const { allocator } = options
    const local = vectors(selectors, longVectors)(schema, options)
    const codecs = schemas.map((schema) => recordsCodec(schema, allocator))
    const made = (length: number, columnsOf: (lease: Lease) => Vectors["columns"]): Vectors =>
      Lease.use(allocator, (lease) => new LeasedVectors(length, columnsOf(lease), undefined, lease))
    const gathered = ({ columns }: Vectors, rows: Uint32Array, from: number, length: number): Vectors =>
      made(length, (lease) =>
        mapSteadily(columns, (column) =>
          column instanceof Float64Array
            ? gatherF64(column, rows, from, length, lease.take(Float64Array, length)).subarray(0, length)
            : gatherValues(column, rows, from, length)))
    return {
      ...local,
      partition(batch, targets, count) {
        const { rows, starts } = groupRows(targets, batch.length, count)
        const parts: Array<Vectors | undefined> = []
        try {
          for (let part = 0; part < count; part++) {
            const length = starts[part + 1] - starts[part]
            parts.push(length === 0 ? undefined : gathered(batch, rows, starts[part], length))
          }
        } catch (error) {
          for (const part of parts) if (part !== undefined) local.release!(part)
          throw error
        }
        return parts
      },
      encode({ columns, length }, writer) {
        writer.u32(length)
        columns.forEach((column, at) => {
          writer.u8(column instanceof Float64Array ? 1 : 0)
          if (column instanceof Float64Array) writer.bytes(column)
          else codecs[at].encode(column, writer)
        })
      },
      decode(reader) {
        const length = reader.u32()
        return made(length, (lease) =>
          mapSteadily(codecs, (codec) => {
            const column = reader.u8() === 1
              ? readNumbers(length, false, reader, lease).subarray(0, length)
              : codec.decode(reader)
            if (column.length !== length) throw reader.error(`a vector has ${column.length} values, not ${length}`)
            return column
          }))
      }
    }
  }
