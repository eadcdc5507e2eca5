/**
 * Records sent to the owners of their keys without being combined first, which costs less where few keys repeat.
 *
 * It takes only batches of numbers, whose keys are numbers or short strings.
 */
import type { Vectors } from "../../../Vectors.ts"
import { gatherF64, gatherValues, groupRows } from "../../container/gather.ts"
import { hashNumber, spell, workerOf } from "../../value/hash.ts"
import type { Parcels, Rows } from "./parcels.ts"

const pickSpellings = (source: Int32Array, rows: Uint32Array, from: number, target: Int32Array): void => {
  for (let at = 0, i = from; at < target.length; at += 3, i++) {
    const row = 3 * rows[i]
    target[at] = source[row]
    target[at + 1] = source[row + 1]
    target[at + 2] = source[row + 2]
  }
}

/** The rows are lent for the call. Those that stay on this worker come with their keys, if those are strings. */
type Deliver = (rows: Rows, strings: ReadonlyArray<unknown> | undefined) => void

export class Forwarder {
  private readonly worker: number
  private readonly peers: number
  private readonly parcels: Parcels
  private targets: Uint16Array = new Uint16Array(0)
  private spellings: Int32Array = new Int32Array(0)

  constructor(worker: number, peers: number, parcels: Parcels) {
    this.worker = worker
    this.peers = peers
    this.parcels = parcels
  }

  /** Splits a batch whose last column is its keys. False, having done nothing, if it is not of the kind taken. */
  forward({ columns, length }: Vectors, deliver: Deliver): boolean {
    const [values, keys] = [columns.slice(0, -1), columns[columns.length - 1]]
    if (!values.every((column) => column instanceof Float64Array) || !this.route(keys, length)) return false
    const spelled = !(keys instanceof Float64Array)
    const { rows, starts } = groupRows(this.targets, length, this.peers)
    for (let owner = 0; owner < this.peers; owner++) {
      const [from, count] = [starts[owner], starts[owner + 1] - starts[owner]]
      if (count === 0) continue
      const part = this.parcels.rows(owner, count, spelled)
      values.forEach((column, at) => gatherF64(column, rows, from, count, part.columns[at]))
      if (spelled) pickSpellings(this.spellings, rows, from, part.keys as Int32Array)
      else gatherF64(keys, rows, from, count, part.keys as Float64Array)
      try {
        deliver(part, spelled && owner === this.worker ? gatherValues(keys, rows, from, count) : undefined)
      } finally {
        part.lease.release()
      }
    }
    return true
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
