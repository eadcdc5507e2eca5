/**
 * Reads tables in the first version of their encoding, which old captures hold. It had no columns for quantities,
 * classes, options or collections, and wrote every optional value as a union. Its rows are read as values.
 */
import type * as Wire from "../../Wire.ts"
import { codecOfShape, type Field, type Fields, setField, type Shape } from "../value/index.ts"
import { version1Of } from "../value/version1/index.ts"
import { type Allocator, Lease } from "./allocator.ts"
import * as Bytes from "./columnCodec.ts"
import { layoutOf } from "./layout.ts"
import { startOf } from "./table.ts"

interface Input {
  readonly reader: Wire.Reader
  readonly lease: Lease
}

/** The records of a table of `length` rows, after its header. */
export const readVersion1 = (
  shape: Shape,
  length: number,
  reader: Wire.Reader,
  allocator: Allocator
): Array<unknown> => {
  const lease = new Lease(allocator)
  try {
    return readPadded(version1Of(shape), length, { reader, lease })
  } finally {
    lease.release()
  }
}

const readPadded = (shape: Shape, length: number, input: Input): Array<unknown> => {
  Bytes.readPadding(length, layoutOf(shape).leaves.length > 0, input.reader)
  return readValues(shape, length, input)
}

const readValues = (shape: Shape, length: number, input: Input): Array<unknown> => {
  const { lease, reader } = input
  const each = (value: (row: number) => unknown): Array<unknown> => Array.from({ length }, (_, row) => value(row))
  switch (shape._tag) {
    case "Constant":
      return each(() => shape.value)
    case "Number":
    case "Date": {
      const values = Bytes.readNumbers(length, shape._tag === "Number" && shape.integer, reader, lease)
      return each((row) => shape._tag === "Date" ? new Date(values[row]) : values[row])
    }
    case "Boolean": {
      const flags = Bytes.readFlags(length, reader, lease)
      return each((row) => flags[row] === 1)
    }
    case "String": {
      const { codes, dictionary } = Bytes.readStringColumn(shape, length, reader, lease)
      return each((row) => dictionary[codes[row]])
    }
    case "BigInt":
      return Bytes.readBigInts(length, reader)
    case "Struct":
      return readStructs(shape.fields, length, input)
    case "Tuple": {
      const elements = shape.elements.map((element) => readValues(element, length, input))
      return each((row) => elements.map((values) => values[row]))
    }
    case "List": {
      const ends = Bytes.readEnds(length, reader, lease)
      const items = readPadded(shape.item, startOf(ends, length), input)
      return each((row) => items.slice(startOf(ends, row), ends[row]))
    }
    case "Union": {
      const tags = Bytes.readCodes(length, shape.members.length, reader, lease).subarray(0, length)
      const counts = shape.members.map(() => 0)
      for (const tag of tags) counts[tag]++
      const members = shape.members.map((member, tag) => readValues(member, counts[tag], input).values())
      return each((row) => members[tags[row]].next().value)
    }
    default: {
      const codec = codecOfShape(shape)
      return Bytes.readEach(length, () => codec.read(reader))
    }
  }
}

const readStructs = (fields: ReadonlyArray<Field>, length: number, input: Input): Array<Fields> => {
  const records = Array.from({ length }, (): Fields => ({}))
  for (const { name, optional, shape } of fields) {
    const present = optional ? Bytes.readFlags(length, input.reader, input.lease) : undefined
    const holders = present === undefined ? records : records.filter((_, row) => present[row] === 1)
    readValues(shape, holders.length, input).forEach((value, at) => setField(holders[at], name, value))
  }
  return records
}
