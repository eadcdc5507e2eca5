/**
 * Decides when records go to the owners of their keys without being combined first, and sends them.
 *
 * Where few keys repeat within a time, combining has every worker look up nearly every key. So forwarding starts after a
 * time that had many keys and few records for each, and stops as soon as keys are seen to repeat. It takes only batches
 * of numbers, whose keys are numbers, strings from a shared dictionary or, outside windows, short strings.
 */
import type { Context } from "../../../Operator.ts"
import type { Vectors } from "../../../Vectors.ts"
import { gatherF64, gatherValues, groupRows } from "../../container/index.ts"
import { withRoom } from "../../state/index.ts"
import { hashNumber, spell, workerOf } from "../../value/index.ts"
import { Codebook, type Dictionaries } from "./codebook.ts"
import { type Grouping, isKeyed, keysOf } from "./groups.ts"
import { Keys, type Rows, type Shipments } from "./shipments.ts"

const pickSpellings = (source: Int32Array, rows: Uint32Array, from: number, target: Int32Array): void => {
  for (let at = 0, i = from; at < target.length; at += 3, i++) {
    const row = 3 * rows[i]
    target[at] = source[row]
    target[at + 1] = source[row + 1]
    target[at + 2] = source[row + 2]
  }
}

const routeNumbers = (keys: Float64Array, length: number, peers: number, targets: Uint16Array): void => {
  for (let i = 0; i < length; i++) targets[i] = workerOf(hashNumber(keys[i]), peers)
}

/** The rows are lent for the call. Those that stay on this worker come with their keys, if those are spelled. */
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
/** The first time is judged once it has this many batches of keys, since it may be a long one. */
const firstBatches = 2

export class Forwarder {
  private readonly grouping: Grouping
  private readonly worker: number
  private readonly peers: number
  private readonly batchSize: number
  private readonly shipments: Shipments
  private readonly isPossible: boolean
  private readonly codebook: Codebook
  private isOn: boolean = false
  private hasJudged: boolean = false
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
    this.codebook = new Codebook(peers)
    this.isPossible = peers > 1 && isKeyed(grouping) && !shipments.isBudgeted
  }

  /** Forwards a batch of this time, with its event times as a last column if given. False if it is to be combined. */
  offer(batch: Vectors, times: Float64Array | undefined, tally: Tally, deliver: Deliver): boolean {
    if (!this.isPossible) return false
    if (this.last !== undefined && this.last !== tally) this.judge(this.last)
    this.last = tally
    if (!this.hasJudged && tally.keys.size >= firstBatches * this.batchSize) this.isOn = this.hasJudged = true
    if (tally.records > 0 && tally.records >= leastRepeats * tally.keys.size) this.isOn = false
    const kept = this.isOn ? this.split(batch, times, deliver) : undefined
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
    this.hasJudged = true
    this.last = undefined
    tally.records = 0
  }

  /** Gives how many records stayed here, or `undefined`, having sent nothing, if the batch is not of the kind taken. */
  private split(batch: Vectors, times: Float64Array | undefined, deliver: Deliver): number | undefined {
    const { columns, length } = batch
    const values = [...columns.slice(0, this.grouping.plan.columns.length), ...times === undefined ? [] : [times]]
    if (!values.every((column) => column instanceof Float64Array)) return undefined
    if (this.targets.length < length) this.targets = new Uint16Array(length)
    const coded = batch.coded?.[this.grouping.plan.columns.length]
    const isCoded = coded !== undefined && this.codebook.route(coded, length, this.targets)
    const keys = isCoded ? [] : keysOf(this.grouping, batch)!
    const form = isCoded ? Keys.codes : keys instanceof Float64Array ? Keys.numbers : Keys.spellings
    if (form === Keys.numbers) routeNumbers(keys as Float64Array, length, this.peers, this.targets)
    else if (form === Keys.spellings && (times !== undefined || !this.routeSpellings(keys, length))) return undefined
    const { rows, starts } = groupRows(this.targets, length, this.peers)
    for (let owner = 0; owner < this.peers; owner++) {
      const [from, count] = [starts[owner], starts[owner + 1] - starts[owner]]
      if (count === 0) continue
      const part = this.shipments.rows(owner, count, form)
      values.forEach((column, at) => gatherF64(column, rows, from, count, part.columns[at]))
      if (form === Keys.codes) this.codebook.fill(part, rows, from)
      else if (form === Keys.spellings) pickSpellings(this.spellings, rows, from, part.keys as Int32Array)
      else gatherF64(keys as Float64Array, rows, from, count, part.keys as Float64Array)
      try {
        const hasStrings = form === Keys.spellings && owner === this.worker
        deliver(part, hasStrings ? gatherValues(keys as ReadonlyArray<unknown>, rows, from, count) : undefined)
      } finally {
        part.lease.release()
      }
    }
    return starts[this.worker + 1] - starts[this.worker]
  }

  private routeSpellings(keys: Vectors["columns"][number], length: number): boolean {
    const { peers, targets } = this
    const spellings = this.spellings = withRoom(this.spellings, 3 * length)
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

/** Forwarded rows whose keys are numbers or codes, as the batch of `width` values and a key that they were. */
export const vectorsOf = (rows: Rows, width: number, sender: number, dictionaries: Dictionaries): Vectors => {
  const [{ keys, length }, values] = [rows, rows.columns.slice(0, width)]
  if (keys instanceof Float64Array) return { length, columns: [...values, keys], coded: undefined }
  const coded = [...values.map(() => undefined), dictionaries.keysOf(rows, sender)]
  return { length, columns: [...values, []], coded }
}
