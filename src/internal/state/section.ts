/**
 * The keys of a table that have one label. They have a directory of their own, which stays in the cache while the section
 * is busy and goes at once with it. A section with a single key has none, as there may be one such for each record.
 */
import type { Coded } from "../container/index.ts"
import type { Equals } from "../value/index.ts"
import type { Directory } from "./directory.ts"
import { withRoom } from "./ids.ts"
import type { Entries, Section } from "./types.ts"

/** A table, as its sections see it. */
export interface Home<L, K> extends Pick<Entries<K, unknown>, "change" | "changeAll" | "remove"> {
  readonly name: string
  size: number
  readonly equals: Equals
  /** Which of two equal keys to keep, if they can differ. */
  readonly lesser: ((held: unknown, other: unknown) => unknown) | undefined
  /** A key as an index would keep it. Throws `ValueError` where an index would. */
  accept(key: K): K
  acquire(): number
  place(id: number, holder: Holder<L, K>, position: number): void
  initialize(id: number): void
  vacateAll(ids: Int32Array): void
  /** Frees an id that has no value. */
  release(id: number): void
  holder(withDirectory: boolean): Holder<L, K>
  /** Takes a holder back from a section that ended with this many keys. */
  retire(holder: Holder<L, K>, size: number): void
  forgetSection(section: Section<L, K>): void
}

/** What ids belong to. It outlasts its section if it has a directory, whose dormant keys keep their ids. */
export class Holder<L, K> {
  /** Its number in the table. */
  index: number = -1
  section: TableSection<L, K> | undefined = undefined
  declare readonly directory: Directory<K> | undefined

  constructor(directory: Directory<K> | undefined) {
    this.directory = directory
  }
}

export class TableSection<L, K> implements Section<L, K> {
  declare readonly label: L
  declare private readonly table: Home<L, K>
  size: number = 0
  /** From its first key until it is dropped. */
  private holder: Holder<L, K> | undefined = undefined
  private directory: Directory<K> | undefined = undefined
  /** Without a directory, the id and the key of its one entry. */
  private onlyId: number = -1
  onlyKey: K | undefined = undefined
  private dropped: boolean = false

  constructor(table: Home<L, K>, label: L) {
    this.table = table
    this.label = label
  }

  find(key: K): number {
    const { directory } = this
    if (directory !== undefined) return directory.idAt(directory.keys.find(key))
    return this.size > 0 && this.table.equals(this.onlyKey, key) ? this.onlyId : -1
  }

  findAll(keys: ArrayLike<K>, length: number, out: Int32Array): void {
    const { directory } = this
    directory?.keys.findAll(keys, length, out)
    for (let i = 0; i < length; i++) out[i] = directory === undefined ? this.find(keys[i]) : directory.idAt(out[i])
  }

  add(key: K): number {
    const id = this.idFor(key)
    this.table.change(id)
    return id
  }

  addAll(keys: ArrayLike<K>, length: number, out: Int32Array): void {
    if (length === 0) return
    if (length === 1) return void (out[0] = this.add(keys[0]))
    this.expanded().keys.internAll(keys, length, out)
    this.enter(length, out)
  }

  addCoded(keys: Coded<K>, length: number, out: Int32Array): void {
    this.expanded().internCoded(keys, length, out)
    this.enter(length, out)
  }

  addSpelled(spelled: Int32Array, length: number, strings: ArrayLike<unknown> | undefined, out: Int32Array): void {
    this.expanded().keys.internSpellings(spelled, length, strings, out)
    this.enter(length, out)
  }

  ids(): Int32Array {
    return this.directory?.list(this.size) ?? new Int32Array(this.size).fill(this.onlyId)
  }

  drop(): void {
    if (this.dropped) return
    const { directory, holder, size, table } = this
    if (directory !== undefined) {
      table.vacateAll(directory.list(size))
      table.size -= size
    } else if (size > 0) table.remove(this.onlyId)
    if (holder !== undefined) table.retire(holder, size)
    this.dropped = true
    this.size = 0
    this.holder = this.directory = undefined
    table.forgetSection(this)
  }

  idFor(key: K): number {
    const { table } = this
    if (this.directory === undefined) {
      if (this.size === 0) {
        this.holder ??= this.hold(false)
        this.onlyKey = table.accept(key)
        return this.begin(0)
      }
      if (table.equals(this.onlyKey, key)) {
        if (table.lesser !== undefined) this.onlyKey = table.lesser(this.onlyKey, key) as K
        return this.onlyId
      }
    }
    const directory = this.expanded()
    const position = directory.keys.intern(key)
    if (position >= directory.ids.length) directory.ids = withRoom(directory.ids, position + 1)
    const held = directory.ids[position]
    if (held >= 0) return held > 0 ? held - 1 : this.begin(position)
    this.count(1)
    return (directory.ids[position] = -held) - 1
  }

  removeAt(position: number): void {
    if (this.directory === undefined) this.table.release(this.onlyId)
    else this.directory.remove(position, this.size)
    this.onlyKey = undefined
    this.count(-1)
  }

  /** Replaces positions in the directory with ids. */
  private enter(length: number, out: Int32Array): void {
    this.count(this.directory!.wakeAll(out, length, (position) => this.begin(position)))
    this.table.changeAll(out, length)
  }

  private begin(position: number): number {
    const id = this.table.acquire()
    this.table.place(id, this.holder!, position)
    if (this.directory === undefined) this.onlyId = id
    else this.directory.ids[position] = id + 1
    this.count(1)
    this.table.change(id)
    this.table.initialize(id)
    return id
  }

  private count(keys: number): void {
    this.size += keys
    this.table.size += keys
  }

  private expanded(): Directory<K> {
    return this.directory ?? this.expand()
  }

  /** The single key moves to a directory, and keeps its id. */
  private expand(): Directory<K> {
    const { holder: former, table } = this
    const holder = this.holder = this.hold(true)
    const directory = this.directory = holder.directory!
    if (this.size > 0) {
      const position = directory.keys.intern(this.onlyKey as K)
      const ids = directory.ids = withRoom(directory.ids, position + 1)
      if (ids[position] < 0) table.release(-ids[position] - 1)
      ids[position] = this.onlyId + 1
      table.place(this.onlyId, holder, position)
    }
    if (former !== undefined) table.retire(former, 0)
    this.onlyKey = undefined
    return directory
  }

  private hold(withDirectory: boolean): Holder<L, K> {
    if (this.dropped) throw new Error(`a section of the table "${this.table.name}" was used after it was dropped`)
    const holder = this.table.holder(withDirectory)
    holder.section = this
    return holder
  }
}

/** `addAll` for short strings, by what `spell` wrote of them. One that is new comes from `strings`, or is made again. */
export const addSpelled = <L, K>(
  section: Section<L, K>,
  ...keys: Parameters<TableSection<L, K>["addSpelled"]>
): void => (section as TableSection<L, K>).addSpelled(...keys)
