/** What a keyed aggregation sends to the owner of some keys. Each parcel is a container of its own. */
import * as Schema from "effect/Schema"
import * as Container from "../../../Container.ts"
import * as Exchange from "../../../Exchange.ts"
import type { OutputFormat } from "../../../Operator.ts"
import type * as Wire from "../../../Wire.ts"
import { type Allocator, Lease } from "../../container/allocator.ts"

/** The states of some groups. */
export interface States {
  readonly owner: number
  readonly keys: ReadonlyArray<unknown>
  /** In place of `keys` when all are strings, which travel faster as such than as data of no known type. */
  readonly texts: ReadonlyArray<string>
  readonly states: ReadonlyArray<unknown>
}

/** Records that were not combined, in one pooled buffer: a column of floats for each value, and then the keys. */
export class Rows {
  declare readonly owner: number
  declare readonly length: number
  declare readonly lease: Lease
  declare readonly cells: Float64Array
  declare readonly columns: ReadonlyArray<Float64Array>
  /** A float for each, or the three integers of its spelling. */
  declare readonly keys: Float64Array | Int32Array

  constructor(allocator: Allocator, owner: number, length: number, width: number, spelled: boolean) {
    const size = cellsFor(length, width, spelled)
    const [lease, cells] = Lease.use(allocator, (lease) => [lease, lease.take(Float64Array, size)] as const)
    const column = (at: number): Float64Array => cells.subarray(at * length, (at + 1) * length)
    this.owner = owner
    this.length = length
    this.lease = lease
    this.cells = cells.subarray(0, size)
    this.columns = Array.from({ length: width }, (_, at) => column(at))
    this.keys = spelled ? new Int32Array(cells.buffer, 8 * width * length, 3 * length) : column(width)
  }
}

const cellsFor = (length: number, width: number, spelled: boolean): number =>
  width * length + (spelled ? Math.ceil(1.5 * length) : length)

export type Parcel = States | Rows

const sizeOf = (parcel: Parcel): number => parcel instanceof Rows ? parcel.length : parcel.states.length

const Form = { states: 0, numbers: 1, spellings: 2 } as const

/** The container, which also makes empty rows from its worker's pool. */
export interface Parcels extends Container.Minimal<States, Parcel> {
  /** Rows wait in pooled buffers until their time is complete, which a budget may not have room for. */
  readonly isBudgeted: boolean
  rows(owner: number, length: number, spelled: boolean): Rows
}

const parcels = (schema: Schema.Schema<States>, width: number, options: Container.Options): Parcels => {
  const array = Container.array(schema, options)
  const rows: Parcels["rows"] = (owner, length, spelled) => new Rows(options.allocator, owner, length, width, spelled)
  return {
    name: "parcels",
    count: sizeOf,
    isBudgeted: options.allocator.policy.budget < Infinity,
    rows,
    encode(parcel: Parcel, writer: Wire.Writer): void {
      writer.u8(
        parcel instanceof Rows ? parcel.keys instanceof Int32Array ? Form.spellings : Form.numbers : Form.states
      )
      if (!(parcel instanceof Rows)) return array.encode([parcel], writer)
      writer.u32(parcel.owner)
      writer.u32(parcel.length)
      writer.bytes(parcel.cells)
    },
    decode(reader: Wire.Reader): Parcel {
      const form = reader.u8()
      if (form === Form.states) {
        const decoded = array.decode(reader)
        const [states] = array.read(decoded)
        array.release(decoded)
        if (states === undefined) throw reader.error("a parcel is empty")
        return states
      }
      if (form !== Form.numbers && form !== Form.spellings) throw reader.error(`a parcel has the unknown form ${form}`)
      const [owner, length, spelled] = [reader.u32(), reader.count(8), form === Form.spellings]
      const bytes = reader.bytes(8 * cellsFor(length, width, spelled))
      const parcel = rows(owner, length, spelled)
      new Uint8Array(parcel.cells.buffer).set(bytes)
      return parcel
    },
    retain: (parcel) => parcel instanceof Rows ? parcel.lease.retain() : undefined,
    release: (parcel) => parcel instanceof Rows ? void parcel.lease.release() : undefined
  }
}

/** For an aggregate that reads `width` columns. */
export const parcelFormat = (
  key: Schema.Schema<unknown>,
  partial: Schema.Schema<unknown>,
  width: number
): OutputFormat<States, Parcel> => {
  const schema = Schema.Struct({
    owner: Schema.Int,
    keys: Schema.Array(key),
    texts: Schema.Array(Schema.String),
    states: Schema.Array(partial)
  })
  return { schema, container: (_, options) => parcels(schema, width, options) }
}

/** A parcel is already sorted by owner, so routing it costs nothing for each key. */
export const toOwner: Exchange.Contract<States, Parcel> = Exchange.custom((parcel, { peers }) =>
  Array.from({ length: peers }, (_, worker) => worker === parcel.owner ? parcel : undefined)
)
