import type * as Schema from "effect/Schema"
import * as Columnar from "../../../Columnar.ts"
import * as Container from "../../../Container.ts"
import type { Chunk } from "../../../Source.ts"

const splitColumns = <A>(
  schema: Schema.Schema<A>,
  columns: Columnar.Columns<A>,
  at: number
): Array<Columnar.Columns<A>> => {
  const targets = new Uint16Array(columns.length).fill(1, at)
  const parts = Container.columnar(schema, Container.makeOptions()).partition(columns, targets, 2)
  return parts.map((part) => part ?? Columnar.fromRecords(schema, []))
}

/** A chunk's first records, and the rest. Its rejected rows belong to the rest, and word of what was missed to the first. */
export const splitChunk = <A>(
  schema: Schema.Schema<A>,
  chunk: Chunk<A, unknown>,
  at: number
): [first: Chunk<A, unknown>, rest: Chunk<A, unknown>] => {
  const { locate, missed, position, positionAt, rejected } = chunk
  const [first, rest] = "records" in chunk
    ? [{ records: chunk.records.slice(0, at) }, { records: chunk.records.slice(at) }]
    : splitColumns(schema, chunk.columns, at).map((columns) => ({ columns }))
  return [
    { ...first, position: positionAt?.(at), missed, locate },
    {
      ...rest,
      position,
      positionAt: positionAt && ((count) => positionAt(at + count)),
      rejected,
      locate: locate && ((index) => locate(at + index))
    }
  ]
}
