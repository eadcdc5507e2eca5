/**
 * Records sent to the owners of their keys without being combined first, which costs less where few keys repeat.
 *
 * It takes only batches of numbers, whose keys are numbers or short strings. Rows are a float for each value, column
 * after column, and then for each key either a float or the three integers of its spelling.
 */
import type { Vectors } from "../../Vectors.ts"
import { gatherValues, groupRows } from "../container/gather.ts"
import { hashNumber, spell, workerOf } from "../value/hash.ts"

export interface Rows {
  readonly length: number
  readonly columns: ReadonlyArray<Float64Array>
  readonly keys: Float64Array | Int32Array
}

export const readRows = ({ buffer, byteLength, byteOffset }: Uint8Array, length: number, width: number): Rows => {
  const column = (at: number): Float64Array => new Float64Array(buffer, byteOffset + 8 * length * at, length)
  const isSpelled = byteLength > 8 * length * (width + 1)
  return {
    length,
    columns: Array.from({ length: width }, (_, at) => column(at)),
    keys: isSpelled ? new Int32Array(buffer, byteOffset + 8 * length * width, 3 * length) : column(width)
  }
}

const pick = (source: Float64Array, rows: Uint32Array, from: number, target: Float64Array): void => {
  for (let i = 0; i < target.length; i++) target[i] = source[rows[from + i]]
}

const pickSpellings = (source: Int32Array, rows: Uint32Array, from: number, target: Int32Array): void => {
  for (let at = 0, i = from; at < target.length; at += 3, i++) {
    const row = 3 * rows[i]
    target[at] = source[row]
    target[at + 1] = source[row + 1]
    target[at + 2] = source[row + 2]
  }
}

export interface Destinations {
  /** The rows last for the call. `strings` are the keys, if they are spelled. */
  keep(rows: Rows, strings: ReadonlyArray<unknown> | undefined): void
  send(owner: number, length: number, bytes: Uint8Array): void
}

export class Forwarder {
  private readonly worker: number
  private readonly peers: number
  private targets: Uint16Array = new Uint16Array(0)
  private spellings: Int32Array = new Int32Array(0)
  private own: Uint8Array = new Uint8Array(0)

  constructor(worker: number, peers: number) {
    this.worker = worker
    this.peers = peers
  }

  /** Splits a batch whose last column is its keys. False, having done nothing, if it is not of the kind taken. */
  forward({ columns, length }: Vectors, to: Destinations): boolean {
    const [values, keys] = [columns.slice(0, -1), columns[columns.length - 1]]
    if (!values.every((column) => column instanceof Float64Array) || !this.route(keys, length)) return false
    const isSpelled = !(keys instanceof Float64Array)
    const { rows, starts } = groupRows(this.targets, length, this.peers)
    for (let owner = 0; owner < this.peers; owner++) {
      const [from, count] = [starts[owner], starts[owner + 1] - starts[owner]]
      if (count === 0) continue
      const size = count * (8 * values.length + (isSpelled ? 12 : 8))
      const bytes = owner === this.worker ? this.ownBytes(size) : new Uint8Array(size)
      const part = readRows(bytes, count, values.length)
      values.forEach((column, at) => pick(column, rows, from, part.columns[at]))
      if (isSpelled) pickSpellings(this.spellings, rows, from, part.keys as Int32Array)
      else pick(keys, rows, from, part.keys as Float64Array)
      if (owner !== this.worker) to.send(owner, count, bytes)
      else to.keep(part, isSpelled ? gatherValues(keys, rows, from, count) : undefined)
    }
    return true
  }

  private ownBytes(size: number): Uint8Array {
    if (this.own.length < size) this.own = new Uint8Array(2 * size)
    return this.own.subarray(0, size)
  }

  private route(keys: Vectors["columns"][number], length: number): boolean {
    if (this.targets.length < length) {
      this.targets = new Uint16Array(length)
      this.spellings = new Int32Array(3 * length)
    }
    const { peers, spellings, targets } = this
    if (keys instanceof Float64Array) {
      for (let i = 0; i < length; i++) targets[i] = workerOf(hashNumber(keys[i]), peers)
      return true
    }
    for (let i = 0; i < length; i++) {
      const key = keys[i]
      if (typeof key !== "string") return false
      spell(key, spellings, 3 * i)
      if (spellings[3 * i + 1] === 0) return false
      targets[i] = workerOf(spellings[3 * i], peers)
    }
    return true
  }
}
