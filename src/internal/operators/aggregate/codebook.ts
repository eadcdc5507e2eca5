/**
 * Lets forwarded records name their keys by number. A key crosses as text once, and is then an entry of a dictionary
 * that its owner keeps for the sender. This counts on a channel keeping each sender's order.
 */
import type { Coded } from "../../container/index.ts"
import { CodeTables, withRoom } from "../../state/index.ts"
import { hashString, workerOf } from "../../value/index.ts"
import type { Rows } from "./shipments.ts"

/** Past either of these, all the owners' dictionaries start again. */
const mostEntries = 1 << 19
const mostCharacters = 1 << 24

/** Writes the route of each code, and says whether all have one. So short a loop overlaps its cache misses. */
const lookUp = (routes: Int32Array, codes: Uint32Array, length: number, out: Int32Array): boolean => {
  let signs = 0
  for (let row = 0; row < length; row++) signs |= (out[row] = routes[codes[row]]) - 1
  return signs >= 0
}

const unpack = (routes: Int32Array, length: number, shift: number, owners: Uint16Array): void => {
  for (let row = 0, mask = (1 << shift) - 1; row < length; row++) {
    owners[row] = routes[row] & mask
    routes[row] = (routes[row] >> shift) - 1
  }
}

const pick = (codes: Int32Array, rows: Uint32Array, from: number, target: Uint32Array): void => {
  for (let at = 0; at < target.length; at++) target[at] = codes[rows[from + at]]
}

/** The sender's side. */
export class Codebook {
  private readonly peers: number
  private readonly shift: number
  /** By code: 0, or one more than the key's code at its owner, shifted, with the owner in the low bits. */
  private routes: CodeTables = new CodeTables()
  /** By owner: how many entries it has been sent, and those that it has still to be. */
  private readonly sent: Int32Array
  private readonly unsent: Array<Array<string>>
  private entries: number = 0
  private characters: number = 0
  /** For each row of the last batch, its key's code at its owner. */
  private codes: Int32Array = new Int32Array(0)

  constructor(peers: number) {
    this.peers = peers
    this.shift = 32 - Math.clz32(peers - 1)
    this.sent = new Int32Array(peers)
    this.unsent = Array.from({ length: peers }, () => [])
  }

  /** Writes each row's owner. False unless the keys are strings, from a dictionary that many rows share. */
  route(keys: Coded<unknown>, length: number, owners: Uint16Array): boolean {
    if (this.entries > mostEntries || this.characters > mostCharacters) this.restart()
    const routes = this.routes.tableOf(keys.dictionary, length)
    if (routes === undefined || this.entries + length >= 2 ** (31 - this.shift)) return false
    const codes = this.codes = withRoom(this.codes, length)
    if (!lookUp(routes, keys.codes, length, codes) && !this.learn(routes, keys, length)) return false
    unpack(codes, length, this.shift, owners)
    return true
  }

  /** Gives a part of the batch that was last routed its keys. It has the batch's `rows` from `from` on. */
  fill(part: Rows, rows: Uint32Array, from: number): void {
    const { owner } = part
    pick(this.codes, rows, from, part.keys as Uint32Array)
    part.first = this.sent[owner]
    part.entries = this.unsent[owner].splice(0)
    this.sent[owner] += part.entries.length
  }

  private learn(routes: Int32Array, { codes, dictionary }: Coded<unknown>, length: number): boolean {
    for (let row = 0; row < length; row++) {
      if (this.codes[row] > 0) continue
      const key = dictionary[codes[row]]
      if (typeof key !== "string") return false
      this.codes[row] = routes[codes[row]] ||= this.enter(key)
    }
    return true
  }

  private enter(key: string): number {
    const owner = workerOf(hashString(key), this.peers)
    this.entries++
    this.characters += key.length
    return this.sent[owner] + this.unsent[owner].push(key) << this.shift | owner
  }

  private restart(): void {
    this.routes = new CodeTables()
    this.sent.fill(0)
    for (const keys of this.unsent) keys.length = 0
    this.entries = this.characters = 0
  }
}

/** The owner's side. */
export class Dictionaries {
  private readonly bySender: Array<Array<string>> = []

  /** The keys of rows that have codes. It must be given all such rows, in the order in which they came. */
  keysOf({ entries, first, keys }: Rows, sender: number): Coded<string> {
    const dictionary = first === 0 ? this.bySender[sender] = [] as Array<string> : this.bySender[sender]
    if (dictionary?.length !== first) throw new Error(`keys from worker ${sender} have come out of order`)
    for (const entry of entries) dictionary.push(entry)
    return { codes: keys as Uint32Array, dictionary }
  }
}
