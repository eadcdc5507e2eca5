/**
 * Decides when records go to the owners of their keys without being combined first, and sends them.
 *
 * Where few keys repeat within a time, combining has every worker look up nearly every key. So forwarding starts after a
 * time that had many keys and few records for each, and stops as soon as keys are seen to repeat. It takes only batches
 * of numbers, whose keys are numbers or short strings.
 */
import type { Context } from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import { gatherF64, gatherValues, groupRows } from "../../container/index.ts"
import { hashNumber, spell, workerOf } from "../../value/index.ts"
import { type Grouping, isKeyed, keysOf } from "./groups.ts"
import type { Rows, Shipments } from "./shipments.ts"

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

/** What one time has in this worker's table. */
export interface Tally {
  readonly keys: { readonly size: number }
  /** How many of this worker's records those keys stand for. */
  records: number
}

/** Combining pays from about this many records for each key. */
const leastRepeats = 4
/** A worker's share of a batch says little about its keys if it is fewer records than this. */
const leastShare = 32

export class Forwarder {
  private readonly grouping: Grouping
  private readonly worker: number
  private readonly peers: number
  private readonly batchSize: number
  private readonly shipments: Shipments
  private readonly isPossible: boolean
  private isOn: boolean = false
  /** The time of the last batch, until it has been judged. */
  private last: Tally | undefined = undefined
  private targets: Uint16Array = new Uint16Array(0)
  private spellings: Int32Array = new Int32Array(0)

  constructor(grouping: Grouping, { batchSize, peers, worker }: Context<unknown>, shipments: Shipments) {
    this.grouping = grouping
    this.worker = worker
    this.peers = peers
    this.batchSize = batchSize
    this.shipments = shipments
    this.isPossible = peers > 1 && isKeyed(grouping) && !shipments.isBudgeted
  }

  /** Forwards a batch of this time, whose last column is its keys. False if it is to be combined instead. */
  offer(batch: Vectors, tally: Tally, deliver: Deliver): boolean {
    if (!this.isPossible) return false
    if (this.last !== undefined && this.last !== tally) this.judge(this.last)
    this.last = tally
    if (tally.records > 0 && tally.records >= leastRepeats * tally.keys.size) this.isOn = false
    const kept = this.isOn ? this.split(batch, deliver) : undefined
    tally.records += kept ?? batch.length
    if (kept === undefined) return false
    // A hot key of another worker's shows only in how little of a batch stays here.
    const share = batch.length / this.peers
    if (share >= leastShare && kept < share / 2) this.isOn = false
    return true
  }

  /** A time that is about to send its foreign keys away says whether the next is likely to gain by combining. */
  judge(tally: Tally): void {
    if (tally !== this.last) return
    this.isOn = tally.keys.size >= this.batchSize && tally.records < leastRepeats * tally.keys.size
    this.last = undefined
    tally.records = 0
  }

  /** Gives how many records stayed here, or `undefined`, having done nothing, if the batch is not of the kind taken. */
  private split(batch: Vectors, deliver: Deliver): number | undefined {
    const { columns, length } = batch
    const [values, keys] = [columns.slice(0, -1), keysOf(this.grouping, batch)!]
    if (!values.every((column) => column instanceof Float64Array) || !this.route(keys, length)) return undefined
    const spelled = !(keys instanceof Float64Array)
    const { rows, starts } = groupRows(this.targets, length, this.peers)
    for (let owner = 0; owner < this.peers; owner++) {
      const [from, count] = [starts[owner], starts[owner + 1] - starts[owner]]
      if (count === 0) continue
      const part = this.shipments.rows(owner, count, spelled)
      values.forEach((column, at) => gatherF64(column, rows, from, count, part.columns[at]))
      if (spelled) pickSpellings(this.spellings, rows, from, part.keys as Int32Array)
      else gatherF64(keys, rows, from, count, part.keys as Float64Array)
      try {
        deliver(part, spelled && owner === this.worker ? gatherValues(keys, rows, from, count) : undefined)
      } finally {
        part.lease.release()
      }
    }
    return starts[this.worker + 1] - starts[this.worker]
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
