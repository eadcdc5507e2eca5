/**
 * A column of an Arrow record batch as a page. It reads the buffers, since flechette's getters repair invalid text,
 * round decimals, and give what the options that the table was read with happen to ask for.
 */
import * as Flechette from "@uwdata/flechette"
import { cached, setField } from "../../value/index.ts"
import * as Cell from "./cells.ts"

/** The field metadata by which Arrow marks text as JSON. */
export const JSON_EXTENSION = ["ARROW:extension:name", "arrow.json"] as const

/** One column of one record batch, with the members that only some of flechette's classes have. */
type Chunk = Flechette.Batch<unknown> & {
  readonly data: ReadonlyArray<Uint8Array>
  readonly dictionary: Flechette.Column<unknown>
  readonly typeIds: Int8Array
}

type Getter = (row: number) => unknown

const { Type } = Flechette

/** `width` stored values for each row. Buffers may be padded. */
const storedOf = <T extends Int32Array | BigInt64Array | BigUint64Array>(chunk: Chunk, width: number = 1): T => {
  if (chunk.values.length < width * chunk.length) throw new Error("a column has fewer values than rows")
  return chunk.values.subarray(0, width * chunk.length) as T
}

const checkRange = (start: number, end: number, length: number): void => {
  if (!(start >= 0 && start <= end && end <= length)) throw new Error("a value overruns its buffer")
}

type FromBytes = (bytes: Uint8Array, start: number, end: number) => unknown

const copyOf: FromBytes = (bytes, start, end) => new Uint8Array(bytes.subarray(start, end))

const bytesGetter = ({ offsets, values }: Chunk, make: FromBytes): Getter => (row) => {
  const start = Number(offsets[row])
  const end = Number(offsets[row + 1])
  checkRange(start, end, values.length)
  return make(values as Uint8Array, start, end)
}

/** A view is 16 bytes: a length, and then the bytes themselves if they fit, or else where they are. */
const viewGetter = ({ data, values }: Chunk, make: FromBytes): Getter => {
  const views = new DataView(values.buffer, values.byteOffset, values.byteLength)
  return (row) => {
    const length = views.getUint32(16 * row, true)
    const buffer = length <= 12 ? values as Uint8Array : data[views.getUint32(16 * row + 8, true)]
    const start = length <= 12 ? 16 * row + 4 : views.getUint32(16 * row + 12, true)
    checkRange(start, start + length, buffer?.length)
    return make(buffer, start, start + length)
  }
}

const childGetter = (chunk: Flechette.Batch<unknown>, index: number): Getter => {
  const page = pageOf(chunk.children[index], (chunk.type as Flechette.StructType).children[index])
  return (row) => {
    checkRange(row, row + 1, page.length)
    return Cell.cellAt(page, row)
  }
}

const listGetter = (chunk: Chunk, item: Getter): (row: number) => Array<unknown> => {
  const { children, offsets, sizes, type } = chunk
  return (row) => {
    const fixed = type.typeId === Type.FixedSizeList
    const start = fixed ? row * type.stride : Number(offsets[row])
    const end = fixed ? start + type.stride : sizes ? start + Number(sizes[row]) : Number(offsets[row + 1])
    checkRange(start, end, children[0].length)
    return Cell.tabulate(end - start, (i) => item(start + i))
  }
}

const structGetter = (chunk: Chunk, fields: ReadonlyArray<Flechette.Field>): Getter => {
  const getters = fields.map((_, i) => childGetter(chunk, i))
  return (row) => {
    const struct = {}
    for (let i = 0; i < fields.length; i++) setField(struct, fields[i].name, getters[i](row))
    return struct
  }
}

const mapGetter = (chunk: Chunk): Getter => {
  const [key, value] = [childGetter(chunk.children[0], 0), childGetter(chunk.children[0], 1)]
  const entries = listGetter(chunk, (entry) => [key(entry), value(entry)])
  return (row) => new Map(entries(row) as Array<[unknown, unknown]>)
}

const unionGetter = (chunk: Chunk, { children, mode, typeMap }: Flechette.UnionType): Getter => {
  const members = children.map((_, i) => childGetter(chunk, i))
  const dense = mode === Flechette.UnionMode.Dense
  return (row) => members[typeMap[chunk.typeIds[row]]](dense ? Number(chunk.offsets[row]) : row)
}

const getterOf = (chunk: Chunk): Getter => {
  const { type } = chunk
  switch (type.typeId) {
    case Type.Utf8:
    case Type.LargeUtf8:
      return bytesGetter(chunk, Cell.textCell)
    case Type.Binary:
    case Type.LargeBinary:
      return bytesGetter(chunk, copyOf)
    case Type.Utf8View:
      return viewGetter(chunk, Cell.textCell)
    case Type.BinaryView:
      return viewGetter(chunk, copyOf)
    case Type.FixedSizeBinary:
      return (row) => new Uint8Array(chunk.value(row) as Uint8Array)
    case Type.List:
    case Type.LargeList:
    case Type.ListView:
    case Type.LargeListView:
    case Type.FixedSizeList:
      return listGetter(chunk, childGetter(chunk, 0))
    case Type.Struct:
      return structGetter(chunk, type.children)
    case Type.Map:
      return mapGetter(chunk)
    case Type.Union:
      return unionGetter(chunk, type)
    default:
      return (row) => chunk.value(row)
  }
}

const unscaledCells = (chunk: Chunk, bits: number): Cell.Cells => {
  if (bits === 32) return Cell.numberCells(storedOf(chunk))
  const stride = bits / 64
  const words = storedOf<BigUint64Array>(chunk, stride)
  const at = (row: number): bigint =>
    BigInt.asIntN(bits, words.subarray(row * stride, (row + 1) * stride).reduceRight((high, low) => high << 64n | low))
  return { length: chunk.length, at, bulk: { kind: "Integer", numbers: () => Cell.safeIntegers(words, stride) } }
}

const cellsOf = (chunk: Chunk, field: Flechette.Field | undefined): Cell.Cells => {
  const { length, type } = chunk
  switch (type.typeId) {
    case Type.Int:
      return Cell.numberCells(storedOf(chunk))
    case Type.Float:
      if (type.precision === Flechette.Precision.HALF) break
      return Cell.numberCells(storedOf(chunk))
    case Type.Date:
      return Cell.instantCells(storedOf(chunk), type.unit === Flechette.DateUnit.DAY ? Cell.DAY_NANOS : 1e6)
    case Type.Timestamp:
      return Cell.instantCells(storedOf(chunk), Cell.UNIT_NANOS[type.unit], type.timezone || undefined)
    case Type.Time:
    case Type.Duration:
      return Cell.spanCells(storedOf(chunk), Cell.UNIT_NANOS[type.unit])
    case Type.Decimal:
      return Cell.decimalCells(unscaledCells(chunk, type.bitWidth), type.scale)
  }
  const get = getterOf(chunk)
  const json = field?.metadata?.get(JSON_EXTENSION[0]) === JSON_EXTENSION[1]
  return { length, at: json ? (row) => Cell.jsonCell(get(row)) : get }
}

const validityOf = (chunk: Chunk): Uint8Array | undefined => {
  const { length, nullCount, validity } = chunk
  if (nullCount === 0 || !validity) return undefined
  const valid = new Uint8Array(length)
  for (let row = 0; row < length; row++) valid[row] = validity[row >> 3] >> (row & 7) & 1
  return valid
}

const entriesOf = (chunk: Flechette.Batch<unknown>, field?: Flechette.Field): Array<unknown> => {
  const page = pageOf(chunk, field)
  return Cell.tabulate(page.length, (row) => Cell.cellAt(page, row))
}

/** Record batches that share a dictionary share its cells, and so whatever is worked out from them. */
const dictionaryOf = cached((dictionary: Flechette.Column<unknown>) =>
  Cell.cellsOf(dictionary.data.flatMap((chunk) => entriesOf(chunk)))
)

const dictionaryPage = (chunk: Chunk): Cell.Page => {
  const [cells, stored, valid] = [dictionaryOf(chunk.dictionary), storedOf(chunk), validityOf(chunk)]
  const { length } = chunk
  const shared = valid === undefined && stored.BYTES_PER_ELEMENT === 4
  const indices = shared ? new Uint32Array(stored.buffer, stored.byteOffset, length) : new Uint32Array(length)
  for (let row = 0; row < length; row++) {
    if (valid?.[row] === 0) continue
    const index = Number(stored[row])
    if (!(index >= 0 && index < cells.length)) throw new Error("an index is past its dictionary")
    if (!shared) indices[row] = index
  }
  return { length, cells, indices, coded: true, valid }
}

const runsPage = ({ children: [ends, values], length }: Chunk, field: Flechette.Field): Cell.Page => {
  const indices = new Uint32Array(length)
  for (let run = 0, start = 0; start < length; run++) {
    const end = Number(ends.values[run])
    if (!(end > start && run < values.length)) throw new Error("a column's runs do not cover its rows")
    indices.fill(run, start, start = end)
  }
  return { length, cells: Cell.cellsOf(entriesOf(values, field)), indices, coded: true }
}

export const pageOf = (batch: Flechette.Batch<unknown>, field: Flechette.Field | undefined): Cell.Page => {
  const chunk = batch as Chunk
  const { length, type } = chunk
  if (type.typeId === Type.Null) return Cell.constantPage(null, length)
  if (type.typeId === Type.Dictionary) return dictionaryPage(chunk)
  if (type.typeId === Type.RunEndEncoded) return runsPage(chunk, type.children[1])
  return { length, cells: cellsOf(chunk, field), valid: validityOf(chunk) }
}
