/** A value for each label and key. All sections share one range of ids. */
import { arrayOfLength } from "../container/index.ts"
import {
  canonicalOf,
  type Equals,
  equalsOf,
  FreeIds,
  type Hasher,
  hasherOf,
  KeyIndex,
  lesserKeyOf,
  type Rebuild,
  type Shape,
  shapeOf
} from "../value/index.ts"
import { Directory, preloadKeys } from "./directory.ts"
import { Registry, withRoom } from "./ids.ts"
import { KeyedEntries } from "./keyed.ts"
import { Holder, type Home, TableSection } from "./section.ts"
import type { Owner } from "./tracked.ts"
import type { Section, SectionedTable, SectionedTableOptions } from "./types.ts"

const sectionBytes = 120
const mostSpare = 4

const failNoKey = (id: number): never => {
  throw new RangeError(`no key has the id ${id}`)
}

export class Sections<L, K, V> extends KeyedEntries<K, V> implements SectionedTable<L, K, V>, Home<L, K> {
  size: number = 0
  limit: number = 0
  readonly equals: Equals
  readonly lesser: ReturnType<typeof lesserKeyOf>
  private readonly keyShape: Shape
  private readonly canonical: Rebuild
  private readonly hashKey: Hasher
  private readonly labels: KeyIndex<L>
  /** By the id of the label. */
  private readonly all: Array<TableSection<L, K> | undefined> = []
  private readonly holders: Registry<Holder<L, K>> = new Registry()
  /** By id, two integers: one more than its holder's index, or 0 if it is free, and its position there. */
  private places: Int32Array = new Int32Array(0)
  /** By id, one more than its key's group, once that has been asked for. A key mostly keeps its id in later sections. */
  private groups: Int32Array = new Int32Array(0)
  private readonly free: FreeIds = new FreeIds()
  private readonly spare: Array<Holder<L, K>> = []

  constructor(options: SectionedTableOptions<L, K, V>, owner: Owner) {
    super("sectionedTable", [{ role: "label", schema: options.label }], options, owner)
    this.keyShape = shapeOf(options.key)
    this.equals = equalsOf(this.keyShape)
    this.lesser = lesserKeyOf(this.keyShape)
    this.hashKey = hasherOf(this.keyShape)
    this.canonical = canonicalOf(this.keyShape)
    this.labels = new KeyIndex(shapeOf(options.label), undefined)
  }

  override get bytes(): number {
    return super.bytes + 16 * this.size + sectionBytes * this.labels.size
  }

  has(id: number): boolean {
    return this.holderIfAny(id) !== undefined
  }

  keyAt(id: number): K {
    const { directory, section } = this.holderOf(id)
    return directory === undefined ? section!.onlyKey as K : directory.keys.keyAt(this.places[2 * id + 1])
  }

  keysAt(ids: ArrayLike<number>): Array<K> {
    const keys = arrayOfLength<K>(ids.length)
    for (let at = 0; at < ids.length; at++) keys[at] = this.keyAt(ids[at])
    preloadKeys(keys)
    return keys
  }

  override keyGroupAt(id: number): number {
    if (!this.has(id)) failNoKey(id)
    if (id >= this.groups.length) this.groups = withRoom(this.groups, this.limit)
    return (this.groups[id] ||= super.keyGroupAt(id) + 1) - 1
  }

  sectionAt(id: number): TableSection<L, K> {
    return this.holderOf(id).section!
  }

  section(label: L): TableSection<L, K> {
    const at = this.labels.intern(label)
    return this.all[at] ??= new TableSection(this, this.labels.keyAt(at))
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
    this.vacate(id)
    section.removeAt(this.places[2 * id + 1])
  }

  removeAll(ids: Int32Array): void {
    for (let at = 0; at < ids.length; at++) this.holderOf(ids[at])
    this.vacateAll(ids)
    for (let at = 0; at < ids.length; at++) this.sectionAt(ids[at]).removeAt(this.places[2 * ids[at] + 1])
  }

  accept(key: K): K {
    this.hashKey(key)
    return this.canonical(key) as K
  }

  acquire(): number {
    if (this.free.size > 0) return this.free.take()
    this.places = withRoom(this.places, 2 * ++this.limit)
    this.reserve(this.limit)
    return this.limit - 1
  }

  place(id: number, holder: Holder<L, K>, position: number): void {
    this.places[2 * id] = holder.index + 1
    this.places[2 * id + 1] = position
    if (id < this.groups.length) this.groups[id] = 0
  }

  readonly release = (id: number): void => {
    this.places[2 * id] = 0
    this.free.add(id)
  }

  vacateAll(ids: Int32Array): void {
    const { log, options: { accumulators } } = this
    if (accumulators?.resetAll === undefined) return ids.forEach((id) => this.vacate(id))
    if (log !== undefined) { for (let at = 0; at < ids.length; at++) log.remove(ids[at]) }
    accumulators.resetAll(ids)
  }

  holder(withDirectory: boolean): Holder<L, K> {
    if (withDirectory && this.spare.length > 0) return this.spare.pop()!
    // A key that wakes has no turn in which to be given its first value.
    const mayKeep = this.options.initial === undefined
    const holder = new Holder<L, K>(withDirectory ? new Directory(this.keyShape, mayKeep, this.release) : undefined)
    holder.index = this.holders.add(holder)
    return holder
  }

  retire(holder: Holder<L, K>, size: number): void {
    const { directory } = holder
    holder.section = undefined
    if (directory !== undefined && this.spare.length < mostSpare) {
      directory.reset(size)
      return void this.spare.push(holder)
    }
    directory?.clear()
    this.holders.remove(holder.index)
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

  private holderOf(id: number): Holder<L, K> {
    return this.holderIfAny(id) ?? failNoKey(id)
  }

  private holderIfAny(id: number): Holder<L, K> | undefined {
    const { places } = this
    if (!(id >= 0 && id < this.limit && places[2 * id] > 0)) return undefined
    const holder = this.holders.items[places[2 * id] - 1]!
    return holder.directory === undefined || holder.directory.ids[places[2 * id + 1]] > 0 ? holder : undefined
  }
}
