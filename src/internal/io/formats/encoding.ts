/** What a format must do to be written, and the encoding of records that all formats share. */
import * as Schema from "effect/Schema"
import * as SchemaAST from "effect/SchemaAST"
import type { Columns } from "../../container/types.ts"
import { type DataType, dataTypeOf, type NamedType, propertiesOf } from "./dataType.ts"
import { MAX_MILLIS } from "./dates.ts"
import { expected, FileError, Problem } from "./errors.ts"
import { assign } from "./jsonValue.ts"
import { encoderOf } from "./validate.ts"

/** Turns records into the bytes of one file. */
export interface Encoder<A> {
  /** What a new file starts with. */
  readonly header: Uint8Array
  /** It may hold records back until it has a block's worth. Pieces are made one at a time, as they are asked for. */
  write(records: ReadonlyArray<A>): Uint8Array | Iterable<Uint8Array>
  writeColumns?(columns: Columns<A>): Uint8Array | Iterable<Uint8Array>
  flush(): Uint8Array
  /** After `flush`, what another encoder needs in order to go on with the file. */
  state(): string
  footer(): Uint8Array
}

/** Starts a file, or with `state` goes on with one. */
export type Encoding<A> = (path: string, state: string | undefined) => Encoder<A>

export const NO_BYTES: Uint8Array = new Uint8Array(0)

/** Gives the value to store, or a `Problem`. */
export type Store = (value: unknown) => unknown

/** Encodes a record and gives what `store` makes of that. A record that cannot be written is an error. */
export const recordEncoder = <T>(
  schema: Schema.Codec<unknown, unknown>,
  store: Store,
  path: string
): (record: unknown) => T => {
  const encode = encoderOf(schema)
  return (record) => {
    const encoded = encode(record)
    const stored = encoded instanceof Problem ? encoded : store(encoded)
    if (!(stored instanceof Problem)) return stored as T
    const reason = `cannot write ${stored.path === "" ? "a record" : stored.path}: ${stored.reason}`
    throw new FileError({ path, kind: "Invalid", reason })
  }
}

/** The columns that records are written to. */
export const columnsOf = (schema: Schema.Top, path: string): Array<NamedType> => {
  const properties = propertiesOf(SchemaAST.toEncoded(schema.ast))
  if (properties === undefined) {
    throw new FileError({
      path,
      kind: "Invalid",
      reason: "this format needs a Schema that is a struct, a class or a union of them"
    })
  }
  return properties.map(({ ast, name }) => ({ name, type: dataTypeOf(ast) }))
}

/** Stores each field of a struct, in order. */
export const eachField = (fields: ReadonlyArray<NamedType>, storeOf: (type: DataType) => Store) => {
  const stores = fields.map(({ type }) => storeOf(type))
  return (struct: unknown): Array<unknown> | Problem => {
    const stored: Array<unknown> = []
    for (let i = 0; i < fields.length; i++) {
      const { name } = fields[i]
      const value = stores[i](
        Object.hasOwn(struct as object, name) ? (struct as Record<string, unknown>)[name] : undefined
      )
      if (value instanceof Problem) return value.within(name)
      stored.push(value)
    }
    return stored
  }
}

/** Stores each item of a list. */
export const eachItem = (store: Store) => (list: unknown): Array<unknown> | Problem => {
  const stored = (list as ReadonlyArray<unknown>).map((item) => store(item))
  const bad = stored.findIndex((item) => item instanceof Problem)
  return bad < 0 ? stored : (stored[bad] as Problem).within(bad)
}

/** A value that has no column type, as Effect spells it in JSON. */
export const toJsonValue = (type: DataType): Store =>
  encoderOf(Schema.toCodecJson(Schema.make<Schema.Codec<unknown>>(type.ast)))

/** A Date or a number of milliseconds, as a Date. */
export const toDate = (value: unknown): Date | Problem =>
  value instanceof Date
    ? value
    : Number.isInteger(value) && Math.abs(value as number) <= MAX_MILLIS
    ? new Date(value as number)
    : expected("whole milliseconds that a Date can hold", value)

/** Text that UTF-8 can hold. */
export const wellFormed = (text: unknown): string | Problem =>
  /\p{Surrogate}/u.test(text as string) ? expected("text without a lone surrogate", text) : text as string

const binaryValue = (type: DataType, other: (json: unknown) => unknown): Store => {
  switch (type.kind) {
    case "Int":
      return (value) => BigInt(value as number)
    case "BigInt":
      return (value) => BigInt.asIntN(64, value as bigint) === value ? value : expected("an integer of 64 bits", value)
    case "String":
      return wellFormed
    case "Date":
    case "Millis":
      return toDate
    case "List":
      return eachItem(toBinary(other)(type.item))
    case "Struct": {
      const store = eachField(type.fields, toBinary(other))
      return (struct) => {
        const values = store(struct)
        if (values instanceof Problem) return values
        const stored: Record<string, unknown> = {}
        type.fields.forEach(({ name }, i) => assign(stored, name, values[i]))
        return stored
      }
    }
    case "Other": {
      const store = toJsonValue(type)
      return (value) => {
        const json = store(value)
        return json instanceof Problem ? json : other(json)
      }
    }
    default:
      return (value) => value
  }
}

/** Values as Parquet's and Arrow's writers take them. `other` stores the JSON of a value without a column type. */
export const toBinary = (other: (json: unknown) => unknown) => (type: DataType): Store => {
  const store = binaryValue(type, other)
  return (value) => value === null || value === undefined ? null : store(value)
}

/** Collects rows as columns, and has `write` turn them into a block when there are enough of them. */
export class Blocks<A> {
  private readonly encode: (record: A) => Array<unknown>
  private readonly rows: number
  private readonly block: (columns: Array<Array<unknown>>) => Uint8Array
  private held: Array<Array<unknown>> = []

  constructor(
    encode: (record: A) => Array<unknown>,
    rows: number,
    block: (columns: Array<Array<unknown>>) => Uint8Array
  ) {
    this.encode = encode
    this.rows = rows
    this.block = block
  }

  write(records: ReadonlyArray<A>): Array<Uint8Array> {
    const blocks: Array<Uint8Array> = []
    for (const record of records) if (this.held.push(this.encode(record)) >= this.rows) blocks.push(this.flush())
    return blocks
  }

  flush(): Uint8Array {
    const rows = this.held
    this.held = []
    return rows.length === 0 ? NO_BYTES : this.block(rows[0].map((_, column) => rows.map((row) => row[column])))
  }
}
