/** What an aggregation or a window sends to the owner of some keys. Each shipment is a container of its own. */
import * as Schema from "effect/Schema"
import * as Container from "../../../Container.ts"
import * as Exchange from "../../../Exchange.ts"
import type { OutputFormat } from "../../../Operator.ts"
import type * as Wire from "../../../Wire.ts"
import { type Allocator, Lease } from "../../container/index.ts"

/** The states of some groups. */
export interface States {
  readonly owner: number
  readonly keys: ReadonlyArray<unknown>
  /** In place of `keys` when all are strings, which travel faster as such than as data of no known type. */
  readonly texts: ReadonlyArray<string>
  /** In a window, the stretch of time that each is for, as far as the window needs it. */
  readonly starts: Float64Array
  readonly ends: Float64Array
  readonly states: ReadonlyArray<unknown>
  /** In place of `states` when those are only floats: all of the first group's, then the next's. */
  readonly cells: Float64Array
}

/** The part of them that travels by its Schema. The floats follow it as they are. */
type Described = Omit<States, "starts" | "ends" | "cells">

const writeFloats = (writer: Wire.Writer, floats: Float64Array): void => {
  writer.u32(floats.length)
  writer.bytes(floats)
}

const readFloats = (reader: Wire.Reader): Float64Array => {
  const floats = new Float64Array(reader.count(8))
  new Uint8Array(floats.buffer).set(reader.bytes(floats.byteLength))
  return floats
}

/** How rows hold their keys: a float for each, the three integers of its spelling, or a code. */
export const Keys = { numbers: 1, spellings: 2, codes: 3 } as const
export type Keys = typeof Keys[keyof typeof Keys]

const noEntries: ReadonlyArray<string> = []

/** Records that were not combined, in one pooled buffer: a column of floats for each value, and then the keys. */
export class Rows {
  declare readonly owner: number
  declare readonly length: number
  declare readonly lease: Lease
  declare readonly cells: Float64Array
  declare readonly columns: ReadonlyArray<Float64Array>
  declare readonly form: Keys
  declare readonly keys: Float64Array | Int32Array | Uint32Array
  /** With codes, what their dictionary has gained, and the code of the first of those. At 0 it is a new dictionary. */
  entries: ReadonlyArray<string> = noEntries
  first: number = 0

  constructor(allocator: Allocator, owner: number, length: number, width: number, form: Keys) {
    const size = cellsFor(length, width, form)
    const [lease, cells] = Lease.use(allocator, (lease) => [lease, lease.take(Float64Array, size)] as const)
    const column = (at: number): Float64Array => cells.subarray(at * length, (at + 1) * length)
    this.owner = owner
    this.length = length
    this.lease = lease
    this.cells = cells.subarray(0, size)
    this.columns = Array.from({ length: width }, (_, at) => column(at))
    this.form = form
    this.keys = form === Keys.numbers
      ? column(width)
      : form === Keys.codes
      ? new Uint32Array(cells.buffer, 8 * width * length, length)
      : new Int32Array(cells.buffer, 8 * width * length, 3 * length)
  }
}

const cellsFor = (length: number, width: number, form: Keys): number =>
  width * length + Math.ceil(length * (form === Keys.numbers ? 1 : form === Keys.codes ? 0.5 : 1.5))

export type Shipment = States | Rows

const sizeOf = (shipment: Shipment): number =>
  shipment instanceof Rows ? shipment.length : shipment.keys.length + shipment.texts.length

/** What stands for states, where rows have their `Keys`. */
const statesForm = 0

/** The container, which also makes empty rows from its worker's pool. */
export interface Shipments extends Container.Minimal<States, Shipment> {
  /** Rows wait in pooled buffers until they are read, which a budget may not have room for. */
  readonly isBudgeted: boolean
  rows(owner: number, length: number, form: Keys): Rows
}

const shipments = (schema: Schema.Schema<Described>, width: number, options: Container.Options): Shipments => {
  const array = Container.array(schema, options)
  const rows: Shipments["rows"] = (owner, length, form) => new Rows(options.allocator, owner, length, width, form)
  return {
    name: "shipments",
    count: sizeOf,
    isBudgeted: options.allocator.policy.budget < Infinity,
    rows,
    encode(shipment: Shipment, writer: Wire.Writer): void {
      writer.u8(shipment instanceof Rows ? shipment.form : statesForm)
      if (!(shipment instanceof Rows)) {
        const { cells, ends, starts, ...described } = shipment
        array.encode([described], writer)
        return [starts, ends, cells].forEach((floats) => writeFloats(writer, floats))
      }
      writer.u32(shipment.owner)
      writer.u32(shipment.length)
      writer.u32(shipment.first)
      writer.u32(shipment.entries.length)
      for (const entry of shipment.entries) writer.string(entry)
      writer.bytes(shipment.cells)
    },
    decode(reader: Wire.Reader): Shipment {
      const form = reader.u8()
      if (form === statesForm) {
        const decoded = array.decode(reader)
        const [described] = array.read(decoded)
        array.release(decoded)
        if (described === undefined) throw reader.error("a shipment is empty")
        const { keys, owner, states, texts } = described
        const [starts, ends, cells] = [readFloats(reader), readFloats(reader), readFloats(reader)]
        return { owner, keys, texts, starts, ends, states, cells }
      }
      if (form !== Keys.numbers && form !== Keys.spellings && form !== Keys.codes) {
        throw reader.error(`a shipment has the unknown form ${form}`)
      }
      const [owner, length, first] = [reader.u32(), reader.count(4), reader.u32()]
      const entries = Array.from({ length: reader.count(1) }, () => reader.string())
      const bytes = reader.bytes(8 * cellsFor(length, width, form))
      const shipment = rows(owner, length, form)
      shipment.first = first
      shipment.entries = entries
      new Uint8Array(shipment.cells.buffer).set(bytes)
      return shipment
    },
    retain: (shipment) => shipment instanceof Rows ? shipment.lease.retain() : undefined,
    release: (shipment) => shipment instanceof Rows ? void shipment.lease.release() : undefined
  }
}

/** For rows that have `width` columns besides their keys. */
export const shipmentFormat = (
  key: Schema.Schema<unknown>,
  partial: Schema.Schema<unknown>,
  width: number
): OutputFormat<States, Shipment> => {
  const schema = Schema.Struct({
    owner: Schema.Int,
    keys: Schema.Array(key),
    texts: Schema.Array(Schema.String),
    states: Schema.Array(partial)
  })
  return {
    schema: schema as Schema.Schema<Described> as Schema.Schema<States>,
    container: (_, options) => shipments(schema, width, options)
  }
}

/** A shipment is already sorted by owner, so routing it costs nothing for each key. */
export const toOwner: Exchange.Contract<States, Shipment> = Exchange.custom((shipment, { peers }) =>
  Array.from({ length: peers }, (_, worker) => worker === shipment.owner ? shipment : undefined)
)
