/** A column of an Arrow record batch as a page. flechette's own getters repair invalid text and round decimals. */
import * as Arrow from "@uwdata/flechette"
import { assign } from "../jsonValue.ts"
import { parseJson } from "../jsonValue.ts"
import { Decimal } from "../numbers.ts"
import { floorMillis, millisOf, type Page, tabulate } from "../pages.ts"
import { invalidText, StringCache } from "../utf8.ts"
import { EXTENSION } from "./encode.ts"
import { viewOf } from "./frames.ts"

/** Leaves every number as it is stored. */
export const EXTRACTION: Arrow.ExtractionOptions = {
  useBigInt: true,
  useBigIntTimestamp: true,
  useDecimalInt: true,
  useMap: true
}

type Batch = Arrow.Batch<unknown>
type Getter = (row: number) => unknown

const { Type } = Arrow
const PER_MILLI = [1e-3, 1, 1e3, 1e6]
const strings = new StringCache()

/** A view is 16 bytes: a length, and then the text itself if it fits, or else where it is. */
const viewGetter = (batch: Batch): Getter => {
  const bytes = batch.values as Uint8Array
  const views = viewOf(bytes)
  const buffers = (batch as Batch & { data: ReadonlyArray<Uint8Array> }).data
  return (row) => {
    const length = views.getUint32(16 * row, true)
    const buffer = length <= 12 ? bytes : buffers[views.getUint32(16 * row + 8, true)]
    const start = length <= 12 ? 16 * row + 4 : views.getUint32(16 * row + 12, true)
    if (buffer === undefined || start + length > buffer.length) throw new Error("a string overruns its buffer")
    return strings.decode(buffer, start, start + length) ?? invalidText
  }
}

const textGetter = (batch: Batch): Getter => {
  const bytes = batch.values as Uint8Array
  return (row) => {
    const start = Number(batch.offsets[row])
    const end = Number(batch.offsets[row + 1])
    if (!(start >= 0 && start <= end && end <= bytes.length)) throw new Error("a string overruns its buffer")
    return strings.decode(bytes, start, end) ?? invalidText
  }
}

const listGetter = (batch: Batch, item: Arrow.Field, startOf: (row: number) => number): Getter => {
  const get = getterOf(batch.children[0], item.metadata)
  return (row) => {
    const [start, end] = [startOf(row), startOf(row + 1)]
    if (!(start >= 0 && end <= batch.children[0].length)) throw new Error("a list overruns its items")
    return tabulate(end - start, (i) => get(start + i))
  }
}

const dictionaryOf = (batch: Batch): Array<unknown> =>
  (batch as Batch & { dictionary: Arrow.Column<unknown> }).dictionary.data.flatMap((part) => valuesOf(part, undefined))

const presentGetter = (batch: Batch): Getter => {
  const { type } = batch
  switch (type.typeId) {
    case Type.Utf8:
    case Type.LargeUtf8:
      return textGetter(batch)
    case Type.Utf8View:
      return viewGetter(batch)
    case Type.Date:
      return (row) => new Date(batch.value(row) as number)
    case Type.Timestamp:
      return type.unit === Arrow.TimeUnit.SECOND
        ? (row) => new Date(Number(batch.values[row]) * 1000)
        : (row) => new Date(floorMillis(batch.values[row] as bigint, BigInt(PER_MILLI[type.unit])))
    case Type.Decimal:
      return (row) => new Decimal(BigInt(batch.value(row) as bigint | number), type.scale)
    case Type.List:
    case Type.LargeList:
      return listGetter(batch, type.children[0], (row) => Number(batch.offsets[row]))
    case Type.FixedSizeList:
      return listGetter(batch, type.children[0], (row) => row * type.stride)
    case Type.Struct: {
      const getters = type.children.map((field, i) => getterOf(batch.children[i], field.metadata))
      return (row) => {
        const struct: Record<string, unknown> = {}
        type.children.forEach((field, i) => assign(struct, field.name, getters[i](row)))
        return struct
      }
    }
    case Type.Dictionary: {
      const dictionary = dictionaryOf(batch)
      return (row) => dictionary[Number(batch.values[row])]
    }
    default:
      return (row) => batch.value(row)
  }
}

const getterOf = (batch: Batch, metadata: Arrow.Field["metadata"] | undefined): Getter => {
  const stored = presentGetter(batch)
  const get: Getter = metadata?.get(EXTENSION[0]) !== EXTENSION[1] ? stored : (row) => {
    const text = stored(row)
    return typeof text === "string" ? parseJson(text) : text
  }
  return batch.nullCount === 0 || !batch.validity ? get : (row) => batch.isValid(row) ? get(row) : null
}

const valuesOf = (batch: Batch, metadata: Arrow.Field["metadata"] | undefined): Array<unknown> =>
  tabulate(batch.length, getterOf(batch, metadata))

export const pageOf = (batch: Batch, field: Arrow.Field): Page => {
  const { length, type, values } = batch
  if (batch.nullCount === 0) {
    if (type.typeId === Type.Int || (type.typeId === Type.Float && type.precision !== Arrow.Precision.HALF)) {
      return { length: values.length, values }
    }
    if (type.typeId === Type.Timestamp && type.unit !== Arrow.TimeUnit.SECOND) {
      return { length: values.length, values: millisOf(values as BigInt64Array, PER_MILLI[type.unit]), temporal: true }
    }
    if (type.typeId === Type.Dictionary) {
      const dictionary = dictionaryOf(batch)
      const indices = new Uint32Array(length)
      for (let row = 0; row < length; row++) {
        const index = Number(values[row])
        if (!(index >= 0 && index < dictionary.length)) throw new Error("an index is past its dictionary")
        indices[row] = index
      }
      return { length, values: dictionary, indices }
    }
  }
  return { length, values: valuesOf(batch, field.metadata) }
}
