/** Version 1 of `pgoutput`'s messages. A transaction comes whole, from its `Begin` to its `Commit`, once it has committed. */
import { DecodeError } from "../../../DataflowError.ts"
import { cellAt } from "./cells.ts"
import type { Feed } from "./feed.ts"
import type { Cells, Leaf } from "./leaf.ts"

const code = (letter: string): number => letter.charCodeAt(0)
const [BEGIN, COMMIT, RELATION, INSERT, UPDATE, DELETE, TRUNCATE] = Array.from("BCRIUDT", code)
const [NEW, NULL, TEXT, UNCHANGED] = Array.from("Nntu", code)

const garbled = (reason: string, offset: number): DecodeError => new DecodeError({ reason, offset })

export const positionAt = (message: Buffer, at: number): number =>
  message.readUInt32BE(at) * 2 ** 32 + message.readUInt32BE(at + 4)

/** A leaf, and for each column that the server sends, its place among the leaf's cells or -1. */
interface Layout {
  readonly leaf: Leaf
  readonly places: ReadonlyArray<number>
}

export class Decoder {
  private readonly feed: Pick<Feed, "push" | "abandon">
  /** A relation may be a leaf of several of the tables that are followed. */
  private readonly leaves: Map<number, Array<Leaf>> = new Map()
  private readonly layouts: Map<number, ReadonlyArray<Layout>> = new Map()
  private readonly onStranger: () => void
  /** How many changes of the first transaction an earlier run has applied. */
  private skip: number
  private isInTransaction: boolean
  private at: number = 0

  /** `onStranger` hears of a relation that is not one of the `leaves`, and may be a new partition. */
  constructor(feed: Decoder["feed"], leaves: ReadonlyArray<Leaf>, skip: number, onStranger: () => void) {
    this.feed = feed
    this.onStranger = onStranger
    this.skip = skip
    this.isInTransaction = skip > 0
    for (const leaf of leaves) this.leaves.set(leaf.oid, [...this.leaves.get(leaf.oid) ?? [], leaf])
  }

  /** The server has sent every transaction that committed up to here. */
  reach(position: number): void {
    if (!this.isInTransaction) this.feed.push({ _tag: "Commit", position })
  }

  /** Reads the message that starts at `start`. Throws `DecodeError`. */
  decode(message: Buffer, start: number): void {
    try {
      this.dispatch(message, start)
    } catch (error) {
      // A Buffer's own readers check their bounds.
      const isPastEnd = /^ERR_(OUT_OF_RANGE|BUFFER_OUT_OF_BOUNDS)$/.test((error as NodeJS.ErrnoException).code ?? "")
      throw isPastEnd ? garbled("a message is cut short", message.length) : error
    }
  }

  /** Other kinds, such as those for types and origins, are of no use. */
  private dispatch(message: Buffer, start: number): void {
    const kind = message[start]
    if (kind === INSERT || kind === UPDATE || kind === DELETE) {
      const layouts = this.layouts.get(message.readUInt32BE(start + 1))
      if (layouts === undefined) throw garbled("a change is to a relation that was never described", start + 1)
      for (const layout of layouts) this.change(message, start, layout)
    } else if (kind === BEGIN) this.isInTransaction = true
    else if (kind === COMMIT) {
      if (this.skip > 0) return this.feed.abandon("a transaction is shorter than the checkpoint found it")
      this.isInTransaction = false
      this.reach(positionAt(message, start + 10))
    } else if (kind === RELATION) this.relation(message, start)
    else if (kind === TRUNCATE) this.truncate(message, start)
  }

  private isSkipped(): boolean {
    return this.skip > 0 && this.skip-- > 0
  }

  private change(message: Buffer, start: number, layout: Layout): void {
    if (this.isSkipped()) return
    this.at = start + 5
    const before = message[this.at] === NEW ? undefined : this.cells(message, layout)
    const after = message[start] === DELETE ? undefined : this.cells(message, layout)
    if (this.at !== message.length) throw garbled("a change does not end where its message does", start)
    const isUpdate = message[start] === UPDATE
    this.feed.push({ _tag: "Change", leaf: layout.leaf, before, after, isUpdate, bytes: message.length })
  }

  /** A row is a letter for its role, the number of its columns, and each of those. */
  private cells(message: Buffer, { leaf, places }: Layout): Cells {
    const cells: Cells = new Array(leaf.columns.length)
    let at = this.at + 3
    for (const place of places) {
      const kind = message[at++]
      if (kind === TEXT) {
        const end = at + 4 + message.readUInt32BE(at)
        if (end > message.length) throw garbled("a value overruns its message", at)
        if (place >= 0) cells[place] = cellAt(message, at + 4, end)
        at = end
      } else if (kind !== NULL && kind !== UNCHANGED) throw garbled("a value is of no known kind", at - 1)
      else if (kind === NULL && place >= 0) cells[place] = null
    }
    this.at = at
    return cells
  }

  private truncate(message: Buffer, start: number): void {
    const length = message.readUInt32BE(start + 1)
    if (start + 6 + 4 * length > message.length) throw garbled("a list of relations overruns its message", start + 1)
    const oids = Array.from({ length }, (_, i) => message.readUInt32BE(start + 6 + 4 * i))
    const leaves = oids.flatMap((oid) => this.leaves.get(oid) ?? [])
    if (leaves.length > 0 && !this.isSkipped()) this.feed.push({ _tag: "Truncate", leaves })
  }

  private name(message: Buffer): string {
    const from = this.at
    this.at = message.indexOf(0, from) + 1
    if (this.at === 0) throw garbled("a name has no end", from)
    return message.toString("utf8", from, this.at - 1)
  }

  /** It comes before a relation's first change, and again after anything about it may have changed. */
  private relation(message: Buffer, start: number): void {
    const oid = message.readUInt32BE(start + 1)
    this.at = start + 5
    const name = `${this.name(message)}.${this.name(message)}`
    const length = message.readUInt16BE(this.at + 1)
    this.at += 3
    const columns = Array.from({ length }, () => {
      const identifies = (message[this.at++] & 1) === 1
      const column = { identifies, name: this.name(message), type: message.readUInt32BE(this.at) }
      this.at += 8
      return column
    })
    const leaves = this.leaves.get(oid) ?? []
    if (leaves.length === 0 && !this.layouts.has(oid)) this.onStranger()
    const layouts = leaves.map((leaf) => ({ leaf, places: columns.map(({ name }) => leaf.columns.indexOf(name)) }))
    this.layouts.set(oid, layouts)
    const suits = ({ leaf, places }: Layout): boolean =>
      leaf.types.every((type, field) => columns[places.indexOf(field)]?.type === type) &&
      leaf.key.every((cell) => columns[places.indexOf(cell)]?.identifies)
    if (!layouts.every(suits)) this.feed.abandon(`the columns or the replica identity of ${name} have changed`)
  }
}
