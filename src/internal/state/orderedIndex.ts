/**
 * A B+ tree of values by time. A node is removed only when it is empty, which keeps removal trivial; the height is still
 * logarithmic, as only a full node splits. An index with few entries is a single leaf, so one for each key is cheap.
 */
import { lowerBound, partitionPoint, upperBound } from "../value/index.ts"
import { footprint } from "./footprint.ts"
import type { Cursor, OrderedIndex } from "./types.ts"

const fanout = 64

export class Leaf<V> {
  parent: Branch<V> | undefined = undefined
  previous: Leaf<V> | undefined = undefined
  next: Leaf<V> | undefined = undefined
  /** Its number in a checkpointed index, or -1. */
  unit: number = -1
  declare readonly times: Array<number>
  declare readonly values: Array<V>

  constructor(times: Array<number>, values: Array<V>) {
    this.times = times
    this.values = values
  }
}

class Branch<V> {
  parent: Branch<V> | undefined = undefined
  /** `bounds[i]` lies between the times in child `i - 1` and those in child `i`. The first means nothing. */
  declare readonly bounds: Array<number>
  declare readonly children: Array<Node<V>>

  constructor(bounds: Array<number>, children: Array<Node<V>>) {
    this.bounds = bounds
    this.children = children
    for (const child of children) child.parent = this
  }
}

type Node<V> = Leaf<V> | Branch<V>

/** Hears of a leaf before it changes, and once it has left the tree. */
export interface LeafWatcher<V> {
  change(leaf: Leaf<V>): void
  remove(leaf: Leaf<V>): void
}

export class Tree<V> implements OrderedIndex<V> {
  size: number = 0
  watcher: LeafWatcher<V> | undefined = undefined
  /** No leaf is empty, unless it is the only one. */
  private head: Leaf<V> = new Leaf([], [])
  private tail: Leaf<V> = this.head
  protected root: Node<V> = this.head
  /**
   * How many entries at the start of the first leaf have been shifted, but not yet taken out, which would move the rest
   * each time. It is less than the leaf's length, and 0 where there is a watcher.
   */
  private shifted: number = 0

  get earliest(): number {
    return this.size === 0 ? Infinity : this.head.times[this.shifted]
  }

  get latest(): number {
    const { times } = this.tail
    return this.size === 0 ? -Infinity : times[times.length - 1]
  }

  /** Values that are not stored belong to another state, so only the references to them count. */
  get bytes(): number {
    const owned = this.watcher !== undefined && this.size > 0
    return this.size * (16 + (owned ? (footprint(this.head.values[0]) + footprint(this.tail.values.at(-1))) / 2 : 8))
  }

  insert(time: number, value: V): void {
    const isLast = time >= this.latest
    if (!isLast && time !== time) throw new RangeError("a time in an ordered index cannot be NaN")
    const leaf = isLast ? this.tail : this.leafFor(time, upperBound)
    const { times, values } = leaf
    if (leaf === this.head && times.length >= fanout) this.compact()
    const first = leaf === this.head ? this.shifted : 0
    this.size++
    // Times mostly rise, so a full last leaf is left full.
    if (isLast && times.length >= fanout) return this.link(leaf, new Leaf([time], [value]))
    this.watcher?.change(leaf)
    let at = times.length
    for (; at > first && times[at - 1] > time; at--) {
      times[at] = times[at - 1]
      values[at] = values[at - 1]
    }
    times[at] = time
    values[at] = value
    if (times.length > fanout) this.link(leaf, new Leaf(times.splice(fanout / 2), values.splice(fanout / 2)))
  }

  first(): V {
    if (this.size === 0) throw new RangeError("the ordered index is empty")
    return this.head.values[this.shifted]
  }

  shift(): V {
    const value = this.first()
    // Anything but a number would be kept alive by its leaf.
    if (typeof value === "number" && this.watcher === undefined && this.shifted + 1 < this.head.times.length) {
      this.shifted++
      this.size--
    } else {
      this.compact()
      this.removeAt(this.head, 0)
    }
    return value
  }

  from(time: number): Cursor<V> {
    this.compact()
    const leaf = time <= this.earliest ? this.head : this.leafFor(time, lowerBound)
    const cursor = new TreeCursor(this, leaf, lowerBound(leaf.times, time, 0, leaf.times.length) - 1)
    cursor.next()
    return cursor
  }

  upTo(time: number): Cursor<V> {
    this.compact()
    const leaf = time >= this.latest ? this.tail : this.leafFor(time, upperBound)
    const cursor = new TreeCursor(this, leaf, upperBound(leaf.times, time, 0, leaf.times.length))
    cursor.previous()
    return cursor
  }

  removeAt(leaf: Leaf<V>, at: number): void {
    const { next, previous, times, values } = leaf
    this.watcher?.change(leaf)
    this.size--
    if (at === times.length - 1) {
      times.pop()
      values.pop()
    } else if (at === 0) {
      times.shift()
      values.shift()
    } else {
      times.splice(at, 1)
      values.splice(at, 1)
    }
    if (times.length > 0 || this.size === 0) return
    if (previous === undefined) this.head = next!
    else previous.next = next
    if (next === undefined) this.tail = previous!
    else next.previous = previous
    this.detach(leaf)
    this.watcher?.remove(leaf)
  }

  /** Must come before anything counts positions in the first leaf. */
  protected compact(): void {
    if (this.shifted === 0) return
    this.head.times.splice(0, this.shifted)
    this.head.values.splice(0, this.shifted)
    this.shifted = 0
  }

  private leafFor(time: number, bound: typeof lowerBound): Leaf<V> {
    let node = this.root
    while (node instanceof Branch) node = node.children[bound(node.bounds, time, 1, node.bounds.length) - 1]
    return node
  }

  protected link(left: Leaf<V>, right: Leaf<V>): void {
    right.previous = left
    right.next = left.next
    if (left.next === undefined) this.tail = right
    else left.next.previous = right
    left.next = right
    this.watcher?.change(right)
    this.attach(left, right, right.times[0])
  }

  private attach(left: Node<V>, right: Node<V>, bound: number): void {
    const { parent } = left
    if (parent === undefined) return void (this.root = new Branch([-Infinity, bound], [left, right]))
    const { bounds, children } = parent
    const at = children.lastIndexOf(left) + 1
    bounds.splice(at, 0, bound)
    children.splice(at, 0, right)
    right.parent = parent
    if (children.length <= fanout) return
    const half = new Branch(bounds.splice(fanout / 2), children.splice(fanout / 2))
    this.attach(parent, half, half.bounds[0])
  }

  private detach(node: Node<V>): void {
    const { bounds, children } = node.parent!
    const at = children.indexOf(node)
    bounds.splice(at, 1)
    children.splice(at, 1)
    if (children.length === 0) return this.detach(node.parent!)
    while (this.root instanceof Branch && this.root.children.length === 1) this.root = this.root.children[0]
    this.root.parent = undefined
  }
}

const firstOf = <V>(node: Node<V>): V => node instanceof Branch ? firstOf(node.children[0]) : node.values[0]

/** Values in an order that no number gives, such as that of a `Timestamp`. To the tree, all are at one time. */
export class SortedValues<V> extends Tree<V> {
  /** The first value that is not before what is sought. */
  seek(isBefore: (value: V) => boolean): Cursor<V> {
    const leaf = this.leafBy(isBefore)
    const cursor = new TreeCursor(this, leaf, positionIn(leaf, isBefore) - 1)
    cursor.next()
    return cursor
  }

  /** Inserts a value where `seek` would stop. */
  place(value: V, isBefore: (value: V) => boolean): void {
    const leaf = this.leafBy(isBefore)
    const [{ times, values }, at] = [leaf, positionIn(leaf, isBefore)]
    this.size++
    times.push(0)
    if (at === values.length) values.push(value)
    else values.splice(at, 0, value)
    if (values.length > fanout) this.link(leaf, new Leaf(times.splice(fanout / 2), values.splice(fanout / 2)))
  }

  private leafBy(isBefore: (value: V) => boolean): Leaf<V> {
    this.compact()
    let node = this.root
    while (node instanceof Branch) {
      const { children }: Branch<V> = node
      node = children[partitionPoint(1, children.length, (at) => isBefore(firstOf(children[at]))) - 1]
    }
    return node
  }
}

const positionIn = <V>({ values }: Leaf<V>, isBefore: (value: V) => boolean): number =>
  partitionPoint(0, values.length, (at) => isBefore(values[at]))

/** Off either end it rests one step outside the first or last leaf, from where it can come back. */
class TreeCursor<V> implements Cursor<V> {
  declare private readonly tree: Tree<V>
  declare private leaf: Leaf<V>
  declare private at: number

  constructor(tree: Tree<V>, leaf: Leaf<V>, at: number) {
    this.tree = tree
    this.leaf = leaf
    this.at = at
  }

  get done(): boolean {
    return this.at < 0 || this.at >= this.leaf.times.length
  }

  get time(): number {
    return this.leaf.times[this.at]
  }

  get value(): V {
    return this.leaf.values[this.at]
  }

  next(): void {
    const { next, times } = this.leaf
    if (++this.at < times.length) return
    this.at = next === undefined ? times.length : 0
    this.leaf = next ?? this.leaf
  }

  previous(): void {
    if (--this.at >= 0) return
    const { previous } = this.leaf
    this.at = previous === undefined ? -1 : previous.times.length - 1
    this.leaf = previous ?? this.leaf
  }

  remove(): void {
    if (this.done) throw new RangeError("the cursor is past the end")
    this.tree.removeAt(this.leaf, this.at--)
    this.next()
  }
}

/** An ordered index that stands by itself, such as the timeline of one key. It is neither stored nor counted. */
export const orderedIndex = <V>(): OrderedIndex<V> => new Tree<V>()
