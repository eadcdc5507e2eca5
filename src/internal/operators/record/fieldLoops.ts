/**
 * Reads one field of every record of an array. Each loop is compiled for one Schema and field, so it sees one kind of
 * record and boxes no number, as a getter that is called for each record would.
 */
import type * as Schema from "effect/Schema"
import { arrayOfLength, layoutOfSchema, named, perLayout, Program } from "../../container/index.ts"
import { canGenerate, getterOf } from "../../value/index.ts"
import { millisOf } from "./millis.ts"

type Loop = (records: ReadonlyArray<unknown>, out: Float64Array | Array<unknown>) => void

const compile = (field: string, asMillis: boolean): Loop => {
  if (!canGenerate) {
    const get = getterOf(field)
    return (records, out) => records.forEach((record, i) => out[i] = asMillis ? millisOf(get(record)) : get(record))
  }
  const program = new Program()
  program.line("for (let i = 0; i < records.length; i++) {")
  const value = program.local(named(program.local("records[i]")).field(field))
  program.line(
    `out[i] = ${asMillis ? `typeof ${value} !== "number" ? ${program.bind(millisOf)}(${value}) :` : ""} ${value}; }`
  )
  return program.compile("readField", "records, out")
}

const loopsOf = perLayout(() => new Map<string, Loop>())

const loopOf = (schema: Schema.Schema<unknown>, field: string, asMillis: boolean): Loop => {
  const [loops, name] = [loopsOf(layoutOfSchema(schema)), `${asMillis} ${field}`]
  return loops.get(name) ?? loops.set(name, compile(field, asMillis)).get(name)!
}

/** Arrays that their reader has done with. A new one takes as long to clear as to fill, and hastens collections. */
const spare: Array<Float64Array> = []
const mostSpare = 8
const longestSpare = 1 << 13

/** Takes back what `millisOfField` gave, which must not be used again. */
export const recycleMillis = (millis: Float64Array): void => {
  if (millis.length <= longestSpare && spare.push(millis) > mostSpare) spare.shift()
}

/** A number is itself, an instant its milliseconds, and anything else `NaN`. */
export const millisOfField = (
  schema: Schema.Schema<unknown>,
  field: string
): (records: ReadonlyArray<unknown>) => Float64Array => {
  const loop = loopOf(schema, field, true)
  return (records) => {
    const millis = spare.at(-1)?.length === records.length ? spare.pop()! : new Float64Array(records.length)
    loop(records, millis)
    return millis
  }
}

export const valuesOfField = (
  schema: Schema.Schema<unknown>,
  field: string
): (records: ReadonlyArray<unknown>) => Array<unknown> => {
  const loop = loopOf(schema, field, false)
  return (records) => {
    const values = arrayOfLength<unknown>(records.length)
    loop(records, values)
    return values
  }
}
