/**
 * A value for each label and key. Each section has a key index of its own, which stays in the cache while the section is
 * busy and goes at once with it. A section with a single key has none, as there may be one such for each record.
 */
import type { Hasher } from "../value/hash.ts"
import { hasherOf } from "../value/hasher.ts"
import { KeyIndex } from "../value/keyIndex.ts"
import { type Equals, equalsOf } from "../value/order.ts"
import { canonicalOf, type Rebuild } from "../value/rebuild.ts"
import { type Shape, shapeOf } from "../value/shape.ts"
import { Registry, withRoom } from "./ids.ts"
import { KeyedEntries } from "./keyed.ts"
import type { Owner } from "./tracked.ts"
import type { Section, SectionedTable, SectionedTableOptions } from "./types.ts"

const sectionBytes = 120
const mostSpare = 4

/** A section's keys, and by the position that each has among them, one more than its id in the table. */
interface Directory<K> {
  readonly keys: KeyIndex<K>
  ids: Int32Array
}

class TableSection<L, K> implements Section<L, K> {
  declare readonly label: L
  declare private readonly table: Sections<L, K, unknown>
  size: number = 0
  directory: Directory<K> | undefined = undefined
  /** Without a directory, the id and the key of its one entry. */
  onlyId: number = -1
  onlyKey: K | undefined = undefined
  private dropped: boolean = false

  constructor(table: Sections<L, K, unknown>, label: L) {
    this.table = table
    this.label = label
  }

  find(key: K): number {
    const { directory } = this
    if (directory === undefined) return this.size > 0 && this.table.equals(this.onlyKey, key) ? this.onlyId : -1
    const position = directory.keys.find(key)
    return position < 0 ? -1 : directory.ids[position] - 1
  }

  findAll(keys: ArrayLike<K>, length: number, out: Int32Array): void {
    const { directory } = this
    if (directory === undefined) {
      for (let i = 0; i < length; i++) out[i] = this.find(keys[i])
      return
    }
    directory.keys.findAll(keys, length, out)
    for (let i = 0; i < length; i++) if (out[i] >= 0) out[i] = directory.ids[out[i]] - 1
  }

  add(key: K): number {
    const id = this.idFor(key)
    this.table.change(id)
    return id
  }

  addAll(keys: ArrayLike<K>, length: number, out: Int32Array): void {
    if (length === 0) return
    if (length === 1) return void (out[0] = this.add(keys[0]))
    const directory = this.directory ?? this.expand()
    directory.keys.internAll(keys, length, out)
    this.enter(directory, length, out)
  }

  addSpelled(spelled: Int32Array, length: number, strings: ArrayLike<unknown> | undefined, out: Int32Array): void {
    const directory = this.directory ?? this.expand()
    directory.keys.internSpellings(spelled, length, strings, out)
    this.enter(directory, length, out)
  }

  ids(): Int32Array {
    const { directory } = this
    const ids = new Int32Array(this.size)
    if (directory === undefined) return ids.fill(this.onlyId)
    for (let position = 0, count = 0; count < ids.length; position++) {
      if (directory.ids[position] > 0) ids[count++] = directory.ids[position] - 1
    }
    return ids
  }

  drop(): void {
    if (this.dropped) return
    const { directory, table } = this
    if (directory === undefined) { if (this.size > 0) table.release(this.onlyId) }
    else {
      const { ids, keys } = directory
      // Ids are used again last first, so this order gives the next section rising ones.
      for (let position = keys.limit - 1; position >= 0; position--) {
        if (ids[position] > 0) table.release(ids[position] - 1)
      }
      table.recycle(directory)
    }
    this.dropped = true
    this.size = 0
    this.directory = this.onlyKey = undefined
    table.forgetSection(this)
  }

  idFor(key: K): number {
    if (this.directory === undefined) {
      if (this.size === 0) {
        this.checkInUse()
        this.onlyKey = this.table.accept(key)
        return this.begin(0)
      }
      if (this.table.equals(this.onlyKey, key)) return this.onlyId
    }
    const directory = this.directory ?? this.expand()
    const position = directory.keys.intern(key)
    if (position >= directory.ids.length) directory.ids = withRoom(directory.ids, position + 1)
    return directory.ids[position] > 0 ? directory.ids[position] - 1 : this.begin(position)
  }

  keyAt(position: number): K {
    return this.directory === undefined ? this.onlyKey as K : this.directory.keys.keyAt(position)
  }

  removeAt(position: number): void {
    const { directory } = this
    this.size--
    if (directory === undefined) return void (this.onlyKey = undefined)
    directory.keys.remove(directory.keys.keyAt(position))
    directory.ids[position] = 0
  }

  /** Replaces positions in the directory with ids. */
  private enter(directory: Directory<K>, length: number, out: Int32Array): void {
    const ids = directory.ids = withRoom(directory.ids, directory.keys.limit)
    for (let i = 0; i < length; i++) {
      const position = out[i]
      out[i] = ids[position] > 0 ? ids[position] - 1 : this.begin(position)
    }
    this.table.changeAll(out, length)
  }

  private begin(position: number): number {
    const id = this.table.acquire(this, position)
    if (this.directory === undefined) this.onlyId = id
    else this.directory.ids[position] = id + 1
    this.size++
    this.table.change(id)
    this.table.initialize(id)
    return id
  }

  /** The single key becomes the first of a directory, so its position stays 0. */
  private expand(): Directory<K> {
    this.checkInUse()
    const directory = this.directory = this.table.directory()
    if (this.size > 0) directory.ids[directory.keys.intern(this.onlyKey as K)] = this.onlyId + 1
    this.onlyKey = undefined
    return directory
  }

  private checkInUse(): void {
    if (this.dropped) throw new Error(`a section of the table "${this.table.name}" was used after it was dropped`)
  }
}

/** `addAll` for short strings, by what `spell` wrote of them. One that is new comes from `strings`, or is made again. */
export const addSpelled = <L, K>(
  section: Section<L, K>,
  ...keys: Parameters<TableSection<L, K>["addSpelled"]>
): void => (section as TableSection<L, K>).addSpelled(...keys)

export class Sections<L, K, V> extends KeyedEntries<K, V> implements SectionedTable<L, K, V> {
  readonly equals: Equals
  private readonly keyShape: Shape
  private readonly canonical: Rebuild
  private readonly hashKey: Hasher
  private readonly labels: KeyIndex<L>
  /** By the id of the label. */
  private readonly all: Array<TableSection<L, K> | undefined> = []
  /** By id, the section and the position there. */
  private readonly owners: Registry<TableSection<L, K>> = new Registry()
  private positions: Int32Array = new Int32Array(0)
  private readonly spare: Array<Directory<K>> = []

  constructor(options: SectionedTableOptions<L, K, V>, owner: Owner) {
    super("sectionedTable", [{ role: "label", schema: options.label }], options, owner)
    this.keyShape = shapeOf(options.key)
    this.equals = equalsOf(this.keyShape)
    this.hashKey = hasherOf(this.keyShape)
    this.canonical = canonicalOf(this.keyShape)
    this.labels = new KeyIndex(shapeOf(options.label), undefined)
  }

  get size(): number {
    return this.owners.size
  }

  get limit(): number {
    return this.owners.items.length
  }

  override get bytes(): number {
    return super.bytes + 16 * this.size + sectionBytes * this.labels.size
  }

  has(id: number): boolean {
    return this.owners.items[id] !== undefined
  }

  keyAt(id: number): K {
    return this.sectionAt(id).keyAt(this.positions[id])
  }

  sectionAt(id: number): TableSection<L, K> {
    const section = this.owners.items[id]
    if (section === undefined) throw new RangeError(`no key has the id ${id}`)
    return section
  }

  section(label: L): TableSection<L, K> {
    const at = this.labels.intern(label)
    return this.all[at] ??= new TableSection(this as Sections<L, K, unknown>, this.labels.keyAt(at))
  }

  findSection(label: L): Section<L, K> | undefined {
    const at = this.labels.find(label)
    return at < 0 ? undefined : this.all[at]
  }

  sections(): Array<Section<L, K>> {
    return this.all.filter((section) => section !== undefined)
  }

  remove(id: number): void {
    const section = this.sectionAt(id)
    this.release(id)
    section.removeAt(this.positions[id])
  }

  /** A key as an index would keep it. Throws `ValueError` where an index would. */
  accept(key: K): K {
    this.hashKey(key)
    return this.canonical(key) as K
  }

  acquire(section: TableSection<L, K>, position: number): number {
    const id = this.owners.add(section)
    if (id >= this.positions.length) this.positions = withRoom(this.positions, id + 1)
    this.positions[id] = position
    this.reserve(id + 1)
    return id
  }

  release(id: number): void {
    this.vacate(id)
    this.owners.remove(id)
  }

  directory(): Directory<K> {
    return this.spare.pop() ?? { keys: new KeyIndex(this.keyShape, undefined), ids: new Int32Array(8) }
  }

  recycle(directory: Directory<K>): void {
    if (this.spare.length === mostSpare) return
    directory.ids.fill(0, 0, directory.keys.limit)
    directory.keys.clear()
    this.spare.push(directory)
  }

  forgetSection(section: Section<L, K>): void {
    this.all[this.labels.remove(section.label)] = undefined
  }

  protected partsAt(id: number): ReadonlyArray<unknown> {
    return [this.sectionAt(id).label, this.keyAt(id), this.get(id)]
  }

  protected idFor([label, key]: ReadonlyArray<unknown>): number {
    return this.section(label as L).idFor(key as K)
  }
}
