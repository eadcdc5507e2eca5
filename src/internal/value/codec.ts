/**
 * Encodes single values by their shape, with no names or tags beyond what unions and optional fields need. It is a
 * stored format: timestamps, state and arguments are written with it.
 */
import type * as Schema from "effect/Schema"
import { ValueError } from "../../DataflowError.ts"
import type * as Wire from "../../Wire.ts"
import { cached } from "./ast.ts"
import { readBigInt, readData, writeBigInt, writeData } from "./data.ts"
import { fitsOf, memberOf, unfit, type Union } from "./fit.ts"
import { type Fields, setField, within } from "./plain.ts"
import { shapeOf } from "./shape.ts"
import type { Field, Opaque, Shape } from "./shapeTypes.ts"

/** `write` throws `ValueError` for a value that does not fit, and `read` throws `DecodeError` on bad bytes. */
export interface Codec<A> {
  write(writer: Wire.Writer, value: A): void
  read(reader: Wire.Reader): A
}

export const codecOf = <A = unknown>(schema: Schema.Schema<A> | undefined): Codec<A> =>
  codecOfShape(shapeOf(schema)) as Codec<A>

export const codecOfShape: (shape: Shape) => Codec<unknown> = cached((shape: Shape): Codec<unknown> => {
  const fits = fitsOf(shape)
  const { read, write } = unchecked(shape)
  return {
    write: (writer, value) => {
      if (!fits(value)) throw unfit(shape, value)
      write(writer, value)
    },
    read: (reader) => {
      const value = read(reader)
      if (!fits(value)) throw reader.error(unfit(shape, value).message)
      return value
    }
  }
})

const unchecked = (shape: Shape): Codec<unknown> => {
  switch (shape._tag) {
    case "Number":
      return { write: (writer, value: number) => writer.f64(value), read: (reader) => reader.f64() }
    case "Boolean":
      return { write: (writer, value) => writer.u8(value === true ? 1 : 0), read: readFlag }
    case "BigInt":
      return { write: writeBigInt, read: readBigInt }
    case "String":
      return { write: (writer, value: string) => writer.string(value), read: (reader) => reader.string() }
    case "Date":
      return { write: (writer, value: Date) => writer.f64(value.getTime()), read: (reader) => new Date(reader.f64()) }
    case "Constant":
      return { write: () => {}, read: () => shape.value }
    case "Struct":
      return struct(shape.fields)
    case "Tuple":
      return tuple(shape.elements.map(codecOfShape))
    case "List":
      return list(shape.item)
    case "Union":
      return union(shape)
    case "Opaque":
      return opaque(shape)
  }
}

const readFlag = (reader: Wire.Reader): boolean => {
  const byte = reader.u8()
  if (byte > 1) throw reader.error(`${byte} is not a boolean`)
  return byte === 1
}

const writeAt = (writer: Wire.Writer, codec: Codec<unknown>, value: unknown, step: string | number): void => {
  try {
    codec.write(writer, value)
  } catch (error) {
    throw within(error, step)
  }
}

const struct = (shapes: ReadonlyArray<Field>): Codec<Fields> => {
  const fields = shapes.map(({ name, optional, shape }) => ({ name, optional, codec: codecOfShape(shape) }))
  return {
    write: (writer, value) => {
      for (const { codec, name, optional } of fields) {
        const present = !optional || Object.hasOwn(value, name)
        if (optional) writer.u8(present ? 1 : 0)
        if (present) writeAt(writer, codec, value[name], name)
      }
    },
    read: (reader) => {
      const value: Fields = {}
      for (const { codec, name, optional } of fields) {
        if (!optional || readFlag(reader)) setField(value, name, codec.read(reader))
      }
      return value
    }
  }
}

const tuple = (elements: ReadonlyArray<Codec<unknown>>): Codec<ReadonlyArray<unknown>> => ({
  write: (writer, value) => elements.forEach((codec, i) => writeAt(writer, codec, value[i], i)),
  read: (reader) => elements.map((codec) => codec.read(reader))
})

const takesNoBytes = (shape: Shape): boolean =>
  shape._tag === "Constant"
  || (shape._tag === "Tuple" && shape.elements.every(takesNoBytes))
  || (shape._tag === "Struct" && shape.fields.every((field) => !field.optional && takesNoBytes(field.shape)))

const list = (item: Shape): Codec<ReadonlyArray<unknown>> => {
  const codec = codecOfShape(item)
  // Every item takes a byte at least, so that a false count cannot make a long list out of nothing.
  const padded = takesNoBytes(item)
  return {
    write: (writer, value) => {
      writer.u32(value.length)
      for (let i = 0; i < value.length; i++) {
        if (padded) writer.u8(0)
        writeAt(writer, codec, value[i], i)
      }
    },
    read: (reader) => {
      const value: Array<unknown> = []
      for (let left = reader.count(1); left > 0; left--) {
        if (padded) reader.u8()
        value.push(codec.read(reader))
      }
      return value
    }
  }
}

const union = (shape: Union): Codec<unknown> => {
  const members = shape.members.map(codecOfShape)
  const select = memberOf(shape)
  const wide = members.length > 256
  return {
    write: (writer, value) => {
      const member = select(value)
      if (wide) writer.u32(member)
      else writer.u8(member)
      members[member].write(writer, value)
    },
    read: (reader) => {
      const member = wide ? reader.u32() : reader.u8()
      if (member >= members.length) throw reader.error(`a union of ${members.length} has no member ${member}`)
      return members[member].read(reader)
    }
  }
}

const opaque = (shape: Opaque): Codec<unknown> => ({
  write: (writer, value) => writeData(writer, shape.toData(value)),
  read: (reader) => {
    try {
      return shape.fromData(readData(reader))
    } catch (error) {
      throw error instanceof ValueError ? reader.error(error.message) : error
    }
  }
})
