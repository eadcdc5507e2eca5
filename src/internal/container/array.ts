/** The default container: a plain array of records. */
import type * as Schema from "effect/Schema"
import type * as Wire from "../../Wire.ts"
import { readData, writeData } from "../value/index.ts"
import { type Allocator, failReleased, Lease } from "./allocator.ts"
import { RecordsBuilder } from "./batcher.ts"
import { decodeTable, encodeTable, Format, readHeader, writeHeader } from "./codec.ts"
import { readEach } from "./columnCodec.ts"
import { conformed } from "./emitConform.ts"
import { gatherValues, groupRows } from "./gather.ts"
import { layoutOfSchema } from "./layout.ts"
import type { Options } from "./options.ts"
import { readRows, writeRows } from "./rows.ts"
import { TableWriter } from "./tableWriter.ts"
import type { Container, Encodable, Minimal } from "./types.ts"

/** Records in a plain array. With a Schema they cross threads as columns, and without one as plain data. */
export const array = <A>(schema: Schema.Schema<A> | undefined, options: Options): Container<A, ReadonlyArray<A>> => {
  const { allocator, batchSize } = options
  const life = allocator.policy.checking ? checked(allocator) : collected
  const codec = recordsCodec(schema, allocator)
  const close = schema === undefined || allocator.policy.pooled ? life.adopt : (records: ReadonlyArray<A>) => {
    prepared.set(records, schema)
    return life.adopt(records)
  }
  const type: Container<A, ReadonlyArray<A>> = {
    name: "array",
    count: life.count,
    read: life.read,
    builder: () =>
      new RecordsBuilder<A, ReadonlyArray<A>>(schema && layoutOfSchema(schema), batchSize, close, life.release),
    partition: (records, targets, parts) =>
      partitionRecords(life.read(records), targets, parts).map((part) => part && life.adopt(part)),
    encode: (records, writer) => codec.encode(life.read(records), writer),
    decode: (reader) => life.adopt(codec.decode(reader)),
    retain: life.retain,
    release: life.release
  }
  if (schema !== undefined) arraySchemas.set(type, schema)
  return type
}

/** The container types that carry arrays, with the Schema of their records. */
export const arraySchemas: WeakMap<object, Schema.Schema<unknown>> = new WeakMap()
/** Arrays that a builder has checked outside a worker's pools, where users prepare batches. */
const prepared = new WeakMap<ReadonlyArray<unknown>, Schema.Schema<unknown>>()

/**
 * A whole container that comes from a user's code, with its records as their Schema describes them. An array is copied
 * if one has to be remade. Columns are so already, and a container of the user's own type is taken as it is.
 */
export const admitted = <C>(type: Minimal<unknown, C>, batch: C): C => {
  const schema = arraySchemas.get(type)
  if (schema === undefined || !Array.isArray(batch) || prepared.get(batch) === schema) return batch
  return conformed(layoutOfSchema(schema), batch) as C
}

export const partitionRecords = <A>(
  records: ReadonlyArray<A>,
  targets: Uint16Array,
  parts: number
): Array<ReadonlyArray<A> | undefined> => {
  const { rows, starts } = groupRows(targets, records.length, parts)
  const result: Array<ReadonlyArray<A> | undefined> = []
  for (let part = 0; part < parts; part++) {
    const length = starts[part + 1] - starts[part]
    result.push(length === 0 ? undefined : gatherValues(records, rows, starts[part], length))
  }
  return result
}

export const recordsCodec = <A>(
  schema: Schema.Schema<A> | undefined,
  allocator: Allocator
): Encodable<ReadonlyArray<A>> =>
  schema === undefined ? dataCodec as Encodable<ReadonlyArray<A>> : columnsCodec(schema, allocator)

const dataCodec: Encodable<ReadonlyArray<unknown>> = {
  encode(records: ReadonlyArray<unknown>, writer: Wire.Writer): void {
    writeHeader(writer, Format.data, records.length)
    for (const record of records) writeData(writer, record)
  },
  decode: (reader) => readEach(readHeader(reader, Format.data, 1), () => readData(reader))
}

const columnsCodec = <A>(schema: Schema.Schema<A>, allocator: Allocator): Encodable<ReadonlyArray<A>> => {
  let staging: TableWriter | undefined
  return {
    encode(records: ReadonlyArray<A>, writer: Wire.Writer): void {
      staging ??= new TableWriter(layoutOfSchema(schema), allocator)
      writeRows(staging, records)
      const lease = new Lease(allocator)
      try {
        encodeTable(staging.layout, staging.seal(lease), writer, allocator)
      } finally {
        lease.release()
      }
    },
    decode(reader: Wire.Reader): ReadonlyArray<A> {
      const layout = layoutOfSchema(schema)
      const lease = new Lease(allocator)
      try {
        return readRows(layout, decodeTable(layout, reader, lease))
      } finally {
        lease.release()
      }
    }
  }
}

/** What becomes of an array between being made and being released. */
interface Lifetime {
  readonly adopt: <A>(records: ReadonlyArray<A>) => ReadonlyArray<A>
  readonly count: (records: ReadonlyArray<unknown>) => number
  readonly read: <A>(records: ReadonlyArray<A>) => ReadonlyArray<A>
  readonly retain: (records: ReadonlyArray<unknown>) => void
  readonly release: (records: ReadonlyArray<unknown>) => void
}

/** A new array is cheaper than a reused one, whose every store needs a write barrier, so arrays are not pooled. */
const collected: Lifetime = {
  adopt: (records) => records,
  count: (records) => records.length,
  read: (records) => records,
  retain: () => {},
  release: () => {}
}

const leases = new WeakMap<ReadonlyArray<unknown>, Lease>()

/** Stands in for each record of a released array, and throws whatever is done with it. */
const poison: unknown = new Proxy({}, new Proxy({}, { get: failReleased }))

const held = <A>(records: ReadonlyArray<A>): ReadonlyArray<A> => {
  leases.get(records)?.assertHeld()
  return records
}

/** Under checking, arrays are counted and poisoned as columns are, so that a fault shows on every container. */
const checked = (allocator: Allocator): Lifetime => ({
  adopt: (records) => {
    leases.set(records, new Lease(allocator))
    return records
  },
  count: (records) => held(records).length,
  read: (records) => held(records).slice(),
  retain: (records) => leases.get(records)?.retain(),
  release: (records) => {
    if (leases.get(records)?.release() === true) (records as Array<unknown>).fill(poison)
  }
})
