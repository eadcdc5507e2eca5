/** Leaves out the fields that a join does not read, so that they do not cross between workers. */
import * as Schema from "effect/Schema"
import * as Operator from "../../../Operator.ts"
import { ColumnBatch, type Layout, layoutOf, layoutOfSchema } from "../../container/index.ts"
import { cached, type Field, type Fields, schemaOfShape, type Shape, shapeOf } from "../../value/index.ts"
import type { TimedStream } from "../record/index.ts"

const fieldsOf = (shape: Shape): ReadonlyArray<Field> =>
  shape._tag === "Struct" || shape._tag === "Class" ? shape.fields : []

/** The columns of these fields, in their order. A layout has each field's columns together, after those of the one before. */
const columnsOf = ({ shape }: Layout, names: ReadonlyArray<string>): Array<number> => {
  let next = 0
  const byName = new Map(
    fieldsOf(shape).map(({ name, optional, shape }) => {
      const length = layoutOf(shape).leaves.length + (optional ? 1 : 0)
      return [name, Array.from({ length }, () => next++)]
    })
  )
  return names.flatMap((name) => byName.get(name)!)
}

/**
 * The stream with only the fields that these keys read, if all of them name fields. Nothing is copied, so records in
 * arrays keep their other fields until they are encoded: it must go straight to an exchange and a `select`.
 */
export const narrowed = (stream: TimedStream, keys: ReadonlyArray<unknown>, name: string): TimedStream => {
  const all = fieldsOf(shapeOf(stream.schema))
  const fields = all.filter(({ name }) => keys.includes(name))
  const areNamed = keys.every((key) => fields.some(({ name }) => name === key))
  if (!areNamed || fields.length === all.length || stream.container !== undefined) return stream
  const schema = Schema.Struct(Object.fromEntries(
    fields.map((
      { name, optional, shape }
    ) => [name, optional ? Schema.optionalKey(schemaOfShape(shape)) : schemaOfShape(shape)])
  ))
  const layout = layoutOfSchema(schema)
  const names = fieldsOf(layout.shape).map(({ name }) => name)
  const chosen = cached((whole: Layout) => columnsOf(whole, names))
  return Operator.unary(
    stream,
    { name: `${name} (fields)`, output: { schema }, stateless: true },
    ({ input, output }) => () =>
      input.forEach((message) => {
        const [{ container: batch }, session] = [message, output.session(message)]
        if (Array.isArray(batch) && output.containerType.name === "array") return session.giveContainer(batch)
        if (!(batch instanceof ColumnBatch)) return session.giveAll(message.records as ReadonlyArray<Fields>)
        const columns = chosen(batch.layout).map((index) => batch.columns[index])
        session.giveContainer(new ColumnBatch(layout, { length: batch.length, columns }, batch.lease))
      })
  )
}
