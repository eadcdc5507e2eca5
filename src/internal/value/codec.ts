/**
 * Encodes single values by their shape, with no names or tags beyond what unions and optional fields need. It is a
 * stored format: timestamps, state and arguments are written with it.
 */
import * as Option from "effect/Option"
import type * as Schema from "effect/Schema"
import { ValueError } from "../../DataflowError.ts"
import type * as Wire from "../../Wire.ts"
import { cached } from "./ast.ts"
import { canGenerate, generate, isInherited, quote, quoteKey } from "./codegen.ts"
import { readBigInt, readData, readFlag, writeBigInt, writeData } from "./data.ts"
import { deferred, fitsOf, memberOf, positionOf, unfit } from "./fit.ts"
import { type Fields, setField, within } from "./plain.ts"
import { quantityCodecs } from "./quantityCodec.ts"
import { shapeOf } from "./shape.ts"
import type { Collection, Field, Positions, Shape, Union } from "./shapeTypes.ts"
import { isProduct } from "./union.ts"

/** `write` throws `ValueError` for a value that does not fit, and `read` throws `DecodeError` on bad bytes. */
export interface Codec<A> {
  write(this: void, writer: Wire.Writer, value: A): void
  read(this: void, reader: Wire.Reader): A
}

export const codecOf = <A = unknown>(schema: Schema.Schema<A> | undefined): Codec<A> =>
  codecOfShape(shapeOf(schema)) as Codec<A>

export const codecOfShape: (shape: Shape) => Codec<unknown> = cached((shape: Shape): Codec<unknown> => {
  const fail = (value: unknown): never => {
    throw unfit(shape, value)
  }
  if (shape._tag === "Number") return shape.integer ? integer(fail) : number(fail)
  const codec = unchecked(shape)
  if (["Union", "Suspend", "Data", "Opaque"].includes(shape._tag)) return codec
  const [fits, { read, write }] = [fitsOf(shape), codec]
  return { write: (writer, value) => fits(value) ? write(writer, value) : fail(value), read }
})

type Fail = (value: unknown) => never

const number = (fail: Fail): Codec<unknown> => ({
  write: (writer, value) => typeof value === "number" ? writer.f64(value) : fail(value),
  read: (reader) => reader.f64()
})

const integer = (fail: Fail): Codec<unknown> => ({
  write: (writer, value) => Number.isSafeInteger(value) ? writer.f64(value as number) : fail(value),
  read: (reader) => {
    const value = reader.f64()
    if (!Number.isSafeInteger(value)) throw reader.error(`expected integer, got ${value}`)
    return value
  }
})

const unchecked = (shape: Exclude<Shape, { readonly _tag: "Number" }>): Codec<unknown> => {
  switch (shape._tag) {
    case "Boolean":
      return { write: (writer, value) => writer.u8(value === true ? 1 : 0), read: readFlag }
    case "BigInt":
      return { write: writeBigInt, read: readBigInt }
    case "String":
      return { write: (writer, value: string) => writer.string(value), read: (reader) => reader.string() }
    case "Bytes":
      return bytes
    case "Date":
    case "DateTimeUtc":
    case "DateTimeZoned":
    case "Duration":
    case "Decimal":
      return quantityCodecs[shape._tag]
    case "Constant":
      return { write: () => {}, read: () => shape.value }
    case "Option":
      return option(codecOfShape(shape.value))
    case "Struct":
      return struct(shape.fields)
    case "Class":
      return through(struct(shape.fields), (instance) => instance as Fields, shape.make)
    case "Tuple":
      return tuple(shape.elements.map(codecOfShape))
    case "List":
      return shape.positions === undefined ? list(shape.item) : positional(shape.positions)
    case "Collection":
      return through(
        shape.named === undefined ? list(shape.item) : namedEntries(shape.named),
        shape.toItems,
        (items) => shape.fromItems(items as Array<unknown>)
      )
    case "Union":
      return union(shape)
    case "Suspend":
      return {
        write: deferred(shape, (target) => codecOfShape(target).write),
        read: decoding(deferred(shape, (target) => codecOfShape(target).read))
      }
    case "Data":
      return { write: writeData, read: readData }
    case "Opaque":
      return through(codecOfShape(shape.data), shape.toData, shape.fromData)
  }
}

/** Reports a value that cannot be built as bad bytes. */
export const decoding = (read: (reader: Wire.Reader) => unknown) => (reader: Wire.Reader): unknown => {
  try {
    return read(reader)
  } catch (error) {
    throw error instanceof ValueError ? reader.error(error.message) : error
  }
}

const through = <A>(codec: Codec<A>, to: (value: unknown) => A, from: (stored: A) => unknown): Codec<unknown> => ({
  write: (writer, value) => codec.write(writer, to(value)),
  read: decoding((reader) => from(codec.read(reader)))
})

const bytes: Codec<Uint8Array> = {
  write: (writer, value) => {
    writer.u32(value.length)
    writer.bytes(value)
  },
  read: (reader) => new Uint8Array(reader.bytes(reader.u32()))
}

const option = (codec: Codec<unknown>): Codec<Option.Option<unknown>> => ({
  write: (writer, value) => {
    writer.u8(value._tag === "Some" ? 1 : 0)
    if (value._tag === "Some") codec.write(writer, value.value)
  },
  read: (reader) => readFlag(reader) ? Option.some(codec.read(reader)) : Option.none()
})

const writeAt = (writer: Wire.Writer, codec: Codec<unknown>, value: unknown, step: string | number): void => {
  try {
    codec.write(writer, value)
  } catch (error) {
    throw within(error, step)
  }
}

const struct = (shapes: ReadonlyArray<Field>): Codec<Fields> => {
  const fields = shapes.map(({ name, optional, shape }) => ({ name, optional, codec: codecOfShape(shape) }))
  if (canGenerate) return generatedStruct(shapes, fields.map(({ codec }) => codec))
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

const generatedStruct = (fields: ReadonlyArray<Field>, codecs: ReadonlyArray<Codec<unknown>>): Codec<Fields> => {
  const writes = fields.map(({ name, optional }, i) => {
    const write = `write${i}(writer, value[${quote(name)}])`
    return `step = ${quote(name)}; ${
      optional ? `if (Object.hasOwn(value, step)) { writer.u8(1); ${write} } else writer.u8(0)` : write
    }`
  })
  const firstOptional = fields.findIndex(({ optional }) => optional)
  const leading = firstOptional < 0 ? fields.length : firstOptional
  const reads = fields.map(({ name, optional }, i) => {
    if (i < leading) return `${quoteKey(name)}: read${i}(reader)`
    const store = isInherited(name)
      ? `setField(value, ${quote(name)}, read${i}(reader))`
      : `value[${quote(name)}] = read${i}(reader)`
    return optional ? `if (readFlag(reader)) ${store}` : store
  })
  return generate(
    ["within", "readFlag", "setField", ...fields.flatMap((_, i) => [`write${i}`, `read${i}`])],
    `return {
       write(writer, value) { let step; try { ${writes.join("\n")} } catch (error) { throw within(error, step) } },
       read(reader) {
         const value = { ${reads.slice(0, leading).join(", ")} }
         ${reads.slice(leading).join("\n")}
         return value
       }
     }`,
    [within, readFlag, setField, ...codecs.flatMap(({ read, write }) => [write, read])]
  )
}

const tuple = (elements: ReadonlyArray<Codec<unknown>>): Codec<ReadonlyArray<unknown>> => ({
  write: (writer, value) => elements.forEach((codec, i) => writeAt(writer, codec, value[i], i)),
  read: (reader) => elements.map((codec) => codec.read(reader))
})

/** A recursive reference counts as taking none, so that nothing need be unfolded to tell. */
const mayTakeNoBytes = (shape: Shape): boolean =>
  shape._tag === "Constant" || shape._tag === "Suspend"
  || (shape._tag === "Opaque" && mayTakeNoBytes(shape.data))
  || (shape._tag === "Tuple" && shape.elements.every(mayTakeNoBytes))
  || (isProduct(shape) && shape.fields.every((field) => !field.optional && mayTakeNoBytes(field.shape)))

/** Every item of a list takes a byte at least, so that a false count cannot make a long list out of nothing. */
const itemCodecOf = (shape: Shape): Codec<unknown> => {
  const codec = codecOfShape(shape)
  if (!mayTakeNoBytes(shape)) return codec
  return {
    write: (writer, value) => {
      writer.u8(0)
      codec.write(writer, value)
    },
    read: (reader) => {
      reader.u8()
      return codec.read(reader)
    }
  }
}

const counted = (
  codecAt: (index: number, length: number) => Codec<unknown>,
  least: number = 0,
  most: number = Infinity
): Codec<ReadonlyArray<unknown>> => ({
  write: (writer, value) => {
    writer.u32(value.length)
    for (let i = 0; i < value.length; i++) writeAt(writer, codecAt(i, value.length), value[i], i)
  },
  read: (reader) => {
    const [value, length]: [Array<unknown>, number] = [[], reader.count(1)]
    if (length < least || length > most) throw reader.error(`a tuple cannot have ${length} items`)
    for (let i = 0; i < length; i++) value.push(codecAt(i, length).read(reader))
    return value
  }
})

const list = (item: Shape): Codec<ReadonlyArray<unknown>> => {
  const codec = itemCodecOf(item)
  return counted(() => codec)
}

const positional = ({ head, least, rest, tail }: Positions): Codec<ReadonlyArray<unknown>> => {
  const codecs = { head: head.map(itemCodecOf), rest: rest && itemCodecOf(rest), tail: tail.map(itemCodecOf) }
  return counted((at, length) => positionOf(codecs, at, length), least, rest === undefined ? head.length : Infinity)
}

/** The entries of a record that also names some fields. */
const namedEntries = ({ fields, rest }: NonNullable<Collection["named"]>): Codec<ReadonlyArray<unknown>> => {
  const codecFor = (name: string): Codec<unknown> => codecOfShape(fields.find((it) => it.name === name)?.shape ?? rest)
  const entry: Codec<readonly [string, unknown]> = {
    write: (writer, [name, value]) => {
      writer.string(name)
      writeAt(writer, codecFor(name), value, name)
    },
    read: (reader) => {
      const name = reader.string()
      return [name, codecFor(name).read(reader)]
    }
  }
  return counted(() => entry)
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
