/** Parquet files of one page, whose header and footer agree on a number of values, whether or not it has them. */
import { varint } from "./mutate.ts"

export const Type = { BOOLEAN: 0, INT32: 1, INT64: 2, DOUBLE: 5, BYTE_ARRAY: 6 } as const
export const Encoding = {
  PLAIN: 0,
  RLE: 3,
  DELTA: 5,
  DELTA_LENGTH: 6,
  DELTA_BYTES: 7,
  DICTIONARY: 8,
  SPLIT: 9,
  ALP: 10
} as const

export interface StoredPage {
  readonly type: number
  readonly encoding: number
  readonly data: ReadonlyArray<number>
  /** The column is optional if it has these. */
  readonly levels?: ReadonlyArray<number>
  /** With these too it is repeated, and has so many rows. */
  readonly repetitions?: { readonly rows: number; readonly levels: ReadonlyArray<number> }
}

/** A value in Thrift's compact protocol, after the code of its type. */
type Thrift = ReadonlyArray<number>

const i32 = (value: number): Thrift => [5, ...varint(2 * value)]
const i64 = (value: number): Thrift => [6, ...varint(2 * value)]
const name: Thrift = [8, 1, 97]
const list = (...items: Array<Thrift>): Thrift => [
  9,
  items.length << 4 | items[0][0],
  ...items.flatMap((item) => item.slice(1))
]
const struct = (fields: Record<number, Thrift>): Thrift => [
  12,
  ...Object.entries(fields).flatMap(([id, [type, ...bytes]], i, all) => [
    Number(id) - Number(all[i - 1]?.[0] ?? 0) << 4 | type,
    ...bytes
  ]),
  0
]

export const u32 = (value: number): Array<number> => [...new Uint8Array(Uint32Array.of(value).buffer)]

/** The hybrid encoding's run of one value, of up to eight bits. */
export const run = (count: number, value: number): Array<number> => [...varint(2 * count), value]

/** Sevens in ALP, which no writer at hand has. Each vector of eight has a bit for each, and its first as an exception. */
export const alpSevens = (held: number, stated: number): StoredPage => {
  const vector = [0, 0, 1, 0, ...u32(7), ...u32(0), 1, 0, 0, 0, ...new Uint8Array(Float64Array.of(7).buffer)]
  const offsets = Array.from({ length: held / 8 }, (_, at) => held / 2 + at * vector.length)
  const data = [0, 0, 3, ...u32(stated), ...offsets.flatMap(u32), ...offsets.flatMap(() => vector)]
  return { type: Type.DOUBLE, encoding: Encoding.ALP, data }
}

const pageOf = (kind: number, header: Record<number, Thrift>, body: ReadonlyArray<number>): Array<number> => [
  ...struct({ 1: i32(kind), 2: i32(body.length), 3: i32(body.length), ...header }).slice(1),
  ...body
]

/** Its column is `a`, and its dictionary, if it needs one, has only 7. */
export const claiming = (count: number, { data, encoding, levels, repetitions, type }: StoredPage): Uint8Array => {
  const header = struct({ 1: i32(count), 2: i32(encoding), 3: i32(Encoding.RLE), 4: i32(Encoding.RLE) })
  const allLevels = [repetitions?.levels, levels].flatMap((bytes) => bytes ? [...u32(bytes.length), ...bytes] : [])
  const pages = [
    ...encoding === Encoding.DICTIONARY ? pageOf(2, { 7: struct({ 1: i32(1), 2: i32(0) }) }, u32(7)) : [],
    ...pageOf(0, { 5: header }, [...allLevels, ...data])
  ]
  const [size, rows] = [i64(pages.length), i64(repetitions?.rows ?? count)]
  const repetition = repetitions ? 2 : levels ? 1 : 0
  const column = struct({
    1: i32(type),
    2: list(i32(encoding)),
    3: list(name),
    4: i32(0),
    5: i64(count),
    6: size,
    7: size,
    9: i64(4)
  })
  const footer = struct({
    1: i32(1),
    2: list(struct({ 4: name, 5: i32(1) }), struct({ 1: i32(type), 3: i32(repetition), 4: name })),
    3: rows,
    4: list(struct({ 1: list(struct({ 2: i64(4), 3: column })), 2: size, 3: rows }))
  }).slice(1)
  return Uint8Array.from([...Buffer.from("PAR1"), ...pages, ...footer, ...u32(footer.length), ...Buffer.from("PAR1")])
}
